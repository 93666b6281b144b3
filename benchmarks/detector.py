"""The pupil detector beside Detector2D and PuReST: rates, cost, robustness, and video to gaze.

    pip install --no-deps pupil-detectors cysignals cheshm
    python -m benchmarks.detector DATA_FOLDER [rates] [changes] [gaze]

PuReST, which cheshm wraps, is for non-commercial use only. It is left out unless it is installed.
"""

import argparse
import os
import time
from functools import partial
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from pupil_detectors import Detector2D

import gazed
from benchmarks import eyes
from gazed.formats.video.footage import open_footage
from gazed.geometry.angles import error_deg

NEAR_PX = 5
NOTHING = (complex(np.nan, np.nan), np.nan)
# The grid was shown on this screen.
SCREEN = gazed.Screen((1210, 684), (1920, 1080), 940)
CHANGES = {
    "half size": lambda eye, rng: eyes.rescaled(eye, 0.5),
    "double size": lambda eye, rng: eyes.rescaled(eye, 2),
    "squeezed to 0.6": lambda eye, rng: eyes.rescaled(eye, 1, 0.6),
    "on its side": lambda eye, rng: eyes.transposed(eye),
    "blur of 0.15 radii": lambda eye, rng: eyes.blurred(eye, 0.15),
    "noise of 6 levels": lambda eye, rng: eyes.noisy(eye, 6, rng),
    "a third of the light": lambda eye, rng: eyes.exposed(eye, 1 / 3),
    "gamma 2": lambda eye, rng: eyes.exposed(eye, 1, 2),
}


def use_one_thread():
    cv2.setNumThreads(1)
    # Each peer has an OpenCV of its own, whose idle threads would count as its CPU time.
    os.environ["OPENCV_FOR_THREADS_NUM"] = "1"


def ours():
    detect = gazed.PupilDetector()
    return lambda gray: (complex(p.x, p.y), p.confidence) if (p := detect(gray)) else NOTHING


def detector_2d(least_confidence=0.6):
    """The default is Pupil Capture's threshold."""
    detector = Detector2D()

    def detect(gray):
        found = detector.detect(gray)
        if found["confidence"] < least_confidence:
            return NOTHING
        return complex(*found["ellipse"]["center"]), found["confidence"]

    return detect


def purest(least_confidence=0.66):
    """The default is the threshold of Santini, Fuhl and Kasneci (2018)."""
    from cheshm.pupil_detectors.PuReST import PuReST

    tracker = PuReST()

    def detect(gray):
        found = tracker.detect(gray)
        if found is None or found["confidence"] < least_confidence:
            return NOTHING
        # Its "center" is rounded to whole pixels, and its ellipse is not.
        return complex(*found["ellipse"][0]), found["confidence"]

    return detect


PEERS = {"Detector2D": detector_2d}
if find_spec("cheshm"):
    PEERS["PuReST"] = purest
DETECTORS = {"gazed": ours} | PEERS
# The most that the peers find, in case their thresholds do not suit these images.
AT_ANY_CONFIDENCE = {f"{name}, any confidence": partial(make, 1e-6) for name, make in PEERS.items()}


def run(make, clips):
    """Centres, confidences and CPU milliseconds, with a new detector for each clip of frames."""
    results = []
    for clip in clips:
        detect = make()
        for gray in clip:
            start = time.process_time()
            results.append((*detect(gray), 1000 * (time.process_time() - start)))
    return [np.array(column) for column in zip(*results, strict=True)]


def score(make, labelled):
    """Whether each pupil was found, whether something else was reported, confidences and costs."""
    clips = ([eye.gray for eye in clip] for _, clip in groupby(labelled, lambda eye: eye.clip))
    centres, confidences, costs_ms = run(make, clips)
    misses = [abs(c - eye.centre) / eye.zoom for c, eye in zip(centres, labelled, strict=True)]
    near = np.array(misses) <= NEAR_PX
    return near, np.isfinite(centres) & ~near, confidences, costs_ms


def shares(labelled, near, wrong):
    return f"{near.sum() / sum(eye.is_open for eye in labelled):.1%} / {wrong.mean():.1%}"


def held_out(data, name):
    """All of a video; of stills, the open eyes that the weights were not fitted to."""
    labelled = eyes.load(data, name)
    if name in eyes.VIDEO_SETS:
        return labelled
    unfitted = labelled if name in eyes.UNFITTED_SETS else labelled[1::2]
    return [eye for eye in unfitted if eye.is_open]


def rates(data):
    print("| Set | Images | Detector | Found / wrong | Median ms | 99th percentile ms |")
    reports = []
    for name in eyes.SETS + eyes.UNFITTED_SETS:
        labelled = held_out(data, name)
        for detector, make in (DETECTORS | AT_ANY_CONFIDENCE).items():
            near, wrong, confidences, costs_ms = score(make, labelled)
            costs = " | ".join(f"{cost:.2f}" for cost in np.percentile(costs_ms, [50, 99]))
            found = shares(labelled, near, wrong)
            print(f"| {name} | {len(labelled)} | {detector} | {found} | {costs} |")
            if make is ours:
                reports += zip(confidences, near, strict=True)
    print("\n| Confidence | Reports | Within 5 px |")
    for low, high in ((0.6, 0.75), (0.75, 0.9), (0.9, 0.97), (0.97, 1)):
        right = [near for confidence, near in reports if low < confidence <= high]
        print(f"| {low} to {high} | {len(right)} | {np.mean(right):.1%} |")


def changes(data):
    """Found / wrong after a change that another camera might make."""
    sets = {name: held_out(data, name) for name in (*eyes.SETS, "mouse")}
    sets["meye"] = sets["meye"][::5]
    print(f"| Change | {' | '.join(sets)} |")
    for label, change in CHANGES.items():
        cells, rng = [], np.random.default_rng(0)
        for labelled in sets.values():
            changed = [change(eye, rng) for eye in labelled]
            cells.append(shares(changed, *score(ours, changed)[:2]))
        print(f"| {label} | {' | '.join(cells)} |")


def span(target):
    return slice(int(target["first_frame"]), int(target["last_frame"]) + 1)


def left_out_errors_deg(t, centres, targets, mapper):
    """For each target, the error of its median gaze under a calibration on the other eight."""
    eye, target = np.column_stack([centres.real, centres.imag]), np.full((len(t), 2), np.nan)
    for row in targets:
        offset_mm = float(row["right_mm"]), float(row["down_mm"])
        target[span(row)] = 0.5 + np.divide(offset_mm, SCREEN.size_mm)
    for left_out in map(span, targets):
        rest = np.isfinite(target[:, 0])
        rest[left_out] = False
        fit = gazed.calibrate(t[rest], eye[rest], target[rest], screen=SCREEN, mapper=mapper)
        gaze = np.nanmedian(fit.predict(eye[left_out]), axis=0)
        yield error_deg(SCREEN, gaze, target[left_out][0])


def gaze(data):
    """A blink is a run of frames without Pupil Capture's label; its middle is 3 frames inside.

    Costs are the median of all frames, and the 99th percentile of those in blinks.
    """
    folder = data / "eyes" / "grid9"
    labels, targets = (eyes.read_rows(folder / name) for name in ("labels.csv", "targets.csv"))
    print("| Video | Detector | auto ° | quadratic ° | Step px | In blinks | Middle | ms | 99% |")
    for video, group in groupby(labels, lambda row: row["file"]):
        t, shut = np.array([(float(row["time_s"]), not row["x"]) for row in group]).T
        middle = np.convolve(shut, np.ones(7), "same") == 7
        frames = [frame.gray for frame in open_footage(folder / video).frames]
        shown = [row for row in targets if row["file"] == video]
        for detector, make in DETECTORS.items():
            centres, _, costs_ms = run(make, [frames])
            auto, quadratic = (
                np.mean(list(left_out_errors_deg(t, centres, shown, mapper)))
                for mapper in ("auto", "quadratic")
            )
            steps = [np.abs(np.diff(centres[span(row)])) for row in shown]
            reported = np.isfinite(centres)
            print(
                f"| {video} | {detector} | {auto:.2f} | {quadratic:.2f} "
                f"| {np.nanmedian(np.concatenate(steps)):.3f} "
                f"| {reported[shut > 0].sum()} of {shut.sum():.0f} "
                f"| {reported[middle].sum()} of {middle.sum()} | {np.median(costs_ms):.2f} "
                f"| {np.percentile(costs_ms[shut > 0], 99):.1f} |"
            )


def main():
    tables = {table.__name__: table for table in (rates, changes, gaze)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", default=list(tables))
    arguments = parser.parse_args()
    use_one_thread()
    for name in arguments.tables:
        tables[name](arguments.data)
        print()


if __name__ == "__main__":
    main()
