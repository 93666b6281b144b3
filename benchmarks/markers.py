"""Rate, error and speed of the marker and finger detectors on rendered 1280x720 scenes."""

import time

import cv2
import numpy as np

from gazed.vision.finger import find_finger
from gazed.vision.marker import find_marker
from tests import scenes

FRAMES = 40
# Radii in pixels of the marker and of the fingertip's sticker, tilt in degrees, and the camera.
CONDITIONS = {
    "plain": ((20, 80), (8, 30), (0, 20), {}),
    "far": ((10, 16), (5, 8), (0, 20), {}),
    "near": ((100, 180), (35, 60), (0, 40), {}),
    "tilted 45-60°": ((25, 80), (12, 30), (45, 60), {}),
    "defocused, σ 3 px": ((25, 80), (12, 30), (0, 30), {"blur_px": 3}),  # noqa: RUF001
    "motion blur, 15 px": ((25, 80), (12, 30), (0, 30), {"smear_px": 15}),
    "dim and noisy": ((20, 80), (8, 30), (0, 30), {"gain": 0.35, "noise": 6}),
}


def main():
    cv2.setNumThreads(1)
    random = np.random.default_rng(0)
    print("| Target | Scene | Found | Wrong | Median error, px | 95%, px | ms a frame |")
    print("|---|---|---|---|---|---|---|")
    for column, (name, find) in enumerate({"marker": find_marker, "finger": find_finger}.items()):
        for condition, (*radii, tilts, camera) in CONDITIONS.items():
            errors, seconds = [], 0.0
            for index in range(FRAMES):
                card = (
                    scenes.finger_card(scenes.SKINS[index % 4]) if column else scenes.marker_card()
                )
                x, y = random.uniform((220, 220), (1060, 500))
                pose = (
                    random.uniform(*radii[column]),
                    random.uniform(*tilts),
                    random.uniform(0, 360),
                )
                image = scenes.paste(scenes.room(random), card, x, y, *pose)
                image = scenes.photograph(image, random, **camera)
                start = time.process_time()
                spot = find(image)
                seconds += time.process_time() - start
                if spot:
                    errors.append(np.hypot(spot.x - x, spot.y - y))
            wrong = sum(error > 5 for error in errors)
            median, high = np.percentile(errors or [np.nan], [50, 95])
            print(
                f"| {name} | {condition} | {len(errors) - wrong}/{FRAMES} | {wrong} "
                f"| {median:.2f} | {high:.2f} | {1000 * seconds / FRAMES:.1f} |"
            )
        empty = (scenes.photograph(scenes.room(random), random) for _ in range(FRAMES))
        print(f"| {name} | absent | | {sum(find(image) is not None for image in empty)} | | | |")


if __name__ == "__main__":
    main()
