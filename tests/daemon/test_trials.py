import json
from unittest.mock import Mock

import pytest

from gazed.analysis.schedule import Schedule
from gazed.formats.recording import Recording
from gazed.lsl import now
from gazed.sources.replay.pacing import Playback
from gazed.sources.replay.recording import RecordingReplay, RecordingSettings
from simulation.virtual import VirtualDaemon

LEFT, RIGHT = (
    {"name": "left", "rect": [0.1, 0.3, 0.3, 0.7]},
    {"name": "right", "circle": [0.8, 0.5, 3]},
)
PAGE = [
    {
        "name": f"word {n}",
        "rect": [n % 40 / 41, n // 40 / 27, (n % 40 + 1) / 41, (n // 40 + 1) / 27],
    }
    for n in range(1000)
]


@pytest.fixture
def daemon(tmp_path):
    daemon = VirtualDaemon(tmp_path, rate_hz=50)
    daemon.calibrate(points=[(x, y) for x in (0.1, 0.5, 0.9) for y in (0.1, 0.5, 0.9)])
    daemon.look(0.5, 0.5, 0.2)
    return daemon


def crossings(daemon):
    return [(m["phase"], m["name"], m["trial"]) for m in daemon.about("event.area")]


def test_areas_come_and_go_with_their_commands(daemon):
    daemon.ask("trial", id=0, areas=[LEFT, RIGHT], condition="easy", idx=4)
    first_t = daemon.look(0.2, 0.5, 0.2)[0, 0]
    daemon.ask("areas", areas=[LEFT | {"rect": [0, 0, 0.4, 1]}])
    daemon.look(0.2, 0.5, 0.2)
    daemon.ask("trial", id="b", areas=[LEFT])
    daemon.look(0.2, 0.5, 0.2)
    daemon.ask("end_trial", correct=True)
    daemon.look(0.2, 0.5, 0.2)
    assert crossings(daemon) == [(p, "left", n) for n in (0, "b") for p in ("enter", "leave")]
    assert daemon.about("event.area")[0]["t"] == first_t
    assert [len(m["areas"]) for m in daemon.about("trial")] == [2, 1, 1, 0]
    assert "no trial" in daemon.send("end_trial")["error"]


def test_a_trial_waits_neither_for_an_anchor_nor_for_a_fit_but_for_its_own_time(daemon):
    daemon.core.worker.free.clear()
    waiting, start = daemon.send("use", mapper="linear"), daemon.t + 0.11
    daemon.ask("trial", id=1, areas=[LEFT], t=start)
    daemon.look(0.2, 0.5, 0.2)
    assert not waiting and daemon.ask("status")["trial"] == {"id": 1, "start": start}
    assert daemon.about("event.area")[0]["t"] == pytest.approx(start + 0.01)


def test_a_trial_behind_a_change_of_person_is_the_new_person_s(daemon):
    daemon.ask("trial", id="first", areas=[LEFT])
    daemon.look(0.2, 0.5, 0.1)
    daemon.core.worker.free.clear()
    daemon.send("use", mapper="linear")
    daemon.send("participant", label="p02")
    reply, start = daemon.send("trial", id="second"), daemon.t
    daemon.look(0.2, 0.5, 0.1)
    daemon.run(daemon.core.worker.free.set)
    daemon.look(0.2, 0.5, 0.1)
    assert reply == {"ok": True, "t": start}
    assert crossings(daemon) == [("enter", "left", "first"), ("leave", "left", "first")]
    assert b'"first"' not in daemon.finish().read_bytes()
    assert b'"second"' not in daemon.path.read_bytes()


def test_a_page_of_words_comes_as_a_marker_and_leaves_status_small(daemon):
    daemon.marker(json.dumps({"areas": PAGE, "cmd": "trial", "id": 1}).encode())
    daemon.look(0.5, 0.5, 0.1)
    status = daemon.ask("status")
    assert status["area_count"] == len(daemon.ask("report")["areas"]) == 1000
    assert len(json.dumps(status)) < 2000 and crossings(daemon) == [("enter", "word 540", 1)]


def test_a_trial_outlives_a_crash_and_doubtful_gaze_counts(daemon):
    daemon.ask("trial", id=1, areas=[LEFT])
    daemon.crash()
    daemon.start()
    assert daemon.state(0.2, 0.5) == "doubtful" and crossings(daemon) == [("enter", "left", 1)]
    daemon.ask("end_trial")


def exported(daemon, since):
    trials = Schedule(Recording(daemon.finish())).trials
    return [(t.id, round(t.start - since, 6), round(t.end - since, 6), t.variables) for t in trials]


@pytest.mark.parametrize("order", ["0123", "2013", "0213", "3210", "01213", "1032"])
def test_late_commands_count_at_their_times(daemon, order):
    since = daemon.t
    daemon.look(0.2, 0.5, 1)
    sent = [
        ("trial", 0.0, {"id": 1, "areas": [LEFT]}),
        ("end_trial", 0.2, {"answer": "one"}),
        ("trial", 0.3, {"id": 2, "areas": [LEFT]}),
        ("end_trial", 0.8, {"answer": "two"}),
    ]
    for cmd, at, keys in (sent[int(n)] for n in order):
        daemon.ask(cmd, t=since + at, **keys)
    daemon.look(0.2, 0.5, 0.1)
    assert (daemon.ask("status")["trial"], crossings(daemon)) == (None, [])
    assert exported(daemon, since) == [
        (1, 0, 0.2, {"answer": "one"}),
        (2, 0.3, 0.8, {"answer": "two"}),
    ]


def test_a_replay_keeps_late_commands_at_their_times(daemon, tmp_path):
    since = daemon.t
    daemon.look(0.2, 0.5, 0.5)
    daemon.ask("end_trial", t=since + 0.2, answer="one")
    daemon.ask("trial", t=since + 0.3, id=2, areas=[LEFT | {"word": "cat"}])
    daemon.ask("trial", t=since, id=1)
    daemon.ask("end_trial", t=since + 0.8, answer="two")
    daemon.look(0.2, 0.5, 0.5)
    live = exported(daemon, since)
    settings = RecordingSettings(
        device="replay", driver="recording", rate_hz=50, file=daemon.path, speed=1000
    )
    again, driver = VirtualDaemon(tmp_path / "again", None, rate_hz=50), RecordingReplay(settings)
    driver.playback = Playback(again.dispatcher.command, again.core.restore)
    again.t = now()
    again.loop.run_until_complete(driver.run(Mock(samples=again.core.hub.samples)))
    assert crossings(again) == crossings(daemon) == [("enter", "left", 2), ("leave", "left", 2)]
    shown = next(m for m in again.about("trial") if m["areas"])
    assert exported(again, shown["t"] - 0.3) == live


def test_a_late_end_leaves_the_next_trial_under_way(daemon):
    since = daemon.ask("trial", id=1)["t"]
    daemon.look(0.2, 0.5, 0.2)
    daemon.ask("trial", id=2, areas=[LEFT])
    daemon.ask("end_trial", t=since + 0.1)
    daemon.look(0.2, 0.5, 0.2)
    assert daemon.ask("status")["trial"]["id"] == 2
    assert crossings(daemon) == [("enter", "left", 2)]


def test_areas_count_until_an_end_that_was_dated_ahead_even_in_a_new_file(daemon):
    since = daemon.ask("trial", id=1)["t"]
    daemon.ask("end_trial", t=since + 0.6, answer="one")
    daemon.ask("record", task="other")
    daemon.look(0.2, 0.5, 0.2)
    daemon.ask("areas", areas=[LEFT])
    daemon.look(0.2, 0.5, 0.2)
    assert daemon.ask("status")["trial"]["id"] == 1
    daemon.look(0.2, 0.5, 0.4)
    assert crossings(daemon) == [("enter", "left", 1), ("leave", "left", 1)]
    assert exported(daemon, since) == [(1, 0, 0.6, {"answer": "one"})]


def test_a_new_person_drops_what_was_dated_ahead(daemon):
    finish = daemon.record_across_people()
    daemon.ask("trial", id=1, areas=[LEFT], t=daemon.t + 0.5)
    daemon.ask("participant", label="p02")
    daemon.calibrate()
    daemon.look(0.2, 0.5, 0.2)
    assert (crossings(daemon), Schedule(Recording(finish())).trials) == ([], [])


def test_a_trial_that_comes_after_the_next_person_is_not_filed_as_theirs(daemon):
    since = daemon.t
    daemon.look(0.2, 0.5, 1)
    daemon.ask("participant", label="p02")
    daemon.look(0.2, 0.5, 0.1)
    for late in {"cmd": "trial", "id": 1, "t": since}, {"cmd": "end_trial", "t": since + 0.5}:
        assert "another person's" in daemon.send(late.pop("cmd"), **late)["error"]
    assert Schedule(Recording(daemon.finish())).trials == []


def test_a_trial_that_is_dated_into_the_next_file_is_only_there(daemon):
    daemon.ask("trial", id=1, t=daemon.t + 0.2)
    daemon.ask("end_trial", t=daemon.t + 0.4)
    daemon.ask("record", task="search")
    daemon.look(0.2, 0.5, 0.5)
    paths = daemon.finish(), daemon.path
    assert [len(Schedule(Recording(path)).trials) for path in paths] == [1, 0]


def test_a_name_that_is_given_at_both_ends_keeps_both_values(daemon):
    for number, at_start in enumerate(({"side": "left"}, {})):
        daemon.ask("trial", id=number, **at_start)
        daemon.look(0.2, 0.5, 0.1)
        daemon.ask("end_trial", side="right")
    variables = [trial[-1] for trial in exported(daemon, 0)]
    assert variables == [{"side": "left", "side_end": "right"}, {"side_end": "right"}]
