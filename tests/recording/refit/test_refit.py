import numpy as np
import pytest

from gazed.analysis.timeline import experiment_events, results, validations
from gazed.errors import GazedError
from gazed.formats.schema import STATES
from gazed.geometry.angles import error_deg
from gazed.recording.refit.recording import Refitted
from simulation.virtual import VirtualDaemon


class Result:
    def __init__(self, daemon, **options):
        self.recording = Refitted(daemon.finish(), **options)
        blocks = list(self.recording.blocks())
        self.columns = {key: np.concatenate([b[key] for b in blocks]) for key in blocks[0]}

    def during(self, rows, label):
        return self.columns[label][np.isin(self.columns["t"], rows[:, 0])]

    def error_deg(self, rows, point):
        gaze = [np.median(self.during(rows, axis)) for axis in "xy"]
        return error_deg(self.recording.screen, gaze, point)

    def states(self, rows):
        return {STATES[int(code)] for code in self.during(rows, "state")}

    def mappers(self, rows):
        return {self.recording.mapper_ids.get(code) for code in self.during(rows, "mapper")}


def test_an_anchor_corrects_the_samples_before_it(tmp_path):
    daemon = VirtualDaemon(tmp_path)
    daemon.calibrate()
    for _ in range(30):
        daemon.shift += 0.001
        before = daemon.look(0.3, 0.6, 1)
    live = daemon.gaze[-1]
    daemon.fixate("anchor", 0.5, 0.5)
    result = Result(daemon)
    assert error_deg(result.recording.screen, (live.x, live.y), (0.3, 0.6)) > 1.3
    assert result.error_deg(before, (0.3, 0.6)) < 0.4


def test_a_blink_is_hidden_from_its_true_start(tmp_path):
    daemon = VirtualDaemon(tmp_path)
    daemon.calibrate()
    before = daemon.look(0.3, 0.3, 1)
    dragged = np.vstack([daemon.look(0.3, y, 0.01) for y in (0.35, 0.42, 0.5)])
    assert daemon.gaze[-1].state == "ok"
    daemon.shut = (0,)
    daemon.look(0.3, 0.3, 0.2)
    daemon.shut = ()
    after = daemon.look(0.3, 0.3, 1)
    result = Result(daemon)
    assert result.states(dragged) == {"blink"}
    assert np.isnan(result.during(dragged, "y")).all()
    assert result.states(before[20:-2]) == result.states(after[10:]) == {"ok"}


def test_an_anchor_that_was_undone_is_left_out_and_a_failed_undo_changes_nothing(tmp_path):
    daemon = VirtualDaemon(tmp_path)
    daemon.calibrate()
    daemon.shift += 0.03
    daemon.fixate("anchor", 0.5, 0.5)
    daemon.ask("undo")
    assert not daemon.send("undo")["ok"]
    daemon.shift[:] = 0
    after = daemon.look(0.3, 0.6, 1)
    daemon.fixate("anchor", 0.5, 0.5)
    result = Result(daemon)
    assert result.error_deg(after, (0.3, 0.6)) < 0.1
    anchors = [row for row in experiment_events(result.recording) if row.kind == "anchor"]
    assert [row.text for row in anchors] == ["undone", None]


def test_a_later_window_rescues_a_calibration_that_was_refused(tmp_path):
    daemon = VirtualDaemon(tmp_path)
    daemon.calibrate(latency_s=1.5)
    after = daemon.look(0.3, 0.6, 1)
    assert daemon.gaze[-1].state == "uncalibrated"
    result = Result(daemon, mapper="linear", window_ms=(1550, 1950))
    assert result.error_deg(after, (0.3, 0.6)) < 0.1
    assert [m.kind for m in results(result.recording)] == ["linear"]
    with pytest.raises(GazedError, match="refit-1 was refused"):
        Refitted(result.recording.path)
    with pytest.raises(GazedError, match="a start and an end"):
        Refitted(result.recording.path, window_ms=(900, 100))


def test_live_gaze_stays_where_the_refit_of_its_calibration_is_refused(tmp_path):
    daemon = VirtualDaemon(tmp_path)
    daemon.calibrate()
    daemon.shift += 0.2
    live = daemon.calibrate(latency_s=0.6)
    after = daemon.look(0.3, 0.6, 1)
    result = Result(daemon, window_ms=(100, 500))
    assert result.mappers(after) == {live["mapper"]}
    assert result.recording.warnings[0].startswith("refit-2 was refused")


def test_gaze_after_a_shift_is_corrected_but_stays_doubtful_until_it_was_seen_to_fit(tmp_path):
    daemon = VirtualDaemon(tmp_path)
    daemon.calibrate()
    before = daemon.look(0.3, 0.6, 5)
    daemon.epoch, daemon.shift = 1, np.array([0.9, -0.4])
    shifted = daemon.look(0.3, 0.6, 1)
    daemon.look(0.6, 0.6, 10)
    daemon.fixate("anchor", 0.5, 0.5)
    daemon.fixate("anchor", 0.4, 0.5)
    daemon.epoch = 2
    checked = daemon.look(0.3, 0.6, 1)
    daemon.fixate("check", 0.5, 0.5)
    daemon.epoch = 3
    unknown = daemon.look(0.3, 0.6, 1)
    daemon.epoch, daemon.shift = 4, np.zeros(2)
    unconfirmed = daemon.look(0.3, 0.6, 1)
    daemon.fixate("anchor", 0.5, 0.5)
    result = Result(daemon)
    for rows in (before, shifted, checked):
        assert result.error_deg(rows, (0.3, 0.6)) < 0.2
    assert result.states(before) == {"ok"}
    for rows in (shifted, checked, unknown, unconfirmed):
        assert result.states(rows) == {"doubtful"}


def test_each_calibration_applies_only_where_it_was_in_use(tmp_path):
    daemon = VirtualDaemon(tmp_path, record=False)
    before_the_file = daemon.calibrate()["mapper"]
    daemon.ask("participant", label="p01")
    daemon.ask("record")
    early = daemon.look(0.5, 0.5, 0.5)[:-1]
    first = daemon.calibrate()
    daemon.calibrate()
    second = daemon.look(0.5, 0.5, 0.5)[:-1]
    daemon.ask("use", id=first["mapper"])
    back = daemon.look(0.5, 0.5, 0.5)[:-1]
    daemon.ask("use", id=before_the_file)
    stored = daemon.look(0.5, 0.5, 0.5)[:-1]
    daemon.ask("participant", label="p01")
    afresh = daemon.look(0.5, 0.5, 0.5)
    result = Result(daemon)
    found = [result.mappers(rows) for rows in (early, second, back, stored, afresh)]
    assert found == [{None}, {"refit-3"}, {"refit-2"}, {"refit-1"}, {None}]
    assert result.states(afresh) == {"uncalibrated"}


def test_gaze_does_not_jump_when_one_eye_closes(tmp_path):
    daemon = VirtualDaemon(tmp_path, eyes=["right", "left"])
    daemon.calibrate()
    daemon.shut = (1,)
    alone = daemon.look(0.3, 0.6, 1)
    daemon.shut = (0, 1)
    neither = daemon.look(0.3, 0.6, 2)
    result = Result(daemon)
    assert result.error_deg(alone, (0.3, 0.6)) < 0.1
    assert np.isnan(result.during(alone, "gaze2_x")).all()
    assert np.isnan(result.during(neither, "x")).all()
    assert result.states(neither) <= {"lost", "blink"}


def test_a_recording_without_its_calibration_says_what_to_do(tmp_path):
    daemon = VirtualDaemon(tmp_path)
    daemon.look(0.5, 0.5, 1)
    with pytest.raises(GazedError, match="start recording before calibrating"):
        Refitted(daemon.finish())


def shifted_daemon(folder):
    daemon = VirtualDaemon(folder)
    daemon.calibrate()
    daemon.epoch, daemon.shift = 1, np.array([0.2, 0.0])
    daemon.look(0.5, 0.5, 0.1)
    return daemon


def test_a_check_after_an_anchor_does_not_deny_the_shift(tmp_path):
    daemon = shifted_daemon(tmp_path)
    daemon.fixate("anchor", 0.5, 0.5)
    daemon.fixate("check", 0.5, 0.5)
    rows = daemon.look(0.3, 0.3, 1)
    daemon.validate()
    refit = Result(daemon)
    assert refit.error_deg(rows, (0.3, 0.3)) < 0.2
    assert validations(refit.recording)[0].accuracy_deg < 0.2


def test_anchors_that_contradicted_each_other_leave_gaze_doubtful(tmp_path):
    daemon = shifted_daemon(tmp_path)
    daemon.fixate("anchor", 0.5, 0.5)
    daemon.fixate("anchor", 0.5, 0.5, instead=(0.9, 0.9))
    rows = daemon.look(0.3, 0.3, 1)
    assert Result(daemon).states(rows) == {"doubtful"}


def test_the_eyes_are_weighed_anew_after_a_shift(tmp_path):
    daemon = VirtualDaemon(tmp_path, gaze={"unit": "px"}, eyes=["left", "right"], rate_hz=50)
    daemon.fixate("check")
    daemon.fixate("check")
    daemon.shift += 0.1
    daemon.epoch = 1
    daemon.fixate("anchor", 0.4, 0.5)
    daemon.fixate("anchor", 0.6, 0.5)
    deliver, stray_px = daemon.core.hub.samples, 0

    def with_the_right_eye_astray(samples):
        for sample in samples:
            left_x, left_y, right_x, right_y = sample.eye
            sample.eye = left_x, left_y, right_x + stray_px, right_y
        deliver(samples)

    daemon.core.hub.samples = with_the_right_eye_astray
    for stray_px in [40, -40] * 6:  # noqa: B007
        daemon.fixate("anchor")
    stray_px = 80
    last = daemon.look(0.5, 0.5, 0.5)
    assert Result(daemon).error_deg(last, (0.5, 0.5)) < 0.3
