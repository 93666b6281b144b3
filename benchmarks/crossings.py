"""What areas cost the daemon's loop, for each sample and for the command that brings them.

    python -m benchmarks.crossings

The eye rests for 0.25 s on one random place after another, at 1000 Hz and with 0.1° of noise.
The daemon records. Times are of the loop's own thread.
"""

import json
import logging
import math
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import thread_time

import msgspec
import numpy as np

from gazed.samples import Sample
from simulation.virtual import VirtualDaemon

COUNTS = (0, 100, 1000)
ROUNDS, LOOKS, LOOK_SAMPLES = 15, 8, 250


def page(count: int) -> list[dict]:
    """Words that tile the screen, so that gaze is never far from an edge."""
    side = math.ceil(math.sqrt(count))
    corners = [(n % side, n // side) for n in range(count)]
    return [
        {"name": f"word {n}", "rect": [x / side, y / side, (x + 1) / side, (y + 1) / side]}
        for n, (x, y) in enumerate(corners)
    ]


def dots(places) -> list[dict]:
    """Anchor areas."""
    return [
        {"name": f"dot {n}", "circle": [x, y, 0.5], "anchor": True}
        for n, (x, y) in enumerate(places)
    ]


def measure(daemon: VirtualDaemon, count: int, random: np.random.Generator) -> tuple[float, float]:
    """Seconds for the command, and for a sample."""
    message = json.dumps({"cmd": "trial", "id": count, "areas": page(count)}).encode()
    eye = random.uniform(100, 900, (LOOKS, 2)).repeat(LOOK_SAMPLES, axis=0)
    eye += random.normal(0, 2.5, eye.shape)
    reads = [[Sample(daemon.t + n / 1000, tuple(e))] for n, e in enumerate(eye.tolist(), 1)]
    began = thread_time()
    daemon.run(daemon.dispatcher.request, message, lambda reply: None)
    daemon.core.hub.samples(reads[0])
    shown = thread_time()
    for read in reads[1:]:
        daemon.core.hub.samples(read)
    daemon.t = reads[-1][0].t
    return shown - began, (thread_time() - shown) / (len(reads) - 1)


def main() -> None:
    logging.disable(logging.WARNING)  # In virtual time, any disk is slow.
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        daemon = VirtualDaemon(Path(folder), rate_hz=1000, median_samples=20)
        daemon.calibrate()
        daemon.published.gaze = lambda *_: None
        daemon.published.message = lambda _, body: msgspec.msgpack.encode(body)
        random = np.random.default_rng(0)
        rounds = [[measure(daemon, count, random) for count in COUNTS] for _ in range(ROUNDS)]
        daemon.stop()
    print("| Areas | The command, ms | A sample, µs |\n|---|---|---|")
    for count, figures in zip(COUNTS, zip(*rounds, strict=True), strict=True):
        command_s, sample_s = map(median, zip(*figures, strict=True))
        print(f"| {count} | {1e3 * command_s:.1f} | {1e6 * sample_s:.1f} |")


if __name__ == "__main__":
    main()
