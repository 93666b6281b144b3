import gzip
import json
import re
import sys

import numpy as np
import pytest

from gazed.analysis.measures import Measures
from gazed.analysis.offsets import offsets
from gazed.analysis.states import KINDS
from gazed.cli.main import main
from gazed.errors import GazedError
from gazed.export import bids
from gazed.formats.recording import Recording
from gazed.samples import Sample
from simulation.recordings import bids_errors, read_csv
from simulation.virtual import VirtualDaemon

MARKERS = ["=1+1", "-5", '"quoted"\tand,\nbroken', "<script>é</script>", ""]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """Two eyes that are read apart, a gap, a loss, a slip, and awkward text."""
    source = {"eyes": ["right", "left"], "pupil_unit": "mm"}
    daemon = VirtualDaemon(tmp_path_factory.mktemp("export"), "<b>p 1</b>", apart=True, **source)
    daemon.calibrate()
    for text in MARKERS:
        daemon.ask("mark", text=text)
        daemon.look(0.25, 0.75, 0.2)
    daemon.marker(b'{"cmd": "<script>"}')
    daemon.t += 2
    daemon.look(0.25, 0.75, 0.5)
    daemon.shut = (0, 1)
    daemon.look(0.25, 0.75, 0.3)
    daemon.shut, daemon.shift = (), np.array([0.05, 0])
    daemon.look(0.5, 0.5, 0.5)
    daemon.fixate("check", 0.5, 0.5)
    daemon.finish()
    return daemon


@pytest.fixture
def export(daemon, monkeypatch, capsys):
    def run(*options, recording=daemon.path):
        monkeypatch.setattr(sys, "argv", ["gazed", "export", str(recording), *map(str, options)])
        return main(), capsys.readouterr().err

    return run


def test_csv_has_every_sample_and_the_live_gaze_to_the_last_bit(daemon, export, tmp_path):
    assert export("--csv", tmp_path / "a.csv") == (0, "")
    rows = read_csv(tmp_path / "a.csv")
    assert len(rows) == 2 * len(daemon.gaze)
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
    (blink,) = [end for end in daemon.about("event.blink") if end["phase"] == "end"]
    start, end = blink["t"] - blink["duration_s"] - 1e-6, blink["t"]
    assert found == [
        (g.t, None, "blink", g.mapper) if start < g.t <= end else (g.t, g.x, g.state, g.mapper)
        for g in daemon.gaze
    ]
    assert (rows[-2]["pupil2"], float(rows[-2]["gaze2_y"])) == ("4.0", daemon.gaze[-1].eyes[1][1])


def test_markers_stay_text_in_a_spreadsheet(export, tmp_path):
    export("--events", tmp_path / "events.csv")
    rows = read_csv(tmp_path / "events.csv")
    assert [row["text"] for row in rows if row["kind"] == "marker"] == [
        "'=1+1",
        *MARKERS[1:],
        '{"cmd": "<script>"}',
    ]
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
        np.testing.assert_allclose(table[1860, 1:4], (320, 768, 2 + number), atol=6)
        assert np.isnan(table[1911:2110, 1:]).all()


def test_quality_accounts_for_the_gap_and_the_slip(daemon):
    measures = Measures(Recording(daemon.path))
    states = measures.states
    spent = dict(zip(KINDS, states.seconds_by_kind(states.start, states.end), strict=True))
    assert (spent["uncalibrated"], spent["no samples"]) == pytest.approx((18.1, 2), abs=0.03)
    assert spent["lost"] + spent["blink"] == pytest.approx(0.3, abs=0.1)
    (offset,) = offsets(measures)
    assert (offset.x_deg, offset.y_deg) == pytest.approx((2.12, 0), abs=0.1)


def test_the_report_stands_alone_and_keeps_text_as_text(export, tmp_path):
    assert export("--report", tmp_path / "a.html") == (0, "")
    page = (tmp_path / "a.html").read_text()
    assert "&lt;b&gt;p 1" in page and "<script" not in page
    assert [source[:15] for source in re.findall('(?:src|href)="(.*?)"', page)] == [
        "data:image/png;"
    ] * 3


def test_nothing_is_replaced_unasked_and_the_recording_never(daemon, export, tmp_path):
    (path := tmp_path / "a.csv").write_text("mine")
    assert "--force" in export("--csv", path)[1]
    assert path.read_text() == "mine"
    assert export("--csv", path, "--force") == (0, "")
    assert "names of their own" in export("--csv", daemon.path, "--force")[1]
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
    unnamed = VirtualDaemon(tmp_path, label=None)
    unnamed.look(0.5, 0.5, 1)
    assert "Give --subject" in export("--bids", tmp_path / "b", recording=unnamed.finish())[1]


@pytest.mark.parametrize(("rates_hz", "warns"), [((100, 100), False), ((100, 120), True)])
def test_bids_adds_no_rows_for_jitter_and_warns_of_a_rate_that_varies(tmp_path, rates_hz, warns):
    daemon = VirtualDaemon(tmp_path)
    times = daemon.t + np.cumsum(1 / np.repeat(rates_hz, 3000))
    for t in times + 0.006 * (np.random.default_rng(0).random(6000) < 0.02):
        daemon.core.hub.samples([Sample(t, (1.0, 2.0))])
    recording = Recording(daemon.finish())
    run = bids.BidsRun(Measures(recording), tmp_path / "bids", {})
    run.write()
    rows = gzip.decompress(next(tmp_path.rglob("*physio.tsv.gz")).read_bytes()).count(b"\n")
    assert (rows == 6000, bool(run.warnings)) == (not warns, warns)


def two_people(folder, both_active):
    daemon = VirtualDaemon(folder, record=False)
    finish = daemon.record_across_people()
    daemon.look(0.5, 0.5, 1)
    if both_active:
        daemon.ask("mark", text="trial of p01")
    daemon.look(0.5, 0.5, 0.5)
    daemon.ask("participant", label="p02", task="search")
    daemon.look(0.5, 0.5, 2)
    daemon.ask("mark", text="trial of p02")
    return Recording(finish())


@pytest.mark.parametrize(
    ("both_active", "subject", "name", "rows"),
    [(True, "p01", "p01_task-reading", 149), (False, None, "p02_task-search", 201)],
)
def test_bids_takes_one_persons_part_of_a_file(tmp_path, both_active, subject, name, rows):
    run = bids.BidsRun(Measures(two_people(tmp_path, both_active)), tmp_path, {"sub": subject})
    run.write()
    physio = gzip.decompress(next(tmp_path.rglob(f"sub-{name}*physio.tsv.gz")).read_bytes())
    events = next(tmp_path.rglob("*_events.tsv")).read_text()
    assert physio.count(b"\n") == rows
    assert (events.count("trial of"), f"trial of {name[:3]}" in events) == (1, True)
    assert "holds 2 people" in run.warnings[0]


def test_bids_has_no_mapper_of_the_person_before_though_it_is_as_old(tmp_path):
    daemon = VirtualDaemon(tmp_path, record=False)
    finish = daemon.record_across_people()
    mapper = daemon.calibrate()["mapper"]
    daemon.ask("participant", label="p02", task="search")
    daemon.look(0.5, 0.5, 1)
    recording = Recording(finish())
    for subject, has_it in (("p01", True), ("p02", False)):
        run = bids.BidsRun(Measures(recording), tmp_path, {"sub": subject})
        run.write()
        assert (mapper in next(tmp_path.rglob(f"sub-{subject}*_events.tsv")).read_text()) == has_it


def test_bids_refuses_to_guess_between_people(tmp_path):
    with pytest.raises(GazedError, match=r"several people \(p01, p02\)"):
        bids.BidsRun(Measures(two_people(tmp_path, both_active=True)), tmp_path, {})
    daemon = VirtualDaemon(tmp_path, label=None, record=False)
    finish = daemon.record_across_people()
    for _ in range(2):
        daemon.ask("participant")
        daemon.calibrate()
    with pytest.raises(GazedError, match="several people"):
        bids.BidsRun(Measures(Recording(finish())), tmp_path, {"sub": "x", "task": "y"})
