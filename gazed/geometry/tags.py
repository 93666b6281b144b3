"""Where the AprilTags are: millimetres in the screen's plane, from its top left corner."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, TypeAlias

from msgspec import Meta, Struct, field

from gazed.errors import GazedError
from gazed.geometry.screen import Pair

MAX_TAGS = 64
TagId = Annotated[int, Meta(ge=0, le=586)]
"""Those of the family 36h11."""
_Millimetres = Annotated[float, Meta(ge=-1e5, le=1e5)]

Corners: TypeAlias = tuple[Pair, Pair, Pair, Pair]
"""Of the black square, clockwise from its own top left."""
TagLayout: TypeAlias = dict[int, Corners]


class Tag(Struct, frozen=True, forbid_unknown_fields=True):
    """One that stands upright."""

    id: TagId
    left_mm: _Millimetres
    top_mm: _Millimetres
    side_mm: Annotated[float, Meta(gt=0, le=1e4)]

    @property
    def corners(self) -> Corners:
        left, top = self.left_mm, self.top_mm
        right, bottom = left + self.side_mm, top + self.side_mm
        return (left, top), (right, top), (right, bottom), (left, bottom)


class TagFault(Struct, frozen=True):
    """What speaks against a tag, for as long as it is expected at these corners."""

    corners: Corners
    moved_mm: float
    doubt_deg: float | None
    """None stands for infinity, which JSON lacks."""


class TagFaults(Struct, frozen=True):
    tags: dict[int, TagFault] = field(default_factory=dict)
    usual_misfit_deg: float = 0.0
    """How well the tags fitted each other before."""


def layout_of(tags: Iterable[Tag]) -> TagLayout:
    """The corners of each tag, by its id. No two may share one."""
    tags = list(tags)
    for number, count in Counter(tag.id for tag in tags).items():
        if count > 1:
            raise GazedError(f"There are {count} tags with the id {number}. Give each its own.")
    return {tag.id: tag.corners for tag in tags}
