"""A head-worn tracker before a screen with tags. The head never rests."""

import argparse
import asyncio
import gzip
import json
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from gazed import lsl
from gazed.analysis.timeline import INFERRED, windows
from gazed.calibration.paths import path
from gazed.config import config_from
from gazed.daemon.core import Core
from gazed.errors import GazedError
from gazed.formats.recording import Recording
from gazed.geometry.angles import error_deg
from gazed.geometry.lens import Lens
from gazed.recording.refit.recording import Refitted
from gazed.samples import Sample
from gazed.sources.replay.pacing import Playback
from simulation.recordings import load_streams, read_csv
from simulation.rig import GRID, PATIENCE_S, SCREEN, Daemon, until
from simulation.standins import PupilCapture
from simulation.virtual import CROSS, Subscriber, VirtualDaemon
from simulation.worn import (
    DISPLAY,
    LAYOUT,
    SCENE,
    SIZE_MM,
    TAGS,
    WornDaemon,
    render,
    restless,
    view,
)


def collect(daemon, cmd="calibrate", points=GRID, instead=None):
    daemon.look(0.5, 0.5, 0.2)
    daemon.ask(cmd)
    for point in points:
        daemon.fixate("target", *point, instead=(instead or {}).get(point), seconds=0.6)
    return daemon.ask("finish", wait=True)


def miss_deg(daemon, x=0.3, y=0.7, seconds=1.0, topic="fast"):
    daemon.look(x, y, 0.3)
    start = len(gaze := getattr(daemon.published, topic))
    daemon.look(x, y, seconds)
    assert {each.state for each in gaze[start:]} == {"ok"}
    return np.mean(error_deg(DISPLAY, [(each.x, each.y) for each in gaze[start:]], (x, y)))


def run(name, *words):
    (command := import_module(f"gazed.cli.{name}")).configure(parser := argparse.ArgumentParser())
    assert command.run(parser.parse_args(map(str, words))) == 0


@pytest.fixture
def daemon(tmp_path):
    daemon = WornDaemon(tmp_path)
    assert collect(daemon)["accepted"]
    return daemon


def test_calibration_and_validation_are_in_screen_fractions(tmp_path):
    daemon = WornDaemon(tmp_path, eyes=["right", "left"])
    result = collect(daemon, points=[*GRID, GRID[0]])
    assert result["error_deg"] < 0.1
    assert [(at["x"], at["y"]) for at in result["targets"]] == GRID
    assert miss_deg(daemon) < 0.2
    assert miss_deg(daemon, topic="smooth") < 0.15
    assert np.array(daemon.gaze[-1].eyes) == pytest.approx(np.array([(0.3, 0.7)] * 2), abs=0.01)
    figures = collect(daemon, "validate", CROSS)
    assert figures["passed"] and figures["accuracy_deg"] < 0.1 and figures["precision_sd_deg"] < 0.1
    for at in result["targets"] + figures["targets"]:
        assert (at["gaze_x"], at["gaze_y"]) == pytest.approx((at["x"], at["y"]), abs=0.01)


def test_a_target_that_was_not_looked_at_is_named_by_its_place_on_the_screen(tmp_path):
    result = collect(WornDaemon(tmp_path), instead={GRID[1]: (0.5, 0.4)})
    assert result["redo"] == [list(GRID[1])]
    assert result["targets"][1]["gaze_y"] == pytest.approx(0.4, abs=0.02)


def test_a_pursuit_calibrates(tmp_path):
    daemon, places = WornDaemon(tmp_path), path("lissajous", 15, 50, 1.25).tolist()
    daemon.look(*places[0], 0.2)
    daemon.ask("calibrate")
    for number, (x, y) in enumerate(places):
        daemon.ask("target", x=x, y=y, moving=True)
        daemon.look(*places[max(number - 5, 0)], 0.02)
    daemon.look(x, y, 0.1)
    result = daemon.ask("finish", wait=True)
    assert result["accepted"] and result["pursuit"]["lag_ms"] == pytest.approx(105, abs=15)
    assert miss_deg(daemon) < 0.3


def test_errors_are_angles_at_the_head_wherever_it_is(daemon):
    for back in (400, 900):
        daemon.head = lambda _, back=back: view(back=back)
        daemon.look(0.5, 0.5, 0.3)
        beside, true_deg = (0.5 + 10 / SIZE_MM[0], 0.5), np.degrees(np.arctan(10 / back))
        check = daemon.fixate("check", 0.5, 0.5, instead=beside)
        assert check["accuracy_deg"] == pytest.approx(true_deg, abs=0.06)
        anchor = daemon.fixate("anchor", 0.5, 0.5, instead=beside)
        assert (anchor["x"], anchor["y"]) == (0.5, 0.5)
        assert anchor["error_deg"] == pytest.approx(true_deg, abs=0.06)
        daemon.ask("undo")
        assert daemon.ask("status")["tags"]["distance_mm"] == pytest.approx(back, rel=0.01)
        daemon.look(0.5 + 50 / SIZE_MM[0], 0.5, 0.3)
        daemon.look(0.5 - 50 / SIZE_MM[0], 0.5, 0.3)
        amplitude_deg = daemon.about("event.saccade")[-1]["amplitude_deg"]
        assert amplitude_deg == pytest.approx(2 * np.degrees(np.arctan(50 / back)), rel=0.03)


def test_anchors_mend_a_slip(daemon):
    daemon.shift += (0.1, -0.05)
    assert miss_deg(daemon) > 4
    for place in [(0.2, 0.2), (0.8, 0.6)]:
        daemon.fixate("anchor", *place)
    assert miss_deg(daemon) < 0.3


def test_anchor_areas_mend_drift_live_and_in_the_refit(daemon):
    dots = GRID[::2]
    daemon.shift += (0.02, 0)
    assert miss_deg(daemon, seconds=0.2) > 1
    areas = [{"name": str(at), "circle": [*at, 0.5], "anchor": True} for at in dots]
    daemon.ask("trial", id=1, areas=areas)
    for dot in dots * 2:
        daemon.look(*dot, 0.4)
    daemon.ask("end_trial")
    assert miss_deg(daemon, seconds=0.5) < 0.3
    (block,) = Refitted(daemon.finish()).blocks()
    assert error_deg(DISPLAY, [np.median(block[axis][-50:]) for axis in "xy"], (0.3, 0.7)) < 0.3


def test_anchor_areas_are_told_apart_from_where_the_head_has_gone(tmp_path):
    daemon, dots = WornDaemon(tmp_path, eyes=["right", "left"]), GRID[::2]
    assert collect(daemon)["accepted"]
    daemon.head = lambda t: view(-8 + 5 * np.sin(3 * t), 3, 6, right=-70, back=680)
    daemon.shift += (0.015, -0.015)
    assert miss_deg(daemon, seconds=0.2) > 1
    areas = [{"name": str(at), "circle": [*at, 0.7], "anchor": True} for at in dots]
    looked = []
    for number in range(3):
        daemon.ask("trial", id=number, areas=areas)
        for dot in dots:
            looked.append((daemon.t, dot))
            daemon.look(*dot, 0.4)
    daemon.ask("end_trial")
    assert miss_deg(daemon, seconds=0.5) < 0.3

    guesses = [w.look for w in windows(Recording(daemon.finish())) if w.purpose == INFERRED]
    assert len(guesses) >= len(dots)
    for look in guesses:
        assert (look.x, look.y) == max(each for each in looked if each[0] < look.end - 0.1)[1]
    for number, options in enumerate([(), ("--refit",)]):
        run("export", daemon.path, "--trials", table := tmp_path / f"{number}.csv", *options)
        last = [float(row["dwell_s"]) for row in read_csv(table) if row["trial"] == "2"]
        assert last == pytest.approx([0.4] * len(dots), abs=0.05)


def test_bids_gives_a_late_reading_no_position_that_ignores_the_head(tmp_path):
    daemon = WornDaemon(tmp_path, eyes=["right", "left"])
    assert collect(daemon)["accepted"]
    daemon.head = lambda _: view(yaw=10)
    daemon.look(0.3, 0.7, 0.5)
    daemon.finish()
    daemon.ask("record")
    for _ in range(10):
        daemon.look(0.3, 0.7, 0.1)
        eye = tuple(daemon.core.hub.pipeline.history.between(daemon.t - 0.05, daemon.t).eye[-1])
        daemon.core.hub.samples([Sample(daemon.t - s, eye, eye_index=1) for s in (0.004, 0.002)])
    run("export", daemon.finish(), "--bids", tmp_path / "bids")
    with gzip.open(next(tmp_path.glob("bids/**/*eye2_physio.tsv.gz"))) as file:
        gaze = np.genfromtxt(file)[:, 1:3] / DISPLAY.size_px
    assert np.isfinite(gaze[:, 0]).sum() >= 100
    assert np.nanmax(error_deg(DISPLAY, gaze, (0.3, 0.7))) < 0.5


def test_a_fixation_stays_one_and_in_its_area_while_the_head_turns(daemon):
    daemon.look(0.3, 0.7, 0.5)
    daemon.ask("trial", id=1, areas=[{"name": "dot", "circle": [0.3, 0.7, 1]}])
    start = len(daemon.published.messages)
    daemon.look(0.3, 0.7, 3)
    events = [m for m in daemon.published.messages[start:] if m["topic"].startswith("event.")]
    assert [(m["topic"], m["phase"]) for m in events] == [("event.area", "enter")]


@pytest.mark.parametrize(
    ("trouble", "cause"), [({"in_view": {}}, "sees none"), ({"filming": False}, "newest frame")]
)
def test_gaze_is_lost_and_no_blink_while_the_screen_is_not_placed(daemon, trouble, cause):
    daemon.look(0.5, 0.5, 0.3)
    vars(daemon).update(trouble)
    daemon.look(0.5, 0.5, 0.6)
    assert {(g.state, g.x) for g in daemon.gaze[-35:] + daemon.published.smooth[-15:]} == {
        ("lost", None)
    }
    status = daemon.ask("status")
    assert not status["tags"]["placed"] and cause in status["problems"][0]
    refused = daemon.fixate("check", 0.5, 0.5)
    daemon.look(0.5, 0.5, 0.6)
    assert "tags were not seen" in refused["error"]
    daemon.in_view, daemon.filming = {0: LAYOUT[0], 1: LAYOUT[1]}, True
    assert miss_deg(daemon) < 0.3
    assert not daemon.about("event.blink") and not (status := daemon.ask("status"))["problems"]
    assert [tag["seen"] for tag in status["tags"]["tags"]] == [True, True, False, False]


def test_a_calibration_waits_for_a_camera_that_is_starting(tmp_path):
    daemon = WornDaemon(tmp_path)
    daemon.filming = False
    daemon.look(0.5, 0.5, 0.2)
    reply = daemon.send("calibrate")
    daemon.look(0.5, 0.5, 0.5)
    assert not reply
    daemon.filming = True
    daemon.look(0.5, 0.5, 0.2)
    assert reply["ok"]


def test_a_validation_without_tags_in_view_does_not_count_against_the_mapper(daemon):
    daemon.in_view = {}
    with pytest.raises(AssertionError, match="tags were not seen in 100%"):
        collect(daemon, "validate", CROSS[:2])
    assert not daemon.ask("status")["doubtful"]


def test_printed_tags_are_located_from_drawn_ones_and_kept(tmp_path):
    daemon = WornDaemon(tmp_path, tags=[])
    assert "Draw some" in daemon.send("locate")["error"]
    drawn = [
        {"id": 100 + n, "left": x, "top": y, "side": 0.1} for n, (x, y) in enumerate(CROSS[:4])
    ]
    assert np.shape(daemon.ask("tags", tags=drawn)["patterns"]) == (4, 8, 8)
    # One is stuck on askew.
    daemon.in_view[3] = (LAYOUT[3] - np.array(LAYOUT[3][0])) @ [[0.8, 0.6], [-0.6, 0.8]] + LAYOUT[
        3
    ][0]
    printed = dict(daemon.in_view)
    daemon.in_view |= daemon.core.tags.layout
    daemon.look(0.5, 0.5, 0.2)
    assert daemon.ask("status")["tags"]["unknown"] == [0, 1, 2, 3]
    reply = daemon.send("locate", seconds=1)
    daemon.look(0.5, 0.5, 1.2)
    assert reply["located"] == [0, 1, 2, 3]
    assert "printed tag" in daemon.send("tags", tags=[drawn[0] | {"id": 2}])["error"]
    daemon.stop()
    daemon.start()
    layout = daemon.core.tags.layout
    assert np.array([layout[n] for n in printed]) == pytest.approx(
        np.array([*printed.values()]), abs=0.5
    )


def test_a_mapper_is_refused_across_tags_and_none(daemon, tmp_path):
    worn = daemon.ask("status")["mapper"]
    daemon.stop()
    resting = VirtualDaemon(tmp_path)
    plain = resting.calibrate()["mapper"]
    assert "made with tags" in resting.send("use", id=worn)["error"]
    resting.stop()
    daemon.start()
    assert "made without tags" in daemon.send("use", id=plain)["error"]
    daemon.ask("use", id=worn)
    assert daemon.ask("use", mapper="quadratic")["error_deg"] < 1  # from the stored samples


def test_a_recording_is_refitted_between_its_poses_and_exported(daemon, tmp_path):
    daemon.fixate("anchor", 0.2, 0.2)
    assert collect(daemon, "validate", CROSS)["passed"]
    daemon.head = lambda t: restless(2 * t)
    start, live_deg = daemon.t + 0.3, miss_deg(daemon)
    end, daemon.in_view = daemon.t, {}
    daemon.look(0.5, 0.5, 0.5)
    file = daemon.finish()
    refitted = Refitted(file)
    (block,) = refitted.blocks()
    gaze = np.column_stack([block["x"], block["y"]])
    assert (
        error_deg(DISPLAY, gaze[(start < block["t"]) & (block["t"] < end)], (0.3, 0.7)).mean()
        < live_deg / 3
    )
    assert np.isnan(gaze[-40:]).all()
    assert refitted.moments[-1].session.active.validation.accuracy_deg < 0.1
    distances = load_streams(file)["pose"]["time_series"][:, 2]
    assert 515 < np.nanmin(distances) < np.nanmax(distances) < 605

    run("export", file, "--bids", tmp_path / "bids")
    events, physio = (
        json.loads(next(tmp_path.glob(f"bids/**/*_{name}.json")).read_text())
        for name in ("events", "physio")
    )
    distance_m = events["StimulusPresentation"]["ScreenDistance"]
    assert distance_m == pytest.approx(np.nanmedian(distances) / 1000, abs=0.001)
    assert physio["SampleCoordinateSystem"] == "gaze-on-screen"
    run("fit", file, "--output", tmp_path / "fitted")
    stored = json.loads(next(tmp_path.glob("fitted/*.json")).read_text())
    assert stored["validation"]["accuracy_deg"] < 0.1 and stored["plane_mm"] == [370, 295, 500]


def test_a_replay_gives_the_live_gaze(daemon, tmp_path):
    daemon.finish()
    daemon.ask("record")
    start = len(daemon.gaze)
    for daemon.in_view in (LAYOUT, {}, LAYOUT):
        daemon.look(0.3, 0.7, 0.4)
    tables = {"source": {"device": "replay", "file": str(daemon.finish()), "speed": 1000}}
    config = config_from(tables | {"screen": SCREEN, "storage": {"directory": "other"}}, tmp_path)
    core = Core(config, published := Subscriber(), lsl.now)
    core.driver.playback = Playback(
        pose=core.hub.pose, restore=core.restore, interrupt=core.hub.end_events
    )
    asyncio.run(core.driver.run(SimpleNamespace(samples=core.hub.samples)))
    replayed, live = ([(g.x, g.y) for g in gaze] for gaze in (published.fast, daemon.gaze[start:]))
    np.testing.assert_allclose(np.array(replayed, float), np.array(live, float), atol=1e-8)
    with pytest.raises(GazedError, match="recorded with tags"):
        config_from(tables | {"screen": SCREEN | {"distance_mm": 600}}, tmp_path)


def test_a_real_daemon_follows_and_locates_tags_in_pupils_frames(tmp_path):
    lens = Lens((640, 360), (350.0, 350.0), (319.5, 179.5), (-0.1, 0.05, 0, 0), fisheye=True)
    frame = render(view(yaw=5, back=600), lens)
    with PupilCapture() as capture:
        capture.world = {"format": "gray", "width": 640, "height": 360}, frame.tobytes()
        scene = asdict(lens) | {"pupil": capture.address}
        with Daemon(tmp_path, scene=scene, screen={"tags": TAGS[:3]}, lsl={"outlets": True}) as lab:
            until(lambda: lab.client.status()["tags"]["unknown"] == [3])
            assert lab.client.request("locate", seconds=1)["located"] == [3]
            until(lambda: lab.client.status()["tags"]["tags"][0]["used"])
            located = lab.client.status()["tags"]["tags"][0]
            pylsl = lsl.load()
            inlet = pylsl.StreamInlet(*pylsl.resolve_byprop("name", "gazed.pose", 1, PATIENCE_S))
            row, _ = inlet.pull_sample(PATIENCE_S)
            inlet.close_stream()
    assert located["corners"] * SIZE_MM == pytest.approx(np.array(LAYOUT[3]), abs=1)
    assert row[:3] == pytest.approx([*SIZE_MM / 2, 600], abs=5) and row[-2] == 4


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"screen": SCREEN | {"tags": TAGS}}, r"Add \[scene\]"),
        ({"screen": SCREEN | {"tags": TAGS * 2}, "scene": SCENE}, "2 tags with the id 0"),
        ({"screen": SCREEN, "scene": SCENE | {"fisheye": True}}, "4 coefficients"),
    ],
)
def test_mistakes_in_the_configuration_are_named(tables, message):
    with pytest.raises(GazedError, match=message):
        config_from({"source": {"device": "simulated"}} | tables, Path())
