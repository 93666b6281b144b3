"""Recording format 1, which has the daemon's messages but no facts. Nothing else knows of it.

A command was recorded even if it failed, so each is believed only once its outcome shows. Trust is
worked out afresh from the measurements.
"""

import heapq
import json
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any
from xml.etree.ElementTree import Element

import msgspec
import numpy as np
from msgspec.structs import replace

from gazed.calibration.validation import judged
from gazed.drift.anchoring import Effect
from gazed.drift.looks import Look
from gazed.formats.schema import Setup
from gazed.geometry.angles import Floats
from gazed.mapping.mapper import Definition
from gazed.profiles import FitSettings
from gazed.protocol.results import AnchorOutcome, Body, CheckResult, Measurement, Result
from gazed.samples import MAX_VALUE
from gazed.session import facts
from gazed.session.apply import apply
from gazed.session.records import MapperRecord, Person, Shift
from gazed.session.state import Session

_SLIPPED = "The signal had shifted, and the mapper now follows it."
"""How format 1 told of a slip."""
_RECORDS: dict[str, type] = {
    "calibration.result": Result,
    "calibration.validation": Measurement,
    "calibration.anchor": AnchorOutcome,
    "calibration.check": CheckResult,
}
_TOLD_ELSEWHERE = {"x": 0.0, "y": 0.0, "limit_deg": 0.0}
"""Keys that such a message may lack, since its window or the set-up has them."""
_CAUSES: dict[Any, facts.Cause] = {"finish": "calibrated", "undo": "undone", "use": "refitted"}
_KEYS = {
    "event.fixation": "x y",
    "event.saccade": "x y",
    "event.pursuit": "x y",
    "event.blink": "x y",
    "calibration.state": "collecting",
    "calibration.target": "",
    "calibration.result": "mapper accepted",
    "calibration.validation": "mapper",
    "calibration.anchor": "mapper",
    "calibration.check": "mapper",
    "calibration.mapper": "mapper",
    "calibration.search": "",
    "calibration.window": "x y start end purpose",
    "command": "cmd",
    "command.error": "",
    "config": "",
    "marker": "text",
}
"""Every topic, and the keys that exports take from its messages."""


def decode(text: bytes) -> Body | None:
    """The message, or None if it is plainly damaged. There is no checksum to tell by."""
    try:
        message = msgspec.json.decode(text, type=Body)
        if message["topic"] in _RECORDS:
            msgspec.convert(_TOLD_ELSEWHERE | message, _RECORDS[message["topic"]])
        if message["topic"] == "calibration.mapper":
            _result_of(message)
            _definition_of(message)
        keys = _KEYS[message["topic"]].split()
        if message["topic"].startswith("event.") and message["phase"] != "start":
            if message["phase"] != "end":
                return None
            keys += ["aborted", "duration_s"]
        return message if message.keys() >= set(keys) and abs(message["t"]) < MAX_VALUE else None
    except (msgspec.DecodeError, ValueError, LookupError, TypeError):
        return None


def with_scene(setup: Setup, header: Element) -> Setup:
    """The set-up, with whether its screen is a scene camera's image.

    LabRecorder's file has no configuration to say so, but such an image was put a metre away.
    """
    if config := json.loads(header.findtext("configuration") or "{}"):
        return replace(setup, scene=bool(config["scene"]))
    measured = all(side == round(side, 1) for side in setup.screen.size_mm)
    return replace(setup, scene=setup.screen.distance_mm == 1000 and not measured)


def migrate(
    messages: Iterable[Body], participant: Body, setup: Setup, raw: Iterable[dict[str, Floats]]
) -> list[facts.Fact]:
    """The facts that a recording would have had, from its messages and its raw samples."""
    reader = _Reader(setup)
    if any(participant.values()):
        reader.read(0.0, {"topic": "command", "cmd": "participant", "t": 0.0} | participant)
    changes = ((change["t"], change) for change in _signal_changes(raw))
    for t, message in heapq.merge(changes, _dated(messages), key=itemgetter(0)):
        reader.read(t, message)
    return reader.facts


def _dated(messages: Iterable[Body]) -> Iterator[tuple[float, Body]]:
    """Yield each message after the time when it came. A command's own may be far from that."""
    t = 0.0
    for m in messages:
        if m["topic"].startswith("calibration.") or m.get("cmd") == "participant":
            t = max(t, m["t"])
        yield t, m


def _signal_changes(raw: Iterable[dict[str, Floats]]) -> Iterator[Body]:
    """Yield a message for each restart of the daemon and each new epoch of the signal."""
    seq, epoch = -1.0, None
    for block in raw:
        if epoch is None:
            epoch = block["epoch"][0]
            yield {"topic": "epoch", "t": 0.0, "seq": -1, "epoch": epoch}
        restarts = np.diff(block["seq"], prepend=seq) < 0
        for row in np.flatnonzero(restarts | (np.diff(block["epoch"], prepend=epoch) != 0)):
            about = {key: block[key][row].item() for key in ("t", "seq", "epoch")}
            yield about | {"topic": "restart" if restarts[row] else "epoch"}
        seq, epoch = block["seq"][-1], block["epoch"][-1]


class _Reader:
    def __init__(self, setup: Setup) -> None:
        self.facts: list[facts.Fact] = []
        self._session, self._t = Session.new(0.0), 0.0
        self._delay_s, self._device = setup.screen_delay_ms / 1000, setup.source
        self._command: Body = {"cmd": None}
        self._open = self._finished = facts.Collected("calibration", None, 0.0, ())
        self._changes: list[float] = []
        """When something appeared or disappeared during the open collection."""
        self._path: list[tuple[float, float, float]] = []
        self._collections: dict[str | None, str | None] = {}
        self._look: Look | None = None
        self._last_swap: Body = {"epoch": None, "seq": -1}
        self._swap_before = self._last_swap
        """The last two messages of `calibration.mapper`."""
        self._early_validation: Body | None = None

    def read(self, t: float, m: Body) -> None:
        self._t, cmd, session = t, self._command["cmd"], self._session
        limit_deg = self._device["error_limit_deg"]
        match m["topic"]:
            case "restart":
                fresh = replace(Session.new(m["t"]), epoch=int(m["epoch"]))
                self._enter(facts.Snapshot(fresh), m)
                self._command = {"cmd": None}
            case "epoch":
                self._enter(facts.Shifted(Shift(m["t"], "signal"), int(m["epoch"])), m)
            case "config":
                self._delay_s = m["config"]["screen_delay_ms"] / 1000
                self._device = m["config"]["source"]
            case "command":
                self._obey(m)
            case "calibration.state" if m["collecting"]:
                redo = replace(self._finished, redoes=self._finished.id, discarded=())
                fresh_pass = facts.Collected(m["collecting"], None, 0.0, ())
                self._open = replace(redo if cmd == "discard" else fresh_pass, began=self._t)
                self._enter(facts.Began(m["collecting"]))
                self._changes = []
                if cmd == "discard":
                    self._discard(self._command)
            case "calibration.state" if session.collecting:
                self._close(finished=cmd == "finish")
            case "calibration.window":
                self._window(m)
            case "calibration.mapper":
                self._swap(m)
            case "calibration.result" if cmd in ("finish", "use") and not session.collecting:
                if cmd == "finish":
                    self._collections.setdefault(m["mapper"], self._finished.id)
                if not m["accepted"]:
                    self._enter(facts.FitRefused(msgspec.convert(m, Result), refit=cmd == "use"))
            case "calibration.validation" if session.active:
                start = min((look.start for look in self._finished.looks), default=m["t"])
                about = (start, self._finished.id) if cmd == "finish" else (0.0, None)
                measured, notes = msgspec.convert(m, Measurement), m.get("notes", ())
                figures = judged(measured, limit_deg, t=m["t"], mapper=m["mapper"], notes=notes)
                self._enter(facts.Validated(figures, *about))
            case "calibration.validation":
                self._early_validation = m
            case "calibration.check" if self._look:
                known = {"x": self._look.x, "y": self._look.y, "limit_deg": limit_deg}
                check = msgspec.convert(known | m, CheckResult)
                self._enter(facts.Checked(self._look, check.median_offset_deg, limit_deg, check))
            case "calibration.anchor" if self._look:
                self._anchor(m, self._look, limit_deg)

    def _enter(self, fact: facts.Fact, at: Body | None = None) -> None:
        fact = replace(fact, t=self._t, seq=int(at["seq"]) if at else -1)
        self.facts.append(fact)
        self._session = apply(self._session, fact)

    def _obey(self, m: Body) -> None:
        shown, collecting = m["t"] + self._delay_s, self._session.collecting
        if m["cmd"] == "participant":
            label = None if m.get("label") is None else str(m["label"])
            if collecting:
                self._close(finished=False)
            self._enter(facts.Seated(Person(label or repr(m["t"]), label), m.get("task")))
        elif m["cmd"] == "record" and m.get("task") and m.get("on", True):
            self._enter(facts.Tasked(m["task"]))
        elif m["cmd"] == "discard" and collecting:
            self._discard(m)
        elif collecting and (m["cmd"] == "hide" or m.get("moving")):
            self._changes.append(shown)
            if m["cmd"] == "target":
                self._path.append((shown, m["x"], m["y"]))
        if m["cmd"] not in ("show", "target"):
            self._command = m

    def _window(self, m: Body) -> None:
        look = Look(m["x"], m["y"], m["start"], m["end"], m.get("onset"))
        if m["purpose"] in ("anchor", "check"):
            self._look = look
        else:
            # A window that a late marker cut short was recorded again.
            others = (o for o in self._open.looks if replace(o, end=look.end) != look)
            self._open = replace(self._open, looks=(*others, look))
            if look.onset is not None:
                self._changes.append(look.onset)

    def _discard(self, m: Body) -> None:
        looks = self._open.looks
        there = tuple(look for look in looks if look.is_at(m["x"], m["y"]))
        kept = tuple(look for look in looks if look not in there)
        self._open = replace(self._open, looks=kept, discarded=self._open.discarded + there)

    def _close(self, finished: bool) -> None:
        looks = []
        for look in sorted(self._open.looks, key=lambda look: look.start):
            later = (t for t in self._changes if look.onset is not None and t > look.onset)
            looks.append(replace(look, gone=look.gone or min(later, default=None)))
        done = replace(
            self._open,
            id=f"collection-{len(self.facts)}" if finished and (looks or self._path) else None,
            looks=tuple(looks),
            path=tuple(sorted([*self._open.path, *self._path])),
            device=FitSettings(
                error_limit_deg=self._device["error_limit_deg"], prior=self._device["prior"]
            ),
        )
        if finished:
            self._finished = done
        self._path = []
        self._enter(done)

    def _swap(self, m: Body) -> None:
        self._swap_before, self._last_swap = self._last_swap, m
        cmd, session, mapper_id = self._command["cmd"], self._session, m["mapper"]
        if m["why"] == "the screen has changed":
            self._enter(facts.Shifted(Shift(self._t, "screen"), session.epoch), m)
        if mapper_id in (None, session.active and session.active.id) and cmd != "use":
            return
        if mapper_id is None or (cmd == "anchor" and self._look and m.get("anchor") == mapper_id):
            return
        if (label := m.get("participant")) and not session.person.known:
            self._enter(facts.Named(Person(label, label)))
        person, samples = self._session.person, m.get("samples", mapper_id)
        if cmd == "finish":
            self._collections.setdefault(samples, self._finished.id)
        record = self._session.find(mapper_id) or self._record(m, self._collections.get(samples))
        if record.owner != person or label not in (None, person.label):
            record = record.lent_to(person)
        cause = "chosen" if mapper_id == self._command.get("id") else _CAUSES.get(cmd, "chosen")
        cause = "improved" if "search" in m["why"] and cmd != "use" else cause
        undoes = session.active.anchor_look if session.active and cause == "undone" else None
        self._enter(facts.Activated(record, cause, undoes), m)
        if early := self._early_validation:
            self._early_validation = None
            self.read(self._t, early)

    def _record(self, m: Body, samples: str | None) -> MapperRecord:
        fit, report = m.get("fit", m["mapper"]), _result_of(m)
        active = self._session.active
        inherited = active.flaw if active and samples and active.samples == samples else None
        return MapperRecord(
            m["mapper"],
            m["why"],
            m["t"],
            self._session.person,
            definition=_definition_of(m),
            result=report,
            samples=samples,
            fit=fit,
            anchor=m.get("anchor"),
            flaw="refused" if report and not report.accepted else inherited,
            seen_t=self._t if m["epoch"] == self._session.epoch else None,
        )

    def _anchor(self, m: Body, look: Look, limit_deg: float) -> None:
        before, swap, active = self._swap_before, self._last_swap, self._session.active
        earlier = self._session.find(active.before_anchor or "") if active else None
        if "replaces" in m and active and earlier:
            self._enter(facts.Activated(earlier, "undone", active.anchor_look), swap)
        effect = Effect.APPLIED if m.get("applied", True) else Effect.HELD_BACK
        if effect is Effect.APPLIED and ("replaces" in m or before["epoch"] != swap["epoch"]):
            effect = Effect.JUMP
        elif m.get("reason") == _SLIPPED:
            effect = Effect.SLIP
        outcome = msgspec.convert({"x": look.x, "y": look.y} | m, AnchorOutcome)
        definition = _definition_of(swap)
        fact = facts.Anchored(look, outcome.error_deg, limit_deg, outcome, effect, definition)
        self._enter(fact, swap)
        self._look = None


def _definition_of(swap: Body) -> Definition[Any] | None:
    return msgspec.convert(swap["definition"], Definition[Any]) if swap.get("definition") else None


def _result_of(swap: Body) -> Result | None:
    """Return the result of the fit that a `calibration.mapper` message goes back to."""
    if not swap.get("report"):
        return None
    about = {"t": swap["t"], "mapper": swap.get("fit", swap["mapper"])}
    return msgspec.convert(swap["report"] | about, Result)
