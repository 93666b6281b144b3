"""A head that moves before a screen with tags: what its camera sees, and what its eye does."""

from collections import deque
from functools import cache

import cv2
import numpy as np

from gazed.geometry.lens import Lens
from gazed.geometry.screen import Screen
from gazed.geometry.tags import Tag, layout_of
from gazed.samples import Sample
from gazed.vision.apriltags import pattern
from gazed.vision.head_tracker import HeadTracker
from simulation.rig import SCREEN
from simulation.virtual import VirtualDaemon

DISPLAY = Screen(**SCREEN)
SIZE_MM = np.array(DISPLAY.size_mm)
PLACES = [(-60, -60), (380, -60), (380, 305), (-60, 305)]
TAGS = [{"id": n, "left_mm": x, "top_mm": y, "side_mm": 50} for n, (x, y) in enumerate(PLACES)]
LAYOUT = layout_of(Tag(**tag) for tag in TAGS)
GEOMETRY = (1280, 720), (700.0, 700.0), (639.5, 359.5)
LENSES = {
    "pinhole": Lens(*GEOMETRY),
    "wide": Lens(*GEOMETRY, (-0.3, 0.11, -0.001, 0.002, -0.01)),
    "fisheye": Lens(*GEOMETRY, (-0.1, 0.05, -0.02, 0.0), fisheye=True),
}
SCENE = {"camera": 0, "size_px": GEOMETRY[0], "focal_px": GEOMETRY[1]}
_MARGIN_MM, _PER_MM = 80, 2


def view(yaw=0.0, pitch=0.0, roll=0.0, right=0.0, down=0.0, back=500.0):
    """The homography from millimetres on the screen to the camera's frame."""
    x, y = SIZE_MM / 2 + (right, down)
    turn = cv2.Rodrigues(np.radians([pitch, yaw, roll]))[0]
    return turn @ [[1, 0, -x], [0, 1, -y], [0, 0, back]]


def restless(t):
    """Turns at up to 20° a second, and sways by some centimetres."""
    turn = 6 * np.sin(3 * t), 4 * np.sin(2.3 * t + 1) - 5, 3 * np.sin(t)
    return view(*turn, 40 * np.sin(0.7 * t), 20 * np.cos(t), 560 + 40 * np.sin(0.5 * t))


def directions(head, points_mm):
    return cv2.perspectiveTransform(np.array(points_mm, float)[None], head)[0]


def miss_deg(pose, head, places):
    """How far from these places on the screen a pose puts the gaze that is on them."""
    homography = np.reshape(pose.values[3:], (3, 3))
    found = directions(homography, directions(head, places * SIZE_MM))
    a, b = (np.insert(each * SIZE_MM, 2, 1, axis=1) @ head.T for each in (found, places))
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=1), (a * b).sum(axis=1)))


@cache
def _rays(lens):
    # A coarse grid, since undistorting is slow and the lens is smooth.
    (width, height), step = lens.size_px, 8
    grid = np.dstack(
        np.meshgrid(np.arange(0, width + step, step), np.arange(0, height + step, step))
    )
    coarse = lens.directions(grid).reshape(grid.shape).astype(np.float32)
    return cv2.warpAffine(coarse, np.diag([step, step, 1.0])[:2], lens.size_px)


def render(head, lens, layout=LAYOUT, behind=None):
    """A grey frame, blurred as by a real lens."""
    wall = np.full((_PER_MM * (SIZE_MM[::-1] + 2 * _MARGIN_MM)).astype(int), 220, np.uint8)
    for number, ((left, top), (right, _), *_) in layout.items():
        x, y, side = (int(_PER_MM * v) for v in (left + _MARGIN_MM, top + _MARGIN_MM, right - left))
        cells = np.uint8(220 - 190 * np.array(pattern(number)))
        wall[y : y + side, x : x + side] = cv2.resize(
            cells, (side, side), interpolation=cv2.INTER_AREA
        )
    shift = _PER_MM * _MARGIN_MM - 0.5
    to_wall = [[_PER_MM, 0, shift], [0, _PER_MM, shift], [0, 0, 1]] @ np.linalg.inv(head)
    places = cv2.perspectiveTransform(_rays(lens), to_wall)
    image = np.full(lens.size_px[::-1], 120, np.uint8) if behind is None else behind.copy()
    cv2.remap(cv2.blur(wall, (3, 3)), places, None, cv2.INTER_LINEAR, image, cv2.BORDER_TRANSPARENT)
    return cv2.GaussianBlur(image, (0, 0), 0.8)


class WornDaemon(VirtualDaemon):
    """`head(t)` gives the view, and `in_view` the tags that are really there.

    Frames come at a third of the eye's rate, and 30 ms late.
    """

    def __init__(self, folder, tags=TAGS, **settings):
        self.head, self.in_view, self.filming = restless, dict(LAYOUT), True
        self._track, self._frames, self._count = HeadTracker(DISPLAY, 700), deque(), 0
        tables = {"scene": SCENE, "screen": SCREEN | {"tags": tags}}
        super().__init__(folder, tables=tables, **settings)

    def look(self, x, y, seconds):
        eyes = range(len(self.config.source.eyes))
        for _ in range(round(seconds * self.config.source.rate_hz)):
            self.t += 1 / self.config.source.rate_hz
            self._count += 1
            self._film(self.t - 0.003)
            ray = self.head(self.t) @ [*SIZE_MM * (x, y), 1]
            signal = 1000 * (ray[:2] / np.linalg.norm(ray) + self.shift)
            eye = np.hstack([signal + (np.nan if n in self.shut else 50 * n) for n in eyes])
            eye += self._random.normal(0, self._noise / 2, len(eye))
            self.core.hub.samples([Sample(self.t, tuple(eye.tolist()), epoch=self.epoch)])
            if self._count % 10 == 0:
                self.run(self.core.tick)
        self.run()

    def fixate(self, *arguments, **keys):
        reply = super().fixate(*arguments, **keys)
        self.look(*keys.get("instead") or arguments[1:3], 0.1)  # for the frame after it
        return reply

    def _film(self, t):
        if self._count % 3 == 0 and self.filming:
            head = self.head(t)
            seen = {
                number: directions(head, corners) + self._random.normal(0, 0.1 / 700, (4, 2))
                for number, corners in self.in_view.items()
            }
            self._frames.append(self._track(t, seen, self.core.tags.layout))
        if self._frames and self._frames[0].pose.t < t - 0.025:
            self.core.tags.take(self._frames.popleft())
