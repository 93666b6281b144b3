"""What the recording and its exports say happened is what happened."""

import json

import numpy as np
import pytest

from gazed.analysis.eye_events import eye_events
from gazed.analysis.measures import Measures
from gazed.analysis.offsets import offsets
from gazed.analysis.timeline import experiment_events, results, windows
from gazed.errors import GazedError
from gazed.export import bids
from gazed.formats.recording import Recording
from gazed.formats.schema import BLINK
from gazed.recording.refit.recording import Refitted
from gazed.session import facts
from gazed.session.apply import from_the_start, moments
from simulation.rig import GRID
from simulation.virtual import CROSS, VirtualDaemon, make_config

READERS = pytest.mark.parametrize("reader", [Recording, Refitted])


@pytest.fixture
def daemon(tmp_path):
    return VirtualDaemon(tmp_path)


def to_bids(path, root, **given):
    run = bids.BidsRun(Measures(Recording(path)), root, given)
    run.write()
    return {p.name.rpartition("_")[2]: p for p in root.rglob("sub-*.*")}


def test_own_keys_are_recorded_whatever_their_names(daemon):
    own = {"trial": 1, "topic": "bears", "keys": "asdf"}
    daemon.ask("mark", text="go", **own)
    daemon.ask("cancel", **own)
    daemon.look(0.5, 0.5, 0.1)
    recording = Recording(daemon.finish())
    assert [m["keys"] for m in recording.about("marker", "command") if "trial" in m] == [own] * 2
    assert [json.loads(row.keys) for row in experiment_events(recording)] == [own]


def test_nothing_of_a_marker_is_lost(daemon):
    daemon.marker("Bären".encode("cp1252"))
    daemon.marker("Büren".encode("cp1252"), b"second")
    daemon.look(0.5, 0.5, 0.1)
    rows = [(row.text, row.keys) for row in experiment_events(Recording(daemon.finish()))]
    assert rows == [(r"B\xe4ren", None), (r"B\xfcren", '{"channels": ["second"]}')]


def test_a_refit_has_the_windows_of_a_reload_from_before_the_recorder_started(tmp_path):
    daemon = VirtualDaemon(tmp_path, record=False)
    daemon.run(daemon.core.reload, make_config(tmp_path, calibration={"window_ms": [1550, 1950]}))
    finish = daemon.record_across_people()
    live = daemon.calibrate(latency_s=1.5)
    assert results(Refitted(finish()))[0].error_deg == live["error_deg"]


def test_refused_commands_leave_no_mark(daemon, tmp_path):
    daemon.look(0.5, 0.5, 0.1)
    assert "no mapper" in daemon.send("calibrate", mapper="cubik")["error"]
    daemon.ask("calibrate")
    for x, y in GRID:
        daemon.fixate("target", x, y)
        for cmd, keys in (("validate", {}), ("discard", {"x": 0, "y": 0}), ("undo", {})):
            assert not daemon.send(cmd, **keys)["ok"]
    daemon.ask("finish", wait=True)
    assert [shown.fate for shown in windows(Recording(daemon.finish()))] == [None] * 9
    sidecar = json.loads(to_bids(daemon.path, tmp_path / "bids")["physio.json"].read_text())
    assert sidecar["CalibrationCount"] == 1


@pytest.mark.parametrize("cmd", ["target", "next", "finish"])
def test_a_presenter_cannot_touch_the_collection_that_replaced_its_own(daemon, cmd):
    daemon.look(0.5, 0.5, 0.1)
    began = daemon.ask("calibrate")["began"]
    daemon.look(0.5, 0.5, 0.1)
    daemon.ask("calibrate")
    assert "another client" in daemon.send(cmd, x=0.5, y=0.5, began=began)["error"]
    assert (daemon.ask("status")["collecting"], daemon.ask("report")["targets"]) == (
        "calibration",
        [],
    )


def test_only_what_counted_is_in_the_drift_table(daemon):
    daemon.calibrate()
    daemon.ask("validate")
    daemon.fixate("target", instead=(0.9, 0.9))
    daemon.ask("cancel")
    daemon.fixate("anchor", instead=(0.1, 0.1))
    daemon.fixate("anchor")
    daemon.ask("undo")
    daemon.fixate("check")
    daemon.ask("validate")
    daemon.fixate("target")
    daemon.look(0.5, 0.5, 0.1)
    recording = Recording(daemon.finish())
    fates = ["cancelled", "held back", "undone", None, "unfinished"]
    assert [shown.fate for shown in windows(recording)[9:]] == fates
    assert [offset.purpose for offset in offsets(Measures(recording))] == ["check"]


def test_a_redo_survives_a_cancelled_calibration_and_keeps_the_kind(daemon):
    daemon.calibrate()
    daemon.ask("use", mapper="linear")
    daemon.ask("calibrate", mapper="quadratic")
    daemon.ask("cancel")
    daemon.ask("discard", x=0.9, y=0.9)
    daemon.fixate("target", 0.9, 0.9)
    result = daemon.ask("finish", wait=True)
    assert (result["kind"], len(result["targets"])) == ("linear", 9)


@pytest.mark.parametrize("order", [("anchor", "discard"), ("discard", "anchor", "finish")])
def test_a_validation_is_not_scored_again_with_another_mapper(daemon, order):
    daemon.calibrate()
    figures = daemon.validate()
    replies = [daemon.fixate(cmd, *CROSS[0], wait=True) for cmd in order]
    assert "mapper has changed" in replies[-1]["error"]
    assert daemon.ask("report")["validation"] | {"ok": True} == figures


def test_labels_that_come_out_alike_are_not_one_bids_subject(tmp_path):
    def export(label, **given):
        daemon = VirtualDaemon(tmp_path, label)
        daemon.ask("mark", text="=1+1")
        daemon.look(0.5, 0.5, 0.2)
        return to_bids(daemon.finish(), tmp_path / "bids", **given)

    assert "\t'=1+1" in export("1-a2")["events.tsv"].read_text()
    export("1-a2", ses="2")
    for other in ("1a-2", "1a2", "1-A2"):
        with pytest.raises(GazedError, match="may be another person's"):
            export(other, run="2")
    export("1a-2", sub="1a2", run="2")


@READERS
def test_a_blink_and_a_fixation_outlive_a_swap(daemon, reader):
    daemon.calibrate()
    begin = daemon.look(0.3, 0.3, 0.5)[0, 0]
    daemon.shift += 0.002
    daemon.fixate("anchor", 0.33, 0.3, instead=(0.3, 0.3))
    daemon.ask("undo")
    daemon.look(0.3, 0.3, 0.5)
    dragged = np.vstack([daemon.look(0.3, y, 0.01) for y in (0.35, 0.42, 0.5)])
    daemon.shut = (0,)
    for kind in ("linear", "auto"):
        daemon.look(0.3, 0.3, 0.1)
        daemon.ask("use", mapper=kind)
    daemon.shut = ()
    end = daemon.look(0.3, 0.3, 1)[-1, 0]
    recording = reader(daemon.finish())
    events = [event for event in eye_events(recording) if event.end > begin + 0.1]
    assert [(e.kind, e.cut) for e in events] == [
        ("fixation", False),
        ("blink", False),
        ("fixation", True),
    ]
    assert events[-1].end == pytest.approx(end, abs=0.011)
    for event in events[::2]:
        assert (event.x, event.y) == pytest.approx((0.3, 0.3), abs=0.01)
    (block,) = recording.blocks()
    assert set(block["state"][np.isin(block["t"], dragged[:, 0])]) == {BLINK}


def test_a_refit_finds_events_where_live_gaze_was_uncalibrated(daemon):
    daemon.calibrate()
    fixated = [(e.x, e.y) for e in eye_events(Refitted(daemon.finish())) if e.kind == "fixation"]
    np.testing.assert_allclose(fixated, GRID, atol=0.005)


def test_a_refit_does_not_outlive_a_restart_in_one_file(tmp_path):
    daemon = VirtualDaemon(tmp_path, record=False)
    finish = daemon.record_across_people()
    daemon.calibrate()
    daemon.stop()
    daemon.t += 5
    daemon.start()
    daemon.look(0.5, 0.5, 0.5)
    (block,) = Refitted(finish()).blocks()
    assert np.isfinite(block["x"][-60]) and np.isnan(block["x"][-50:]).all()


def test_a_reader_that_hears_facts_before_the_state_has_the_mapper_from_the_start(daemon):
    mapper = daemon.calibrate()["mapper"]
    daemon.look(0.5, 0.5, 1)
    daemon.ask("validate")
    state = daemon.core.live.session
    heard = [facts.Began("validation", t=daemon.t), facts.Snapshot(state, t=daemon.t)]
    first, *_, last = moments(from_the_start(heard))
    assert (first.session.active.id, first.fact.t < daemon.t - 0.9) == (mapper, True)
    assert last.session == state
