import json
import sys
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from gazed.analysis import columns
from gazed.calibration import paths
from gazed.cli.main import main
from gazed.lsl import now
from gazed.samples import Sample
from gazed.sources.replay.pacing import Playback
from gazed.sources.replay.recording import RecordingReplay, RecordingSettings
from simulation.virtual import CROSS, VirtualDaemon

LEFT = {"name": "left", "rect": [0.1, 0.3, 0.3, 0.7]}
DOT = {"name": "=dot", "circle": [0.2, 0.5, 1]}
RIGHT = {"name": "$\\right$ <b>", "polygon": [[0.7, 0.2], [0.95, 0.5], [0.7, 0.8]]}
ID = '@a,"b"\n'


def start(folder, **source):
    daemon = VirtualDaemon(folder, **source)
    daemon.look(0.5, 0.5, 0.1)
    daemon.ask("calibrate")
    for x, y in [*CROSS, (0.1, 0.1), (0.9, 0.9), (0.1, 0.9), (0.9, 0.1)]:
        daemon.fixate("target", x, y, seconds=0.3)
    assert daemon.ask("finish", wait=True)["accepted"]
    daemon.look(0.5, 0.5, 0.5)
    return daemon


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """A trial with a blink, one that is dated back and falls in doubt, and one without areas."""
    daemon = start(tmp_path_factory.mktemp("trials"))
    daemon.ask("trial", id=0, areas=[LEFT, DOT, RIGHT], word="+é", sizes=[1, 2])
    for x, seconds, shut in [(0.5, 0.3, ()), (0.2, 0.5, ()), (0.2, 0.2, (0,)), (0.2, 0.4, ())]:
        daemon.shut = shut
        daemon.look(x, 0.5, seconds)
    daemon.look(0.8, 0.5, 0.3)
    daemon.look(0.13, 0.6, 0.3)
    daemon.ask("end_trial", correct=True)
    daemon.ask("mark", text="<i>pause</i>", block=1)
    onset = daemon.look(0.5, 0.5, 0.3)[-1, 0]
    daemon.look(0.8, 0.5, 0.2)
    daemon.ask("trial", id=ID, areas=[RIGHT], t=onset + 0.001)
    daemon.look(0.8, 0.5, 0.4)
    daemon.epoch += 1
    daemon.look(0.8, 0.5, 0.2)
    daemon.ask("areas", areas=[LEFT])
    daemon.look(0.8, 0.5, 0.2)
    daemon.ask("trial", id=0)
    daemon.look(0.5, 0.5, 0.5)
    daemon.finish()
    return daemon


@pytest.fixture
def export(tmp_path, monkeypatch):
    def run(recording, option, *more, read=pd.read_csv):
        path = tmp_path / "out"
        arguments = ["gazed", "export", recording, option, path, "--force", *more]
        monkeypatch.setattr(sys, "argv", list(map(str, arguments)))
        assert main() == 0
        return read(path)

    return run


def near(values, tolerance=0.015):
    return pytest.approx(values, abs=tolerance, nan_ok=True)


@pytest.mark.parametrize("more", [(), ("--refit",)])
def test_the_trial_table(daemon, export, more):
    rows = export(daemon.path, "--trials", *more)
    assert list(rows) == ["participant", "trial", "word", "sizes", "correct", *columns.OF_TRIALS]
    assert list(rows.trial) == ["0"] * 3 + [f"'{ID}"] * 2 + ["0"]
    assert list(rows.area[:5]) == ["left", "'=dot", RIGHT["name"], RIGHT["name"], "left"]
    first = rows.iloc[0]
    assert [first.participant, first.word, first.sizes, first.correct] == [
        *("p01", "'+é", "[1, 2]", True)
    ]
    assert list(rows.dwell_s) == near([1.2, 0.9, 0.3, 0.8, 0, np.nan], 0.05)
    assert list(rows.entries[:5]) == [2, 1, 1, 1, 0] and list(rows.fixations[:5]) == [3, 2, 1, 1, 0]
    assert list(rows.first_entry_s[:5]) == near([0.3, 0.3, 1.4, 0, np.nan])
    assert list(rows.first_fixation_s[:5]) == near([0.32, 0.32, 1.42, 0.02, np.nan], 0.03)
    trials = rows.iloc[[0, 3, 5]]
    assert list(trials.duration_s) == near([2, 1, 0.5]) and list(trials.cut) == [0, 0, 1]
    assert list(trials.data_loss) == near([0.11, 0, 0])
    assert list(trials.doubtful) == near([0, 0.4, 1])
    assert 0 < first.bound_deg < 3 and trials.bound_deg[1:].isna().all()


def test_live_crossings_are_the_exported_ones(daemon, export):
    entered = [m for m in daemon.about("event.area") if m["phase"] == "enter" and m["trial"] == 0]
    for area, row in zip(
        (LEFT, DOT, RIGHT), export(daemon.path, "--trials").itertuples(), strict=False
    ):
        live = [m["t"] for m in entered if m["name"] == area["name"]]
        assert (row.entries, row.t + row.first_entry_s) == (len(live), near(live[0], 1e-5))


def test_the_fixation_table(daemon, export):
    rows = export(daemon.path, "--fixations")
    assert list(rows) == ["participant", "trial", "word", "sizes", "correct", *columns.OF_FIXATIONS]
    rows = rows[rows.trial == "0"]
    assert list(rows.area.fillna("")) == ["", "'=dot", "'=dot", RIGHT["name"], "left", ""]
    assert list(rows.doubtful) == [0] * 5 + [1] and list(rows.cut) == [0] * 5 + [1]
    led = rows.iloc[3]
    assert [led.saccade_start_x, led.saccade_end_x, led.x] == near([0.2, 0.8, 0.8])
    assert [led.x_px, led.y_px] == near([1024, 512], 3)
    assert [led.x_deg, led.saccade_amplitude_deg] == near([12.5, 25], 0.2)
    assert np.isnan(rows.saccade_t.iloc[2])  # It follows the blink.


def test_samples_and_events_name_their_trial(daemon, export):
    counts = export(daemon.path, "--csv").trial.value_counts()
    assert [counts["0"], counts[f"'{ID}"]] == near([250, 100], 2)
    events = export(daemon.path, "--events")
    trial = events[events.kind == "trial"].iloc[0]
    assert (trial.duration_s, json.loads(trial["keys"])["correct"]) == (near(2), True)
    assert set(events.kind[events.start_x.notna()]) == {"saccade"}


def test_pymovements_finds_the_same_degrees_and_times(daemon, export):
    import pymovements

    def load(path):
        experiment = pymovements.Experiment(1280, 1024, 37, 29.5, 50, "upper left", 100)
        names = {"time_column": "t", "time_unit": "s", "pixel_columns": ["x_px", "y_px"]}
        return pymovements.gaze.from_csv(
            path,
            experiment,
            **names,
            read_csv_kwargs={"columns": ["t", "x_px", "y_px"], "infer_schema_length": None},
        )

    ours, gaze = export(daemon.path, "--csv"), export(daemon.path, "--csv", read=load)
    gaze.pix2deg()
    seen = ours.x.notna().to_numpy()
    theirs = np.array(gaze.samples["position"].to_list(), float)[seen]
    assert theirs == near(ours[["x_deg", "y_deg"]].to_numpy()[seen], 0.02)
    assert np.diff(gaze.samples["time"].to_numpy()) == near(10, 1e-3)


def test_the_report_has_trials_marks_and_methods_with_text_as_text(daemon, export):
    page = export(daemon.path, "--report", read=lambda path: path.read_text("utf-8"))
    assert "Within 3 trials, data loss was 6." in page and "Calibration used 9 targets" in page
    assert "<h3>Heat maps" in page and "<h3>Scanpaths" in page
    assert "&lt;i&gt;pause" in page and "<i>" not in page


def test_the_report_draws_a_pursuit_calibration(tmp_path, export):
    daemon = VirtualDaemon(tmp_path, rate_hz=50)
    daemon.look(0.5, 0.5, 0.1)
    daemon.ask("calibrate", mapper="linear")
    for x, y in paths.path("spiral", 10, 25, 1.25).tolist():
        daemon.ask("target", x=x, y=y, moving=True)
        daemon.look(x, y, 0.04)
    daemon.ask("finish", wait=True)
    page = export(daemon.finish(), "--report", read=lambda path: path.read_text("utf-8"))
    assert "The moving target's path" in page and "Calibration used smooth pursuit" in page


def test_a_trial_that_a_file_has_only_a_part_of_is_cut(tmp_path, export):
    daemon = start(tmp_path)
    finish_lab = daemon.record_across_people()
    daemon.ask("trial", id=1, areas=[LEFT])
    daemon.look(0.2, 0.5, 0.5)
    first = daemon.finish()
    daemon.ask("record")
    daemon.look(0.2, 0.5, 0.5)
    daemon.crash()
    daemon.t += 1
    daemon.start()
    daemon.look(0.2, 0.5, 0.5)
    daemon.ask("end_trial", correct=1)
    daemon.ask("trial", id=2, areas=[LEFT])
    daemon.look(0.2, 0.5, 0.3)
    third = daemon.ask("status")["recording"]
    daemon.ask("participant", label="p02")
    daemon.ask("trial", id=1)
    daemon.look(0.2, 0.5, 0.3)
    daemon.finish()
    keys = ["trial", "dwell_s", "duration_s", "data_loss", "cut"]
    assert export(first, "--trials")[keys].to_numpy() == near(np.array([[1, 0.5, 0.5, 0, 1]]), 0.03)
    wanted = np.array([[1, 0.5, 2.5, 0.8, 1], [2, 0.3, 0.3, 0, 1]])
    assert export(third, "--trials")[keys].to_numpy() == near(wanted, 0.04)
    rows = export(finish_lab(), "--trials")
    wanted = np.array([[1, 1.5, 2.5, 0.4, 1], [2, 0.3, 0.3, 0, 1], [1, np.nan, 0.3, 1, 1]])
    assert rows[keys].to_numpy() == near(wanted, 0.04)
    assert list(rows.participant) == ["p01", "p01", "p02"] and rows.correct[0] == 1


@pytest.mark.parametrize(
    "steps_s",
    [[0.009, 0.001] * 300, [0.03] * 100],
    ids=["two cameras that are nearly in step", "a camera at a third of its rate"],
)
def test_the_wait_between_two_usual_samples_is_no_loss(tmp_path, export, steps_s):
    daemon = start(tmp_path, eyes=["right", "left"])
    daemon.finish()
    daemon.ask("record")
    daemon.ask("trial", id=1, areas=[LEFT])
    for number, step_s in enumerate(steps_s):
        daemon.t += step_s
        daemon.core.hub.samples([Sample(daemon.t, (200, 500, 1200, 1500), eye_index=number % 2)])
    daemon.ask("end_trial")
    path = daemon.finish()
    (row,) = export(path, "--trials").itertuples()
    assert [row.dwell_s, row.data_loss] == near([3, 0], 0.04)
    page = export(path, "--report", read=lambda path: path.read_text("utf-8"))
    assert f"data loss was {row.data_loss:.1%}" in page


def test_without_trials_the_loss_is_the_share_of_samples_without_an_eye(tmp_path, export):
    daemon = VirtualDaemon(tmp_path)
    for calibrated in (False, True):
        if calibrated:
            daemon.t += 30
            daemon.calibrate()
        daemon.shut = (0,)
        daemon.look(0.5, 0.5, 2)
        daemon.shut = ()
        daemon.look(0.5, 0.5, 2.95)
    path = daemon.finish()
    assert export(path, "--quality").data_loss[0] == near(4 / 28, 0.002)
    page = export(path, "--report", read=lambda path: path.read_text("utf-8"))
    assert "The eye was unseen in 14.3% of the samples" in page


def test_a_replay_has_the_same_trials_and_crossings(daemon, tmp_path):
    settings = RecordingSettings(
        device="replay", driver="recording", rate_hz=100, file=daemon.path, speed=1000
    )
    again = VirtualDaemon(tmp_path, None, record=False)
    feed = Mock(samples=again.core.hub.samples)
    driver = RecordingReplay(settings)
    driver.playback = Playback(again.dispatcher.command, again.core.restore)
    again.t = now()
    again.loop.run_until_complete(driver.run(feed))
    assert again.about("command.error") == []
    for topic, keys in ("event.area", ("phase", "name", "trial")), ("trial", ("areas",)):
        live, replayed = ([[m[k] for k in keys] for m in d.about(topic)] for d in (daemon, again))
        assert replayed == live
