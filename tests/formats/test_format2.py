"""Recordings as gazed 0.2.0 wrote them, which must open whole for good. Never remake them.

In `session.xdf` the signal slips twice. Anchors, known and inferred, take both slips off.
"""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from gazed.calibration.fit import Calibration
from gazed.formats.calibrations import load_calibration
from gazed.formats.recording import Recording
from simulation.recordings import read_csv

PINNED = Path(__file__).with_name("format-2")


def exported(gazed, name, table, *options):
    status, _, errors = gazed("export", PINNED / name, f"--{table}", f"{table}.csv", *options)
    assert status == 0, errors
    return read_csv(Path(f"{table}.csv"))


def test_every_fact_is_read():
    recording = Recording(PINNED / "session.xdf")
    kinds = Counter(type(fact).__name__ for fact, _ in recording.moments)
    once = ("Snapshot", "Activated", "Validated", "Checked")
    twice = ("Began", "Collected", "Anchored", "Inferred", "TrialBegan", "TrialEnded")
    assert kinds == dict.fromkeys(once, 1) | dict.fromkeys(twice, 2)
    assert recording.warnings == []


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        ("session.xdf", (), 952),
        ("session.xdf", ("--refit",), 952),
        ("later-task.xdf", (), 37),
        ("two-eyes.xdf", (), 554),
        ("two-eyes.xdf", ("--refit",), 554),
    ],
)
def test_every_sample_is_read(gazed, name, options, count):
    rows = exported(gazed, name, "csv", *options)
    last = next(row for row in reversed(rows) if row["state"] != "none")
    assert (len(rows), last["state"]) == (count, "ok")
    assert (float(last["x"]), float(last["y"])) == pytest.approx((0.3, 0.7), abs=0.01)


def test_trials_keep_their_variables_and_areas(gazed):
    rows = exported(gazed, "session.xdf", "trials")
    told = {(row["participant"], row["trial"], row["condition"]) for row in rows}
    assert told == {("p01", "1", "easy"), ("p01", "two", "hard")}
    assert [row["area"] for row in rows] == ["left", "right", "dot0", "dot1", "dot2", "dot3"]
    assert [float(row["dwell_s"]) for row in rows[:2]] == pytest.approx([1, 1], abs=0.15)
    assert all(0 < float(row["bound_deg"]) < 5 for row in rows[:2])


def test_a_validation_keeps_its_figures(gazed):
    assert gazed("export", PINNED / "session.xdf", "--report", "report.html")[0] == 0
    assert "0.01°" in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize(("name", "slip"), [("anchored.json", 10), ("inferred.json", 35)])
def test_a_calibration_keeps_its_anchors(name, slip):
    calibration = Calibration.from_dict(load_calibration(PINNED / name)["calibration"])
    gaze = calibration.predict(np.array([(500.0 + slip, 500.0)]))[0]
    assert gaze == pytest.approx((0.5, 0.5), abs=0.004)
