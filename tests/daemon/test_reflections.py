"""Corneal reflections in the daemon's core: live, stored, recorded and refitted."""

import numpy as np
import pytest

from gazed.formats.recording import Recording
from gazed.formats.schema import STATES
from gazed.formats.table import read_table
from gazed.recording.refit.recording import Refitted
from tests.daemon.lit_daemon import LitDaemon


def test_a_session_in_which_the_head_moves_and_the_lamps_fail(tmp_path):
    daemon = LitDaemon(tmp_path)
    assert daemon.calibrate()["accepted"]
    daemon.eye.head = (30, -15, 40)
    assert daemon.gaze_at(0.3, 0.6) == (0.3, 0.6)
    assert daemon.validate()["accuracy_deg"] < 0.7
    assert daemon.fixate("anchor", 0.6, 0.4)["error_deg"] < 0.7
    assert daemon.ask("use", mapper="quadratic")["mapper"]
    assert daemon.gaze_at(0.7, 0.3) == (0.7, 0.3)
    smooth = daemon.published.smooth[-1]
    assert (smooth.x, smooth.y) == pytest.approx((0.7, 0.3), abs=0.02)

    daemon.eye.dark = range(4)
    assert daemon.gaze_at(0.65, 0.35) == (0.65, 0.35)
    assert daemon.gaze[-1].state == daemon.published.smooth[-1].state == "doubtful"
    assert "reflections" in daemon.ask("status")["problems"][-1]
    assert daemon.ask("status")["lacks_reflections"]
    assert not daemon.fixate("anchor", 0.65, 0.35)["applied"]
    daemon.eye.dark, daemon.eye.head = (), (0, 0, 0)
    daemon.look(0.5, 0.5, 0.5)
    daemon.look(0.5, 0.5, 2.5)
    assert daemon.state() == "ok" and daemon.ask("status")["problems"] == []
    path = daemon.finish()
    daemon.stop()

    assert {read_table(each).glints.shape[1] for each in tmp_path.rglob("*.csv")} == {16}
    live, again = (next(each(path).blocks()) for each in (Recording, Refitted))
    mapped = live["state"] != STATES.index("uncalibrated")
    assert (again["state"] == live["state"])[mapped].all()
    assert np.median(abs(again["x"] - live["x"])[mapped]) < 0.01
    assert np.isfinite(live["eye_glint1_x"]).all() and np.isnan(live["eye_glint8_y"]).all()
