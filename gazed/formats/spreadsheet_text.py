"""Users' text in a table, which a spreadsheet must not run as a formula."""

import re

_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d*\.?\d+")


def inert(text: str) -> str:
    """The text, with an apostrophe in front if a spreadsheet would run it."""
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        return f"'{text}"
    return text


def as_given(cell: str) -> str:
    """The text that `inert` made this cell of."""
    return cell[1:] if cell.startswith("'") and inert(cell[1:]) == cell else cell
