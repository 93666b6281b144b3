"""Two eyes, of which known fixations have seen only one, or of which one is lost."""

import numpy as np
import pytest

import gazed
from gazed.samples import Sample
from simulation.virtual import VirtualDaemon

PLACE = (0.75, 0.3)


class TwoEyedDaemon(VirtualDaemon):
    def __init__(self, folder):
        self.own_shifts = np.zeros((2, 2))
        super().__init__(folder, eyes=["left", "right"], rate_hz=50)
        assert self.calibrate()["accepted"]

    def look(self, x, y, seconds):
        for _ in range(round(50 * seconds)):
            self.t += 1 / 50
            eyes = 1000 * (self.own_shifts + np.array([x, y])) + self._random.normal(0, 1, (2, 2))
            eyes[list(self.shut)] = np.nan
            self.core.hub.samples([Sample(self.t, tuple(eyes.ravel().tolist()), epoch=self.epoch)])
            self.run(self.core.tick)

    def misses_and_bounds_deg(self):
        """Of a fixation at `PLACE`, exported and refitted."""
        self.look(0.3, 0.7, 3)
        self.look(*PLACE, 0.6)
        t = self.t - 0.3
        self.look(0.3, 0.7, 0.4)
        data = gazed.read(self.finish())
        for table in data.fixations(), data.refit().fixations():
            row = table.filter(table["t"] < t).row(-1, named=True)
            yield self.config.screen.apart_deg((row["x"], row["y"]), PLACE), row["bound_deg"]


@pytest.fixture
def daemon(tmp_path):
    daemon = TwoEyedDaemon(tmp_path)
    yield daemon
    daemon.stop()


@pytest.mark.parametrize("shut_later", [(), (0,)])
def test_an_eye_that_missed_the_anchors_after_a_slip_is_covered(daemon, shut_later):
    daemon.shut = (1,)
    daemon.own_shifts += (0.12, 0)
    for _ in range(3):
        daemon.fixate("anchor")
    daemon.shut = shut_later
    for miss_deg, bound_deg in daemon.misses_and_bounds_deg():
        assert 2 < miss_deg < bound_deg
    assert daemon.ask("status")["widened"]["cause"] == "eyes"


def test_errors_that_cancelled_are_covered_once_one_eye_is_lost(daemon):
    daemon.own_shifts += [(0.05, 0), (-0.05, 0)]
    assert daemon.validate()["accuracy_deg"] < 0.3
    daemon.shut = (0,)
    for miss_deg, bound_deg in daemon.misses_and_bounds_deg():
        assert 1.5 < miss_deg < bound_deg


def test_a_lost_eye_that_agreed_widens_nothing(daemon):
    daemon.shut = (0,)
    for miss_deg, bound_deg in daemon.misses_and_bounds_deg():
        assert miss_deg < bound_deg < 0.3
