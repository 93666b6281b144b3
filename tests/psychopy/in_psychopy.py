"""The light client in a real PsychoPy, against a real daemon. run.sh sets both up and runs this."""

import json
import math
import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageGrab

from simulation.rig import QUICK_PARTICIPANT, Daemon, free_port

PYTHON = str(Path(os.environ["PSYCHOPY_VENV"]) / "bin" / "python")
PARTICIPANT = QUICK_PARTICIPANT | {"rate_hz": 200, "median_samples": 4}
# Where the fraction (0.8, 0.3) of 1280 x 1024 pixels, 37 cm wide at 50 cm, is in each unit.
PLACES = {"pix": (384, 204.8), "height": (0.375, 0.2), "norm": (0.6, 0.4), "deg": (12.72, 6.78)}


def press(key="space"):
    subprocess.run(["xdotool", "key", key], check=True)


def run(folder, *arguments, meanwhile=lambda: None):
    """PsychoPy's Python, with a home of its own and no sight of the source tree."""
    env = os.environ | {"HOME": str(folder), "PYTHONPATH": ""}
    command = [PYTHON, *map(str, arguments)]
    log = folder / "psychopy.log"
    with log.open("w") as out:
        process = subprocess.Popen(
            command, cwd=folder, env=env, stdout=out, stderr=out, start_new_session=True
        )
    deadline = time.monotonic() + 240
    try:
        while process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.3)
            meanwhile()
    finally:
        with suppress(ProcessLookupError):  # ioHub's process can outlive a failed experiment
            os.killpg(process.pid, signal.SIGKILL)
    return process.wait(), log.read_text()


def experiment(daemon, scenario, units="height", meanwhile=lambda: None):
    status, output = run(
        daemon.folder, "experiment.py", scenario, daemon.control, units, meanwhile=meanwhile
    )
    assert status == 0, output
    assert "Traceback" not in output, output
    return json.loads((daemon.folder / "seen.json").read_text())


@pytest.fixture(autouse=True)
def scripts(tmp_path):
    """ioHub writes its data file beside the script."""
    for name in "experiment.py", "build.py":
        shutil.copy(Path(__file__).with_name(name), tmp_path)


@pytest.fixture
def daemon(tmp_path):
    with Daemon(tmp_path, PARTICIPANT) as daemon:
        yield daemon


def test_opencv_is_still_psychopys_own(tmp_path):
    check = (
        "import cv2, gazed.psychopy.iohub, gazed.psychopy.builder\n"
        "cv2.namedWindow('only the full OpenCV has windows')"
    )
    status, output = run(tmp_path, "-c", check)
    assert status == 0, output
    assert "headless" not in run(tmp_path, "-m", "pip", "list")[1]


def test_the_asyncio_client_runs_there_too(daemon):
    script = """
import asyncio, sys, gazed
async def main():
    async with gazed.AsyncClient(sys.argv[1]) as tracker:
        assert (await tracker.status())["ok"] and tracker.latest(60).state == "uncalibrated"
asyncio.run(main())
"""
    status, output = run(daemon.folder, "-c", script, daemon.control)
    assert status == 0, output


def test_calibration_as_builder_runs_it(daemon):
    drawn, told = {}, daemon.client.subscribe("calibration.target")

    def watch():
        press()
        t, image = daemon.client.now(), np.array(ImageGrab.grab().convert("L"))
        rows, columns = np.nonzero(image != image[0, 0])
        if len(rows) and np.ptp(columns) < 100:
            drawn[t] = (columns.mean() / 1280, rows.mean() / 1024)

    seen = experiment(daemon, "calibrate", "pix", watch)
    # The simulated participant never sees the screen, so it would not notice a misplaced target.
    targets = [body for _, body in told.drain() if body["state"] != "collecting"]
    for t, place in drawn.items():
        next_told = [(body["x"], body["y"]) for body in targets if body["t"] > t - 0.2][:2]
        assert pytest.approx(place, abs=0.003) in next_told
    assert len(drawn) >= 5
    assert seen["uncalibrated"] == [4, None]
    assert seen["result"]["RESULT"] == "CALIBRATION_OK"
    assert len(seen["result"]["targets"]) == 9
    assert seen["position"] == pytest.approx(PLACES["pix"], abs=30)


def test_a_trial(daemon):
    daemon.calibrate()
    told = daemon.client.subscribe("trial")
    seen = experiment(daemon, "trial", "pix")
    assert seen["began"]["ok"] and seen["ended"]["ok"] and seen["inside"] == ["high"]
    assert "'upside down' is empty" in seen["mistake"]["error"]
    assert told.get()[1]["trial"]["variables"] == {"word": "é"}


def test_the_example(daemon):
    example = Path(__file__).parents[2] / "examples" / "psychopy_iohub.py"
    status, output = run(daemon.folder, example, daemon.control, meanwhile=press)
    assert (status, "CALIBRATION_OK" in output) == (0, True), output


def test_escape_leaves_the_daemon_as_it_was(daemon):
    def start_then_escape():
        press("Escape" if daemon.client.status()["collecting"] else "space")

    result = experiment(daemon, "calibrate_by_default", meanwhile=start_then_escape)
    assert result["RESULT"] == "CALIBRATION_ABORTED"
    assert daemon.client.status()["collecting"] is None


def test_a_dead_tracker_fails_the_calibration_with_its_reason(tmp_path):
    daemon = Daemon(tmp_path, {"device": "jazz-novo", "port": tmp_path / "unplugged"}).start()
    try:
        result = experiment(daemon, "calibrate_by_default", meanwhile=press)
    finally:
        daemon.stop()
    assert result["RESULT"] == "CALIBRATION_FAILED"
    assert "not sending samples" in result["reasons"][0]


def test_a_missing_daemon_is_named(tmp_path):
    address = f"tcp://127.0.0.1:{free_port()}"
    status, output = run(tmp_path, "experiment.py", "record", address, "pix")
    assert status != 0
    assert "Check that gazed is running" in output


@pytest.mark.parametrize("units", PLACES)
def test_samples_and_events_come_in_window_units(daemon, units):
    daemon.calibrate()
    seen, place = experiment(daemon, "record", units), pytest.approx(PLACES[units], rel=0.12)
    assert (seen["before"], seen["position"], seen["after"]) == (None, place, None)
    assert seen["anchor"]["ok"]
    assert seen["message"]["ok"]
    assert "calibrate" in seen["mistake"]["error"]

    samples = [e for e in seen["events"] if "Sample" in e["name"]]
    assert [samples[-1]["gaze_x"], samples[-1]["gaze_y"]] == place
    assert seen["began"] - 0.5 < samples[0]["time"] < samples[-1]["time"] < seen["ended"]
    assert len(samples) == pytest.approx(200 * (samples[-1]["time"] - samples[0]["time"]), rel=0.05)
    saccade = next(e for e in seen["events"] if "SaccadeEnd" in e["name"])
    assert [saccade["end_gaze_x"], saccade["end_gaze_y"]] == place
    assert [saccade["amplitude_x"], saccade["amplitude_y"]] == pytest.approx([12.5, 6.7], abs=1.5)

    table = "root.data_collection.events.eyetracker.MonocularEyeSampleEvent"
    count = f"import tables\nwith tables.open_file('events.hdf5') as f: print(f.{table}.nrows)"
    assert int(run(daemon.folder, "-c", count)[1].split()[0]) >= len(samples)


def test_there_is_no_position_in_a_blink(tmp_path):
    with Daemon(tmp_path, PARTICIPANT | {"blinks_per_minute": 20}) as daemon:
        assert any(daemon.calibrate()["accepted"] for _ in range(5))
        seen = experiment(daemon, "blink")
    assert seen["lost"]["position"] is None
    assert math.isnan(seen["lost"]["gaze_x"])
    assert 0.08 < seen["end"]["duration"] < 0.25


def test_a_builder_experiment_runs(daemon):
    status, output = run(daemon.folder, "build.py", daemon.control)
    assert status == 0, output
    daemon.calibrate()
    daemon.fixate(0.8, 0.3)
    status, output = run(daemon.folder, "built.py")
    assert status == 0, output
    position = json.loads((daemon.folder / "seen.json").read_text())
    assert position == pytest.approx(PLACES["height"], abs=0.03)


def test_age_of_samples(tmp_path):
    """From a sample's timestamp to `getLastSample()` returning it. `run.sh -k age_of` prints it."""
    with Daemon(tmp_path) as daemon:
        daemon.calibrate()
        least_ms, median_ms, tail_ms = experiment(daemon, "age")
    print(f"\nAge of gaze.fast through ioHub: median {median_ms:.2f} ms, 99% {tail_ms:.2f} ms")
    assert least_ms > 0
