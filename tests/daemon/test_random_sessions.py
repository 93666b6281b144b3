"""Random sessions against the daemon's core, held to a model that knows only the simulated truth.

`make test-long` runs thousands of them.
"""

import json
import sys
import tempfile
from pathlib import Path

import msgspec
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from gazed.analysis.timeline import experiment_events
from gazed.errors import GazedError
from gazed.formats.recording import Recording
from gazed.recording.refit.recording import Refitted
from gazed.session.apply import moments
from simulation.rig import GRID
from simulation.virtual import VirtualDaemon, make_config
from tests.daemon.exploring import explore

SHARDS = 2
LOOK_S = 0.12
LIMIT_DEG = 3
FIVE = GRID[::2]
PLACES = st.sampled_from(FIVE)
SETTINGS = {"rate_hz": 25, "median_samples": 1, "noise": 0.0}


def plain(value):
    return msgspec.json.decode(msgspec.json.encode(value))


class Sessions(RuleBasedStateMachine):
    """The model keeps, for each mapper, its owner and the two doubts, from the topics alone."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.daemon = VirtualDaemon(Path(self.folder.name), "person-0", **SETTINGS)
        self.finish_lab = self.daemon.record_across_people()
        self.person, self.people, self.heard = "person-0", 0, 0
        self.owners, self.files = {}, {str(self.daemon.path): self.person}
        self.active, self.flawed = None, set()
        self.seen, self.shifts, self.missed = {}, 0, False
        self.daemon.look(0.5, 0.5, LOOK_S)

    # The model.

    def listen(self):
        news = self.daemon.published.messages[self.heard :]
        self.heard += len(news)
        for m in news:
            topic, mapper = m["topic"], m.get("mapper")
            if topic == "calibration.mapper":
                self.swapped(mapper, m["why"])
            elif topic == "calibration.result" and mapper and not m["accepted"]:
                self.owners[mapper] = self.person
                self.flawed.add((self.person, mapper))
            elif topic == "calibration.validation":
                (self.flawed.discard if m["passed"] else self.flawed.add)((self.person, mapper))
                if m["passed"]:
                    self.seen[mapper], self.missed = self.shifts, False
            elif topic in ("calibration.check", "calibration.anchor"):
                self.fixated(m, m.get("median_offset_deg", m.get("error_deg")))

    def swapped(self, mapper, why):
        key, parent = (self.person, mapper), (self.person, self.active)
        if mapper and mapper not in self.owners:
            self.owners[mapper] = self.person
            from_refused = why.startswith("refitted") and self.refused
            self.seen[mapper] = (
                self.shifts if why == "calibrated" or from_refused else self.seen.get(self.active)
            )
            self.missed &= why != "calibrated"
            if why != "calibrated" and not from_refused and parent in self.flawed:
                self.flawed.add(key)
        elif mapper and self.owners[mapper] != self.person and key not in self.borrowed:
            self.borrowed.add(key)
            self.flawed.add(key)
        self.active = mapper

    def fixated(self, m, miss_deg):
        if miss_deg is None:
            return
        far = miss_deg > LIMIT_DEG and not m.get("applied")
        if far and self.missed and self.seen.get(self.active) == self.shifts:
            self.shifts += 1
        self.missed = far
        slip = m.get("applied") and self.held and self.seen.get(self.active) is not None
        if miss_deg <= LIMIT_DEG or slip:
            self.seen[self.active] = self.shifts
        self.held = m.get("applied") is False or (self.held and "applied" not in m)

    def view(self):
        status = self.daemon.ask("status")
        keys = ("mapper", "doubtful", "frozen", "participant", "collecting", "recording")
        # An open collection's targets change as time passes.
        report = self.daemon.ask("report") | ({"targets": None} if status["collecting"] else {})
        return plain({key: status[key] for key in keys} | report)

    def do(self, cmd, /, **keys):
        """Sends a command, lets time pass until it is answered, and checks what must hold."""
        before, self.refused = self.view(), bool(self.daemon.core.live.session.refusal)
        reply = self.daemon.send(cmd, **keys)
        while not reply:
            self.daemon.look(0.5, 0.5, 0.4)
        assert "gazed failed" not in reply.get("error", "")
        if not reply["ok"] and cmd != "finish":
            assert self.view() == before
        self.check()
        return reply

    def check(self):
        self.listen()
        daemon, status = self.daemon, self.daemon.ask("status")
        state, report = daemon.state(), daemon.ask("report")
        assert status["mapper"] == self.active == daemon.gaze[-1].mapper
        if state == "ok":
            assert (self.person, self.active) not in self.flawed
            assert self.seen.get(self.active, self.shifts) == self.shifts
        if state in ("ok", "doubtful"):
            said = any("doubtful" in problem for problem in status["problems"])
            assert status["doubtful"] == said == (state == "doubtful")
        label = status["participant"]["label"]
        assert label == (None if "unlabelled" in self.person else self.person)
        if report["result"] and report["result"]["mapper"]:
            assert self.owners[report["result"]["mapper"]] == self.person
        for row in daemon.ask("mappers")["mappers"]:
            assert not row["own"] or self.owners[row["id"]] == self.person
        if status["recording"]:
            assert self.files.setdefault(status["recording"], self.person) == self.person

    # What can happen.

    @initialize(calibrated=st.sampled_from([True, True, True, False]))
    def begin(self, calibrated):
        self.borrowed = set()
        self.held = self.refused = False
        if calibrated:
            self.collect("calibrate", True, "finish")

    @rule(
        cmd=st.sampled_from(["calibrate", "validate"]),
        looks=st.booleans(),
        end=st.sampled_from(["finish", "finish", "cancel", "withdraw", None]),
    )
    def collect(self, cmd, looks, end):
        before = self.view()
        if not self.do(cmd)["ok"]:
            return
        for x, y in FIVE:
            self.daemon.fixate("target", x, y, None if looks else (0.5, 0.5), LOOK_S)
        if end == "withdraw":
            self.daemon.send("target", x=0.3, y=0.3, start=self.daemon.t, end=self.daemon.t + 30)
            self.daemon.send("finish")
        if end == "finish":
            self.do("finish", wait=True)
        elif end:
            self.do("cancel")
        if end in ("cancel", "withdraw") and not before["collecting"]:
            assert self.view() == before

    @rule(
        cmd=st.sampled_from(["anchor", "anchor", "check", "target"]),
        place=PLACES,
        astray=st.sampled_from([False, False, True]),
        ahead=st.booleans(),
    )
    def fixate(self, cmd, place, astray, ahead):
        (x, y), start = place, self.daemon.t + 1e-3
        keys = {"x": x, "y": y, "start": start, "end": start + 0.3}
        if ahead:
            self.daemon.send(cmd, **keys)
        self.daemon.look(*((1.3 - x, y) if astray else place), 0.32)
        if ahead:
            self.check()
        else:
            self.do(cmd, **keys)

    @rule(
        command=st.sampled_from(
            [
                *(
                    {"cmd": cmd}
                    for cmd in ("undo", "undo", "cancel", "hide", "freeze", "record", "fly")
                ),
                *({"cmd": "use", "mapper": kind} for kind in ("linear", "auto", "cubic", "cubik")),
                {"cmd": "finish", "wait": True},
                {"cmd": "next"},
                {"cmd": "activity"},
                {"cmd": "cancel", "began": 1},
                {"cmd": "calibrate", "pace": "gaze"},
                {"cmd": "discard", "x": 0.9, "y": 0.9},
                {"cmd": "discard", "x": 0.2, "y": 0.9},
                {"cmd": "calibrate", "mapper": "cubik"},
                {"cmd": "validate", "procedure": "vor-marker"},
                {"cmd": "target", "x": 0.5, "y": 0.5},
                {"cmd": "show", "x": 0.5, "y": 0.5},
                {"cmd": "freeze", "on": False},
                {"cmd": "record", "on": False},
                {"cmd": "record", "task": "other"},
                {"cmd": "use", "id": "absent"},
                {"cmd": "tags", "tags": []},
                {"cmd": "locate"},
                {"cmd": "anchor", "x": 0.5, "y": 0.5, "start": 1, "end": 2},
            ]
        )
    )
    def command(self, command):
        self.do(command["cmd"], **{key: command[key] for key in command.keys() - {"cmd"}})

    @rule(cmd=st.sampled_from(["trial", "trial", "areas", "end_trial"]), behind_a_job=st.booleans())
    def display(self, cmd, behind_a_job):
        """It takes effect at once, and a trial is its person's alone."""
        daemon, before = self.daemon, self.daemon.ask("status")["trial"]
        areas = [{"name": f"of {self.person}.", "circle": [0.5, 0.5, 2]}]
        keys = {"trial": {"id": 7, "areas": areas}, "areas": {"areas": areas}}.get(cmd, {})
        self.refused = bool(daemon.core.live.session.refusal)
        if behind_a_job:
            daemon.core.worker.free.clear()
            daemon.send("use", mapper="linear")
        assert daemon.send(cmd, **keys)["ok"] == bool(before or cmd != "end_trial")
        wanted = {"trial": {"id": 7, "start": daemon.t}, "areas": before}.get(cmd)
        assert daemon.ask("status")["trial"] == wanted
        daemon.run(daemon.core.worker.free.set)
        self.check()

    @rule(behind_a_job=st.booleans())
    def glance(self, behind_a_job):
        """Looks at anchor areas may change the mapper, but never whether it is trusted."""
        daemon, doubtful = self.daemon, self.daemon.ask("status")["doubtful"]
        dots = [{"name": str(at), "circle": [*at, 0.5], "anchor": True} for at in FIVE]
        self.do("areas", areas=dots)
        if behind_a_job:
            daemon.core.worker.free.clear()
        for x, y in FIVE[:3]:
            daemon.look(x + 0.01, y, 0.4)
        daemon.ask("areas", areas=[])
        daemon.look(0.7, 0.3, 0.4)
        daemon.run(daemon.core.worker.free.set)
        assert daemon.ask("status")["doubtful"] == doubtful
        self.check()

    @rule(back=st.integers(0, 6))
    def use(self, back):
        if self.owners:
            self.do("use", id=list(self.owners)[-1 - back % len(self.owners)])

    @rule(who=st.sampled_from([0, 1, None]), behind_a_job=st.booleans())
    def participant(self, who, behind_a_job):
        """Behind a job, it and its marker wait while the last person's refit is under way."""
        daemon, self.people = self.daemon, self.people + 1
        person = f"unlabelled-{self.people}" if who is None else f"person-{who}"
        self.refused = bool(daemon.core.live.session.refusal)
        if behind_a_job:
            daemon.core.worker.free.clear()
            daemon.send("use", mapper="linear")
        daemon.marker(
            json.dumps({"cmd": "participant", "label": None if who is None else person}).encode()
        )
        daemon.marker(f"trial of {person}.".encode())
        daemon.look(0.5, 0.5, LOOK_S)
        daemon.run(daemon.core.worker.free.set)
        self.listen()
        if person != self.person:
            self.shifts += 1
        self.person, self.missed, self.held = person, False, False
        self.check()

    @rule(shift=st.sampled_from([0, 0.3, -0.3]), reconnects=st.booleans())
    def disturb(self, shift, reconnects):
        self.daemon.shift[0] = shift
        if reconnects:
            self.daemon.epoch += 1
            self.shifts += 1
            self.missed = False
        self.daemon.look(0.5, 0.5, LOOK_S)
        self.check()

    @rule(window_ms=st.sampled_from([[100, 300], [700, 1800]]))
    def reload(self, window_ms):
        source = {key: SETTINGS[key] for key in ("rate_hz", "median_samples")}
        config = make_config(Path(self.folder.name), calibration={"window_ms": window_ms}, **source)
        self.daemon.run(self.daemon.core.reload, config)
        self.check()

    @rule()
    def crash(self):
        before = self.daemon.ask("status")
        self.daemon.crash()
        self.daemon.t += 2
        self.daemon.start()
        self.shifts += 1
        self.missed = False
        self.borrowed = {(self.person, self.active)}
        self.daemon.look(0.5, 0.5, LOOK_S)
        after = self.daemon.ask("status")
        assert all(before[key] == after[key] for key in ("participant", "mapper", "trial"))
        assert bool(before["recording"]) == bool(after["recording"])
        self.check()

    def teardown(self):
        with self.folder:
            if sys.exception() is None:
                self.check_recordings()
            else:
                self.daemon.crash()  # Any further failure would hide the one being shrunk.

    def check_recordings(self):
        daemon, live = self.daemon, self.daemon.core.live.session
        daemon.look(0.5, 0.5, LOOK_S)
        own, lab = daemon.ask("record", on=False)["recording"], self.finish_lab()
        daemon.core.hub.sinks.clear()
        daemon.stop()
        for path in filter(None, (own, lab)):
            *_, (_, read_back) = moments(Recording(path).facts())
            assert plain(read_back.own_part()) == plain(live.own_part())
            assert all(plain(live.mappers[key]) == plain(m) for key, m in read_back.mappers.items())
        for path, person in self.files.items():
            self.check_file(Path(path).read_bytes(), person)
        self.check_refit(lab)

    def check_file(self, data, person):
        others = {f"person-{n}" for n in (0, 1)} | {
            f"unlabelled-{n + 1}." for n in range(self.people)
        }
        assert [other for other in others - {person, f"{person}."} if other.encode() in data] == []
        fits = (m for m, owner in self.owners.items() if owner != person)
        assert not any(f'"samples":"{mapper}"'.encode() in data for mapper in fits)

    def check_refit(self, path):
        try:
            refit = Refitted(path)
        except GazedError as error:
            assert "no whole calibration" in str(error) or "was refused" in str(error)
        else:
            assert sum(len(block["t"]) for block in refit.blocks()) == len(self.daemon.gaze)
            assert all(row.duration_s >= 0 for row in experiment_events(refit))


@pytest.mark.parametrize("shard", range(SHARDS))
def test_random_sessions(shard):
    explore(Sessions, sessions=40, steps=16, shard=shard)
