"""Blinks in a tracker that does not report them, such as the JAZZ-novo.

The closing lid throws the signal several degrees, in a direction that depends on the wearer and
on where they look, and it glides back as the lid opens. The way out can pass for a saccade, but
after a saccade the eye stays put. So only the glide is taken as proof. That takes a while, during
which the position is withheld if the movement already looks like a lid.
"""

from collections.abc import Iterable
from itertools import pairwise

from gazed.signal.saccades import Movement, Point, distance_deg

SMALLEST_DEG = 2.5
FASTEST_CLOSING_S = 0.04
GLIDE_STEPS = 3
"""Steps in a row that lead back: longer than an overshoot or a corrective saccade takes."""
GLIDE_SHARE = 0.25
DECISION_S = (0.055, 0.14)
"""After the peak: by the first time the glide has begun, and by the second it is proven."""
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


def may_be_blink(movement: Movement) -> bool:
    closing_s = movement.tip[0] - movement.start[0]
    return movement.reach_deg >= SMALLEST_DEG and closing_s >= FASTEST_CLOSING_S - 1e-6


def looks_like_lid(movement: Movement, speed_deg_s: float, period_s: float) -> bool:
    """Not sideways, too fast for a pursuit, and too slow to start or to end for a saccade."""
    start, tip, reach_deg = movement.start, movement.tip, movement.reach_deg
    taken_s = tip[0] - start[0] - period_s
    upright = abs(tip[2] - start[2]) > UPRIGHT_SHARE * reach_deg
    if not (upright and GATHERING_S < taken_s < reach_deg / PURSUIT_DEG_S):
        return False
    if speed_deg_s * taken_s > GATHERING_SHARE * reach_deg:
        return GATHERING_DEG < reach_deg < LID_DEG_S2 * taken_s**2 / 2
    return taken_s > SACCADE_S + SACCADE_S_PER_DEG * reach_deg and may_be_blink(movement)


def is_blink(movement: Movement, steps: Iterable[Point], pursuit_deg_s: float) -> bool | None:
    """Judges by the coarse `steps` of the signal; None while it is too early to say."""
    reach_deg, tip_t = movement.reach_deg, movement.tip[0]
    away = [(p[0] - tip_t, distance_deg(p, movement.start)) for p in steps if p[0] > tip_t]
    if not away:
        return None
    least_deg_s = max(OPEN_DEG_S, reach_deg) + 1.5 * pursuit_deg_s
    back = [a[1] - b[1] > least_deg_s * (b[0] - a[0]) for a, b in pairwise([(0, reach_deg), *away])]
    age_s, away_deg = away[-1]
    if sum(back[-GLIDE_STEPS:]) == GLIDE_STEPS and away_deg < (1 - GLIDE_SHARE) * reach_deg:
        return True
    stayed = age_s >= DECISION_S[0] and not any(back[-2:])
    return False if stayed or age_s >= DECISION_S[1] else None


def is_open(movement: Movement, before: Point, now: Point) -> bool:
    """Whether the glide back has died away."""
    gained_deg = distance_deg(before, movement.start) - distance_deg(now, movement.start)
    overdue = now[0] - movement.tip[0] > LONGEST_OPENING_S
    return overdue or gained_deg < OPEN_DEG_S * (now[0] - before[0])
