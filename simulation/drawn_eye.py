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


def rodent_eye(seed, has_pupil=True):
    """An image, the pupil's centre and its radius. The iris is dark, and fills a gap in fur."""
    random = np.random.default_rng(seed)
    uniform, (width, height) = random.uniform, random.integers((150, 140), (260, 200))
    place = np.arange(width) + 1j * np.arange(height)[:, None]
    middle = complex(*uniform(0.42, 0.58, 2) * (width, height))

    def texture(grain_px):
        field = cv2.GaussianBlur(
            random.normal(size=place.shape), (0, 0), grain_px[0], None, grain_px[1]
        )
        return field / field.std()

    wide = uniform(0.3, 0.52) * width
    high = min(wide * (uniform(0.3, 0.95) if has_pupil else uniform(0.05, 0.4)), height * 0.48)
    turned = (place - middle) * np.exp(1j * uniform(-0.5, 0.5))
    lids = (
        high * (1 - abs(turned.real / wide) ** 2 - abs(turned.imag / high) ** uniform(1.1, 2)) / 2
    )
    radius = max(5, min(uniform(0.08, 1.4) * high, 0.85 * wide))
    centre = middle + complex(
        *uniform(-0.4, 0.4, 2) * (wide - radius, max(high - radius, 3) * uniform(1, 2))
    )
    if uniform() < 0.25:  # in the dark, it leaves only slivers of the iris
        radius, centre = uniform(0.65, 0.9) * wide, middle + complex(*uniform(-3, 3, 2))
    offset = (place - centre) * np.exp(1j * uniform(0, np.pi))
    distance = np.hypot(offset.real, offset.imag * uniform(1, 1.45))

    black, contrast = uniform(2, 50), np.exp(uniform(np.log(6), np.log(40)))
    iris = black + contrast * (1 + uniform(0, 0.15) * texture((4, 4)))
    image = iris + uniform(-0.3, 0.3) * contrast * turned.real / wide
    if has_pupil:
        _paint(image, (radius - distance) / uniform(1, 3), black)
    # The cornea mirrors the room.
    image += contrast * uniform(0, 1) ** 2 * np.maximum(texture(uniform(3, 14, 2)), 0)
    fur = uniform(15, 170) * np.exp(
        uniform(0.05, 0.4) * texture(uniform(0.7, 4, 2))
        + uniform(0, 0.3) * texture((8, 8))
        + uniform(0, 0.7) * (turned * np.exp(1j * uniform(0, 7))).real / width * 2
    )
    margin = black + contrast * uniform(0.2, 1.6)
    _paint(image, -lids / 2, margin + fur * np.clip(-lids / uniform(4, 30) - uniform(0, 0.3), 0, 1))
    for _ in range(random.integers(-8, 8)):  # whiskers
        root = middle + wide * np.exp(1j * uniform(0, 7))
        ends = [(int(z.real), int(z.imag)) for z in (root, root + complex(*uniform(-50, 50, 2)))]
        cv2.line(image, *ends, black + uniform(15, 120))
    for _ in range(random.integers(1, 4)):
        glint = middle + high * complex(*uniform(-0.7, 0.7, 2))
        _paint(image, (uniform(1.5, 8) - abs(place - glint)) / uniform(1, 4), 255)
        image += uniform(0, 1) ** 3 * 80 * np.exp(-((abs(place - glint) / uniform(5, 18)) ** 2))
    image = cv2.GaussianBlur(image, (0, 0), uniform(0.6, 1.8))
    image += uniform(0.5, 2.5) * texture((uniform(0.3, 1),) * 2)
    return image.clip(0, 255).astype(np.uint8), centre, float(radius)


def in_shadow(gray, lit, least_px, seed):
    """The image with only a patch around `lit` in the light, and dark hollows in the shadow.

    A camera at the side of the eye sees the socket like this. The patch reaches `least_px` or more.
    """
    random = np.random.default_rng(seed)
    uniform, (height, width) = random.uniform, gray.shape
    place, span = np.arange(width) + 1j * np.arange(height)[:, None], min(gray.shape)
    # Two discs of light, such as a lid and a cheek, whose rims pass `lit` at the same distance.
    # The further apart their directions are, the narrower is the wedge of shadow between them.
    turn, reach = uniform(0, 7), max(least_px, uniform(0.1, 0.35) * span)
    outside_px = np.inf
    for towards in np.exp(1j * np.array([turn, turn + uniform(0, 2)])):
        behind = uniform(0.1, 0.8) * span
        outside_px = np.minimum(outside_px, abs(place - lit + behind * towards) - behind - reach)
    shade = gray.mean() * uniform(0.15, 0.55)
    shadow = shade + uniform(0, 0.25) * (gray - gray.mean())
    deep = place[outside_px > 0.06 * span]
    for centre in random.choice(deep, random.integers(1, 4)) if deep.size else ():
        offset = (place - centre) * np.exp(1j * uniform(0, np.pi))
        radius = max(span * uniform(0.02, 0.07), 2.5)
        inside_px = radius - np.hypot(offset.real, offset.imag * uniform(1, 1.7))
        _paint(shadow, inside_px / uniform(1, radius), shade * uniform(0.1, 0.7))
    shadow = cv2.GaussianBlur(shadow, (0, 0), uniform(0.6, 2))
    shadow += random.normal(0, uniform(0.5, 3), gray.shape)
    image = gray * uniform(1, 1.5)
    _paint(image, outside_px / (span * uniform(0.01, 0.12)), shadow)
    return image.clip(0, 255).astype(np.uint8)


def only_noise(size, seed):
    """What a camera sends with its lamp off: noise, which may be blurred and compressed."""
    random = np.random.default_rng(seed)
    grain = cv2.GaussianBlur(random.normal(size=size), (0, 0), random.uniform(0.2, 3))
    levels = random.choice([*range(20), 60, 128]) + random.uniform(1, 12) * grain / grain.std()
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(20, 100))]
    jpeg = cv2.imencode(".jpg", levels.round().clip(0, 255).astype(np.uint8), quality)[1]
    return cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)


def _paint(image, inside_px, shade):
    """Cover the pixels that are inside a shape, and those on its edge in proportion."""
    image += (shade - image) * np.clip(inside_px + 0.5, 0, 1)
