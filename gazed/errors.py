"""The error that users are meant to read."""

from collections.abc import Iterable


class GazedError(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to a mistaken one, or else all of them."""
    from difflib import get_close_matches

    choices = sorted(valid)
    nearest = get_close_matches(name[:100].lower(), choices, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."
