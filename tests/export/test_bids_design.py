"""What a stranger needs of a BIDS dataset to analyse the study again."""

import csv
import json

import pytest

from simulation.recordings import bids_errors
from simulation.virtual import VirtualDaemon

AREAS = [
    {"name": "face", "rect": [0.25, 0.25, 0.5, 0.75], "mood": "glad"},
    {"name": "dot", "circle": [0.75, 0.5, 2]},
    {"name": "sail", "polygon": [[0, 0], [0.25, 0], [0, 0.25]]},
]
AWKWARD = {"onset": 3, "Instructions": "a\tb", "a b": 1, "a_b": 2, "response_time": "slow"}


def record(folder, label, condition):
    folder.mkdir(parents=True, exist_ok=True)
    daemon = VirtualDaemon(folder, label, gaze={"unit": "px"})
    daemon.look(0.5, 0.5, 0.4 if condition == "c" else 0.3)  # No two sessions have the same times.
    daemon.ask("trial", id=7, areas=AREAS, condition=condition, **AWKWARD)
    daemon.look(0.3, 0.5, 0.5)
    daemon.ask("mark", text="probe", side="right", level=1e-9)
    daemon.look(0.3, 0.5, 0.5)
    daemon.ask("end_trial", correct=False)
    return daemon.finish()


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    labels = {"a": "p01", "b": "p02", "c": "p02"}
    return [record(folder / condition, label, condition) for condition, label in labels.items()]


def test_a_trackers_own_gaze_is_one_mapper_and_is_not_called_unfiltered(paths, gazed, tmp_path):
    assert gazed("export", paths[0], "--bids", tmp_path)[0] == 0
    run = tmp_path / "sub-p01/beh/sub-p01_task-reading"
    kinds = [row["trial_type"] for row in table(run.with_name(f"{run.name}_events.tsv"))]
    assert kinds.count("mapper") == 1
    sidecar = json.loads(run.with_name(f"{run.name}_recording-eye1_physio.json").read_text())
    assert "may have filtered" in sidecar["RawDataFilters"]


def test_a_study_is_one_valid_dataset_that_holds_its_design(paths, gazed, tmp_path):
    assert gazed("export", *paths, "--bids", tmp_path / "set", "--period", "probe", "end")[0] == 0
    assert bids_errors(tmp_path / "set") == []
    listed = [row["participant_id"] for row in table(tmp_path / "set/participants.tsv")]
    assert listed == ["sub-p01", "sub-p02"]
    runs = sorted(path.name for path in tmp_path.glob("set/sub-p02/beh/*_events.tsv"))
    assert runs == [f"sub-p02_task-reading_run-{number}_events.tsv" for number in (1, 2)]

    path = tmp_path / "set/sub-p01/beh/sub-p01_task-reading_events.tsv"
    rows = {row["message"]: row for row in table(path)}
    trial, probe, face = rows["7"], rows["probe"], rows["face"]
    assert (trial["condition"], trial["correct"], trial["duration"]) == ("a", "False", "1.0")
    assert (trial["my_onset"], trial["my_a_b"], trial["a_b"]) == ("3", "1", "2")
    assert (probe["trial"], probe["side"], float(probe["level"])) == ("7", "right", 1e-9)
    assert (face["left"], face["bottom"], face["mood"]) == ("320.0", "768.0", "glad")
    assert (face["onset"], face["duration"]) == (trial["onset"], "1.0")
    assert (rows["dot"]["x_coordinate"], rows["dot"]["radius_deg"]) == ("960.0", "2.0")
    assert json.loads(rows["sail"]["polygon"])[1] == [320, 0]
    described = json.loads(path.with_suffix(".json").read_text())
    assert all(described[name]["Description"] for name in trial.keys() - {"onset", "duration"})


def test_what_was_added_to_the_participants_by_hand_stays(paths, gazed, tmp_path):
    gazed("export", paths[0], "--bids", tmp_path / "set")
    (path := tmp_path / "set/participants.tsv").write_text("participant_id\tage\r\nsub-p01\t31")
    gazed("export", paths[1], "--bids", tmp_path / "set")
    assert path.read_text() == "participant_id\tage\nsub-p01\t31\nsub-p02\tn/a\n"


@pytest.mark.parametrize(
    ("option", "message"), [("--subject", "one person"), ("--run", "would be one run")]
)
def test_one_label_for_several_recordings_is_refused_at_once(
    paths, gazed, tmp_path, option, message
):
    status, *said = gazed("export", *paths, "--bids", tmp_path / "set", option, "1")
    assert status == 1 and message in str(said)
    assert not (tmp_path / "set").exists()


def test_an_eye_that_is_not_used_has_no_error(gazed, tmp_path):
    daemon = VirtualDaemon(tmp_path, eyes=["right", "left"])
    daemon.shut = (1,)
    daemon.calibrate()
    accuracy_deg = daemon.validate()["accuracy_deg"]
    gazed("export", daemon.finish(), "--bids", tmp_path / "set")
    used, unused = (json.loads(path.read_text()) for path in sorted(tmp_path.rglob("*physio.json")))
    assert used["AverageCalibrationError"] == pytest.approx(accuracy_deg)
    assert not [key for key in unused if "Calibration" in key]
    rows = table(next(tmp_path.rglob("*_events.tsv")))
    (validation,) = [row for row in rows if row["trial_type"] == "accuracy"]
    assert json.loads(validation["figures"])["accuracy_deg"] == accuracy_deg
