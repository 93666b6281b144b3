"""Trackers that give gaze, from stand-ins of their makers' programs to a daemon's gaze."""

from argparse import Namespace
from collections import Counter
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import gazed
from gazed.cli import doctor
from gazed.config import config_from
from gazed.errors import GazedError
from gazed.sources.gazepoint import GazepointDriver
from gazed.sources.lsl_stream import Described, StreamReader
from simulation.rig import SCREEN, Daemon, until
from simulation.vendors import EyeLinkProgram, GazepointControl, TobiiProgram

POINT = (0.3, 0.7)


def settings(**source):
    return config_from({"source": source, "screen": SCREEN}, Path()).source


def place(gaze):
    return pytest.approx((gaze.x, gaze.y), abs=0.005)


def plug(device, name):
    """A stand-in, the one key that leads to it, and its true rate."""
    if device == "eyelink":
        return EyeLinkProgram(name, tracked=["right"]), {"stream": name}, 250
    if device == "tobii":
        return TobiiProgram(name), {"stream": name}, 120
    control = GazepointControl()
    return control, {"address": control.address}, 150


@pytest.mark.parametrize("device", ["eyelink", "tobii", "gazepoint"])
def test_gaze_passes_unchanged_at_the_trackers_true_rate(tmp_path, device):
    tracker, key, rate_hz = plug(device, f"live-{device}")
    with tracker, Daemon(tmp_path, {"device": device} | key) as daemon:
        path = daemon.client.request("record")["recording"]
        gaze = daemon.gaze_at(*POINT, tracker.look)
        assert (gaze.state, POINT) == ("ok", place(gaze)) and gaze.pupil[1] > 0
        tracker.closed = {"left", "right"}
        until(lambda: daemon.client.latest().x is None)
        daemon.client.request("reload")
        status = daemon.client.status()
        daemon.client.request("record", on=False)
    assert (status["source"]["nominal_rate_hz"], status["problems"]) == (rate_hz, [])
    t = gazed.read(path).samples()["t"].to_numpy()
    assert np.median(np.diff(t)) == pytest.approx(1 / rate_hz, rel=0.03)
    replayed = settings(device="replay", file=path)
    assert (replayed.rate_hz, replayed.finds_rate) == (rate_hz, False)


def test_a_recording_goes_on_when_a_tracker_comes_back_at_another_rate(tmp_path):
    first = TobiiProgram("changing", 60).__enter__()
    source = {"device": "tobii", "stream": "changing"}
    with Daemon(tmp_path, source, lsl={"outlets": True}) as daemon:
        before = daemon.client.request("record", task="reading")["recording"]
        first.__exit__()
        with TobiiProgram("changing", 300) as tracker:
            until(lambda: daemon.client.status()["source"]["rate_hz"] > 100)
            assert place(daemon.gaze_at(*POINT, tracker.look)) == POINT
            status = daemon.client.status()
    assert status["source"]["nominal_rate_hz"] == 300
    assert status["recording"] != before and "reading" in status["recording"]


def test_gazepoints_own_calibration_drops_what_was_learnt(tmp_path):
    with GazepointControl() as tracker:
        tracker.miss = (0.03, 0.0)
        with Daemon(tmp_path, {"device": "gazepoint", "address": tracker.address}) as daemon:
            for point in [(0.2, 0.2), (0.8, 0.8), POINT]:
                daemon.client.anchor(*point, *daemon.fixate(*point, tracker.look))
            assert daemon.gaze_at(*POINT, tracker.look).x == pytest.approx(POINT[0], abs=0.01)
            tracker.calibrate()
            until(lambda: daemon.client.status()["mapper"] == "tracker")
            assert place(daemon.gaze_at(*POINT, tracker.look)) == POINT


def test_a_polled_eyelink_has_each_sample_once_and_at_its_own_time():
    labels = ["leftEyeX", "leftEyeY", "rightEyeX", "rightEyeY", "leftPupilArea", "rightPupilArea"]
    described = [Described(label) for label in [*labels, "eyelink_timestamp"]]
    reader = StreamReader(settings(device="eyelink"), described, Counter())
    samples = []
    for asked in 50 + np.cumsum(np.random.default_rng(0).uniform(0.001, 0.005, 2000)):
        tracker_ms = int(asked * 500) * 2
        samples += reader.samples(asked, [0, 0, 0, tracker_ms, 0, 900, tracker_ms])
    left_x, _, right_x, true_ms = np.transpose([sample.eye for sample in samples])
    late_s = [sample.t for sample in samples] - true_ms / 1000
    assert np.isnan(left_x).all() and (right_x == 0).all()
    assert len(samples) > 1500 and (np.diff(true_ms) > 0).all()
    assert abs(late_s[100:]).max() < 0.0002


@pytest.mark.parametrize("value", [2**31 - 1, 2**32 - 1, float(np.float32(2**31 - 1))])
def test_the_end_of_an_integers_range_is_a_lost_eye(value):
    reader = StreamReader(settings(device="lsl", stream="x"), [Described("")] * 2, Counter())
    assert np.isnan(reader.samples(1.0, [value, value])[0].eye).all()


def test_gazepoints_records_may_come_in_any_pieces_and_damaged():
    driver, feed = GazepointDriver(settings(device="gazepoint", eyes=["both"])), Mock()
    for count in [1, 2, 3, 6, 7, 8]:
        x = "oops" if count == 7 else count / 10
        line = (
            f'<REC CNT="{count}" TIME="{count / 60:.5f}" BPOGX="{x}" BPOGY="0.5" BPOGV="1" />\r\n'
        )
        for piece in (line[:20], line[20:] + '<ACK ID="X" />\r\n'):
            driver.take(piece.encode(), 100 + count / 60, feed)
    samples = [sample for call in feed.samples.mock_calls for sample in call.args[0]]
    assert [sample.eye[0] for sample in samples] == [0.1, 0.2, 0.3, 0.6, 0.8]
    assert [60 * (sample.t - 100) for sample in samples] == pytest.approx([1, 2, 3, 6, 8], abs=0.01)
    assert driver.losses == {"samples": 3, "malformed": 1}


def test_gazed_is_not_its_own_gazepoint():
    tables = {"source": {"device": "gazepoint"}, "screen": SCREEN, "opengaze": {}}
    with pytest.raises(GazedError, match="another port"):
        config_from(tables, Path())


def test_the_doctor_finds_the_rate_or_says_what_to_start(tmp_path, capsys):
    tracker = GazepointControl()
    config = Daemon(tmp_path, {"device": "gazepoint", "address": tracker.address}).config
    with tracker:
        assert doctor.run(Namespace(config=config)) == 0
    assert "ok    tracker  gazepoint sends" in capsys.readouterr().out
    assert doctor.run(Namespace(config=config)) == 1
    assert "Gazepoint Control does not answer" in capsys.readouterr().out
