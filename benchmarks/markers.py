"""Rate, error and speed of the marker and finger detectors on rendered 1280x720 scenes."""

import time

import cv2
import numpy as np

from gazed.vision.finger import find_finger
from gazed.vision.marker import MarkerTracker, find_marker
from simulation import scenes

FRAMES = 40
WRONG_PX = 5
# Radii in pixels of the marker and of the fingertip's sticker, tilt in degrees, and the camera.
CONDITIONS = {
    "Plain": ((20, 80), (8, 30), (0, 20), {}),
    "Far": ((10, 16), (5, 8), (0, 20), {}),
    "Near": ((100, 180), (35, 60), (0, 40), {}),
    "Tilted by 45-60°": ((25, 80), (12, 30), (45, 60), {}),
    "Defocused by 3 px": ((25, 80), (12, 30), (0, 30), {"blur_px": 3}),
    "Motion blur of 15 px": ((25, 80), (12, 30), (0, 30), {"smear_px": 15}),
    "Dim and noisy": ((20, 80), (8, 30), (0, 30), {"gain": 0.35, "noise": 6}),
    "Skin-coloured clutter": ((20, 80), (8, 30), (0, 20), {}),
}


def stills(find, cards, rooms, radii, tilts, camera, random):
    errors = []
    for index, room in enumerate(rooms):
        x, y = random.uniform((220, 220), (1060, 500))
        pose = random.uniform(*radii), random.uniform(*tilts), random.uniform(0, 360)
        image = scenes.paste(room, cards[index % len(cards)], x, y, *pose)
        if spot := find(scenes.photograph(image, random, **camera)):
            errors.append(np.hypot(spot.x - x, spot.y - y))
    wrong = sum(error > WRONG_PX for error in errors)
    median, high = np.percentile(errors or [np.nan], [50, 95])
    return f"{len(errors) - wrong} | {wrong} | {median:.2f} / {high:.2f}"


def ms_a_frame(find, frames):
    start = time.process_time()
    for frame in frames:
        find(frame)
    return 1000 * (time.process_time() - start) / len(frames)


def main():
    cv2.setNumThreads(1)
    random = np.random.default_rng(0)
    marker, fingers = scenes.marker_card(), [scenes.finger_card(skin) for skin in scenes.SKINS]
    cool, warm = ([scenes.room(random, warm=warm) for _ in range(FRAMES)] for warm in (False, True))
    print(f"| Scene | Marker: found of {FRAMES} | wrong | px | Finger: found | wrong | px |")
    print("|---|---|---|---|---|---|---|")
    for name, (marker_px, finger_px, *view) in CONDITIONS.items():
        rooms = warm if "clutter" in name else cool
        left = stills(find_marker, [marker], rooms, marker_px, *view, random)
        print(
            f"| {name} | {left} | {stills(find_finger, fingers, rooms, finger_px, *view, random)} |"
        )
    for name, rooms in (("No target", cool), ("No target, skin-coloured clutter", warm)):
        images = [scenes.photograph(room, random) for room in rooms]
        wrong = [sum(bool(find(image)) for image in images) for find in (find_marker, find_finger)]
        print(f"| {name} | | {wrong[0]} | | | {wrong[1]} | |")
    print(f"\nSearching for an absent marker: {ms_a_frame(find_marker, images):.1f} ms a frame")
    for name, find, card, radius in (
        ("marker", MarkerTracker(), marker, 40),
        ("finger", find_finger, fingers[0], 15),
    ):
        path = (scenes.paste(cool[0], card, 300 + 12 * n, 360, radius) for n in range(FRAMES))
        video = [scenes.photograph(image, random) for image in path]
        print(f"Following a {name}: {ms_a_frame(find, video):.1f} ms a frame")


if __name__ == "__main__":
    main()
