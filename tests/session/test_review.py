"""The bound and the doubt through the daemon's core: live, exported and refitted."""

import numpy as np
import pytest
from msgspec.structs import replace

import gazed
from gazed.drift.evidence import NO_EVIDENCE
from gazed.drift.hazards import Hazard
from gazed.formats.recording import Recording
from gazed.session import facts
from gazed.session.apply import moments
from gazed.session.review import Review
from simulation.rig import GRID
from simulation.virtual import VirtualDaemon

DEG = 0.024
"""One degree across the middle of the screen."""
BUTTONS = [(0.3, 0.8), (0.7, 0.8)]


class Session(VirtualDaemon):
    def __init__(self, folder, **calibration):
        super().__init__(folder, rate_hz=50)
        self.first, self.spans = self.quickly("calibrate", **calibration), []

    def quickly(self, cmd, points=GRID, spoilt=None):
        self.look(0.5, 0.5, 0.1)
        self.ask(cmd)
        for point in points:
            self.fixate("target", *point, instead=spoilt if point == GRID[0] else None)
        return self.ask("finish", wait=True)

    def trial(self, x=0.3, y=0.5):
        self.look(x, y, 0.2)
        start = self.t
        self.ask("trial", id=len(self.spans))
        self.look(x, y, 0.4)
        self.ask("end_trial")
        self.spans.append((start, self.t))
        self.look(x, y, 0.2)

    def slip(self, deg):
        self.shift[0] += deg * DEG

    @property
    def status(self):
        return self.ask("status")

    def exports(self):
        """Each trial's bound as exported, and then as refitted. Doubt counts as infinite."""
        data = gazed.read(self.finish())
        tables = data.trials(), data.refit().trials()
        assert all(((t["doubtful"] > 0) == t["bound_deg"].is_null()).all() for t in tables)
        return np.array([table["bound_deg"].fill_null(np.inf) for table in tables])


@pytest.fixture
def session(tmp_path):
    return Session(tmp_path)


def test_failed_checks_count_through_a_refit_and_an_undo_until_they_are_corrected(session):
    session.slip(1.6)
    for _ in range(2):
        assert not session.fixate("check")["passed"]
    session.ask("use", mapper="quadratic")
    assert session.status["bound_deg"] > 1.6 and "may be off" in session.status["problems"][0]
    session.fixate("anchor")
    assert session.status["bound_deg"] < 1.3
    assert session.status["problems"] == [] and session.status["missed_deg"] is None
    session.ask("undo")
    assert session.status["missed_deg"] == pytest.approx(1.6, abs=0.1)
    assert session.status["bound_deg"] > 1.6 and session.status["widened"]["mend"] == "anchor"


def test_an_earlier_calibration_is_held_to_the_targets_of_a_later_one(session):
    session.slip(2)
    session.quickly("calibrate")
    session.ask("use", id=session.first["mapper"])
    assert 2 < session.status["bound_deg"] < 3


def test_a_miss_that_is_found_later_counts_back_to_the_last_fit(session):
    session.trial()
    session.fixate("check")
    session.trial()
    session.slip(2.5)
    session.trial()
    session.fixate("check")
    session.fixate("check")
    for before, *since in session.exports():
        assert before < 0.5 and all(2.5 < deg < 3.5 for deg in since)


def test_a_slip_past_the_limit_puts_the_time_before_it_in_doubt(session):
    session.trial()
    session.fixate("anchor")
    session.slip(10)
    for _ in range(2):
        session.trial()
        session.fixate("anchor")
    session.trial()
    exported, refitted = session.exports()
    assert list(exported < 1) == [True, False, False, True]
    assert list(np.isinf(refitted)) == [False, True, False, False]


def reviewed_without_evidence(session):
    def as_in_format_2(fact):
        match fact:
            case facts.Anchored() | facts.Inferred():
                return replace(fact, evidence=None)
            case facts.Activated():
                return replace(fact, mapper=replace(fact.mapper, evidence=NO_EVIDENCE))
        return fact

    return Review(list(moments(map(as_in_format_2, Recording(session.finish()).facts()))))


def test_a_recording_without_evidence_is_reviewed_alike(session):
    session.fixate("anchor")
    session.trial()
    session.slip(2.5)
    for _ in range(2):
        session.fixate("anchor")
    session.fixate("check")
    session.trial()
    session.fixate("check")
    session.ask("undo")
    session.trial()
    review = reviewed_without_evidence(session)
    assert [review.bound_deg(*span) > 2.5 for span in session.spans] == [True, False, True]


@pytest.mark.parametrize("beside_deg", [1.5, 10])
def test_a_look_beside_the_cross_is_covered_until_the_next(session, beside_deg):
    session.fixate("anchor")
    session.t += 60
    session.fixate("anchor", instead=(0.5 + beside_deg * DEG, 0.5))
    assert session.status["bound_deg"] > 0.8 * beside_deg and session.status["problems"] == []
    session.trial()
    off_deg = abs(session.gaze[-1].x - 0.3) / DEG
    session.fixate("anchor")
    (exported,), _ = session.exports()
    assert off_deg < exported < off_deg + 1


def test_a_change_of_gain_counts_back_past_the_anchors_at_the_centre(session):
    session.gain = 1.12
    for place in ((0.5, 0.5), GRID[0]):
        session.trial(*place)
        session.fixate("anchor")
    session.quickly("validate", GRID[::2])
    for centre, corner in session.exports():
        assert centre < 1 and corner > 2.3


def test_a_slip_that_was_seen_only_in_a_corner_may_be_a_change_of_gain(session):
    session.gain = 1.2
    for _ in range(2):
        session.fixate("anchor", *GRID[0])
    session.trial(0.5, 0.5)
    assert session.status["widened"]["cause"] == "gain"
    assert session.exports().min() > 3


@pytest.mark.parametrize("away", ["reconnection", "crash", "person"])
def test_after_the_headset_was_off_the_corners_wait_for_a_validation(session, away):
    if away == "reconnection":
        session.epoch += 1
    elif away == "crash":
        session.crash()
        session.start()
        session.ask("confirm")
    else:
        for label in ("p02", "p01"):
            session.look(0.5, 0.5, 0.1)
            session.ask("participant", label=label)
        session.ask("use", id=session.first["mapper"])
    session.look(0.5, 0.5, 0.1)
    session.fixate("check")
    for place in ((0.5, 0.5), GRID[0]):
        session.trial(*place)
    session.look(0.5, 0.5, 0.3)
    assert session.about("event.fixation")[-2]["bound_deg"] > 4
    session.quickly("validate", GRID[::2])
    session.trial(*GRID[0])
    for centre, corner, validated in session.exports():
        assert centre < 1 and corner > 4 and validated < 1


def test_a_corner_that_one_target_spoilt_is_covered_and_named(tmp_path):
    session = Session(tmp_path, points=GRID[::2], spoilt=(0.22, 0.2))
    assert session.status["widened"]["cause"] == "target" and session.status["problems"]
    session.trial(*GRID[0])
    assert session.exports().min() > 5


@pytest.mark.parametrize(("decided", "wide"), [(False, True), (True, False)])
def test_labels_beside_buttons_widen_the_bound_until_an_anchor_decides(session, decided, wide):
    areas = [{"circle": [*at, 0.7], "anchor": True} for at in BUTTONS]
    session.ask("trial", id=0, areas=areas)
    for x, y in BUTTONS * 4:
        session.look(x, y - 0.1, 0.4)
    session.ask("end_trial")
    session.look(0.5, 0.5, 0.3)
    assert session.gaze[-1].y == pytest.approx(0.5, abs=0.005)
    assert session.status["widened"]["cause"] == "areas" and session.status["bound_deg"] > 3
    if decided:
        session.fixate("anchor")
    assert (session.status["bound_deg"] > 3) == wide
    assert ((session.exports() > 3) == wide).all()


@pytest.mark.parametrize(("deg", "least_deg"), [(2.0, 2.0), (None, np.inf)])
def test_a_hazard_counts_from_when_it_began(session, deg, least_deg):
    session.trial()
    hazard = Hazard("lamp", session.t, deg, "a lamp is out", "Mend it.")
    session.trial()
    session.run(session.core.live.enter, facts.Impaired(hazard))
    assert session.status["problems"][0].endswith("a lamp is out. Mend it.")
    session.run(session.core.live.enter, facts.Mended("lamp"))
    session.trial()
    for before, during, mended in session.exports():
        assert before < 0.5 and during >= least_deg and mended < 0.5


def test_a_refit_keeps_the_verdict_of_a_validation_in_an_earlier_file(session):
    session.gain = 0.5
    session.quickly("validate", GRID[::2])
    session.ask("record", task="search")
    session.trial()
    assert np.isinf(session.exports()).all()


def test_a_refit_does_not_take_the_place_of_a_borrowed_mapper(tmp_path):
    daemon = VirtualDaemon(tmp_path, rate_hz=50)
    finish = daemon.record_across_people()
    theirs = daemon.calibrate()["mapper"]
    daemon.ask("participant", label="p02")
    daemon.ask("use", id=theirs)
    daemon.fixate("check")
    daemon.look(0.3, 0.3, 0.5)
    assert gazed.read(finish()).refit().fixations()["doubtful"][-1] == 1


def test_a_miss_counts_back_after_a_reboot_has_set_the_clock_back(session):
    session.stop()
    session.t = 100.0
    session.start()
    session.ask("participant", label="p01")
    session.ask("record")
    session.ask("use", id=session.first["mapper"])
    session.fixate("check")
    session.trial(0.5, 0.5)
    session.slip(2.5)
    for _ in range(2):
        session.fixate("check")
    assert session.exports().min() > 2.5


def test_a_refit_puts_no_slip_before_a_validation_that_passed(session):
    session.t += 60
    session.quickly("validate", GRID[::2])
    session.slip(6)
    for _ in range(2):
        session.fixate("anchor")
    session.trial()
    assert session.exports().max() < 1


def test_a_stray_anchor_does_not_hide_where_a_refit_puts_a_slip(session):
    session.fixate("anchor")
    session.t += 1
    session.fixate("anchor", instead=(0.5, 0.9))
    session.trial()
    session.slip(4)
    for _ in range(2):
        session.fixate("anchor")
    assert session.exports().min() > 4


def test_a_jump_by_anchor_areas_is_covered_in_a_recording_without_evidence(session):
    session.slip(1.6)
    session.ask("areas", areas=[{"circle": [*at, 0.7], "anchor": True} for at in BUTTONS])
    for button in BUTTONS * 4:
        session.look(*button, 0.4)
    session.trial()
    assert 1.3 < reviewed_without_evidence(session).bound_deg(*session.spans[0]) < 3


def test_the_time_of_an_anchor_that_was_undone_stays_covered(session):
    session.t += 60
    session.fixate("anchor", instead=(0.5 + 1.5 * DEG, 0.5))
    session.trial()
    session.ask("undo")
    session.fixate("check")
    session.trial()
    during, after = session.exports()[0]
    assert during > 1.3 and after < 1


def test_a_slip_that_one_place_dates_is_dated_for_all(session):
    session.trial(0.1, 0.5)
    session.fixate("anchor")
    session.slip(5)
    for x in (0.1, 0.5):
        session.fixate("anchor", x)
    exported, _ = session.exports()
    assert exported < 1
