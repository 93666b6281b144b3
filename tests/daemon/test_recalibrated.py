"""Nothing from one side of `recalibrated` may correct gaze on the other."""

import pytest

from simulation.rig import GRID
from simulation.virtual import VirtualDaemon


@pytest.fixture
def daemon(tmp_path):
    daemon = VirtualDaemon(tmp_path, gaze={"unit": "px"}, rate_hz=50)
    daemon.shift[0] = 0.02
    yield daemon
    daemon.stop()


def test_a_calibration_from_before_it_cannot_be_redone(daemon):
    daemon.calibrate()
    daemon.ask("recalibrated")
    x, y = GRID[0]
    assert "Nothing is being collected" in daemon.send("discard", x=x, y=y)["error"]


def test_a_target_from_before_it_is_refused(daemon):
    start, *_, end = daemon.look(0.5, 0.5, 0.5)[:, 0]
    daemon.ask("recalibrated")
    daemon.ask("validate")
    assert "later target" in daemon.send("target", x=0.5, y=0.5, start=start, end=end)["error"]
