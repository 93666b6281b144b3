"""The pupil's shift in a session, with the simulated participant."""

import math

import numpy as np
import pytest
from msgspec.structs import replace

import gazed
from gazed.formats.table import read_table
from gazed.geometry.angles import error_deg
from simulation.virtual import VirtualDaemon

PLACE = (0.8, 0.25)


class LitDaemon(VirtualDaemon):
    def look(self, x, y, seconds):
        self.core.driver.show(*(self.shift + np.array([x, y])).tolist(), self.t - 1, False)
        for _ in range(round(10 * seconds)):
            times = self.t + np.arange(1, 11) / 100
            self.t = float(times[-1])
            self.core.hub.samples([self.core.driver.sample(t) for t in times.tolist()])
            self.run(self.core.tick)

    def miss_deg(self, brightness):
        """At `PLACE`, once the pupil has adapted."""
        x, y = (self.shift + PLACE).tolist()
        self.ask("show", x=x, y=y, brightness=brightness)
        self.look(*PLACE, 3)
        seen = [(gaze.x, gaze.y) for gaze in self.gaze[-50:] if gaze.state == "ok"]
        return error_deg(self.config.screen, np.median(seen, axis=0), PLACE)

    def fade(self):
        start = self.t
        for step in range(50):
            self.ask("show", x=0.5, y=0.5, brightness=0.5 - 0.5 * math.sin(step * math.tau / 50))
            self.look(0.5, 0.5, 0.2)
        return self.ask("anchor", x=0.5, y=0.5, start=start + 0.5, end=self.t)


@pytest.fixture
def daemon(tmp_path):
    daemon = LitDaemon(tmp_path, pupil_unit="mm", shift_deg_per_mm=0.6, drift_deg_per_minute=0)
    assert daemon.calibrate()["accepted"]
    yield daemon
    daemon.stop()


def test_the_fade_takes_the_shift_off_live_and_in_a_refit_from_the_start(daemon, tmp_path):
    usual_deg = daemon.ask("status")["bound_deg"]
    before_deg, dark_t = daemon.miss_deg(0.0), daemon.t
    status = daemon.ask("status")
    assert status["bound_deg"] > before_deg > 1 > usual_deg
    assert status["gives_pupil"] and "pupil" in status["problems"][0]

    found = daemon.fade()["pupil"]
    least, greatest = found["eyes"][0]["sizes"]
    assert found["shift_deg"] == pytest.approx(0.6 * (greatest - least), rel=0.15)
    assert max(daemon.miss_deg(1.0), daemon.miss_deg(0.0)) < 0.25
    status = daemon.ask("status")
    assert status["pupil"] == found and status["bound_deg"] < 1 and not status["problems"]

    samples = gazed.read(daemon.finish()).refit().samples()
    dark = samples.filter(samples["t"].is_between(dark_t - 0.5, dark_t))
    assert error_deg(daemon.config.screen, dark["x", "y"].median().row(0), PLACE) < 0.25
    assert dark["pupil"].median() > 6
    assert all(read_table(path).pupil is not None for path in tmp_path.rglob("*.csv"))


def test_it_passes_to_another_kind_and_one_undo_takes_it_back(daemon):
    daemon.fade()
    daemon.ask("use", mapper="quadratic")
    assert daemon.miss_deg(0.0) < 0.3
    daemon.ask("undo")
    assert daemon.miss_deg(0.0) > 1


def test_a_stray_look_at_a_new_size_is_covered_whenever_that_size_returns(daemon):
    daemon.miss_deg(0.0)
    assert daemon.fixate("anchor", instead=(0.5, 0.62))["applied"]
    daemon.miss_deg(0.5)
    daemon.fixate("anchor")
    assert 3 < daemon.miss_deg(0.0) < daemon.ask("status")["bound_deg"]


def test_a_slip_that_came_with_a_new_size_is_covered_at_the_old_one(daemon):
    daemon.miss_deg(0.0)
    daemon.shift += (0, 0.1)
    for _ in range(3):
        daemon.fixate("anchor")
    assert daemon.ask("status")["bound_deg"] < 1.5
    miss_deg = daemon.miss_deg(0.5)
    assert 2 < miss_deg < daemon.ask("status")["bound_deg"]
    assert miss_deg < daemon.core.hub.bound_at(daemon.t, PLACE)
    assert "pupil" in daemon.ask("status")["problems"][0]


def test_without_a_size_the_bound_allows_for_any_and_anchors_mend_gaze(daemon):
    daemon.fade()
    daemon.miss_deg(0.0)
    sample = daemon.core.driver.sample
    daemon.core.driver.sample = lambda t: replace(sample(t), pupil=(math.nan,))
    assert 0.5 < daemon.miss_deg(1.0) < daemon.ask("status")["bound_deg"]
    for _ in range(4):
        daemon.fixate("anchor")
    assert daemon.miss_deg(1.0) < 0.4


def test_after_a_calibration_without_sizes_any_size_is_new_until_an_anchor(daemon):
    sample = daemon.core.driver.sample
    daemon.core.driver.sample = lambda t: replace(sample(t), pupil=(math.nan,))
    assert daemon.calibrate()["accepted"]
    daemon.core.driver.sample = sample
    assert 0.8 < daemon.miss_deg(0.0) < daemon.ask("status")["bound_deg"]
    for _ in range(4):
        daemon.fixate("anchor")
    assert daemon.miss_deg(0.0) < daemon.ask("status")["bound_deg"] < 1


def test_a_refit_allows_for_a_size_that_only_an_undone_anchor_had_seen(daemon):
    daemon.fade()
    daemon.miss_deg(0.0)
    dark_t = daemon.t - 0.3
    daemon.look(0.5, 0.5, 0.3)
    daemon.ask("undo")
    fixations = gazed.read(daemon.finish()).refit().fixations()
    dark = fixations.filter(fixations["t"] < dark_t).row(-1, named=True)
    assert 0.8 < error_deg(daemon.config.screen, (dark["x"], dark["y"]), PLACE) < dark["bound_deg"]
