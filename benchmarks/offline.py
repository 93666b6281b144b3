"""Time and peak memory of refit and export, on a simulated recording at 1000 Hz.

    python -m benchmarks.offline [HOURS ...]

The recording has a calibration, then an anchor every 10 s and a check every minute, on a signal
that drifts. It and its exports take about 0.8 GB an hour in the temporary folder.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from gazed.calibration.layouts import layout
from gazed.config import config_from
from gazed.outputs.recorder import Recorder
from gazed.samples import Gaze, Sample

RATE_HZ = 1000
START = 1000.0
SCREEN = {"size_mm": [370, 295], "size_px": [1280, 1024], "distance_mm": 500}
TARGETS = layout(13)
CASES = {
    "CSV": ["--csv", "out.csv"],
    "refit and CSV": ["--refit", "--csv", "out.csv"],
    "refit and BIDS": ["--refit", "--bids", "bids", "--subject", "1", "--task", "drift"],
    "refit and report": ["--refit", "--report", "out.html"],
}


def messages(step: int, t: float, x: float, y: float) -> Iterator[tuple[str, dict[str, Any]]]:
    """What the daemon records while the eye rests on (x, y) for the 2 s from `t`."""
    window = {"x": x, "y": y, "start": t + 0.7, "end": t + 1.8, "onset": t}
    if step == 0:
        yield "command", {"cmd": "calibrate"}
        yield "calibration.state", {"collecting": "calibration"}
    if step < len(TARGETS):
        yield "calibration.window", window | {"purpose": "calibration"}
    elif step == len(TARGETS):
        yield "command", {"cmd": "finish"}
        yield "calibration.state", {"collecting": None}
        yield "calibration.result", {"mapper": "live", "accepted": True}
    elif step % 5 == 0:
        yield "calibration.window", window | {"purpose": "anchor", "start": t + 1.3}
        yield "calibration.anchor", {"mapper": f"live-{step}"}
    elif step % 30 == 2:
        yield "calibration.window", window | {"purpose": "check"}
    for kind in ("fixation", "saccade") * 6:
        yield f"event.{kind}", {"phase": "end", "aborted": False, "duration_s": 0.1, "x": x, "y": y}


def record(folder: Path, hours: float) -> Path:
    tables = {"source": {"device": "jazz-novo"}, "screen": SCREEN, "storage": {"directory": "."}}
    recorder, random = Recorder(config_from(tables, folder), None, None), np.random.default_rng(0)
    drift = np.zeros(2)
    for step in range(round(hours * 1800)):
        x, y = TARGETS[step] if step < len(TARGETS) else random.uniform(0.1, 0.9, 2).tolist()
        drift += random.normal(0, 2, 2)
        seq = np.arange(2 * RATE_HZ) + 2 * RATE_HZ * step
        t = START + seq / RATE_HZ
        counts = (1000 + 2000 * x + 150 * y * y, 1200 + 1600 * y + 100 * x * y)
        eye = (counts + drift + random.normal(0, 4, (len(t), 2))).round()
        gaze = (eye - (1000, 1200)) / (2070.0, 1653.0)
        rows = list(zip(t.tolist(), seq.tolist(), eye.tolist(), gaze.tolist(), strict=True))
        for first in range(0, len(rows), 250):
            part = rows[first : first + 250]
            fast = [Gaze(t, seq, *gaze, "ok", 1.0, "live") for t, seq, _, gaze in part]
            raw = [Sample(t, tuple(eye), seq=seq) for t, seq, eye, _ in part]
            recorder.data(raw, fast, fast[::20])
            recorder.tick(raw[-1].t)
        for topic, body in messages(step, float(t[0]), x, y):
            recorder.message(topic, {"t": float(t[-1])} | body)
        while "slow" in (recorder.problem or ""):
            time.sleep(0.001)
    recorder.close()
    if not recorder.wait(600) or recorder.problem:
        sys.exit(recorder.problem)
    return recorder.path


def measure(arguments: list[str], folder: Path) -> str:
    command = [str(Path(sys.executable).with_name("gazed")), "export", "--force", *arguments]
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    wall_s, cpu_s = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return f"{wall_s:.1f} | {cpu_s:.1f} | {usage.ru_maxrss / 1000:.0f}"


def main() -> None:
    print("| Hours | File, MB | Job | Time, s | CPU, s | Peak memory, MB |\n" + "|---" * 6 + "|")
    for hours in map(float, sys.argv[1:] or ["1"]):
        with TemporaryDirectory(prefix="gazed-offline-") as name:
            path = record(Path(name), hours)
            for job, arguments in CASES.items():
                figures = measure([str(path), *arguments], Path(name))
                print(f"| {hours:g} | {path.stat().st_size / 1e6:.0f} | {job} | {figures} |")
                Path(name, "out.csv").unlink(missing_ok=True)


if __name__ == "__main__":
    main()
