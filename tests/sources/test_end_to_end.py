"""Each tracker from its real transport, through a daemon and a calibration, to gaze."""

import contextlib
import math

import msgpack
import numpy as np
import pytest

from simulation import scenes
from simulation.rig import GRID, PATIENCE_S, QUICK_PARTICIPANT, Daemon, until
from simulation.standins import (
    SERIAL,
    LslTracker,
    PupilCapture,
    SerialTracker,
    free_address,
    pupil_datum,
)

POINT = (0.3, 0.7)


def assert_on_point(daemon, look_at=None):
    gaze = daemon.gaze_at(*POINT, look_at)
    assert (gaze.x, gaze.y) == pytest.approx(POINT, abs=0.015)
    return gaze


def connected(daemon):
    return daemon.client.status()["source"]["connected"]


def assert_reconnects(tmp_path, source, plug):
    """Calibrate on one stand-in, and see that the calibration fits the next."""
    with contextlib.ExitStack() as first:
        tracker = first.enter_context(plug())
        with Daemon(tmp_path, source) as daemon:
            assert daemon.calibrate(tracker.look, GRID[::2])["accepted"]
            first.close()
            until(lambda: not connected(daemon))
            with plug() as tracker:
                until(lambda: connected(daemon))
                return assert_on_point(daemon, tracker.look)


@pytest.mark.parametrize("device", SERIAL)
def test_a_serial_tracker_and_its_replugging(tmp_path, device):
    source = {"device": device, "port": tmp_path / "tty"}
    gaze = assert_reconnects(tmp_path, source, lambda: SerialTracker(device, source["port"]))
    assert gaze.state == ("ok" if device == "iscan" else "doubtful")


def test_an_lsl_stream_and_its_restart(tmp_path):
    source = {"device": "lsl", "stream": "eye", "channels": ["x", "y"]}
    assert assert_reconnects(tmp_path, source, lambda: LslTracker("eye")).state == "doubtful"


def test_pupil_core_with_two_eyes_and_its_restart_with_one(tmp_path):
    source = {"device": "pupil-core", "address": free_address()}
    launches = iter([{}, {"eyes": [1], "clock_s": 77}])
    gaze = assert_reconnects(
        tmp_path, source, lambda: PupilCapture(source["address"], **next(launches))
    )
    assert gaze.state == "ok" and gaze.eyes[0] is None and tuple(gaze.pupil) == (None, 40)


STEP_S = 0.3
TOUR = [(0.5, 0.5), *GRID[::2], *[POINT] * 3]
"""Where the eye in a file looks, for `STEP_S` each."""


def tour(rate_hz):
    return [point for point in TOUR for _ in range(round(STEP_S * rate_hz))]


def test_a_webcam_video(tmp_path):
    frames = [scenes.eye(60 + 70 * x, 65 + 60 * y) for x, y in tour(50)] * 20
    video = scenes.write_video(tmp_path / "eye.avi", frames, 50)
    with Daemon(tmp_path, {"device": "webcam", "file": video, "rate_hz": 50}) as daemon:
        follow_tour(daemon, lambda eye: eye[0] < 70 and eye[1] < 74)
        preview = daemon.client.subscribe("eye.preview").get(PATIENCE_S)[1]
        assert preview["jpeg"].startswith(b"\xff\xd8") and preview["ellipse"]["major"] > 30


def test_a_pupil_recording(tmp_path):
    data = (
        pupil_datum(0, 900 + n / 120, (0.3 + 0.4 * x, 0.7 - 0.3 * y))
        for n, (x, y) in enumerate(tour(120) * 10)
    )
    file = tmp_path / "pupil.pldata"
    file.write_bytes(b"".join(msgpack.packb([topic.decode(), packed]) for topic, packed in data))
    with Daemon(tmp_path, {"device": "replay", "file": file}) as daemon:
        follow_tour(daemon, lambda eye: eye[0] < 0.35 and eye[1] > 0.65)


def follow_tour(daemon, at_first_target):
    """Calibrate on an eye that goes round `TOUR` whatever it is shown."""
    raw = daemon.client.subscribe("eye.raw")

    def calibrate_on_a_lap():
        for arrived in (False, True):
            while at_first_target((sample := raw.get(PATIENCE_S)[1])["eye"]) != arrived:
                pass
        daemon.client.calibrate()
        for index, (x, y) in enumerate(GRID[::2]):
            start = sample["t"] + index * STEP_S
            daemon.client.request("target", x=x, y=y, start=start + 0.05, end=start + 0.22)
        return daemon.client.finish()["accepted"]

    # On a busy machine a lap can lose too many frames.
    until(calibrate_on_a_lap)
    fast = daemon.client.subscribe("gaze.fast")

    def on_point():
        gaze = fast.get(PATIENCE_S)[1]
        return gaze["state"] == "ok" and math.dist((gaze["x"], gaze["y"]), POINT) < 0.015

    until(on_point)


@pytest.mark.parametrize(
    "procedure", ["pursuit-marker", "pursuit-finger", "vor-marker", "vor-finger"]
)
def test_a_head_worn_procedure(tmp_path, procedure):
    seconds, size = 5, (480, 360)
    room = scenes.room(np.random.default_rng(0), size)
    card, radius = (
        (scenes.marker_card(), 24) if "marker" in procedure else (scenes.finger_card(), 9)
    )

    def frames():
        for share in np.linspace(0, 1, 30 * seconds):
            x, y = (0.5 + 0.3 * np.cos(np.pi * share * np.array([3, 4]) + (0, 1))) * size - 0.5
            # A turning head moves the whole room across the image, and the target with it.
            moved = np.roll(room, (round(y), round(x)), (0, 1)) if "vor" in procedure else room
            yield scenes.paste(moved, card, x, y, radius, 25)

    video = scenes.write_video(tmp_path / "scene.avi", frames(), 30)
    scene = {"file": video, "size_px": size, "fov_deg": 40}
    source = QUICK_PARTICIPANT | {"pursuit_lag_ms": 150, "rate_hz": 200, "median_samples": 4}
    with Daemon(tmp_path, source, screen=None, scene=scene) as daemon:
        raw = daemon.client.subscribe("eye.raw")
        resting_x = raw.get(PATIENCE_S)[1]["eye"][0]
        daemon.client.calibrate(procedure=procedure)
        while abs((sample := raw.get(PATIENCE_S)[1])["eye"][0] - resting_x) < 100:
            pass
        daemon.next_gaze(sample["t"] + seconds)
        result = daemon.client.finish()
        assert result["accepted"] and result["pursuit"]["kept_share"] > 0.5, result
        assert_on_point(daemon)
