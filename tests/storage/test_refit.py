import numpy as np
import pytest

from gazed.angles import error_deg
from gazed.errors import GazedError
from gazed.storage.export.timeline import experiment_events
from gazed.storage.refit import Refitted
from gazed.storage.schema import STATES
from tests.recordings import Script


class Result:
    def __init__(self, script, **options):
        self.recording = Refitted(script.finish(), **options)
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
    script = Script(tmp_path)
    script.calibrate()
    for _ in range(30):
        script.shift += 0.001
        before = script.look(0.3, 0.6, 1)
    live = script.gaze[-1]
    script.fixate("anchor", 0.5, 0.5)
    result = Result(script)
    assert error_deg(result.recording.screen, (live.x, live.y), (0.3, 0.6)) > 1.3
    assert result.error_deg(before, (0.3, 0.6)) < 0.4


def test_a_blink_is_hidden_from_its_true_start(tmp_path):
    script = Script(tmp_path)
    script.calibrate()
    before = script.look(0.3, 0.3, 1)
    dragged = np.vstack([script.look(0.3, y, 0.01) for y in (0.35, 0.42, 0.5)])
    assert script.gaze[-1].state == "ok"
    script.shut = (0,)
    script.look(0.3, 0.3, 0.2)
    script.shut = ()
    after = script.look(0.3, 0.3, 1)
    result = Result(script)
    assert result.states(dragged) == {"blink"}
    assert np.isnan(result.during(dragged, "y")).all()
    assert result.states(before[20:-2]) == result.states(after[10:]) == {"ok"}


def test_an_anchor_that_was_undone_is_left_out_and_a_failed_undo_changes_nothing(tmp_path):
    script = Script(tmp_path)
    calibrated = script.calibrate()
    script.shift += 0.03
    script.fixate("anchor", 0.5, 0.5)
    script.say("command", cmd="undo")
    script.swap(calibrated)
    script.say("command", cmd="undo")
    script.shift[:] = 0
    after = script.look(0.3, 0.6, 1)
    script.fixate("anchor", 0.5, 0.5)
    result = Result(script)
    assert result.error_deg(after, (0.3, 0.6)) < 0.1
    anchors = [row for row in experiment_events(result.recording) if row.kind == "anchor"]
    assert [row.text for row in anchors] == ["undone", None]


def test_a_later_window_rescues_a_calibration_that_was_refused(tmp_path):
    script = Script(tmp_path)
    script.calibrate(latency_s=1.5)
    after = script.look(0.3, 0.6, 1)
    assert script.gaze[-1].state == "uncalibrated"
    result = Result(script, mapper="linear", window_ms=(1550, 1950))
    assert result.error_deg(after, (0.3, 0.6)) < 0.1
    assert [m["kind"] for m in result.recording.about("calibration.result")] == ["linear"]
    with pytest.raises(GazedError, match="refit-1 was refused"):
        Refitted(result.recording.path)
    with pytest.raises(GazedError, match="a start and an end"):
        Refitted(result.recording.path, window_ms=(900, 100))


def test_live_gaze_stays_where_the_refit_of_its_calibration_is_refused(tmp_path):
    script = Script(tmp_path)
    script.calibrate()
    script.shift += 0.2
    live = script.calibrate(latency_s=0.6)
    after = script.look(0.3, 0.6, 1)
    result = Result(script, window_ms=(100, 500))
    assert result.mappers(after) == {live.id}
    assert result.recording.warnings[0].startswith("refit-2 was refused")


def test_a_shift_is_doubtful_unless_an_anchor_or_a_check_speaks_for_it(tmp_path):
    script = Script(tmp_path)
    script.calibrate()
    before = script.look(0.3, 0.6, 5)
    script.epoch, script.shift = 1, np.array([0.9, -0.4])
    shifted = script.look(0.3, 0.6, 1)
    script.look(0.6, 0.6, 10)
    script.fixate("anchor", 0.5, 0.5)
    script.epoch = 2
    checked = script.look(0.3, 0.6, 1)
    script.fixate("check", 0.5, 0.5)
    script.epoch = 3
    unknown = script.look(0.3, 0.6, 1)
    result = Result(script)
    for rows in (before, shifted, checked):
        assert result.error_deg(rows, (0.3, 0.6)) < 0.2
        assert result.states(rows) == {"ok"}
    assert result.states(unknown) == {"doubtful"}


def test_each_calibration_applies_only_where_it_was_in_use(tmp_path):
    script = Script(tmp_path)
    early = script.look(0.5, 0.5, 0.5)[:-1]
    first = script.calibrate()
    script.calibrate()
    second = script.look(0.5, 0.5, 0.5)[:-1]
    script.say("command", cmd="use", id=first.id)
    script.swap(first)
    back = script.look(0.5, 0.5, 0.5)[:-1]
    script.say("command", cmd="use", id="stored")
    script.swap(first._replace(id="stored"))
    stored = script.look(0.5, 0.5, 0.5)[:-1]
    script.say("command", cmd="participant")
    script.swap(None)
    another = script.look(0.5, 0.5, 0.5)
    result = Result(script)
    found = [result.mappers(rows) for rows in (early, second, back, stored, another)]
    assert found == [{None}, {"refit-2"}, {"refit-1"}, {"stored"}, {None}]
    assert result.states(another) == {"uncalibrated"}


def test_a_calibration_does_not_outlive_a_restart_of_the_daemon(tmp_path):
    script = Script(tmp_path)
    script.calibrate()
    script.pipeline.next_seq = 0
    script.pipeline.install(None)
    after = script.look(0.5, 0.5, 0.5)
    assert Result(script).states(after) == {"uncalibrated"}


def test_gaze_does_not_jump_when_one_eye_closes(tmp_path):
    script = Script(tmp_path, eyes=["right", "left"])
    script.calibrate()
    script.shut = (1,)
    alone = script.look(0.3, 0.6, 1)
    script.shut = (0, 1)
    neither = script.look(0.3, 0.6, 2)
    result = Result(script)
    assert result.error_deg(alone, (0.3, 0.6)) < 0.1
    assert np.isnan(result.during(alone, "gaze2_x")).all()
    assert np.isnan(result.during(neither, "x")).all()
    assert result.states(neither) <= {"lost", "blink"}


def test_a_recording_without_its_calibration_says_what_to_do(tmp_path):
    script = Script(tmp_path)
    script.look(0.5, 0.5, 1)
    with pytest.raises(GazedError, match="start recording before calibrating"):
        Refitted(script.finish())


def shifted_script(folder):
    script = Script(folder)
    script.calibrate()
    script.epoch, script.shift = 1, np.array([0.2, 0.0])
    script.look(0.5, 0.5, 0.1)
    return script


def test_a_check_after_an_anchor_does_not_deny_the_shift(tmp_path):
    script = shifted_script(tmp_path)
    script.fixate("anchor", 0.5, 0.5)
    script.fixate("check", 0.5, 0.5)
    rows = script.look(0.3, 0.3, 1)
    script.say("command", cmd="validate")
    script.say("calibration.state", collecting="validation")
    window = {"start": float(rows[0, 0]), "end": script.t, "onset": None}
    script.say("calibration.window", x=0.3, y=0.3, purpose="validation", **window)
    script.say("command", cmd="finish")
    script.say("calibration.state", collecting=None)
    script.say("calibration.validation", mapper="live")
    refit = Result(script)
    assert refit.error_deg(rows, (0.3, 0.3)) < 0.2
    assert refit.recording.about("calibration.validation")[0]["accuracy_deg"] < 0.2


def test_anchors_that_contradicted_each_other_leave_gaze_doubtful(tmp_path):
    script = shifted_script(tmp_path)
    script.fixate("anchor", 0.5, 0.5)
    script.say("command", cmd="anchor")
    script.swap(script.pipeline.active._replace(id="contradicted", epoch=-1))
    rows = script.look(0.3, 0.3, 1)
    assert Result(script).states(rows) == {"doubtful"}
