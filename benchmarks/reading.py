"""The line of each fixation, against two people's agreed correction of real reading.

python -m benchmarks.reading DATA_FOLDER
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

import gazed


def areas_of(words, size_px):
    boxes = words.select("left", "top", "right", "bottom").to_numpy() / np.tile(size_px, 2)
    return [{"rect": box, "line": n} for box, n in zip(boxes.tolist(), words["line"], strict=True)]


def main(folder):
    screen = gazed.Screen(**json.loads((folder / "screen.json").read_text()))
    words, fixations = (pl.read_csv(folder / name) for name in ("words.csv", "fixations.csv"))
    wrong, spent_s = {"Warp": [], "Slice": [], "gazed": [], "gazed, live": []}, 0.0
    for trial in fixations.partition_by("trial"):
        areas = areas_of(words.filter(passage=trial["passage"][0]), screen.size_px)
        places = trial.select("x", "y").to_numpy() / screen.size_px
        began = time.process_time()
        in_hindsight = gazed.assign_lines(places, areas, screen=screen)
        spent_s += time.process_time() - began
        live = gazed.assign_lines(places, areas, screen=screen, live=True)
        for name, found in zip(
            wrong, (trial["warp"], trial["slice"], in_hindsight, live), strict=True
        ):
            wrong[name].append(
                (trial["line"] != pl.Series(found)).mean()
            )  # Discarded ones are null.
    print("| Method | Wrong, mean of trials | Worst trial |\n|---|---|---|")
    for name, shares in wrong.items():
        print(f"| {name} | {np.mean(shares):.2%} | {max(shares):.1%} |")
    print(f"{1000 * spent_s / len(fixations):.2f} ms a fixation")


if __name__ == "__main__":
    main(Path(sys.argv[1], "reading"))
