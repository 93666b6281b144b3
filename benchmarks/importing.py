"""From an eye video to gaze, beside decoding and Pupil Labs' Detector2D on one core.

    pip install --no-deps pupil-detectors cysignals
    python -m benchmarks.importing DATA_FOLDER [MINUTES ...]

Each video of `eyes/grid9` is repeated to that length, without encoding it again. Times are in
milliseconds a frame. The import's is that of the whole command, up to a recording that holds gaze.
The peer's is its CPU time over one lap of the video, with no start, calibration or file.
"""

import argparse
import csv
import json
import math
import os
import subprocess
import sys
import time
from dataclasses import asdict
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
from pupil_detectors import Detector2D

from benchmarks.detector import SCREEN, use_one_thread

IMPORT = "import long.mp4 --targets targets.csv --screen screen.json --output long.xdf"
EXPORT = "export long.xdf --refit --csv gaze.csv"


def repeat(video: Path, minutes: float, to: Path) -> tuple[int, float]:
    """Returns the number of frames, and their rate."""
    with av.open(video) as source, av.open(to, "w") as long:
        stream = source.streams.video[0]
        copy, packets = long.add_stream_from_template(stream), list(source.demux(stream))[:-1]
        laps = math.ceil(60 * minutes * stream.guessed_rate / len(packets))
        lap_ticks = round(len(packets) / stream.guessed_rate / stream.time_base)
        for lap, original in product(range(laps), packets):
            packet = av.Packet(bytes(original))
            packet.stream, packet.time_base = copy, stream.time_base
            packet.pts, packet.dts = (t + lap * lap_ticks for t in (original.pts, original.dts))
            packet.is_keyframe, packet.duration = original.is_keyframe, original.duration
            long.mux(packet)
        return laps * len(packets), float(stream.guessed_rate)


def write_setup(video: Path, rate_hz: float, folder: Path) -> None:
    lines = ["start,end,x,y"]
    for row in csv.DictReader(video.with_name("targets.csv").read_text().splitlines()):
        if row["file"] == video.name:
            start, end = (int(row[key]) / rate_hz for key in ("first_frame", "last_frame"))
            x = 0.5 + float(row["right_mm"]) / SCREEN.size_mm[0]
            y = 0.5 + float(row["down_mm"]) / SCREEN.size_mm[1]
            lines.append(f"{start},{end},{x},{y}")
    (folder / "targets.csv").write_text("\n".join(lines))
    screen = {key: value for key, value in asdict(SCREEN).items() if key != "centre"}
    (folder / "screen.json").write_text(json.dumps(screen))


def ours(words: str, folder: Path, frames: int) -> tuple[float, float, float]:
    """Milliseconds a frame on the clock and of CPU, and the largest process's megabytes."""
    command, started = (
        [Path(sys.executable).with_name("gazed"), *words.split()],
        time.perf_counter(),
    )
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"gazed {words} failed")
    wall_s, cpu_s = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return 1000 * wall_s / frames, 1000 * cpu_s / frames, usage.ru_maxrss / 1000


def theirs_s(video: Path) -> float:
    """For one frame."""
    use_one_thread()
    capture, detector = (
        cv2.VideoCapture(str(video), cv2.CAP_ANY, [cv2.CAP_PROP_N_THREADS, 1]),
        Detector2D(),
    )
    started, frames = time.process_time(), 0
    while (image := capture.read()[1]) is not None:
        detector.detect(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
        frames += 1
    return (time.process_time() - started) / frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("minutes", type=float, nargs="*", default=[10])
    parser.add_argument("--videos", default="*.avi", help="which of them, as a pattern")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    print("| Video | Minutes | Peer | Import | Ratio | Its CPU | Export's CPU | Memory, MB |")
    print("|---" + "|--:" * 7 + "|")
    for video in sorted((arguments.data / "eyes/grid9").glob(arguments.videos)):
        peer_ms = 1000 * theirs_s(video)
        for minutes in arguments.minutes:
            with TemporaryDirectory(prefix="gazed-importing-") as name:
                frames, rate_hz = repeat(video, minutes, Path(name, "long.mp4"))
                write_setup(video, rate_hz, Path(name))
                wall_ms, cpu_ms, memory_mb = ours(IMPORT, Path(name), frames)
                _, export_ms, _ = ours(EXPORT, Path(name), frames)
            print(
                f"| {video.stem} | {minutes:g} | {peer_ms:.2f} | {wall_ms:.2f} | "
                f"{peer_ms / wall_ms:.1f} | {cpu_ms:.2f} | {export_ms:.2f} | {memory_mb:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
