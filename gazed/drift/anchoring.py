"""What an anchor does to gaze. That depends on the footing of the mapper, and on the anchor's miss.

| Footing | Gaze is near | Far, as at the anchor before | Far |
|---|---|---|---|
| STEADY | APPLIED | SLIP | HELD_BACK |
| MISSED | JUMP | SLIP | JUMP |
| CONTESTED | JUMP | JUMP | JUMP |
| SHIFTED | JUMP | JUMP | JUMP |

A jump that does not agree with the mapper leaves it UNCONFIRMED. If the next anchor agrees with the
jump, that one is made on a STEADY footing. If not, one of the two was not looked at: the jump is
undone, and the new anchor is made on the footing from before it. If that was MISSED it is now
CONTESTED, since the undone anchor has come between this one and any that was held back.
"""

from enum import Enum, StrEnum, auto


class Footing(Enum):
    STEADY = auto()
    """Nothing suggests that the signal has shifted."""
    MISSED = auto()
    """Known fixations in a row were missed by more than the limit."""
    CONTESTED = auto()
    """The same, and the anchors since have disagreed with each other."""
    SHIFTED = auto()
    """The signal may have moved by any amount, as when the headset is put on again."""
    UNCONFIRMED = auto()
    """The mapper rests on one anchor after a possible shift."""


class Effect(StrEnum):
    """Recordings store the values."""

    APPLIED = "applied"
    """It was learnt from, as one more sign of drift."""
    HELD_BACK = "held back"
    """It was not learnt from, since the person may have looked elsewhere, or was not seen."""
    SLIP = "slip"
    """It bore out an anchor that was held back, and both were learnt from."""
    JUMP = "jump"
    """Gaze moved all the way to it."""


def jumps(footing: Footing, confirms_slip: bool) -> bool:
    """Whether an anchor is believed outright, and moves gaze all the way."""
    if footing is Footing.MISSED:
        return not confirms_slip
    return footing in (Footing.CONTESTED, Footing.SHIFTED)
