"""What lamps and tags show of the head reaches the bound: live, exported and refitted."""

import dataclasses

import numpy as np
import pytest

import gazed
from gazed.geometry.angles import error_deg
from gazed.samples import Sample
from simulation import lit_eye, worn
from simulation.rig import GRID
from simulation.virtual import VirtualDaemon

CORNER = (0.85, 0.2)


class LampDaemon(VirtualDaemon):
    def __init__(self, folder, lamps, **settings):
        self.eye = lit_eye.LitEye(lit_eye.LAMPS[lamps])
        screen = {key: getattr(lit_eye.SCREEN, key) for key in worn.SCREEN}
        super().__init__(folder, tables={"screen": screen}, glints=True, rate_hz=30, **settings)
        assert self.calibrate()["accepted"]

    def look(self, x, y, seconds):
        for number in range(round(30 * seconds)):
            self.t += 1 / 30
            row = self.eye.row(x, y).tolist()
            self.core.hub.samples([Sample(self.t, tuple(row[:2]), glints=tuple(row[2:]))])
            if number % 3 == 2:
                self.run(self.core.tick)


@pytest.fixture
def tagged(tmp_path):
    daemon = worn.WornDaemon(tmp_path)
    daemon.head = lambda _: worn.view(back=650)
    daemon.look(0.5, 0.5, 0.2)
    daemon.ask("calibrate")
    for point in GRID:
        daemon.fixate("target", *point, seconds=0.6)
    assert daemon.ask("finish", wait=True)["accepted"]
    return daemon


def trial(daemon, place=CORNER):
    """Runs one. Returns its miss, or None if it has no gaze, and the status at its end."""
    daemon.look(*place, 0.5)
    daemon.ask("trial", id=f"at {daemon.t:.1f}", areas=[{"rect": [0, 0, 1, 1]}])
    daemon.look(*place, 0.5)
    daemon.ask("end_trial")
    gaze = daemon.gaze[-1]
    miss_deg = None if gaze.x is None else error_deg(daemon.config.screen, (gaze.x, gaze.y), place)
    status = daemon.ask("status")
    daemon.look(*place, 0.2)
    return miss_deg, status


def exported_bounds_deg(daemon):
    """The trials' bounds, as recorded and refitted. They are infinite where there is none."""
    data = gazed.read(daemon.finish())
    return [each.trials()["bound_deg"].fill_null(np.inf) for each in (data, data.refit())]


def moved(number, by_mm, among=(0, 1, 2, 3)):
    layout = worn.LAYOUT | {number: np.add(worn.LAYOUT[number], by_mm)}
    return {each: layout[each] for each in among}


@pytest.mark.parametrize(
    ("lamps", "dark", "head", "cause"),
    [
        (2, (0,), (0, 0, -40), "only one of the lamps"),
        (1, (), (0, 0, -40), "one lamp cannot"),
        (1, (), (20, -10, 80), "one lamp cannot"),
        (4, (), (0, 0, -110), "nearer"),
    ],
)
def test_a_head_that_has_leant_is_covered_until_it_is_back(tmp_path, lamps, dark, head, cause):
    daemon = LampDaemon(tmp_path, lamps)
    daemon.look(0.5, 0.5, 0.3)
    daemon.eye.dark = dark
    daemon.look(0.5, 0.5, 0.3)
    for share in np.linspace(0, 1, 6):
        daemon.eye.head = share * np.array(head)
        daemon.look(0.5, 0.5, 0.1)
    miss_deg, status = trial(daemon)
    assert 0.5 < miss_deg < status["bound_deg"]
    assert cause in " ".join(status["problems"])
    daemon.eye.dark, daemon.eye.head = (), (0, 0, 0)
    daemon.look(0.5, 0.5, 3)
    _, status = trial(daemon, (0.5, 0.6))
    assert status["bound_deg"] < 1.5 and not status["problems"]
    for leaning_deg, back_deg in exported_bounds_deg(daemon):
        assert leaning_deg > miss_deg and back_deg < 1.5


def test_one_lamp_has_a_note_and_a_chin_rest_narrows_its_bound(tmp_path):
    daemon = LampDaemon(tmp_path, 1, lean_mm=3)
    assert "one lamp" in daemon.ask("report")["result"]["notes"][0]
    daemon.eye.head = (3, 2, -2)
    miss_deg, status = trial(daemon)
    assert miss_deg < status["bound_deg"] < 1.5


def test_a_head_that_is_much_nearer_than_its_lamps_were_learnt_gives_doubtful_gaze(tmp_path):
    daemon = LampDaemon(tmp_path, 4)
    for nearer_mm in range(0, 200, 20):
        daemon.eye.head = (0, 0, -nearer_mm)
        daemon.look(0.5, 0.5, 0.1)
    assert daemon.state() == "doubtful"


def test_a_headset_that_is_nearer_than_it_was_is_covered(tagged):
    assert trial(tagged)[1]["bound_deg"] < 0.7
    tagged.head = lambda _: worn.view(back=330)
    tagged.look(0.5, 0.5, 2.2)
    miss_deg, status = trial(tagged, (0.9, 0.1))
    assert miss_deg < status["bound_deg"] and "nearer" in status["problems"][0]
    for usual_deg, near_deg in exported_bounds_deg(tagged):
        assert near_deg > 3 > usual_deg


def test_a_brisk_turn_widens_the_bound_for_a_moment(tagged):
    start = tagged.t + 0.3
    tagged.head = lambda t: worn.view(yaw=np.clip(60 * (t - start), 0, 12), back=650)
    tagged.look(0.5, 0.5, 0.8)
    places = [(gaze.x, gaze.y) for gaze in tagged.gaze if gaze.t > start]
    worst_deg = error_deg(worn.DISPLAY, places, (0.5, 0.5)).max()
    assert 1 < worst_deg < tagged.ask("status")["bound_deg"]
    tagged.look(0.5, 0.5, 2.5)
    assert tagged.ask("status")["bound_deg"] < 0.7


def test_an_outvoted_tag_is_named_and_not_used_until_it_is_back(tagged):
    tagged.in_view = moved(1, (0, 40))
    miss_deg, status = trial(tagged)
    assert miss_deg < 0.2 and status["problems"][0].startswith("Tag 1 is 40 mm from its place")
    tagged.in_view = moved(1, (0, 40), among=[1])
    miss_deg, status = trial(tagged)
    assert miss_deg is None and "has moved" in " ".join(status["problems"])
    tagged.in_view = dict(worn.LAYOUT)
    _, status = trial(tagged)
    assert not status["problems"] and all(tag["used"] for tag in status["tags"]["tags"])


@pytest.mark.parametrize("among", [(0, 1, 2, 3), (0, 1)], ids=["outvoted", "disputed"])
def test_a_moved_tag_is_remembered_across_restarts_until_it_is_back(tagged, among):
    def problems_after_restart():
        tagged.stop()
        tagged.start()
        tagged.look(0.5, 0.5, 0.5)
        return " ".join(tagged.ask("status")["problems"])

    tagged.in_view = moved(1, (0, 40), among)
    tagged.look(0.5, 0.5, 0.5)
    tagged.in_view = moved(1, (0, 40), among=[1])
    assert "Put it back" in problems_after_restart()
    assert not tagged.ask("status")["tags"]["placed"]
    tagged.in_view = dict(worn.LAYOUT)
    tagged.look(0.5, 0.5, 0.5)
    tagged.in_view = moved(1, (0, 0), among=[1])
    assert "Put it back" not in problems_after_restart()
    assert tagged.ask("status")["tags"]["placed"]


@pytest.mark.parametrize("by_mm", [(40, 0), (0, 40), (20, 0), (0, -15)])
def test_two_tags_that_disagree_give_no_gaze_or_a_bound_that_covers_it(tagged, by_mm):
    for among in ([0, 1], [1]):
        tagged.in_view = moved(1, by_mm, among)
        miss_deg, status = trial(tagged)
        assert miss_deg is None or miss_deg < status["bound_deg"]
        assert "moved" in " ".join(status["problems"])
    tagged.in_view = moved(1, (0, 0), among=[0, 1])
    tagged.look(0.5, 0.5, 2.5)
    miss_deg, status = trial(tagged)
    assert miss_deg < 0.3 and not status["problems"]


def test_a_tag_that_proves_to_have_moved_widens_the_trials_that_rested_on_it(tagged):
    trial(tagged)
    tagged.in_view = moved(1, (0, 40), among=[1])
    miss_deg, _ = trial(tagged)
    tagged.in_view = moved(1, (0, 40))
    trial(tagged)
    for before_deg, alone_deg, after_deg in exported_bounds_deg(tagged):
        assert alone_deg > miss_deg > 3 and max(before_deg, after_deg) < 1


def test_a_lean_is_judged_on_the_screen_that_was_reloaded(tmp_path):
    def hazard_deg(scale):
        daemon = LampDaemon(tmp_path / str(scale), lamps=1, record=False)
        screen = daemon.config.screen
        screen = dataclasses.replace(screen, size_mm=np.multiply(scale, screen.size_mm).tolist())
        daemon.run(daemon.core.reload, dataclasses.replace(daemon.config, screen=screen))
        assert daemon.calibrate()["accepted"]
        for share in np.linspace(0, 1, 6):
            daemon.eye.head = share * np.array((0, 0, -40))
            daemon.look(0.5, 0.5, 0.1)
        [hazard] = daemon.core.live.session.hazards
        daemon.stop()
        return hazard.deg

    assert hazard_deg(1.5) == pytest.approx(1.5 * hazard_deg(1), rel=0.1)
