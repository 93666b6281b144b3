"""A tracker that gives gaze, in the daemon."""

import dataclasses

import numpy as np
import pytest

from gazed.geometry.screen import Screen
from gazed.mapping.identity import identity_mapper
from gazed.profiles import GazeUnits
from simulation.virtual import VirtualDaemon


@pytest.fixture
def daemon(tmp_path):
    daemon = VirtualDaemon(tmp_path, label=None, gaze={"unit": "px"})
    daemon.shift = np.array([0.02, -0.03])
    yield daemon
    daemon.stop()


def gaze_at(daemon, x=0.4, y=0.6):
    daemon.look(x, y, 0.3)
    recent = daemon.gaze[-10:]
    assert {gaze.state for gaze in recent} == {"ok"}
    return pytest.approx(np.mean([(gaze.x, gaze.y) for gaze in recent], axis=0), abs=0.004)


@pytest.mark.parametrize(
    ("units", "signal"),
    [
        (GazeUnits("px"), (200, 100)),
        (GazeUnits("px", y="up"), (200, 400)),
        (GazeUnits("px", "centre"), (-300, -150)),
        (GazeUnits("px", "centre", "up"), (-300, 150)),
        (GazeUnits("fraction"), (0.2, 0.2)),
        (GazeUnits("fraction", "centre", "up"), (-0.3, 0.3)),
    ],
)
def test_only_the_units_change(units, signal):
    mapper = identity_mapper(Screen((400, 200), (1000, 500), 600), units, eyes=1)
    assert mapper.predict([signal])[0] == pytest.approx((0.2, 0.2))
    assert mapper.eyes[0].point(*map(float, signal)) == pytest.approx((0.2, 0.2))


def test_gaze_passes_at_once_and_for_each_person_with_no_bound(daemon):
    assert gaze_at(daemon) == (0.42, 0.57)
    assert daemon.ask("participant", label="p01")["recording"] == str(daemon.path)
    assert gaze_at(daemon) == (0.42, 0.57)
    daemon.ask("participant", label="p02")
    assert gaze_at(daemon) == (0.42, 0.57)
    assert {gaze.state for gaze in daemon.gaze} == {"ok"}
    status = daemon.ask("status")
    assert (status["bound_deg"], status["problems"]) == (None, [])


def test_gaze_passes_after_a_crash(daemon):
    daemon.crash()
    daemon.start()
    assert gaze_at(daemon) == (0.42, 0.57)


def test_pixels_follow_a_new_screen(daemon):
    daemon.finish()
    width, height = daemon.config.screen.size_px
    screen = dataclasses.replace(daemon.config.screen, size_px=(2 * width, 2 * height))
    daemon.run(daemon.core.reload, dataclasses.replace(daemon.config, screen=screen))
    assert gaze_at(daemon) == (0.21, 0.285)


def test_recalibrated_is_refused_for_a_raw_tracker(tmp_path):
    daemon = VirtualDaemon(tmp_path, record=False)
    assert "Send `calibrate`" in daemon.send("recalibrated")["error"]
    daemon.stop()
