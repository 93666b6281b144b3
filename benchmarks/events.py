"""The event detector against two human coders, and its delay and cost on a simulated eye.

python -m benchmarks.events DATA_FOLDER
"""

import csv
import json
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import label, median_filter
from scipy.signal import find_peaks
from sklearn.metrics import cohen_kappa_score

from gazed import Screen, calibrate
from gazed.formats.table import read_table
from gazed.geometry.angles import to_deg
from gazed.signal.events import EventDetector
from gazed.signal.labels import BlockDetector, label_samples
from gazed.signal.open_event import EventStart
from simulation.eye import Eye

DELAY_CASES = [
    (1000, 10, 0.02),
    (1000, 2, 0.02),
    (1000, 10, 0.06),
    (1000, 2, 0.06),
    (1000, 10, 0.1),
    (1000, 2, 0.1),
    (120, 10, 0.07),
    (25, 10, 0.07),
]


class Coded(NamedTuple):
    """A recording of Andersson et al. (2017), with each sample's label from each coder."""

    t: np.ndarray
    xy_deg: np.ndarray
    labels: np.ndarray
    still: bool

    def resampled(self, rate_hz: float, noise_deg: float) -> "Coded":
        """As a tracker with that rate, and that much more white noise, would have seen it."""
        t = np.arange(self.t[0], self.t[-1], 1 / rate_hz)
        xy_deg = np.column_stack([np.interp(t, self.t, axis) for axis in self.xy_deg.T])
        xy_deg += np.random.default_rng(0).normal(0, noise_deg, xy_deg.shape)
        nearest = np.interp(t, self.t, np.arange(len(self.t))).round().astype(int)
        return Coded(t, xy_deg, self.labels[nearest], self.still)


def read_coded(data: Path) -> list[Coded]:
    recordings = []
    for path in sorted((data / "events").glob("*.csv")):
        rows = list(csv.reader(path.read_text().splitlines()))[1:]
        numbers = np.array([[float(cell or "nan") for cell in row[:3]] for row in rows])
        labels = np.array([row[3:] for row in rows])
        recordings.append(Coded(numbers[:, 0], numbers[:, 1:], labels, "_img_" in path.name))
    return recordings


def agreement(recordings: list[Coded], event: str) -> str:
    ours = np.concatenate([label_samples(r.t, r.xy_deg) for r in recordings]) == event
    a, b = (np.concatenate([r.labels for r in recordings]) == event).T
    kappa = (cohen_kappa_score(ours, a) + cohen_kappa_score(ours, b)) / 2
    return f"{kappa:.2f} ({cohen_kappa_score(a, b):.2f})"


def delays_ms(rate_hz: float, amplitude_deg: float, noise_deg: float) -> str:
    """From each true moment to the sample that announces it: the median, and the most, of 50."""
    runs = []
    for seed in range(50):
        eye = Eye(rate_hz, noise_deg, seed).fixate(1 + seed / 50 / rate_hz)
        eye.saccade(amplitude_deg, seed).fixate(0.5).lose(0.2).fixate(0.5).pursue(0.6, 10)
        events, (_, onset, landing, lost, _, moving, _) = eye.events(), eye.marks
        moments = [
            ("saccade", "start", onset, onset),
            ("saccade", "end", onset, landing),
            ("fixation", "start", landing, landing),
            ("blink", "start", lost, lost),
            ("pursuit", "start", moving, moving),
        ]
        runs.append([announced(events, *moment[:3]) - moment[3] for moment in moments])
    columns = 1000 * np.array(runs).T
    return " | ".join(f"{np.median(column):.0f} ({column.max():.0f})" for column in columns)


def announced(events: list[dict], kind: str, phase: str, after: float) -> float:
    times = (e["announced"] for e in events if (e["kind"], e["phase"]) == (kind, phase))
    return next(t for t in times if t >= after)


def jazz_blinks(data: Path) -> str:
    """Nobody has labelled these, so they are set against peaks 3.5° off a running median."""
    folder, peaks, found, blinking = data / "calibration" / "jazz", 0, 0, []
    shown_s: list[float] = []
    screen = Screen(**json.loads((folder / "screen.json").read_text()))
    for table in map(read_table, sorted(folder.glob("*.csv"))):
        mapper = calibrate(table.t, table.eye, table.target, screen=screen, mapper="linear")
        xy_deg, detector = to_deg(screen, mapper.predict(table.eye)), BlockDetector(50, True)
        for piece in np.split(np.c_[table.t, xy_deg], np.flatnonzero(np.diff(table.t) > 0.1) + 1):
            hidden = detector.push_block(piece[:, 0], piece[:, 1:]).blinking.tolist()
            off_deg = np.hypot(*(piece - median_filter(piece, (41, 1)))[:, 1:].T)
            for peak in find_peaks(off_deg, height=3.5, distance=25)[0]:
                peaks, found = peaks + 1, found + any(hidden[peak : peak + 12])
            blinking += hidden
            seen = piece[np.isfinite(piece).all(axis=1)]
            shown_s += hidden_after_s(seen) if len(seen) > 1 else []
    return (
        f"JAZZ-novo: {found} of {peaks} excursions and {np.mean(blinking):.1%} of samples hidden, "
        f"from {1000 * np.percentile(shown_s, [50, 90]).round(3)} ms (median, 90%) after the start"
    )


def hidden_after_s(samples: np.ndarray) -> list[float]:
    """For each blink, how long its samples went out as gaze. They are resampled to 1000 Hz."""
    t = np.arange(samples[0, 0], samples[-1, 0], 0.001)
    xy_deg = PchipInterpolator(samples[:, 0], samples[:, 1:])(t)
    xy_deg += np.random.default_rng(0).normal(0, 0.04, xy_deg.shape)
    detector, shown_until, spans = EventDetector(1000, True), 0.0, []
    for row in np.c_[t, xy_deg].tolist():
        for event in detector.push(*row):
            if event.kind == "blink" and isinstance(event, EventStart):
                spans.append(shown_until - event.t)
        shown_until = shown_until if detector.blinking else row[0]
    return spans


def hidden_saccades(recordings: list[Coded]) -> str:
    """The price of hiding blinks early. Each recording is also turned on its side."""
    hidden = []
    for recording in (each.resampled(1000, 0.04) for each in recordings):
        saccades, count = label((recording.labels == "saccade").all(axis=1))
        for xy_deg in recording.xy_deg, recording.xy_deg[:, ::-1]:
            blinking = BlockDetector(1000, True).push_block(recording.t, xy_deg).blinking
            hidden += [blinking[saccades == number + 1].any() for number in range(count)]
    return f"{sum(hidden)} of {len(hidden)} coded saccades are hidden in part"


def cost_us(rate_hz: float) -> float:
    eye = Eye(rate_hz, 0.03)
    for direction in range(60):
        eye.fixate(0.3).saccade(8, 2.1 * direction)
    push, began = EventDetector(rate_hz).push, time.process_time()
    for t, x, y in eye.samples:
        push(t, x, y)
    return 1e6 * (time.process_time() - began) / len(eye.samples)


def main(data: Path) -> None:
    coded = read_coded(data)
    print("| Rate, Hz | Added noise | Saccade | Fixation | Pursuit |")
    for rate_hz, noise_deg in (500, 0), (1000, 0.05), (500, 0.15), (200, 0), (60, 0), (25, 0.1):
        seen = [r.resampled(rate_hz, noise_deg) for r in coded]
        print(
            f"| {rate_hz} | {noise_deg}° | {agreement(seen, 'saccade')} "
            f"| {agreement([r for r in seen if r.still], 'fixation')} "
            f"| {agreement(seen, 'pursuit')} |"
        )
    print("\n| Rate, Hz | Saccade | Noise | Saccade start | end | Fixation | Blink | Pursuit |")
    for case in DELAY_CASES:
        print("| {} | {}° | {}° | {} |".format(*case, delays_ms(*case)))
    print(jazz_blinks(data))
    print(hidden_saccades(coded))
    for rate_hz in 1000, 20000:
        print(f"{cost_us(rate_hz):.1f} µs a sample at {rate_hz} Hz")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
