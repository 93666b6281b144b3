"""Rendered camera images with known answers: cluttered rooms, markers, fingers and eyes."""

import cv2
import numpy as np

from gazed.vision.marker import RADII

SKINS = [(150, 175, 225), (110, 145, 200), (70, 105, 155), (45, 65, 100)]


def room(random, size=(1280, 720), warm=False):
    """Boxes, discs, rings and lettering of every colour, red included; of skin's only if `warm`."""
    image = cv2.resize(
        random.integers(90, 200, (4, 6), np.uint8), size, interpolation=cv2.INTER_CUBIC
    )
    image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    for index in range(size[0] * size[1] // 8000):
        x, y, a, b = random.integers((0, 0, 5, 5), (*size, 90, 90)).tolist()
        colour = random.integers(0, 256, 3).tolist()
        if colour[2] > colour[1] > colour[0] and not warm:
            colour.reverse()
        if index % 4 == 0:
            cv2.rectangle(image, (x, y), (x + 2 * a, y + b), colour, -1)
        elif index % 4 == 1:
            cv2.putText(image, "O0@8Qe", (x, y), 0, a / 30, colour, 1 + a // 25, cv2.LINE_AA)
        else:
            cv2.circle(image, (x, y), a // 2, colour, -1 if index % 4 == 2 else 6, cv2.LINE_AA)
    return image


def marker_card(radii=RADII):
    """A BGRA picture whose middle is the target, and in which the target's radius is 120."""
    distance = np.hypot(*(np.mgrid[:361, :361] - 180)) * radii[-1] / 120
    card = np.full((361, 361, 4), (235, 235, 235, 255), np.uint8)
    card[(distance < radii[0]) | ((radii[1] < distance) & (distance < radii[2])), :3] = 25
    card[179:182, 172:189, :3] = card[172:189, 179:182, :3] = 235
    return card


def finger_card(skin=SKINS[0]):
    card = np.full((1401, 1401, 4), (*skin, 0), np.uint8)
    cv2.line(card, (700, 740), (700, 1400), (*skin, 255), 310)
    cv2.circle(card, (700, 700), 120, (40, 30, 200, 255), -1)
    cv2.circle(card, (660, 670), 18, (230, 230, 250, 255), -1)
    return card


def paste(image, card, x, y, radius, tilt_deg=0.0, turn_deg=0.0):
    """Draw a card through a pinhole of 900 px focal length, with its middle at exactly x, y."""
    tilt, turn = np.radians([tilt_deg, turn_deg])
    scale, middle, fine = radius / 120, (len(card) - 1) / 2, 4
    view = (
        np.array([[np.cos(turn), -np.sin(turn), x], [np.sin(turn), np.cos(turn), y], [0, 0, 1]])
        @ [[scale, 0, 0], [0, scale * np.cos(tilt), 0], [0, scale * np.sin(tilt) / 900, 1]]
        @ [[1, 0, -middle], [0, 1, -middle], [0, 0, 1]]
    )
    corners = cv2.perspectiveTransform(
        2 * middle * np.array([[[0, 0], [0, 1], [1, 0], [1, 1]]]), view
    )[0]
    x0, y0 = np.maximum(corners.min(axis=0), 0).astype(int)
    x1, y1 = np.minimum(corners.max(axis=0) + 2, image.shape[1::-1]).astype(int)
    # Rendered finely and then averaged, as a sensor's pixels do.
    shift = (fine - 1) / 2
    zoom = np.array([[fine, 0, shift - fine * x0], [0, fine, shift - fine * y0], [0, 0, 1]])
    layer = cv2.warpPerspective(card, zoom @ view, (fine * (x1 - x0), fine * (y1 - y0)))
    layer = cv2.resize(layer, (x1 - x0, y1 - y0), interpolation=cv2.INTER_AREA)
    alpha, image = layer[..., 3:] / 255, image.copy()
    image[y0:y1, x0:x1] = layer[..., :3] * alpha + image[y0:y1, x0:x1] * (1 - alpha)
    return image


def photograph(image, random, blur_px=0.8, smear_px=0, gain=1.0, noise=3.0):
    """Add defocus, motion blur, uneven light, sensor noise and JPEG compression."""
    image = cv2.GaussianBlur(image, (0, 0), blur_px)
    if smear_px:
        image = cv2.blur(image, (smear_px | 1, 1))
    light = gain * np.linspace(0.7, 1.05, image.shape[1], dtype=np.float32)[:, None]
    image = image * light + noise * random.standard_normal((*image.shape[:2], 1), np.float32)
    jpeg = cv2.imencode(".jpg", image.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 85])
    return cv2.imdecode(jpeg[1], cv2.IMREAD_COLOR)


def eye(x, y, size=(192, 192)):
    """A dark pupil at x, y in its iris."""
    image = np.full(size[::-1], 190, np.uint8)
    for radius, shade in ((42, 120), (17, 25)):
        cv2.circle(image, (round(16 * x), round(16 * y)), 16 * radius, shade, -1, cv2.LINE_AA, 4)
    return cv2.cvtColor(cv2.GaussianBlur(image, (0, 0), 1), cv2.COLOR_GRAY2BGR)


def write_video(path, frames, rate_hz):
    writer = None
    for frame in frames:
        codec = cv2.VideoWriter.fourcc(*"MJPG")
        writer = writer or cv2.VideoWriter(str(path), codec, rate_hz, frame.shape[1::-1])
        writer.write(frame)
    writer.release()
    return path
