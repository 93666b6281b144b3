"""Chooses the 1€ filter's parameters for each kind of tracker.

Real eye movements are resampled to the tracker's rate, given its noise, and put through the
daemon's median and 1€ filter. The choice is the least jitter within two limits on lag.

python -m benchmarks.filters DATA_FOLDER
"""

import sys
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.events import Coded, read_coded
from gazed.samples import Sample
from gazed.signal.smoothing import Medians, OneEuro

TRACKERS = [  # rate_hz, median_samples, noise_deg
    (1000, 20, 0.06),  # JAZZ-novo, with the noise of the ETCAL recordings
    (25, 1, 0.07),  # webcam, likewise
    (120, 1, 0.07),  # a faster camera
    (500, 10, 0.3),  # electrodes
]
GRID = list(product((0.5, 1, 2, 4), (0.05, 0.1, 0.2, 0.4, 0.8, 1.6), (1, 2, 4, 8)))
UNFILTERED = (1e9, 0, 1)
SETTLED_DEG = 0.25
MAX_SETTLING_MS, MAX_LAG_MS = 20, 40


class Figures(NamedTuple):
    jitter_deg: float
    """RMS from sample to sample, in fixations that are at least 100 ms old."""
    settling_ms: float
    """Mean time from a saccade's end until the output is within SETTLED_DEG of its input."""
    lag_ms: float
    """The shift in time that best lays the output on the input during pursuit."""


def downsampled(recording: Coded, rate_hz: float, size: int, noise_deg: float) -> Coded:
    seen, median = recording.resampled(rate_hz, noise_deg), Medians(size, rate_hz)
    rows = enumerate(zip(seen.t.tolist(), seen.xy_deg.tolist(), strict=True))
    blocks = [b for seq, (t, xy) in rows if (b := median.push(Sample(t, tuple(xy), seq=seq)))]
    t, xy_deg = np.array([b.t for b in blocks]), np.array([b.eye for b in blocks])
    return Coded(t, xy_deg, seen.labels[size // 2 :: size][: len(t)], seen.still)


def measure(pairs: list[tuple[Coded, Coded]], parameters: tuple[float, float, float]) -> Figures:
    steps, settling, lags = [], [], []
    for truth, seen in pairs:
        t = seen.t
        axes = [list(map(OneEuro(*parameters), t.tolist(), x.tolist())) for x in seen.xy_deg.T]
        out, label = np.column_stack(axes), truth.labels[:, 0]
        if truth.still:
            unrest = np.maximum.accumulate(np.where(label == "fixation", 0, truth.t))
            calm = np.interp(t[:-1], truth.t, truth.t - unrest) > 0.1
            calm &= seen.labels[1:, 0] == "fixation"
            steps.extend(np.hypot(*np.diff(out, axis=0).T)[calm])
            behind_deg = np.interp(truth.t, t, np.hypot(*(out - seen.xy_deg).T))
            for end in np.flatnonzero((label[:-1] == "saccade") & (label[1:] != "saccade")):
                settling.append(truth.t[end + np.argmax(behind_deg[end:] < SETTLED_DEG)])
                settling[-1] -= truth.t[end]
        else:
            y, pursuing = seen.xy_deg[:, 1], seen.labels[:, 0] == "pursuit"
            velocity_deg_s = np.polyfit(t[pursuing], y[pursuing], 1)[0]
            lags.append(np.nanmean((y - out[:, 1])[pursuing]) / velocity_deg_s)
    jitter_deg = np.sqrt(np.nanmean(np.square(steps)))
    return Figures(jitter_deg, 1000 * np.mean(settling), 1000 * np.mean(lags))


def main(data: Path) -> None:
    coded = read_coded(data)
    print("| Rate, Hz | Median of | Parameters | Jitter before | after | Settling, ms | Lag, ms |")
    for rate_hz, size, noise_deg in TRACKERS:
        pairs = [(r, downsampled(r, rate_hz, size, noise_deg)) for r in coded]
        best, parameters = min(
            (figures, parameters)
            for parameters in GRID
            if (figures := measure(pairs, parameters)).settling_ms <= MAX_SETTLING_MS
            and figures.lag_ms <= MAX_LAG_MS
        )
        print(
            f"| {rate_hz} | {size} | {parameters} | {measure(pairs, UNFILTERED).jitter_deg:.3f}° "
            f"| {best.jitter_deg:.3f}° | {best.settling_ms:.0f} | {best.lag_ms:.0f} |"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
