"""Drivers on their real transports, without a daemon."""

import asyncio
import contextlib
import fcntl
import termios
from array import array
from pathlib import Path

import cv2
import numpy as np
import pytest
from serial import serialposix

from gazed import lsl
from gazed.config import config_from
from gazed.errors import GazedError
from gazed.lsl import now
from gazed.runtime import system
from gazed.sources.camera.scene import SceneSettings, watch
from gazed.sources.drivers import DRIVERS
from gazed.sources.lsl_stream import Described, confidence_columns
from simulation import rig, scenes
from simulation.rig import PATIENCE_S, SCREEN
from simulation.standins import LslTracker, PupilCapture, SerialTracker


class Run:
    """A driver, and the feed that it fills."""

    def __init__(self, previews=False, **keys):
        settings = config_from({"source": keys, "screen": SCREEN}, Path()).source
        self.driver = DRIVERS.find(settings.driver)(settings)
        self.received, self.previews = [], []
        self.samples = self.received.extend
        self.wants = lambda topic: previews
        self.publish = lambda topic, body: self.previews.append(body)
        self.task = asyncio.create_task(self.driver.run(self))

    async def more(self, count):
        await until(self.task, self.received, len(self.received) + count)


async def until(task, items, count):
    async with asyncio.timeout(60):
        while len(items) < count:
            if task.done():
                task.result()
            await asyncio.sleep(0.01)


async def cancel(task):
    task.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await task


async def test_pupil_times_are_true_through_resets_and_its_clock_is_left_alone():
    with PupilCapture() as capture:
        run = Run(device="pupil-core", address=capture.address)
        for step_s in (1000, -2000, 0):
            await run.more(40)
            capture.clock_s += step_s
        await cancel(run.task)
    times = np.array([sample.t for sample in run.received])
    assert np.abs(times[:, None] - capture.sampled).min(axis=1).max() < 0.05
    assert len(set(times)) == len(times) and run.driver.losses["clock"]
    assert capture.requests == {b"SUB_PORT", b"t"}


async def test_an_lsl_stream_is_read_by_label_until_it_goes():
    with LslTracker("labelled") as tracker:
        tracker.look(0.25, 1)
        keys = {"channels": ["x", "y"], "pupil_channels": [4], "pupil_unit": "mm"}
        run = Run(device="lsl", stream="labelled", **keys)
        await run.more(10)
    assert run.received[-1].eye + run.received[-1].pupil == pytest.approx((0.4, 0.7, 4), abs=0.01)
    with pytest.raises(GazedError, match="has gone"):
        await run.task


async def test_an_lsl_trackers_confidence_is_believed_and_its_clock_is_not():
    with LslTracker("unsure") as tracker:
        run = Run(device="lsl", stream="unsure", channels=["x", "y"])
        await run.more(10)
        tracker.clock_s, tracker.confidence = -3, 0.2
        await run.more(50)
        await cancel(run.task)
    assert np.isfinite(run.received[0].eye).all() and np.isnan(run.received[-1].eye).all()
    assert run.driver.losses["clock_steps"] and run.received[-1].t > run.received[0].t


@pytest.mark.parametrize(
    ("described", "x_columns", "expected"),
    [
        ("x y configuration", [0], []),
        ("FPOGX FPOGY FPOGV BPOGX BPOGY BPOGV", [3], [5]),
        ("LPOGX LPOGY LPOGV RPOGX RPOGY RPOGV", [0, 3], [2, 5]),
        ("x y quality:Confidence", [0], [2]),
        ("lx ly rx ry Confidence", [0, 2], [4, 4]),
        ("x1 y1 x2 y2 conf2 conf1", [0, 2], [5, 4]),
        ("leftValid rightValid rightX rightY", [2], [1]),
        ("a::left b::left c:Confidence:right d:Confidence:left", [0], [3]),
    ],
)
def test_each_eye_of_an_lsl_stream_finds_its_confidence(described, x_columns, expected):
    channels = [Described(*each.split(":")) for each in described.split()]
    assert confidence_columns(channels, x_columns) == expected


def test_confidences_that_cannot_be_told_apart_must_be_named():
    with pytest.raises(GazedError, match="confidence_channels"):
        confidence_columns([Described(label) for label in ("x", "y", "conf", "valid")], [0])


async def test_a_special_baud_rate_is_set_where_the_c_library_refuses_it(tmp_path, monkeypatch):
    def set_as_glibc_2_42(descriptor, when, attributes, real=termios.tcsetattr):
        if attributes[4] == serialposix.BOTHER:
            raise termios.error(22, "Invalid argument")
        real(descriptor, when, attributes)

    with SerialTracker("text-lines", tmp_path / "tty") as tracker:
        monkeypatch.setattr(termios, "tcsetattr", set_as_glibc_2_42)
        run = Run(device="text-lines", port=str(tracker.port), baud=300_000)
        await run.more(3)
        fcntl.ioctl(tracker._slave, serialposix.TCGETS2, settings := array("i", [0] * 64))
        await cancel(run.task)
    assert settings[10] == 300_000


@pytest.mark.parametrize("polls", [True, False], ids=["on the loop", "in a thread"])
async def test_a_serial_port_is_started_read_stopped_and_missed(tmp_path, monkeypatch, polls):
    monkeypatch.setattr(system, "POLLS_SERIAL_PORTS", polls)
    with SerialTracker("openbci-cyton", tmp_path / "tty") as tracker:
        run = Run(device="openbci-cyton", port=str(tracker.port), stop="halt")
        await run.more(50)
        await cancel(run.task)
        rig.until(lambda: tracker.heard.endswith(b"halt"))
        assert np.diff([sample.t for sample in run.received]).min() > 0
        assert not run.driver.losses["samples"]
        tracker.heard = b""
        silent = Run(device="openbci-cyton", port=str(tracker.port), start="?")
        async with asyncio.timeout(PATIENCE_S):
            while not tracker.heard:
                await asyncio.sleep(0.01)
        await cancel(silent.task)
        run = Run(device="openbci-cyton", port=str(tracker.port))
        await run.more(1)
    with pytest.raises(GazedError, match="was disconnected"):
        await run.task


async def test_an_lsl_chunk_with_one_timestamp_is_refused():
    pylsl = lsl.load()
    outlet = pylsl.StreamOutlet(pylsl.StreamInfo("chunks", "Gaze", 2, 0, "float32", "chunks"))
    task = Run(device="lsl", stream="chunks").task
    with pytest.raises(GazedError, match="share their timestamps"):
        async with asyncio.timeout(PATIENCE_S):
            while not (await asyncio.wait([task], timeout=0.05))[0]:
                outlet.push_chunk([[1.0, 2.0]] * 10)
        await task


async def test_each_mistake_with_an_lsl_stream_has_its_message():
    with LslTracker("one"), LslTracker("two"), LslTracker("two"), LslTracker("unix", clock_s=1e9):
        runs = {
            "no LSL stream named": Run(device="lsl", stream="none"),
            "Several": Run(device="lsl", stream="two"),
            "local_clock": Run(device="lsl", stream="unix"),
            "rate_hz = 100": Run(device="lsl", stream="one", rate_hz=500),
            "Did you mean 'diameter'": Run(device="lsl", stream="one", channels=["x", "diam"]),
            "from 1 to 4": Run(device="lsl", stream="one", channels=[1, 5]),
        }
        for message, run in runs.items():
            with pytest.raises(GazedError, match=message):
                await run.task


@pytest.fixture
def eye_video(tmp_path):
    frames = [scenes.eye(80.5, 100.25, (240, 192))] * 30 + [np.full((192, 240, 3), 190, np.uint8)]
    return str(scenes.write_video(tmp_path / "eye.avi", frames, 50))


@pytest.mark.parametrize("previews", [False, True])
async def test_a_video_gives_pupils_in_the_flipped_image_and_previews_on_demand(
    eye_video, previews
):
    run = Run(
        previews, device="webcam", file=eye_video, flip="horizontal", roi_px=[80, 20, 150, 160]
    )
    await run.task
    *seen, closed = run.received
    assert seen[0].eye == pytest.approx((239 - 80.5, 100.25), abs=0.3)
    assert np.isnan(closed.eye).all() and closed.confidence == 0
    assert len(run.received) + run.driver.losses["frames"] == 31
    assert bool(run.previews) == previews
    for preview in run.previews[:1]:
        image = cv2.imdecode(np.frombuffer(preview["jpeg"], np.uint8), cv2.IMREAD_GRAYSCALE)
        assert image[round(preview["ellipse"]["y"]), round(preview["ellipse"]["x"])] < 50


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"file": __file__}, "as a video"),
        ({"file": "absent.avi"}, "no such file"),
        ({"file": None, "camera": "unplugged"}, "Camera unplugged cannot be opened"),
        ({"size_px": [640, 480]}, r"frames are \[240, 192\]"),
        ({"roi_px": [200, 0, 100, 100]}, "does not fit"),
    ],
)
async def test_mistakes_with_a_video_are_named(eye_video, keys, message):
    with pytest.raises(GazedError, match=message):
        await Run(device="webcam", **{"file": eye_video} | keys).task


@pytest.mark.parametrize("form", ["jpeg", "bgr", "gray"])
async def test_the_marker_is_found_in_pupils_world_frames(form):
    image = scenes.paste(
        np.full((180, 320, 3), 150, np.uint8), scenes.marker_card(), 79.5, 107.5, 30
    )
    pixels = {"jpeg": cv2.imencode(".jpg", image)[1], "bgr": image, "gray": image[..., 0]}[form]
    targets, started = [], now()
    with PupilCapture() as capture:
        capture.world = {"format": form, "width": 320, "height": 180}, pixels.tobytes()
        settings = SceneSettings(
            pupil=capture.address, size_px=(320, 180), fov_deg=90, delay_ms=1000
        )
        task = asyncio.create_task(
            watch(settings, "marker", lambda *target: targets.append(target))
        )
        await until(task, targets, 3)
        await cancel(task)
    t, x, y = targets[-1]
    assert started < t + 1 < now() + 0.02
    assert (x, y) == pytest.approx((0.25, 0.6), abs=5e-4)


def test_a_position_in_a_wide_lens_has_its_true_angle():
    lens = {
        "focal_px": (790, 800),
        "principal_px": (630, 370),
        "distortion": (-0.37, 0.16, 0, 0, -0.02),
    }
    settings = SceneSettings(camera=0, size_px=(1280, 720), **lens)
    ray = np.array([[*np.tan(np.radians([38, -20])), 1]])
    matrix = np.array([[790.0, 0, 630], [0, 800, 370], [0, 0, 1]])
    pixel = cv2.projectPoints(ray, np.zeros(3), np.zeros(3), matrix, np.array(lens["distortion"]))[
        0
    ]
    degrees = settings.screen().to_deg(*settings.lens().fractions(pixel)[0])
    assert degrees == pytest.approx((38, -20), abs=0.001)


def test_the_field_of_view_runs_from_the_left_edge_to_the_right():
    screen = SceneSettings(camera=0, size_px=(1280, 720), fov_deg=100).screen()
    assert screen.to_deg(0, 0.5) == pytest.approx((-50, 0))


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"fov_deg": 90}, "exactly one"), ({"camera": 0}, "fov_deg or focal_px")],
)
def test_a_scene_needs_one_camera_and_one_geometry(keys, message):
    with pytest.raises(GazedError, match=message):
        config_from({"scene": {"size_px": [1280, 720], **keys}}, Path())
