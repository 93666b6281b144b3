"""Tobii Pro Lab's data export as recordings."""

import re
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

from gazed import read
from gazed.formats import sheet
from simulation.tracker_files import pro_lab_export, pro_lab_rows, reading

GAZE = reading(240, 120)
GAZE[100] = np.nan
STIMULI = ["Eyetracker Calibration"] * 30 + ["cat"] * 90 + [""] * 30 + ["dog"] * 90
T = 7000.1 + np.arange(240) / 120


def without_units(text):
    header, rows = text.split("\n", 1)
    header = header.replace("[DACS mm]", "(DACSmm)").replace("[°]", "(degrees)")
    header = header.replace("accuracy [px]", "accuracy (pixels)")
    return re.sub(r" \[.*?\]", "", header) + "\n" + rows


@pytest.mark.parametrize(
    ("decimal", "change"), [(",", str), (".", without_units)], ids=["commas", "no units"]
)
def test_an_export_keeps_its_samples_stimuli_and_events(gazed, monkeypatch, decimal, change):
    monkeypatch.setattr(sheet, "_CHUNK_ROWS", 50)
    text = pro_lab_export(pro_lab_rows("P01", 7_000_000_000, GAZE, STIMULI), decimal)
    Path("a.tsv").write_text(change(text), "utf-8")
    status, said, _ = gazed("import", "a.tsv")
    assert (status, "307.2 x 230.4 mm do at 620 mm" in said) == (0, True)
    data = read("a-gazed.xdf")
    samples = data.samples()
    assert samples["t"].to_numpy() == pytest.approx(T, abs=1e-6)
    np.testing.assert_allclose(samples.select("x_px", "y_px").to_numpy(), GAZE, atol=1e-3)
    assert data.trials().select("participant", "stimulus", "image", "t", "duration_s").rows() == [
        ("P01", "cat", "cat.png", pytest.approx(T[30], abs=1e-5), pytest.approx(0.75)),
        ("P01", "dog", "dog.png", pytest.approx(T[150], abs=1e-5), pytest.approx(0.75, abs=1e-5)),
    ]
    assert data.events().filter(kind="marker").select("text", "t").rows() == [
        ("RecordingStart", pytest.approx(7000, abs=1e-3)),
        ("KeyboardEvent", pytest.approx(T[60], abs=1e-3)),
    ]
    assert data.quality()["accuracy_deg"][0] == 0.42


def test_times_in_microseconds_are_known_by_their_steps(gazed, monkeypatch):
    monkeypatch.setattr(sheet, "_CHUNK_ROWS", 2)
    rows = list(pro_lab_rows("P01", 0, GAZE[:20], STIMULI[:20]))
    for row in rows:
        del row["Recording timestamp [ms]"]
        row["Recording timestamp"] = row.pop("Eyetracker timestamp [μs]", 0)
    Path("a.tsv").write_text(pro_lab_export(rows), "utf-8")
    assert gazed("import", "a.tsv")[0] == 0
    assert read("a-gazed.xdf").samples()["t"].to_numpy() == pytest.approx(T[:20] - 7000, abs=1e-6)


def test_each_participant_gets_a_recording_of_their_own(gazed):
    names = "P01", "../P02", "p01"
    rows = chain(*(pro_lab_rows(name, 7_000_000_000, GAZE, STIMULI) for name in names))
    Path("a.tsv").write_text(pro_lab_export(rows), "utf-8")
    assert gazed("import", "a.tsv", "--output", "out/a.xdf")[0] == 0
    quality = read("out").quality()
    assert sorted(quality["participant"]) == sorted(names)
    assert set(quality["samples"]) == {240}


def test_a_cut_export_gives_its_whole_rows(gazed):
    text = pro_lab_export(pro_lab_rows("P01", 7_000_000_000, GAZE, STIMULI))
    Path("a.tsv").write_text(text[:-60], "utf-8")
    assert "breaks off" in gazed("import", "a.tsv")[2]
    assert len(read("a-gazed.xdf").samples()) == 239


def test_an_export_without_each_eyes_gaze_says_what_to_export(gazed):
    Path("a.tsv").write_text("Recording timestamp\tGaze point X\n0\t512\n")
    assert "Gaze point" in gazed("import", "a.tsv")[2]
