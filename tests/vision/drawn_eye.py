"""An eye under infrared light, drawn with exactly known geometry."""

from dataclasses import dataclass, replace

import cv2
import numpy as np


@dataclass(frozen=True)
class DrawnEye:
    x: float = 95.3
    y: float = 90.6
    major: float = 30
    minor: float = 26
    angle_deg: float = 30
    size: tuple[int, int] = (192, 192)
    iris_ratio: float = 2.6
    lid: float = 2.0  # the upper lid's height above the pupil's centre, in pupil radii
    shades: tuple[int, int, int, int] = (30, 95, 185, 160)  # pupil, iris, sclera, skin
    glint: complex | None = None  # from the pupil's centre, in pupil radii
    blur_px: float = 0.8
    noise: float = 2.0
    vignette: float = 0.3

    def closed(self):
        return replace(self, lid=-0.9 * self.iris_ratio)

    def draw(self, seed=0):
        random = np.random.default_rng(seed)
        width, height = self.size
        place = np.arange(width) + 1j * np.arange(height)[:, None]
        offset, radius = place - complex(self.x, self.y), self.major / 2
        turned = offset * np.exp(-1j * np.radians(self.angle_deg))
        distance = np.hypot(turned.real, turned.imag * self.major / self.minor)
        pupil, iris, sclera, skin = self.shades

        image = np.full((height, width), float(sclera))
        _paint(image, self.iris_ratio * radius - distance, iris)
        _paint(image, radius - distance, pupil)
        if self.glint is not None:
            _paint(image, radius / 6 - abs(offset - self.glint * radius), 255)
        curve = offset.real**2 / (9 * self.iris_ratio * radius)
        upper, lower = curve - self.lid * radius, 0.9 * self.iris_ratio * radius - curve
        _paint(image, np.maximum(upper - offset.imag, offset.imag - lower), skin)
        self._add_lashes(image, random, (pupil + iris) / 2)

        image = cv2.GaussianBlur(image, (0, 0), self.blur_px)
        middle = complex(width, height) / 2
        image *= 1 - self.vignette * abs((place - middle) / middle) ** 2
        return (image + random.normal(0, self.noise, image.shape)).clip(0, 255).astype(np.uint8)

    def _add_lashes(self, image, random, shade):
        radius = self.major / 2
        for across in random.uniform(-2, 2, 40) * self.iris_ratio * radius:
            height = across**2 / (9 * self.iris_ratio * radius) - self.lid * radius
            root = np.array([self.x + across, self.y + height])
            tip = root + [across / 6, 0] + radius * random.uniform((-0.2, -1), (0.2, -0.4))
            cv2.line(image, root.astype(int), tip.astype(int), shade, 1 + int(radius / 15))


def random_eye(seed):
    random = np.random.default_rng(seed)
    width, height = [(192, 192), (352, 288), (640, 480), (128, 96)][seed % 4]
    major = max(height * np.exp(random.uniform(np.log(0.06), np.log(0.35))), 10)
    pupil, contrast = random.uniform((5, 25), (90, 90))
    return DrawnEye(
        *random.uniform(0.3, 0.7, 2) * (width, height),
        major=major,
        minor=major * random.uniform(0.55, 1),
        angle_deg=random.uniform(0, 180),
        size=(width, height),
        iris_ratio=random.uniform(1.8, 6),
        shades=(pupil, pupil + contrast, pupil + contrast + 70, pupil + contrast + 45),
        glint=complex(*random.uniform(-1, 1, 2)),
        noise=random.uniform(1, 4),
    )


def _paint(image, inside_px, shade):
    """Cover the pixels that are inside a shape, and those on its edge in proportion."""
    image += (shade - image) * np.clip(inside_px + 0.5, 0, 1)
