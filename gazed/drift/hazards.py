"""Causes of error that neither the model nor a known fixation can see."""

from msgspec import Struct

AREAS = "areas"
"""The cause of a suspicion: misses at anchor areas may be looks at something beside them."""
MOST_INFERRED_DEG = 2.0
"""Such misses move gaze only if they are no larger than this, or than the forecast."""
PUPIL = "pupil"
_LEAST_PUPIL_DEG = 0.1
_STEP = 1.4
"""The pupil's allowance goes in steps of this factor, so that a restless one makes few facts."""


class Hazard(Struct, frozen=True):
    """Something that may spoil gaze everywhere, such as a lamp that has gone out."""

    cause: str
    """One word, for programs."""
    since: float
    """When it may have begun. Exports reach back to then."""
    deg: float | None
    """What it adds to the bound. Without a size, gaze is doubtful."""
    why: str
    """A clause, such as "one of two lamps is not seen"."""
    remedy: str
    """A sentence."""


def suspected(since: float, size_deg: float) -> Hazard:
    """The suspicion that like misses at anchor areas raise."""
    why = (
        f"fixations missed the anchor areas alike by {size_deg:.1f}°, so the headset has slipped "
        "or there is something else to look at"
    )
    return Hazard(AREAS, since, round(size_deg, 1), why, "Send an anchor.")


def for_pupil(standing: Hazard | None, since: float, needed_deg: float) -> Hazard | None:
    """The hazard that allows so much for the pupil's size: the `standing` one, if that will do."""
    if needed_deg < _LEAST_PUPIL_DEG:
        return None if needed_deg < _LEAST_PUPIL_DEG / 2 else standing
    if standing and needed_deg <= (standing.deg or 0.0) <= _STEP**2 * needed_deg:
        return standing
    why = "the pupil's size is lost, or known fixations have not confirmed gaze at this size"
    remedy = "Send anchors at this brightness."
    return Hazard(PUPIL, since, round(_STEP * needed_deg, 2), why, remedy)
