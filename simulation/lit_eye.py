"""An eye before a screen, a camera and lamps, in millimetres. The screen is the plane z = 0."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from gazed.geometry.screen import Screen
from gazed.samples import packed_glints
from simulation.drawn_eye import DrawnEye

SCREEN = Screen(size_mm=(520, 320), size_px=(1920, 1200), distance_mm=600)
CORNERS = ((-280, -180), (280, -180), (-280, 180), (280, 180))
LAMPS = {
    1: ((40, 200),),
    2: ((-200, 180), (200, 180)),
    4: CORNERS,
    6: (*CORNERS, (0, -260), (0, 260)),
}
CAMERA, FOCAL_PX = np.array([0, 190, 0]), 5000
CORNEA_MM, TO_CORNEA_MM, TO_PUPIL_MM = 7.8, 5.5, 10.0
RIM_DEG = 38


def _unit(vector):
    return vector / np.linalg.norm(vector)


def _seen(point):
    x, y, z = point - CAMERA
    return FOCAL_PX * complex(-x, y + 190) / z


@dataclass
class LitEye:
    """`head` is from its usual place. `dark` lamps are off. `look_alikes` move with the head."""

    lamps: tuple = CORNERS
    head: tuple = (0, 0, 0)
    dark: tuple = ()
    look_alikes: tuple = ()
    noise_px: float = 0.05
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def points(self, x, y):
        """The pupil and the bright spots, exactly."""
        centre = np.add(self.head, (0, 0, SCREEN.distance_mm))
        axis = _unit(np.append(np.multiply((x - 0.5, y - 0.5), SCREEN.size_mm), 0) - centre)
        cornea, spots = centre + TO_CORNEA_MM * axis, []
        for number, lamp in enumerate(self.lamps):
            normal = _unit(_unit((*lamp, 0) - cornea) + _unit(CAMERA - cornea))
            if number not in self.dark and normal @ axis > np.cos(np.radians(RIM_DEG)):
                spots.append(_seen(cornea + CORNEA_MM * normal))
        spots += [_seen(centre) + offset for offset in self.look_alikes]
        return _seen(centre + TO_PUPIL_MM * axis), spots

    def row(self, x, y):
        """One sample's signal, with the spots in any order."""
        pupil, spots = self.points(x, y)
        row = np.array([pupil.real, pupil.imag, *packed_glints(self.random.permutation(spots))])
        return row + self.random.normal(0, self.noise_px, len(row))

    def draw(self, x, y):
        """An image, and where the camera's picture has its top left corner."""
        pupil, spots = self.points(x, y)
        corner = np.round(pupil - (80 + 70j) + complex(*self.random.uniform(-3, 3, 2)))
        at = pupil - corner
        plain = DrawnEye(at.real, at.imag, 32, 30, size=(160, 140), iris_ratio=3.2, lid=3.0)
        place, light = np.arange(160) + 1j * np.arange(140)[:, None] + corner, 0
        for spot in spots:
            light += 400 * np.exp(-(abs(place - spot) ** 2) / 4)
        return cv2.add(plain.draw(), np.zeros((140, 160)) + light, dtype=cv2.CV_8U), corner
