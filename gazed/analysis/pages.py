"""The pages of one trial. Each page's words are areas of their own, though their names recur."""

from msgspec.structs import replace

from gazed.geometry.areas import Area

_PAGES_TO_TURN_BACK = 100
"""A page that was longer ago counts as new, so that a running counter takes little time."""
_Wording = dict[str, str | float]
"""By each word's name, its text, or else its place along its line."""


class Pages:
    """Takes a trial's displays in order."""

    def __init__(self) -> None:
        self._wordings: list[_Wording] = []
        self._first_pages: dict[str, int] = {}
        """The number of the page that first had each name."""

    def named(self, areas: tuple[Area, ...]) -> tuple[Area, ...]:
        """These areas, with the page's number in each name that another page had first."""
        wording = _wording(areas)
        number = self._number(wording)
        taken = {name for name in wording if self._first_pages.setdefault(name, number) != number}
        if not taken:
            return areas
        return tuple(
            replace(area, name=f"{area.name} (page {number})") if area.name in taken else area
            for area in areas
        )

    def _number(self, wording: _Wording) -> int:
        """The first page on which at least half of these words are the same, or else a new one."""
        first = max(len(self._wordings) - _PAGES_TO_TURN_BACK, 0)
        for number, known in enumerate(self._wordings[first:], first + 1):
            shared = wording.keys() & known.keys()
            changed = [name for name in shared if wording[name] != known[name]]
            if 2 * len(changed) <= len(shared):
                known.update(wording)
                return number
        self._wordings.append(wording)
        return len(self._wordings)


def _wording(areas: tuple[Area, ...]) -> _Wording:
    """An area that has a proper name and is on no line stays the same, whatever it shows."""
    wording: _Wording = {}
    for area in areas:
        if area.line is not None:
            x, _ = area.centre
            wording[area.name] = area.text or x
        elif area.text and area.name.isdecimal():
            wording[area.name] = area.text
    return wording
