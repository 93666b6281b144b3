"""Nothing from one side of `recalibrated` may correct gaze on the other."""

import pytest

import gazed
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


@pytest.mark.parametrize("cmd", ["recalibrated", "participant"])
def test_anchors_from_after_one_that_is_dated_back_correct_no_gaze_before_it(daemon, cmd):
    def teach():
        for x, y in GRID[::2] * 2:
            daemon.fixate("anchor", x, y)

    teach()
    since, *_ = daemon.look(0.3, 0.7, 3)[-1]
    daemon.shift[0] = -0.005
    teach()
    daemon.ask(cmd, t=since)
    daemon.finish()
    samples = gazed.read(daemon.path).refit().samples()
    last = samples.filter(samples["t"].is_between(since - 0.5, since))
    assert last["x"].mean() == pytest.approx(0.3, abs=0.003)
