import gzip
import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from gazed.cli.main import main
from gazed.errors import GazedError
from gazed.samples import Sample
from gazed.storage.export import bids
from gazed.storage.export.quality import KINDS, measure
from gazed.storage.recording import Recording
from tests.recordings import Script, bids_errors, read_csv

MARKERS = ["=1+1", "-5", '"quoted"\tand,\nbroken', "<script>é</script>", ""]


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    """Two eyes that are read apart, a gap, a loss, a slip, and awkward text."""
    source = {"eyes": ["right", "left"], "pupil_unit": "mm"}
    script = Script(tmp_path_factory.mktemp("export"), "<b>p 1</b>", apart=True, **source)
    script.calibrate()
    for text in MARKERS:
        script.say("marker", text=text)
        script.look(0.25, 0.75, 0.2)
    script.say("command.error", error="<script>")
    script.t += 2
    script.look(0.25, 0.75, 0.5)
    script.shut = (0, 1)
    script.look(0.25, 0.75, 0.3)
    script.shut, script.shift = (), np.array([0.05, 0])
    script.look(0.5, 0.5, 0.5)
    script.fixate("check", 0.5, 0.5)
    script.finish()
    return script


@pytest.fixture
def export(script, monkeypatch, capsys):
    def run(*options, recording=script.recorder.path):
        monkeypatch.setattr(sys, "argv", ["gazed", "export", str(recording), *map(str, options)])
        return main(), capsys.readouterr().err

    return run


def test_csv_has_every_sample_and_the_live_gaze_to_the_last_bit(script, export, tmp_path):
    assert export("--csv", tmp_path / "a.csv") == (0, "")
    rows = read_csv(tmp_path / "a.csv")
    assert len(rows) == 2 * len(script.gaze)
    assert {(row["state"], row["x"]) for row in rows[1::2]} == {("none", "")}
    found = [
        (
            float(row["t"]),
            float(row["x"]) if row["x"] else None,
            row["state"],
            row["mapper"] or None,
        )
        for row in rows[::2]
    ]
    assert found == [(g.t, g.x, g.state, g.mapper) for g in script.gaze]
    assert (rows[-2]["pupil2"], float(rows[-2]["gaze2_y"])) == ("4.0", script.gaze[-1].eyes[1][1])


def test_markers_stay_text_in_a_spreadsheet(export, tmp_path):
    export("--events", tmp_path / "events.csv")
    rows = read_csv(tmp_path / "events.csv")
    assert [row["text"] for row in rows if row["kind"] == "marker"] == ["'=1+1", *MARKERS[1:]]
    assert {"fixation", "blink", "calibration", "check", "mapper"} <= {row["kind"] for row in rows}
    assert (np.diff([float(row["t"]) for row in rows]) >= 0).all()


def test_bids_passes_the_validator_and_the_rules_that_it_misses(export, tmp_path):
    assert export("--bids", tmp_path, "--subject", "01") == (0, "")
    assert export("--bids", tmp_path, "--subject", "02", "--run", "3", "--refit") == (0, "")
    assert bids_errors(tmp_path) == []

    folder = tmp_path / "sub-01/beh"
    assert all("_recording-eye" in path.name for path in folder.glob("*physio*"))
    screen = json.loads((folder / "sub-01_task-reading_events.json").read_text())
    assert screen["StimulusPresentation"]["ScreenDistance"] == 0.5
    assert screen["StimulusPresentation"]["ScreenSize"] == [0.37, 0.295]
    for number, side in ((1, "right"), (2, "left")):
        stem = f"sub-01_task-reading_recording-eye{number}_physio"
        sidecar = json.loads((folder / f"{stem}.json").read_text())
        assert sidecar["x_coordinate"]["Units"] == sidecar["y_coordinate"]["Units"] == "pixel"
        assert (sidecar["RecordedEye"], len(sidecar["CalibrationPosition"])) == (side, 9)
        assert 0 < sidecar["AverageCalibrationError"] <= sidecar["MaximalCalibrationError"] < 0.5
        assert sidecar["SamplingFrequency"] == pytest.approx(100)
        with gzip.open(folder / f"{stem}.tsv.gz") as file:
            table = np.genfromtxt(file)
        np.testing.assert_allclose(np.diff(table[:, 0]), 0.01, atol=1e-5)
        np.testing.assert_allclose(table[1850, 1:4], (320, 768, 2 + number), atol=6)
        assert np.isnan(table[1900:2100, 1:]).all()


def test_quality_accounts_for_the_gap_and_the_slip(script):
    recording = Recording(script.recorder.path)
    quality = measure(recording, recording.blocks())
    spent = dict(zip(KINDS, quality.seconds.sum(axis=0), strict=True))
    assert (spent["uncalibrated"], spent["no samples"]) == pytest.approx((18, 2), abs=0.03)
    assert spent["lost"] + spent["blink"] == pytest.approx(0.3, abs=0.1)
    (offset,) = quality.offsets
    assert (quality.gaps, offset.x_deg, offset.y_deg) == pytest.approx((1, 2.12, 0), abs=0.1)


def test_the_report_stands_alone_and_keeps_text_as_text(export, tmp_path):
    assert export("--report", tmp_path / "a.html") == (0, "")
    page = (tmp_path / "a.html").read_text()
    assert "&lt;b&gt;p 1" in page and "<script" not in page
    assert [source[:15] for source in re.findall('(?:src|href)="(.*?)"', page)] == [
        "data:image/png;"
    ] * 3


def test_nothing_is_replaced_unasked_and_the_recording_never(script, export, tmp_path):
    (path := tmp_path / "a.csv").write_text("mine")
    assert "--force" in export("--csv", path)[1]
    assert path.read_text() == "mine"
    assert export("--csv", path, "--force") == (0, "")
    assert "names of their own" in export("--csv", script.recorder.path, "--force")[1]
    assert export("--bids", tmp_path / "bids") == (0, "")
    assert "--force" in export("--bids", tmp_path / "bids")[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "Say what to write"),
        (("--csv", "."), "not a regular file"),
        (("--csv", "a.csv", "--mapper", "cubik"), "cubic"),
        (("--bids", "b", "--subject", "../x"), "cannot be a BIDS `sub` label"),
        (("--bids", "b", "--run", "two"), "digits"),
    ],
)
def test_mistakes_get_one_message_and_leave_nothing(
    export, tmp_path, monkeypatch, options, message
):
    monkeypatch.chdir(tmp_path)
    status, error = export(*options)
    assert status == 1 and message in error
    assert not list(tmp_path.iterdir())


def test_bids_asks_for_a_subject_that_the_recording_lacks(export, tmp_path):
    unnamed = Script(tmp_path, label=None)
    unnamed.look(0.5, 0.5, 1)
    assert "Give --subject" in export("--bids", tmp_path / "b", recording=unnamed.finish())[1]


def test_the_mne_example(script):
    example = Path(__file__).parents[2] / "examples/load_into_mne.py"
    raw = runpy.run_path(str(example))["load"](script.recorder.path)
    assert raw.get_channel_types() == ["eyegaze", "eyegaze"]
    np.testing.assert_allclose(raw.get_data()[:, 1850], (320, 768), atol=6)
    assert np.isnan(raw.get_data()[:, 1905:2095]).all()
    onsets = dict(zip(raw.annotations.description, raw.annotations.onset, strict=True))
    assert onsets["-5"] == pytest.approx(18.19)
    assert {"fixation", "BAD_blink"} <= onsets.keys()


@pytest.mark.parametrize(("rates_hz", "warns"), [((100, 100), False), ((100, 120), True)])
def test_bids_adds_no_rows_for_jitter_and_warns_of_a_rate_that_varies(tmp_path, rates_hz, warns):
    script = Script(tmp_path)
    times = script.t + np.cumsum(1 / np.repeat(rates_hz, 3000))
    for t in times + 0.006 * (np.random.default_rng(0).random(6000) < 0.02):
        script.recorder.data(read := [Sample(t, (1.0, 2.0))], script.pipeline.fast(read), [])
    recording = Recording(script.finish())
    run = bids.Run(recording, tmp_path / "bids", {})
    run.write(recording.blocks())
    rows = gzip.decompress(next(tmp_path.rglob("*physio.tsv.gz")).read_bytes()).count(b"\n")
    assert (rows == 6000, bool(run.warnings)) == (not warns, warns)


def two_people(folder, both_active):
    script = Script(folder)
    script.look(0.5, 0.5, 1)
    if both_active:
        script.say("marker", text="trial of p01")
    script.look(0.5, 0.5, 0.5)
    script.say("command", cmd="participant", label="p02", task="search")
    script.look(0.5, 0.5, 2)
    script.say("marker", text="trial of p02")
    return Recording(script.finish())


@pytest.mark.parametrize(
    ("both_active", "subject", "name", "rows"),
    [(True, "p01", "p01_task-reading", 149), (False, None, "p02_task-search", 201)],
)
def test_bids_takes_one_persons_part_of_a_file(tmp_path, both_active, subject, name, rows):
    run = bids.Run(two_people(tmp_path, both_active), tmp_path, {"sub": subject})
    run.write(run.recording.blocks())
    physio = gzip.decompress(next(tmp_path.rglob(f"sub-{name}*physio.tsv.gz")).read_bytes())
    events = next(tmp_path.rglob("*_events.tsv")).read_text()
    assert physio.count(b"\n") == rows
    assert (events.count("trial of"), f"trial of {name[:3]}" in events) == (1, True)
    assert "holds 2 people" in run.warnings[0]


def test_bids_refuses_to_guess_between_people(tmp_path):
    with pytest.raises(GazedError, match=r"several people \(p01, p02\)"):
        bids.Run(two_people(tmp_path, both_active=True), tmp_path, {})
    script = Script(tmp_path, label=None)
    for _ in range(2):
        script.say("command", cmd="participant")
        script.calibrate()
    with pytest.raises(GazedError, match="several people"):
        bids.Run(Recording(script.finish()), tmp_path, {"sub": "x", "task": "y"})
