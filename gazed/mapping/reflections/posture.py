"""How far gaze may be off because the head is not where it was calibrated.

Reflections take out most of a head's movement, and leave a share. A head that comes nearer also
enlarges every arm. Two lamps show that by their spacing, but one cannot: it then looks like gaze.
"""

import math
from collections.abc import Callable
from itertools import product
from typing import Literal, NamedTuple, TypeAlias

from gazed.geometry.screen import Pair, Screen
from gazed.mapping.reflections.follower import Posture
from gazed.mapping.reflections.lamps import Lamps, Linear

ONE_LAMP_NOTE = (
    "Only one lamp's reflection is seen, which cannot tell a lean from a look. The bound will be "
    "wide whenever the head has moved. Add a second lamp, or use a chin rest and set lean_mm."
)

_LEFT_OVER = 0.16
"""The share of a movement's effect that reflections leave, in a simulated eye."""
_LEAST_SCALE, _MOST_SCALE = 0.6, 1.6
"""Beyond these, one lamp is often taken for another."""
_PUPIL_RADIUS_MM = 10.0
"""From the centre of the eye."""
_ALONE_S = 0.2
"""A lamp that is missed for less has only been hidden by a lid or a lash."""
_PER_DISCORD = 2.0
"""A glint that passes for a lamp also bends the pattern's size, which hides part of it."""
_PER_SHIFT = 1.5
"""A lean also shifts the pupil against its reflection, by at least the error over this."""


PostureCause: TypeAlias = Literal["moved", "glint", "one lamp", "lamp lost"]


class PostureError(NamedTuple):
    cause: PostureCause
    deg: float
    """Infinite if gaze cannot be relied on at all."""


class PostureJudge:
    """Takes one eye's postures in order of time."""

    def __init__(
        self, lamps: Lamps, gaze: Callable[[float, float], Pair], screen: Screen, lean_mm: float
    ) -> None:
        """`gaze` maps that eye's pair to the screen."""
        self._has_one_lamp = len(lamps.lamps) == 1
        self._distance_mm = screen.distance_mm
        left, top, right, bottom = lamps.extent
        corners = [complex(x, y) for x, y in product((left, right), (top, bottom))]
        first, *_, last = (Linear.read(lamps.pupil)(corner) for corner in corners)
        span_deg = screen.apart_deg(gaze(first.real, first.imag), gaze(last.real, last.imag))
        self._deg_per_signal = span_deg / abs(corners[-1] - corners[0])
        self._mm_per_shift = _PUPIL_RADIUS_MM * math.radians(span_deg) / abs(last - first)
        arms = [Linear.read(lamp.arm)(corner) for lamp in lamps.lamps for corner in corners]
        self._longest_arm_deg = self._deg_per_signal * max(map(abs, arms))
        # Both the camera's image and the eye's turn grow as the head comes nearer.
        growth = (screen.distance_mm / max(screen.distance_mm - lean_mm, 1)) ** 2 - 1
        self._lean_deg = growth * self._longest_arm_deg
        self._measured = Posture(t=-math.inf)
        """The last posture whose distance is known."""

    def judge(self, posture: Posture) -> PostureError:
        """The error that this posture may bring, named for its larger cause."""
        if posture.knows_distance:
            self._measured = posture
        if not _LEAST_SCALE < posture.scale < _MOST_SCALE:
            return PostureError("moved", math.inf)
        aside_deg = math.degrees(abs(posture.shift) * self._mm_per_shift / self._distance_mm)
        moved_deg = _LEFT_OVER * (aside_deg + abs(posture.scale - 1) * self._longest_arm_deg)
        discord_deg = _PER_DISCORD * posture.discord * self._deg_per_signal
        if posture.knows_distance and discord_deg > moved_deg:
            # A head that has moved puts the lamps at odds too, but by less.
            cause: PostureCause = "glint" if discord_deg > 2 * moved_deg else "moved"
            return PostureError(cause, moved_deg + discord_deg)
        if posture.t - self._measured.t < _ALONE_S:
            return PostureError("moved", moved_deg)
        # A head that has not shifted since its distance was known has not leant either.
        shift_deg = abs(posture.shift - self._measured.shift) * self._deg_per_signal
        lean_deg = min(_PER_SHIFT * shift_deg, self._lean_deg)
        if lean_deg < moved_deg:
            return PostureError("moved", moved_deg + lean_deg)
        return PostureError("one lamp" if self._has_one_lamp else "lamp lost", moved_deg + lean_deg)
