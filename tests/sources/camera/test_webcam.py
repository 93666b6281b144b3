"""Cameras, against a stand-in for OpenCV's V4L2 back end."""

import threading
from itertools import count

import cv2
import numpy as np
import pytest

from gazed.errors import GazedError
from gazed.samples import Sample
from gazed.sources.camera import capture, eye_process, scene_process, webcam
from gazed.sources.camera.scene import SceneSettings
from gazed.vision.pupil import PupilDetector
from simulation import scenes
from simulation.drawn_eye import DrawnEye
from simulation.rig import PATIENCE_S


def jpeg(image):
    return cv2.imencode(".jpg", image)[1].tobytes()


def eye(n):
    return jpeg(DrawnEye(x=80 + n).draw(n))


class FakeCamera:
    """Takes one of its JPEG frames, at 100 Hz, each time it is released. None is a missed one."""

    def __init__(self, frames, exposures=(1, 3)):
        self.frames = ((n, frame) for n, frame in enumerate(frames) if frame is not None)
        self.properties, self.exposures, self.image = {cv2.CAP_PROP_CONVERT_RGB: 1}, exposures, None
        self.shutter, self.idle = threading.Semaphore(1), threading.Semaphore(0)

    def isOpened(self):
        return True

    def getBackendName(self):
        return "V4L2"

    def set(self, key, value):
        if key == cv2.CAP_PROP_AUTO_EXPOSURE and value not in self.exposures:
            return False
        self.properties[key] = value
        return True

    def get(self, key):
        return self.properties[key]

    def grab(self):
        self.idle.release()
        self.shutter.acquire()
        n, self.data = next(self.frames, (0, None))
        self.properties[cv2.CAP_PROP_POS_MSEC] = 100_000 + 10 * n
        return self.data is not None

    def retrieve(self):
        data = np.frombuffer(self.data, np.uint8)
        if not self.properties[cv2.CAP_PROP_CONVERT_RGB]:
            return (True, data[None]) if data.size else (False, None)
        image = cv2.imdecode(data, cv2.IMREAD_COLOR)
        self.image = self.image if image is None else image
        return True, self.image


@pytest.fixture
def plug(monkeypatch):
    def plug_in(*arguments):
        fake = FakeCamera(*arguments)
        monkeypatch.setattr(cv2, "VideoCapture", lambda device: fake)
        return fake

    monkeypatch.setattr(capture, "now", lambda: 100.9)
    return plug_in


def pupils(**keys):
    keys = {"device": "webcam", "driver": "webcam", "rate_hz": 100, "eyes": ("right",)} | keys
    for fields, dropped, preview in eye_process.pupils(webcam.WebcamSettings(**keys)):
        yield Sample(*fields) if fields else None, dropped, preview


@pytest.mark.parametrize("backend", ["MSMF", "DSHOW"])
def test_windows_is_given_the_longest_exposure_it_has_that_is_short_enough(plug, backend):
    fake = plug([eye(0)])
    fake.getBackendName = lambda: backend
    capture.open_camera(0, "gray", None, exposure_ms=7)
    assert fake.properties[cv2.CAP_PROP_EXPOSURE] == -8
    assert cv2.CAP_PROP_AUTO_EXPOSURE not in fake.properties
    capture.open_camera(0, "gray", None, exposure_ms="automatic")
    assert fake.properties[cv2.CAP_PROP_AUTO_EXPOSURE] == 1


def test_a_slow_reader_gets_the_newest_whole_frame_with_its_capture_time(plug):
    fake = plug([*map(eye, range(15)), None, None, eye(17), eye(18), b""])
    samples = pupils(exposure_ms=4)
    assert next(samples)[0].t == 100
    fake.shutter.release(17)
    assert all(fake.idle.acquire(timeout=PATIENCE_S) for _ in range(19))
    sample, lost, _ = next(samples)
    assert (sample.t, sample.eye[0], lost) == pytest.approx((100.18, 98, 18), rel=2e-3)
    assert sample.t == pytest.approx(100.18)
    assert fake.properties[cv2.CAP_PROP_EXPOSURE] == 40
    fake.shutter.release()
    with pytest.raises(GazedError, match="disconnected"):
        next(samples)


@pytest.mark.parametrize("decoder", ["gazed", "OpenCV"])
@pytest.mark.parametrize(
    "frame",
    [b"", bytes(300) + eye(1)[300:], eye(1)[:2000], eye(0), jpeg(DrawnEye(size=(192, 160)).draw())],
    ids=["empty", "no header", "cut short", "repeated", "of another size"],
)
def test_a_damaged_frame_is_a_counted_loss_and_the_next_is_right(plug, decoder, frame):
    fake = plug([eye(0), frame, eye(2)])
    if decoder == "OpenCV":
        fake.getBackendName = lambda: "MSMF"
    samples = pupils()
    next(samples)
    fake.shutter.release()
    assert next(samples) == (None, 1, None)
    fake.shutter.release()
    sample, lost, _ = next(samples)
    assert (sample.t, lost) == (pytest.approx(100.02), 0)
    assert sample.eye[0] == pytest.approx(82, abs=0.3)


def test_a_hole_in_a_frame_does_not_move_the_pupil(plug):
    plug([eye(0)[:1000] + eye(0)[1500:]])
    assert next(pupils()) == (None, 1, None)


def test_a_camera_that_sends_nothing_but_damage_says_so(plug, monkeypatch):
    plug([b""] * 20).shutter.release(20)
    monkeypatch.setattr(capture, "now", count(100).__next__)
    with pytest.raises(GazedError, match="only damaged"):
        list(pupils())


def test_black_frames_may_repeat_and_show_no_eye(plug):
    fake, samples = plug([jpeg(np.zeros((192, 192), np.uint8))] * 2), pupils()
    next(samples)
    fake.shutter.release()
    sample, lost, _ = next(samples)
    assert np.isnan(sample.eye).all() and not lost


def test_a_pupil_under_the_least_confidence_is_lost(plug):
    plug([eye(0)])
    sample, _, _ = next(pupils(min_confidence=1.0))
    assert np.isnan(sample.eye).all() and 0.6 < sample.confidence < 1


@pytest.mark.parametrize("automatic", [3, 0])
def test_without_exposure_ms_a_camera_that_was_left_manual_is_automatic_again(plug, automatic):
    fake = plug([eye(0)], (1, automatic))
    fake.set(cv2.CAP_PROP_AUTO_EXPOSURE, 1)
    next(pupils())
    assert fake.properties[cv2.CAP_PROP_AUTO_EXPOSURE] == automatic


@pytest.mark.parametrize("in_colour", [False, True])
def test_a_fingertip_is_refused_only_if_the_camera_never_shows_colour(tmp_path, in_colour):
    grey = scenes.eye(80, 80)
    frames = [grey * 0] * 20 + [grey // np.uint8([1, 1, 1 + in_colour])] * 10 + [grey] * 30
    path = scenes.write_video(tmp_path / "scene.avi", frames, 100)
    targets = scene_process.targets(
        SceneSettings(file=path, size_px=(192, 192), fov_deg=90), "finger"
    )
    if in_colour:
        assert list(targets) == []
    else:
        with pytest.raises(GazedError, match="are grey"):
            list(targets)


@pytest.mark.parametrize("glints", [True, False])
def test_reflections_are_in_pixels_of_the_whole_image(glints):
    keys = {"device": "webcam", "driver": "webcam", "rate_hz": 25, "eyes": ("left",)}
    settings = webcam.WebcamSettings(**keys, roi_px=(20, 10, 150, 150), glints=glints)
    image = DrawnEye(x=90, y=80, glint=0.4).draw()
    sample, *_, previewed = eye_process.measure(0.0, image, PupilDetector(), settings)
    assert sample.glints[:2] == pytest.approx((96, 80) * glints, abs=0.2)
    assert previewed[:1] == pytest.approx([76 + 70j] * glints, abs=0.2)
