"""The event detector against two human coders, and its delay and cost on a simulated eye.

python -m benchmarks.events DATA_FOLDER
"""

import csv
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import cohen_kappa_score

from gazed.signal.events import EventDetector, label_samples
from tests.signal.eye import Eye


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


def delays_ms(amplitude_deg: float, noise_deg: float) -> str:
    """From the true onset and end of a saccade to the samples that announce them."""
    found = []
    for seed in range(50):
        eye = Eye(1000, noise_deg, seed).fixate(0.6).saccade(amplitude_deg, seed).fixate(0.3)
        start, end = eye.events("saccade")[-2:]
        onset_s, end_s = eye.marks[1:3]
        found.append((start["announced"] - onset_s, end["announced"] - end_s))
    (start_ms, end_ms), worst_ms = 1000 * np.median(found, axis=0), 1000 * np.max(found, axis=0)
    return f"{start_ms:.0f} (at most {worst_ms[0]:.0f}) | {end_ms:.0f}"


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
    print("\n| Saccade | Noise | Start, ms | End, ms |")
    for noise_deg in 0.02, 0.1:
        for amplitude_deg in 2, 10, 25:
            print(f"| {amplitude_deg}° | {noise_deg}° | {delays_ms(amplitude_deg, noise_deg)} |")
    for rate_hz in 1000, 20000:
        print(f"{cost_us(rate_hz):.1f} µs a sample at {rate_hz} Hz")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
