import json
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from gazed.calibration.fit import Calibration, calibrate_rows
from gazed.calibration.layouts import layout
from gazed.formats.calibrations import load_calibration
from simulation.recordings import read_csv, write_calibration_table
from simulation.rig import GRID, Daemon, until
from simulation.virtual import VirtualDaemon


def test_fit_reports_saves_and_plots_without_overwriting(gazed, tmp_path):
    samples = write_calibration_table(tmp_path / "data" / "first try.csv")
    status, text, _ = gazed("fit", samples)
    assert status == 0
    assert all(part in text for part in ("700 to 1800 ms", "accepted: auto", "Validation"))
    outcome = json.loads(gazed("fit", samples, "--json")[1])
    assert outcome["validation"]["accuracy_deg"] < 0.2
    assert len(outcome["validation"]["targets"]) == 16
    assert outcome["saved"] == "first_try-auto-2.json"
    assert Path(outcome["plot"]).read_bytes().startswith(b"\x89PNG")


def test_fit_and_study_honour_confidence_by_the_profiles_minimum(gazed, tmp_path):
    samples = write_calibration_table(tmp_path / "data" / "unsure.csv")
    header, *rows = samples.read_text().splitlines()
    rows = [f"{row},{0.5 if number % 2 else 0.9}" for number, row in enumerate(rows)]
    samples.write_text("\n".join([header + ",confidence", *rows]))
    for name, least in ("lax", 0.3), ("strict", 0.95):
        (tmp_path / f"{name}.toml").write_text(f"min_confidence = {least}")
    for options, loss in ((), 0.5), (("--device", "lax.toml"), 0):
        figures = json.loads(gazed("fit", samples, "--json", *options)[1])["validation"]
        assert figures["data_loss"] == pytest.approx(loss, abs=0.02)
    study = "study", samples.parent, "--mappers", "linear", "--points", "--jobs", 1
    assert "  0.0%" in gazed(*study)[1]
    assert "  0.0%" not in gazed(*study, "--device", "strict.toml")[1]


def test_fit_of_a_recording_writes_gaze_that_later_anchors_correct(gazed, tmp_path):
    daemon = VirtualDaemon(tmp_path)
    daemon.calibrate()
    for _ in range(30):
        daemon.shift += 0.001
        last_t = daemon.look(0.3, 0.6, 1)[-1, 0]
    assert daemon.gaze[-1].x > 0.32
    daemon.fixate("anchor", 0.5, 0.5)
    command = ("fit", daemon.finish(), "--mapper", "linear", "--window-ms", 800, 1500, "--csv")
    status, text, _ = gazed(*command, "gaze.csv")
    assert status == 0
    assert all(part in text for part in ("800 to 1500 ms", "accepted: linear", "Wrote gaze.csv"))
    (row,) = [row for row in read_csv(Path("gaze.csv")) if float(row["t"]) == last_t]
    assert float(row["x"]) == pytest.approx(0.3, abs=0.008)
    assert "gaze.csv exists" in gazed(*command, "gaze.csv")[2]
    assert "own set-up" in gazed(*command, "other.csv", "--device", "webcam")[2]


def test_gaze_is_from_the_fit_that_was_asked_for(gazed, tmp_path):
    daemon = VirtualDaemon(tmp_path)
    daemon.calibrate(points=layout(13))
    row, path = daemon.look(0.3, 0.6, 0.1)[-1], daemon.finish()
    options = "--mapper", "ann", "--seed", 5, "--csv", "gaze.csv", "--json"
    saved = load_calibration(Path(json.loads(gazed("fit", path, *options)[1])["saved"]))
    last = read_csv(Path("gaze.csv"))[-1]
    (expected,) = Calibration.from_dict(saved["calibration"]).predict([row[1:]])
    assert (float(last["x"]), float(last["y"])) == pytest.approx(expected, abs=1e-9)


def test_a_calibration_file_is_fitted_once(gazed, tmp_path, monkeypatch):
    fit = Mock(wraps=calibrate_rows)
    for module in "recording.fitting", "recording.refit.recording", "daemon.work":
        monkeypatch.setattr(f"gazed.{module}.calibrate_rows", fit)
    samples = write_calibration_table(tmp_path / "data" / "a.csv")
    assert gazed("fit", samples, "--csv", "gaze.csv")[0] == 0
    assert fit.call_count == 1
    assert read_csv(Path("gaze.csv"))[-1]["mapper"] == "refit-1"


def test_an_attempt_without_targets_does_not_block_a_recordings_refit(gazed, tmp_path):
    daemon = VirtualDaemon(tmp_path)
    for _ in range(2):
        daemon.look(0.5, 0.5, 1)
        daemon.ask("calibrate")
        assert "No target arrived" in daemon.send("finish")["error"]
        daemon.calibrate()
    status, text, _ = gazed("fit", daemon.finish(), "--csv", "gaze.csv")
    assert status == 0
    assert "last of the recording's 2 calibrations" in text
    assert {row["mapper"] for row in read_csv(Path("gaze.csv"))} == {"", "refit-1", "refit-2"}


def test_fit_of_an_eye_that_did_not_move_is_refused(gazed, tmp_path):
    status, text, errors = gazed("fit", write_calibration_table(tmp_path / "still.csv", gain=0))
    assert (status, "REFUSED" in text, "refused" in errors) == (1, True, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit pixels/a.csv", "not as pixels"),
        ("fit data/a.csv --mapper svm", "mean 'svr'"),
        ("fit data/a.csv --screen data/a.csv", "must be UTF-8 JSON"),
        ("fit alone.csv", "screen's geometry"),
        ("fit centred/a.csv", "from 0 to 1"),
        ("fit data/slip.txt", "almost `phase`"),
        ("fit absent.xdf", "No such file"),
        ("study data/a.csv", "not a folder"),
        ("study pixels", "not as pixels"),
    ],
)
def test_mistakes_are_named(gazed, tmp_path, arguments, cause):
    write_calibration_table(tmp_path / "pixels" / "a.csv", pixels=1000)
    write_calibration_table(tmp_path / "centred" / "a.csv", pixels=-0.9)
    Path("alone.csv").write_bytes(write_calibration_table(tmp_path / "data" / "a.csv").read_bytes())
    Path("data/slip.txt").write_text(Path("alone.csv").read_text().replace("phase", "phases"))
    status, _, errors = gazed(*arguments.split())
    assert status == 1
    assert cause in errors


def test_the_daemons_files_refit_to_its_result_and_it_loads_the_refit(gazed, tmp_path):
    with Daemon(tmp_path) as daemon:
        client, stored = daemon.client, tmp_path / "state" / "calibrations"
        client.record(True)
        recording = client.status()["recording"]
        live = daemon.calibrate()
        client.validate()
        daemon.present(GRID[::4])
        measured = client.finish()
        client.record(False)
        validation = until(lambda: next(stored.glob("*-validation.csv"), None), "the samples")
        client.use(mapper="linear")  # The worker does its jobs in order, so the file is whole.

        samples = [stored / f"{live['mapper']}.csv", "--validation", validation]
        for arguments in (samples, [recording], [*samples, "--config", daemon.config]):
            outcome = json.loads(gazed("fit", *arguments, "--json")[1])
            assert outcome["result"]["error_deg"] == pytest.approx(live["error_deg"])
            assert outcome["validation"]["e_deg"] == pytest.approx(measured["e_deg"])

        assert "cut to its windows" in gazed("fit", *samples, "--window-ms", 0, 100)[2]

        client.use(id=Path(outcome["saved"]).stem)
        gaze = daemon.gaze_at(0.3, 0.7)
        assert gaze.mapper == Path(outcome["saved"]).stem
        assert (gaze.x, gaze.y) == pytest.approx((0.3, 0.7), abs=0.1)


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_calibration_file_gives_gaze_for_each_row(gazed, tmp_path, is_cut):
    path = write_calibration_table(tmp_path / "data" / "a.csv")
    header, *lines = path.read_text().splitlines()
    rows = [n for n in range(len(lines)) if not is_cut or 30 <= n % 50 < 42]
    path.write_text("\n".join([header, *(lines[n] for n in rows)]))
    assert gazed("fit", path, "--csv", "gaze.csv")[::2] == (0, "")
    gaze = np.genfromtxt("gaze.csv", delimiter=",", names=True, dtype=None)
    looked_at = np.roll(np.repeat(layout(29), 50, axis=0), 10, axis=0)[rows]
    assert gaze["t"].tolist() == [n / 25 for n in rows]
    assert set(gaze["state"]) == {"ok"}
    assert np.abs(np.c_[gaze["x"], gaze["y"]] - looked_at).max() < 0.015
