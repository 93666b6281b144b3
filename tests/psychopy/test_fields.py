"""The part of the plugin that needs no PsychoPy. in_psychopy.py tests the rest."""

import subprocess
import sys

import pytest

from gazed.client import GazeSample
from gazed.psychopy.fields import Translator

PIXELS = (-640, 512, 640, -512)


def body(phase, t, x, y, **more):
    place = {"x": x, "y": y, "x_deg": 40 * (x - 0.5), "y_deg": 32 * (y - 0.5)}
    return {"phase": phase, "t": t, "doubtful": False} | place | more


def end(t, x, y, aborted=False):
    return body("end", t, x, y, duration_s=0.05, peak_velocity_deg_s=400, aborted=aborted)


def test_an_off_centre_point_is_centred_with_y_up():
    translator = Translator(PIXELS)
    fields = translator.sample(GazeSample(1.0, 0, 0.75, 0.25, "ok", 1.0, "m"))
    assert (fields["gaze_x"], fields["gaze_y"], fields["status"]) == (320, 256, 0)
    assert translator.to_fraction(320, 256) == (0.75, 0.25)


def test_areas_are_given_in_window_units_and_gaze_is_known_to_be_in_them():
    translator = Translator(PIXELS)
    shapes = {"rect": [-320, 256, 0, 0], "circle": [320, 0, 2], "polygon": [[0, 512]]}
    wanted = {"rect": [0.25, 0.25, 0.5, 0.5], "circle": [0.75, 0.5, 2], "polygon": [(0.5, 0)]}
    assert translator.area(shapes) == wanted
    for phase, name in ("enter", "a"), ("enter", "b"), ("leave", "a"):
        assert translator.event("event.area", {"phase": phase, "name": name}) is None
    assert translator.inside == ["b"]


@pytest.mark.parametrize("state", ["lost", "blink", "uncalibrated"])
def test_missing_gaze_is_invalid_and_has_no_position(state):
    fields = Translator(PIXELS).sample(GazeSample(1.0, 0, None, None, state, 0.0, None))
    assert fields["status"] != 0
    assert "gaze_x" not in fields


def test_a_saccade_s_end_has_its_start_and_its_amplitude():
    translator = Translator(PIXELS)
    assert translator.event("event.saccade", body("start", 1, 0.5, 0.5))[0] == "SaccadeStartEvent"
    name, fields = translator.event("event.saccade", end(1.05, 0.75, 0.25))
    assert name == "SaccadeEndEvent"
    assert (fields["start_gaze_x"], fields["end_gaze_x"]) == (0, 320)
    assert (fields["amplitude_x"], fields["amplitude_y"]) == (10, 8)


def test_what_iohub_cannot_express_is_left_out():
    translator = Translator(PIXELS)
    assert translator.event("event.pursuit", body("start", 1, 0.5, 0.5)) is None
    assert translator.event("event.saccade", end(1, 0.5, 0.5, aborted=True)) is None


def test_it_loads_none_of_the_daemon_s_dependencies():
    code = "import sys, gazed.psychopy.fields; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "msgspec", "cv2", "pylsl", "serial"} & set(loaded)
