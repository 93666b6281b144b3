"""Tags: error and time on rendered frames, and agreement with Pupil Player on real corners."""

import argparse
import csv
import json
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from gazed.geometry.lens import Lens
from gazed.geometry.pose import project
from gazed.geometry.screen import Screen
from gazed.vision.apriltags import TagFinder
from gazed.vision.head_tracker import HeadTracker
from simulation import scenes, worn

FRAMES = 60
PLACES = np.array([(x, y) for x in (0.1, 0.5, 0.9) for y in (0.1, 0.5, 0.9)])


def rendered(name: str, count: int) -> str:
    random, lens = np.random.default_rng(0), worn.LENSES[name]
    room = cv2.cvtColor(scenes.room(random), cv2.COLOR_BGR2GRAY)
    layout = dict(list(worn.LAYOUT.items())[:count])
    find, track = TagFinder(), HeadTracker(worn.DISPLAY, lens.focal_px[0])
    misses, seconds = [], []
    for t in np.arange(FRAMES) / 30:
        image = worn.render(head := worn.restless(t), lens, layout, room)
        image = np.clip(image + random.normal(0, 3, image.shape), 0, 255).astype(np.uint8)
        jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
        start = time.process_time()
        found = find(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
        pose = track(t, {n: lens.directions(at) for n, at in found.items()}, layout).pose
        seconds.append(time.process_time() - start)
        misses += [worn.miss_deg(pose, head, PLACES)] if pose.tags else []
    error = "{:.2f}° / {:.2f}°".format(*np.percentile(misses, (50, 95)))
    return f"| {name} | {count} | {len(misses)} | {error} | {1000 * np.mean(seconds):.0f} ms |"


def real(folder: Path, most: int) -> str:
    """The data gives the tags as fractions of a surface of unknown size."""
    setup = json.loads((folder / "setup.json").read_text())
    camera = setup["camera"]
    lens = Lens.of_matrix(
        camera["resolution"], camera["camera_matrix"], camera["dist_coefs"], False
    )
    tags = {
        int(n): np.array(at) * (1, -1) + (0, 1) for n, at in setup["corners_on_surface"].items()
    }
    frames, gaze = defaultdict(dict), defaultdict(list)
    with (folder / "tags.csv").open() as file:
        for row in csv.DictReader(file):
            corners = [float(row[f"{axis}{n}"]) for n in range(4) for axis in "xy"]
            frames[row["frame"], float(row["t"])][int(row["tag"])] = lens.directions(corners)
    with (folder / "gaze.csv").open() as file:
        for row in filter(lambda row: row["on_surface"] == "True", csv.DictReader(file)):
            keys = "gaze_px_x", "gaze_px_y", "pupil_surface_x", "pupil_surface_y"
            gaze[row["frame"]].append([float(row[key]) for key in keys])
    size_mm = 500.0, 500 / _aspect(tags, frames.values())
    track = HeadTracker(Screen(size_mm, (1000, 1000), 600), lens.focal_px[0])
    layout, misses = {n: at * size_mm for n, at in tags.items()}, defaultdict(list)
    for (frame, t), seen in frames.items():
        pose = track(t, dict(sorted(seen.items())[:most]), layout).pose
        if len(rows := np.array(gaze[frame])):
            found = project(np.reshape(pose.values[3:], (3, 3)), lens.directions(rows[:, :2]))
            misses[pose.tags] += np.hypot(*(found - rows[:, 2:] * (1, -1) - (0, 1)).T).tolist()
    each = (f"{np.median(misses[n]):.3%} with {n} ({len(misses[n])})" for n in sorted(misses) if n)
    overall = np.median(np.nan_to_num(np.concatenate(list(misses.values())), nan=np.inf))
    return f"{overall:.3%} from Pupil Player; {', '.join(each)}; {len(misses[0])} samples lost."


def _aspect(tags: dict, frames: list) -> float:
    """The surface's width over its height, from the frames that show all of its tags."""
    ratios = []
    for seen in filter(lambda seen: tags.keys() <= seen.keys(), frames):
        view, _ = cv2.findHomography(
            np.vstack(list(tags.values())), np.vstack([seen[n] for n in tags])
        )
        ratios.append(np.linalg.norm(view[:, 0]) / np.linalg.norm(view[:, 1]))
    return float(np.median(ratios))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds `surface`")
    data = parser.parse_args().data
    cv2.setNumThreads(1)
    print(f"| Lens | Tags in view | Placed, of {FRAMES} | Error | Time |\n|---|---|---|---|---|")
    for row in [("pinhole", 4), ("fisheye", 4), ("wide", 4), ("wide", 2), ("wide", 1)]:
        print(rendered(*row), flush=True)
    if data:
        for most in (4, 1):
            print(f"With at most {most} of its tags:", real(data / "surface", most))


if __name__ == "__main__":
    main()
