"""Several recordings at once, and what can be chosen afterwards."""

import shutil
import subprocess
import sys

import joblib
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gazed
from simulation.virtual import VirtualDaemon

AREAS = [
    {"name": "left", "rect": [0.1, 0.3, 0.3, 0.7], "animal": "cat", "image": 1, "left": True},
    {"name": "=top", "polygon": [[0.4, 0.05], [0.6, 0.05], [0.5, 0.25]], "text": "-ing"},
    {"name": "right", "circle": [0.8, 0.5, 3]},
]
pytestmark = pytest.mark.filterwarnings("ignore:.*named like another column")


def near(values, tolerance=0.04):
    return pytest.approx(values, abs=tolerance)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tracker):
    """Two people. Each trial: the centre, a probe after 0.2 s, left, right, and up."""
    daemon = tracker("p1", tmp_path_factory.mktemp("study"))
    for label, more in (("p1", {}), ("p2", {"hand": "left"})):
        if label == "p2":
            daemon.ask("participant", label=label, task="reading")
            daemon.ask("record")
        for number, image in enumerate(("a.png", "b.png")):
            daemon.look(0.5, 0.5, 0.3)
            daemon.ask("trial", id=number, areas=AREAS, image=image, skipped="no", **more)
            daemon.look(0.5, 0.5, 0.2)
            if (label, number) != ("p2", 1):
                daemon.ask("mark", text="probe")
            for place, seconds in (((0.5, 0.5), 0.2), ((0.2, 0.5), 0.3), ((0.8, 0.5), 0.5)):
                daemon.look(*place, seconds)
            daemon.ask("areas", areas=[AREAS[0] | {"rect": [0.7, 0.1, 0.9, 0.2]}])
            daemon.look(0.8, 0.15, 0.3)
            daemon.ask("end_trial", correct=number == 0)
        daemon.look(0.5, 0.5, 0.3)
        path = daemon.finish()
    return path.parent


@pytest.fixture(scope="module")
def data(folder):
    return gazed.read(folder)


def test_the_tables_have_each_person_with_the_columns_that_any_has(data):
    trials = data.trials()
    assert trials["participant"].to_list() == ["p1"] * 6 + ["p2"] * 6
    assert trials.columns[:7] == [
        *("participant", "trial", "image", "my_skipped", "hand", "correct", "area")
    ]
    assert trials["hand"].to_list() == [None] * 6 + ["left"] * 6
    assert trials["dwell_s"].to_list() == near([0.57, 0, 0.48] * 4)
    assert trials["skipped"].to_list() == [0, 1, 0] * 4
    assert data.quality()["participant", "task", "trials"].rows() == [
        ("p1", "reading", 2),
        ("p2", "reading", 2),
    ]
    for table in (data.samples(), data.fixations(), data.saccades(), data.events(), data.areas()):
        keys = table["participant", "task", "trial"].drop_nulls().unique().sort(pl.all())
        assert keys.rows() == [(who, "reading", n) for who in ("p1", "p2") for n in (0, 1)]


def test_keys_that_are_named_like_a_column_get_another_name_and_a_warning(folder):
    with pytest.warns(UserWarning) as caught:
        trials = gazed.read(folder).trials()
    first = trials.row(0, named=True)
    assert (first["animal"], first["area_image"], first["area_left"]) == ("cat", 1, True)
    assert (first["image"], first["my_skipped"], trials["text"][1]) == ("a.png", "no", "-ing")
    assert any("call it `my_skipped`" in str(each.message) for each in caught)


@pytest.mark.parametrize(
    "name", ["samples", "fixations", "saccades", "trials", "events", "areas", "quality"]
)
def test_a_frame_is_what_the_export_writes_but_for_text_that_would_run(
    data, folder, run_export, tmp_path, name
):
    option = "--csv" if name == "samples" else f"--{name}"
    assert run_export(folder, option, tmp_path / "out.csv")[0] == 0
    frame = getattr(data, name)()
    guarded = frame.with_columns(pl.col(pl.String).str.replace("^([=-])", "'$1"))
    assert_frame_equal(pl.read_csv(tmp_path / "out.csv", schema=frame.schema), guarded)


def test_saccades_have_their_direction_and_areas(data):
    rows = data.saccades().filter(participant="p1", trial=0).head(3)
    assert np.abs(rows["direction_deg"]).to_list() == near([180, 0, 90], 1)
    assert rows["direction_deg"][2] > 0
    assert rows["trial_time_s"].to_list() == near([0.4, 0.7, 1.2])
    assert rows["start_area", "end_area"].rows()[:2] == [(None, "left"), ("left", "right")]


def test_a_time_course_is_one_group_by(data):
    within = data.samples().drop_nulls("trial")
    step = (pl.col("trial_time_s") - 0.005) // 0.1
    course = within.group_by(step).agg(pl.col("area").eq_missing("left").mean()).sort(pl.nth(0))
    assert course["area"].to_list()[-15:] == near([0] * 4 + [1] * 3 + [0] * 5 + [1] * 3, 0.11)


def test_a_period_counts_from_its_start_and_is_empty_in_a_trial_that_lacks_it(data):
    with pytest.warns(UserWarning, match="1 of the 2 trials lack the period, first trial 1"):
        rows = data.period("probe", 1.0).trials().filter(area="right")
    assert rows["duration_s"].to_list() == near([0.8, 0.8, 0.8, 0], 0.001)
    assert rows["dwell_s"].to_list()[:3] == near([0.28] * 3) and rows["dwell_s"][3] is None
    assert rows["first_fixation_s"].to_list()[:3] == near([0.52] * 3)
    times = data.period(0.5, "end").samples().drop_nulls("trial")["trial_time_s"]
    assert [times.min(), times.max(), len(times) / 400] == near([0, 1, 1], 0.02)


def test_a_period_names_the_markers_that_there_are(data):
    with pytest.raises(gazed.GazedError, match=r"marker 'Probe', .* such as 'probe'"):
        data.period("Probe", "end")


@pytest.mark.parametrize("edges", [("end", "start"), (2, 1), (-0.2, 1), ("nan", 1), (None, 1)])
def test_a_period_that_cannot_be_is_refused(data, edges):
    with pytest.raises(gazed.GazedError, match="period"):
        data.period(*edges)


def test_a_delay_moves_gaze_and_eye_events_against_the_trials(data):
    late = data.delay(50)
    assert (data.samples()["t"] - late.samples()["t"]).to_numpy() == near(0.05, 1e-9)
    assert (data.saccades()["t"] - late.saccades()["t"]).to_numpy() == near(0.05, 1e-5)
    assert late.trials()["t"].equals(data.trials()["t"])
    earlier_s = data.trials()["first_entry_s"] - late.trials()["first_entry_s"]
    assert earlier_s.drop_nulls().to_numpy() == near(0.05, 1e-5)


def test_the_exported_areas_give_the_same_tables_again(data, folder, run_export, tmp_path):
    run_export(folder, "--areas", tmp_path / "areas.csv")
    assert data.areas().head(4)["area", "from_s", "until_s"].rows() == [
        *(("left", None, 1.2), ("=top", None, 1.2), ("right", None, 1.2), ("left", 1.2, None))
    ]
    for areas in (tmp_path / "areas.csv", data.areas()):
        assert_frame_equal(data.use_areas(areas).trials(), data.trials())


def test_areas_can_be_named_by_a_variable_that_only_some_recordings_have(data, tmp_path):
    (path := tmp_path / "areas.csv").write_text(
        "My areas\n\nImage;Hand;Left;Top;Right;Bottom;Kind\n"
        "a.png;left;0,4;0,4;0,6;0,6;007\n;left;0,1;0,4;0,3;0,6;\n"
    )
    with pytest.raises(gazed.GazedError, match="lines 4 and 5 both give trial 0 an area"):
        data.use_areas(path).trials()
    path.write_text(path.read_text().replace("\n;left", "\na.png;left"))
    with pytest.warns(UserWarning, match="no areas for [12] of the 2 trials"):
        rows = data.use_areas(path).trials().drop_nulls("area")
    assert rows["participant", "trial", "area", "Kind"].rows() == [
        ("p2", 0, "1", "007"),
        ("p2", 0, "2", None),
    ]
    assert rows["dwell_s"].to_list() == near([0.4, 0.28])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trial,area,left,top,right\n1,a,0,0,1\n", "no column named bottom"),
        ("trial,left,top,right,bottom\n1,100,100,300,200\n", "line 2: .* not pixels"),
        ("trial,left,top,right,bottom\n1,0,0,,1\n", "line 2: right is empty"),
        ("trial,left,top,right,bottom,line\n1,0,0,1,1,1.5\n", "line 2 is no area"),
        ("trial,polygon\n1,round\n", "line 2 is no area"),
        ("trial,x,y,radius_deg\n", "no rows"),
        ("image,x,y,radius_deg\na.jpg,0.5,0.5,1\n", "no row for any trial.* chosen by image"),
    ],
)
def test_a_mistake_in_the_areas_is_named(data, tmp_path, text, message):
    (path := tmp_path / "areas.csv").write_text(text)
    with pytest.raises(gazed.GazedError, match=message):
        data.use_areas(path)


def test_a_recording_without_trials_can_be_given_areas(tracker):
    daemon = tracker()
    daemon.look(0.2, 0.5, 0.4)
    areas = pl.DataFrame({"area": ["dot"], "x": [0.2], "y": [0.5], "radius_deg": [1]})
    fixations = gazed.read(daemon.finish()).use_areas(areas).fixations()
    assert fixations["area"].to_list() == [None, "dot"]


def test_variables_of_any_name_and_kind_keep_their_values(tracker, run_export, tmp_path):
    paths = []
    for own in (
        {"*": 1, "^a.*$": 1, "": 1, "=x": True, "big": 2**62 + 1},
        {"*": "one", "abc": 1.5},
    ):
        daemon = tracker()
        daemon.ask("trial", id=len(paths) or "first", **own)
        daemon.look(0.2, 0.5, 0.2)
        paths.append(daemon.finish())
    assert gazed.read(paths).trials()[:, 1:8].to_dict(as_series=False) == {
        "trial": ["first", "1"],
        "*": ["1", "one"],
        "^a.*$": [1, None],
        "my_": [1, None],
        "=x": [True, None],
        "big": [str(2**62 + 1), None],
        "abc": [None, 1.5],
    }
    run_export(*paths, "--trials", tmp_path / "a.csv")
    header, first, _ = (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()
    assert header.startswith("participant,trial,*,^a.*$,my_,'=x,") and ",True," in first


def test_people_without_labels_are_told_apart(tracker, tmp_path):
    daemon = tracker(None, record=False)
    finish = daemon.record_across_people()
    for _ in range(2):
        daemon.ask("participant")
        daemon.ask("trial", id=1, areas=AREAS)
        daemon.look(0.2, 0.5, 0.4)
        daemon.look(0.8, 0.5, 0.4)
    data = gazed.read(finish())
    people = set(data.quality()["participant"])
    assert len(people) == 2
    for name in ("samples", "fixations", "saccades", "trials", "events", "areas"):
        assert set(getattr(data, name)()["participant"]) == people

    path = tracker(None).finish()
    for name in ("ann", "bob"):
        (tmp_path / name).mkdir()
        shutil.copy(path, tmp_path / name / "eyes.xdf")
    quality = gazed.read([tmp_path / "ann", tmp_path / "bob"]).quality()
    assert quality["participant"].to_list() == ["ann/eyes", "bob/eyes"]


def test_quality_is_that_of_the_data_over_all_of_a_persons_files(tmp_path):
    daemon = VirtualDaemon(tmp_path, rate_hz=30)
    daemon.ask("trial", id="uncalibrated", areas=AREAS)
    daemon.look(0.2, 0.5, 1)
    daemon.ask("end_trial")
    daemon.calibrate()
    daemon.shift = np.array([0.12, 0])
    assert not daemon.validate()["passed"]
    daemon.calibrate()
    accuracy_deg = daemon.validate()["accuracy_deg"]
    for number in range(2):
        daemon.ask("record")
        daemon.ask("trial", id=number)
        daemon.look(0.2, 0.5, 1.5)
        daemon.ask("end_trial")
        path = daemon.finish()
    data = gazed.read(path.parent)
    (row,) = data.quality().to_dicts()
    assert [row["accuracy_deg"], row["data_loss"]] == near([accuracy_deg, 0.25], 0.01)
    counts = ("trials", "validated_trials", "calibrations", "validations", "failed_validations")
    assert [row[name] for name in counts] == [3, 2, 2, 2, 1]
    without_gaze = data.trials().filter(trial="uncalibrated")["dwell_s", "fixations", "skipped"]
    assert without_gaze.rows() == [(None, None, None)] * 3


def test_a_trial_with_the_eye_shut_has_no_bound(tmp_path):
    daemon = VirtualDaemon(tmp_path)
    daemon.calibrate()
    for number, shut in enumerate([(), (0,)]):
        daemon.shut = shut
        daemon.look(0.5, 0.5, 1)
        daemon.ask("trial", id=number)
        daemon.look(0.5, 0.5, 2)
        daemon.ask("end_trial")
    seen, unseen = gazed.read(daemon.finish()).trials()["bound_deg"]
    assert seen > 0 and unseen is None


def test_a_script_without_a_main_guard_gets_the_same_table_from_all_cores(data, folder, tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import gazed, gazed.recording.members\n"
        "gazed.recording.members.SAMPLES_WORTH_A_PROCESS = 0\n"
        f"print(gazed.read({str(folder)!r}).trials().write_csv(), end='')\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout == data.trials().write_csv()


def test_the_tables_are_written_though_bids_refuses(folder, run_export, tmp_path):
    words = "--csv", tmp_path / "a.csv", "--bids", tmp_path / "b", "--subject", "../x"
    assert run_export(folder, *words)[0] == 1
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


def test_exported_areas_go_back_to_trials_whose_ids_look_alike_or_recur(tracker):
    daemon = tracker(record=False)
    finish = daemon.record_across_people()
    for number, (label, trial) in enumerate([("a", "1.1"), ("a", "1.10"), ("b", 1), ("a", "1.1")]):
        if number != 1:
            daemon.ask("participant", label=label)
        daemon.ask("trial", id=trial, areas=[{"name": f"area {number}", "rect": [0, 0, 1, 1]}])
        daemon.look(0.5, 0.5, 0.3)
        daemon.ask("end_trial")
    data = gazed.read(finish())
    assert_frame_equal(data.use_areas(data.areas()).trials(), data.trials())


@pytest.mark.parametrize("option", ["--quality", "--csv", "--report"])
def test_a_copy_of_a_recording_is_not_counted_twice(folder, tmp_path, run_export, option):
    first, _ = sorted(folder.glob("*.xdf"))
    copy = shutil.copy(first, tmp_path / "copy.xdf")
    status, said = run_export(folder, copy, option, tmp_path / "out")
    assert status == 1
    assert f"{first} and {copy} hold the same gaze" in said
    assert list(tmp_path.iterdir()) == [copy]


def test_two_sessions_with_one_label_are_named_and_so_are_unlike_pupil_sizes(tracker):
    paths = []
    for seconds, unit in (0.2, "mm"), (0.3, "area"):
        daemon = tracker(pupil_unit=unit)
        daemon.look(0.5, 0.5, seconds)
        daemon.ask("trial", id=0)
        daemon.look(0.5, 0.5, 0.2)
        daemon.ask("end_trial")
        paths.append(daemon.finish())
    said = []
    gazed.read(paths, warn=said.append).samples()
    units, namesake = said
    assert "pupil sizes have the unit 'area'" in units
    assert "also has trial 0 of participant 'p01'" in namesake


def test_a_recording_without_a_calibration_does_not_hold_up_a_studys_refit(tmp_path, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 1)
    paths = []
    for label in "p1", "p2":
        (tmp_path / label).mkdir()
        daemon = VirtualDaemon(tmp_path / label, label, rate_hz=30)
        if label == "p2":
            daemon.calibrate()
        daemon.look(0.5, 0.5, 0.5)
        paths.append(daemon.finish())
    with pytest.warns(UserWarning, match="p1_.*: It was not refitted"):
        quality = gazed.read(paths).refit("linear").quality()
    assert quality["participant", "calibrations"].rows() == [("p1", 0), ("p2", 1)]
    hopeless = gazed.read(paths, warn=lambda _: None).refit(window_ms=(900, 100))
    for table in hopeless.trials, hopeless.samples:
        with pytest.raises(gazed.GazedError, match="No recording could be refitted"):
            table()


def test_a_row_of_areas_that_no_trial_takes_is_named_unless_it_is_someone_elses(data):
    rows = [(None, "a.png", "cat"), (None, "b.png", "cat"), ("p9", "b.png", "dog")]
    rows.append((None, "B.png", "dog"))
    areas = pl.DataFrame(rows, ["participant", "image", "area"], orient="row")
    with pytest.warns(UserWarning, match="no trial takes 1 of its rows, first that on line 5"):
        data.use_areas(areas.with_columns(left=0, top=0, right=1, bottom=1))


def test_a_recording_without_samples_is_left_out_of_a_study(folder, tmp_path):
    empty = VirtualDaemon(tmp_path, "absent").finish()
    with pytest.warns(UserWarning, match="absent_.* has no samples, and was left out"):
        data = gazed.read([empty, folder])
    assert data.quality()["participant"].to_list() == ["p1", "p2"]
    with pytest.raises(gazed.GazedError, match="no raw eye samples"):
        gazed.read(empty)


def test_the_csv_of_a_study_has_each_recordings_samples_in_turn(data, folder, tmp_path, run_export):
    assert run_export(folder, "--csv", tmp_path / "all.csv")[0] == 0
    samples = data.samples().drop("area")
    written = pl.read_csv(tmp_path / "all.csv", schema=data.samples().schema).drop("area")
    assert_frame_equal(written, samples)


def test_a_trial_that_spans_a_crash_counts_once_in_the_quality(tracker):
    daemon = tracker()
    daemon.ask("trial", id=1)
    daemon.look(0.5, 0.5, 2)
    daemon.crash()
    daemon.t += 1
    daemon.start()
    daemon.look(0.5, 0.5, 1)
    daemon.ask("end_trial")
    quality = gazed.read(daemon.finish().parent, warn=lambda _: None).quality()
    assert quality["trials", "data_loss"].rows() == [(1, near(0.25, 0.01))]


def test_a_refit_adds_no_person_before_the_first_was_announced(tracker):
    daemon = tracker(label=None, record=False)
    finish = daemon.record_across_people()
    daemon.look(0.5, 0.5, 0.5)
    daemon.ask("participant", label="p1")
    daemon.validate()
    data = gazed.read(finish())
    for each in (data, data.refit()):
        assert each.quality()["participant"].to_list() == ["p1"]


def run_trial(daemon, trial_id, **variables):
    daemon.ask("trial", id=trial_id, **variables)
    daemon.look(0.2, 0.5, 0.2)
    daemon.ask("end_trial")


def test_trials_from_before_anyone_was_announced_are_not_the_next_persons(tracker):
    daemon = tracker(None)
    finish = daemon.record_across_people()
    run_trial(daemon, 1)
    daemon.ask("participant", label="p02")
    run_trial(daemon, 2)
    for path in daemon.finish().parent, finish():
        trials = gazed.read(path, warn=lambda _: None).trials()
        assert trials.filter(participant="p02")["trial"].to_list() == [2]
        assert len(trials) == 2


def test_a_value_is_spelt_alike_whatever_else_its_recording_has(tracker):
    daemon = tracker()
    run_trial(daemon, 1, correct=True, level=1)
    daemon.ask("participant", label="p02")
    run_trial(daemon, 1, correct=True, level=1)
    run_trial(daemon, 2, correct="timeout", level=2.5)
    daemon.ask("participant", label="p03")
    run_trial(daemon, 1, level="hard")
    trials = gazed.read(daemon.finish().parent).trials()
    assert trials["correct"].to_list() == ["True", "True", "timeout", None]
    assert trials["level"].to_list() == ["1", "1", "2.5", "hard"]


@pytest.mark.parametrize("column", ["participant", "trial"])
def test_areas_keep_to_names_that_look_alike_in_other_recordings(tracker, column):
    names = ["1.1", "1.10"]
    daemon = tracker(names[0])
    for name in names:
        daemon.ask("participant", label=name)
        run_trial(daemon, name)
    areas = pl.DataFrame({column: names, "area": ["a", "b"], "x": 0.2, "y": 0.5, "radius_deg": 2})
    trials = gazed.read(daemon.finish().parent).use_areas(areas).trials()
    assert sorted(trials.select(column, "area").rows()) == [("1.1", "a"), ("1.10", "b")]


def test_a_trial_that_was_left_open_is_no_loss_of_the_next_task(tracker):
    daemon = tracker()
    daemon.ask("trial", id=1)
    daemon.look(0.2, 0.5, 1)
    daemon.ask("record", task="search")
    daemon.look(0.2, 0.5, 0.2)
    run_trial(daemon, 2)
    assert gazed.read(daemon.finish().parent).quality()["data_loss"].to_list() == near([0, 0])


def test_a_trial_whose_period_began_before_a_crash_counts_once_in_the_quality(tracker):
    daemon = tracker()
    daemon.ask("trial", id=1)
    daemon.look(0.2, 0.5, 0.2)
    daemon.ask("mark", text="probe")
    daemon.look(0.2, 0.5, 0.2)
    daemon.crash()
    daemon.start()
    daemon.look(0.2, 0.5, 0.2)
    data = gazed.read(daemon.finish().parent, warn=lambda _: None)
    assert data.period("probe", "end").quality()["trials"].to_list() == [1]
