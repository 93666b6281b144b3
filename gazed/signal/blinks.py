"""What an eyelid does to the signal.

In a video tracker the pupil is lost, and gaze then creeps back while the lid still covers its top.

Other trackers, such as the JAZZ-novo, report no loss. The closing lid throws the signal several
degrees, in a direction that depends on the wearer and on where they look, and it glides back as the
lid opens. The way out can pass for a saccade, but after a saccade the eye stays put. So only the
glide is taken as proof. That takes a while, during which the position is withheld if the movement
already looks like a lid.
"""

from collections.abc import Iterable
from itertools import pairwise
from math import exp

from gazed.signal.saccades import GazePoint, Movement, T, Y, distance_deg

LID_DEG_S, LID_FADE_S = 60.0, 0.2
"""A lid that has bared the pupil drags gaze at most this fast, and ever slower."""
LID_SIDEWAYS = 0.2
"""The share of that drag that may be horizontal."""
LIFTING_DEG_S = 15.0
"""A signal that begins with this vertical speed begins under a lid."""

SMALLEST_DEG = 2.5
FASTEST_CLOSING_S = 0.04
GLIDE_STEPS = 3
"""Steps in a row that lead back: longer than an overshoot or a corrective saccade takes."""
GLIDE_SHARE = 0.25
GLIDE_BEGUN_S, GLIDE_PROVEN_S = 0.055, 0.14
"""After the peak."""
SACCADE_S, SACCADE_S_PER_DEG = 0.04, 0.0022
"""The longest that a saccade is taken to last: about 20 ms over the main sequence."""
GATHERING_S, GATHERING_DEG = 0.02, 1.5
"""By this time and distance, a saccade that is still gathering speed has left a lid behind."""
GATHERING_SHARE = 1.3
"""The present speed of a movement that gathers speed, as a share of its mean."""
LID_DEG_S2 = 9000.0
"""Most lids accelerate more gently than this, and nearly all saccades more sharply."""
PURSUIT_DEG_S = 50.0
UPRIGHT_SHARE = 0.4
OPEN_DEG_S = 6.0
LONGEST_OPENING_S = 0.5


class LiftingLid:
    """The drag that gaze may still be under after a blink, which is neither saccade nor pursuit."""

    def __init__(self, step_s: float) -> None:
        self.speed_deg_s = 0.0
        """The most that it can be by now; 0 once the lid is up."""
        self._kept = exp(-step_s / LID_FADE_S)

    def begin(self) -> None:
        self.speed_deg_s = LID_DEG_S

    def fade(self) -> None:
        """Lets one step of time pass."""
        self.speed_deg_s = self.speed_deg_s * self._kept if self.speed_deg_s > OPEN_DEG_S else 0.0

    def unexplained(self, dx: float, dy: float, taken_s: float) -> tuple[float, float]:
        """How much of a move the lid cannot account for, on each axis."""
        dragged_deg = self.speed_deg_s * taken_s
        return max(0.0, abs(dx) - LID_SIDEWAYS * dragged_deg), max(0.0, abs(dy) - dragged_deg)


def is_half_blink(movement: Movement, period_s: float) -> bool:
    """Whether it is a video tracker's view of a lid that never hid the pupil."""
    return _outlasts_saccade(movement, 2 * period_s) and _is_upright(movement)


def may_be_blink(movement: Movement) -> bool:
    """Whether it is large and long enough for a closing lid."""
    return movement.reach_deg >= SMALLEST_DEG and movement.duration_s >= FASTEST_CLOSING_S - 1e-6


def _is_upright(movement: Movement) -> bool:
    return abs(movement.tip[Y] - movement.start[Y]) > UPRIGHT_SHARE * movement.reach_deg


def _outlasts_saccade(movement: Movement, slack_s: float) -> bool:
    """Whether a saccade of its size would have been over by now."""
    return movement.duration_s - slack_s > SACCADE_S + SACCADE_S_PER_DEG * movement.reach_deg


def looks_like_lid(movement: Movement, speed_deg_s: float, period_s: float) -> bool:
    """Whether it is upright, too fast for a pursuit, and too slow to start or end for a saccade."""
    reach_deg = movement.reach_deg
    taken_s = movement.duration_s - period_s
    if not (GATHERING_S < taken_s < reach_deg / PURSUIT_DEG_S and _is_upright(movement)):
        return False
    if speed_deg_s * taken_s > GATHERING_SHARE * reach_deg:
        return GATHERING_DEG < reach_deg < LID_DEG_S2 * taken_s**2 / 2
    return _outlasts_saccade(movement, period_s) and may_be_blink(movement)


def is_blink(movement: Movement, steps: Iterable[GazePoint], pursuit_deg_s: float) -> bool | None:
    """Judges by the coarse `steps` of the signal; None while it is too early to say."""
    tip = movement.tip
    since_tip = [step for step in steps if step[T] > tip[T]]
    if not since_tip:
        return None
    least_deg_s = max(OPEN_DEG_S, movement.reach_deg) + 1.5 * pursuit_deg_s
    back = [_return_deg_s(movement, *pair) > least_deg_s for pair in pairwise([tip, *since_tip])]
    now = since_tip[-1]
    came_back = distance_deg(now, movement.start) < (1 - GLIDE_SHARE) * movement.reach_deg
    if came_back and back[-GLIDE_STEPS:].count(True) == GLIDE_STEPS:
        return True
    age_s = now[T] - tip[T]
    stayed = age_s >= GLIDE_BEGUN_S and not any(back[-2:])
    return False if stayed or age_s >= GLIDE_PROVEN_S else None


def is_open(movement: Movement, before: GazePoint, now: GazePoint) -> bool:
    """Whether the glide back has died away."""
    overdue = now[T] - movement.tip[T] > LONGEST_OPENING_S
    return overdue or _return_deg_s(movement, before, now) < OPEN_DEG_S


def _return_deg_s(movement: Movement, before: GazePoint, now: GazePoint) -> float:
    """How fast gaze nears the place where the movement began."""
    gained_deg = distance_deg(before, movement.start) - distance_deg(now, movement.start)
    return gained_deg / (now[T] - before[T])
