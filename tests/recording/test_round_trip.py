"""A real daemon, recorded by itself and by the real LabRecorder, then replayed and refitted."""

from types import SimpleNamespace

import numpy as np
import pytest

from gazed.analysis.people import people
from gazed.analysis.timeline import results, swaps, validations
from gazed.config import config_from
from gazed.daemon.core import Core
from gazed.formats.recording import Recording
from gazed.formats.schema import LOST, STATES, mapper_code
from gazed.geometry.angles import error_deg
from gazed.lsl import now
from gazed.recording.refit.recording import Refitted
from gazed.recording.refit.samples import RecordedHistory
from gazed.sources.replay.pacing import Playback
from gazed.sources.replay.recording import RecordingReplay
from simulation.recordings import LabRecorder, load_streams, messages_in
from simulation.rig import GRID, SCREEN, Daemon, Jazz, until
from simulation.virtual import Subscriber

LSL = {"outlets": True}


def columns(blocks):
    blocks = list(blocks)
    return {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    """LabRecorder starts after the calibration, and outlasts a pulled cable and a `kill -9`."""
    folder = tmp_path_factory.mktemp("session")
    with Jazz(folder) as jazz, Daemon(folder, jazz.source, lsl=LSL) as daemon:
        client, look_at = daemon.client, jazz.look_at
        client.participant("p01", "reading")
        own = client.record()["recording"]
        client.calibrate()
        daemon.present([(0.3, 0.3)], lambda x, y: look_at(0.9, 0.1))
        client.discard(0.3, 0.3)
        daemon.present(GRID, look_at)
        result = client.finish()
        with LabRecorder(folder / "lab.xdf") as lab:
            client.validate()
            daemon.present(GRID[::4], look_at)
            client.finish()
            jazz.unplug()
            daemon.next_gaze(client.now(), "lost")
            jazz.plug()
            daemon.next_gaze(client.now(), "doubtful")
            client.mark("trial 1")
            client.anchor(0.5, 0.5, *daemon.fixate(0.5, 0.5, look_at))
            client.check(0.3, 0.5, *daemon.fixate(0.3, 0.5, look_at))
            client.use("linear")
            rest = daemon.fixate(0.25, 0.75, look_at)
            # Longer than either recorder holds samples back.
            daemon.next_gaze(rest[1] + 1.5)
            daemon.process.kill()
    return SimpleNamespace(own=own, lab=lab.path, result=result, rest=rest)


def test_labrecorder_has_what_gazed_recorded_at_the_same_times(session):
    own, lab = load_streams(session.own), load_streams(session.lab)
    for role in ("fast", "smooth", "raw"):
        t, rows = lab[role]["time_stamps"], lab[role]["time_series"]
        t, rows = t[t < session.rest[1]], rows[t < session.rest[1]]
        first = np.searchsorted(own[role]["time_stamps"], t[0] - 3e-4)
        shared = slice(first, first + len(t))
        np.testing.assert_array_equal(rows, own[role]["time_series"][shared])
        np.testing.assert_allclose(t, own[role]["time_stamps"][shared], atol=3e-4, rtol=0)
        assert t[-1] > session.rest[0]
    assert "event.fixation" in {message["topic"] for message in messages_in(lab["events"])}


def test_a_killed_daemon_loses_less_than_a_second(session):
    own = Recording(session.own)
    assert columns(own.blocks())["t"][-1] > session.rest[1] + 0.5
    assert "cut off" in own.warnings[0]


def test_a_late_labrecorder_still_has_the_mapper_and_the_participant(session):
    recording = Recording(session.lab)
    first = recording.moments[0].session.active
    assert first.id == session.result["mapper"] and first.definition
    assert results(recording)[0].error_deg == session.result["error_deg"]
    assert len(validations(recording)) == 1
    assert [(each.person.label, each.tasks) for each in people(recording)] == [("p01", {"reading"})]


class Replay:
    """The daemon's core as a `Feed`."""

    def __init__(self, config):
        self.published, self.marks = Subscriber(), []
        self.gaze = {"fast": self.published.fast, "smooth": self.published.smooth}
        core = Core(config, self.published, now)
        self.samples = core.hub.samples
        self.playback = Playback(self.command, core.restore, interrupt=core.hub.end_events)

    def command(self, command, t):
        self.marks.append(command["text"])


def assert_same_gaze(replayed, live, shift_s, atol, since):
    """Every live message that came from a sample is among the replayed."""
    t = np.array([gaze.t for gaze in replayed]) - shift_s
    made = (live["state"] != LOST) & (live["t"] >= max(t[0], since)) & (live["t"] <= t[-1])
    twins = [replayed[row] for row in np.searchsorted(t, live["t"][made] - 1e-7)]
    assert len(twins) > len(replayed) / 10
    assert [STATES.index(gaze.state) for gaze in twins] == live["state"][made].tolist()
    assert [mapper_code(gaze.mapper) for gaze in twins] == live["mapper"][made].tolist()
    for axis in "xy":
        found = np.array([getattr(gaze, axis) for gaze in twins], float)
        np.testing.assert_allclose(found, live[axis][made], atol=atol, rtol=0)


@pytest.mark.parametrize(("which", "roles"), [("own", ["fast", "smooth"]), ("lab", ["fast"])])
async def test_replay_reproduces_the_live_gaze(session, tmp_path, which, roles):
    recording = Recording(getattr(session, which))
    source = {"device": "replay", "file": str(recording.path), "speed": 1000}
    config = config_from(
        {"source": source, "screen": SCREEN, "storage": {"directory": "."}}, tmp_path
    )
    driver, replay = RecordingReplay(config.source), Replay(config)
    driver.playback = replay.playback
    await driver.run(replay)
    shift_s = replay.gaze["fast"][0].t - next(recording.stream("raw"))["t"][0]
    # LabRecorder came late, so its replay has the live detector's memory only after a silence.
    since = list(swaps(recording))[1][0] if which == "lab" else 0
    for role in roles:
        # The 1€ filter sees time steps that are rounded differently on another day's clock.
        atol = 1e-8 if role == "smooth" else 0
        assert_same_gaze(replay.gaze[role], columns(recording.stream(role)), shift_s, atol, since)
    assert replay.marks == ["trial 1"]


def test_a_daemon_replays_a_recording_to_its_last_mapper(session, tmp_path):
    last = Recording(session.own).about("calibration.mapper")[-1]["mapper"]
    daemon = Daemon(tmp_path, {"device": "replay", "file": session.own, "speed": 20}).start()
    try:
        until(lambda: "ended" in (daemon.client.status()["source"]["problem"] or ""))
        status = daemon.client.status()
    finally:
        daemon.stop()
    assert (status["mapper"], status["source"]["nominal_rate_hz"]) == (last, 1000)
    assert "Traceback" not in daemon.log


def test_a_refit_cuts_the_windows_that_the_daemon_cut(session):
    _, calibration, validation = RecordedHistory(Recording(session.own), None).last_calibration()
    assert {*map(tuple, calibration.rows.target)} == {*GRID}
    assert {*map(tuple, validation.rows.target)} == {*GRID[::4]}

    refitted = Refitted(session.own)
    (result,) = results(refitted)
    assert result.error_deg == pytest.approx(session.result["error_deg"])
    found = columns(refitted.blocks())
    rest = (found["t"] > session.rest[0]) & (found["t"] < session.rest[1])
    gaze = np.median([found["x"][rest], found["y"][rest]], axis=1)
    assert error_deg(refitted.screen, gaze, (0.25, 0.75)) < 0.5
