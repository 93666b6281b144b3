"""Calibrate a recording again, with another mapper or window and with anchors in hindsight."""

from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gazed.angles import Floats
from gazed.calibration.calibration import Calibration
from gazed.calibration.collection import Gathered, Window
from gazed.calibration.fit import calibrate
from gazed.calibration.hindsight import Hindsight
from gazed.calibration.validation import validate
from gazed.errors import GazedError
from gazed.mapping.kinds import find_kind
from gazed.mapping.mapper import EyeMap, Mapper, combine
from gazed.mapping.polynomial import Polynomial
from gazed.storage.attempts import Attempts, Pass
from gazed.storage.recording import Block, Message, Recording
from gazed.storage.schema import BLINK, DOUBTFUL, LOST, OK, mapper_code
from gazed.storage.table import Table

_ONE_EYE = ([1, 1, np.nan, np.nan], [np.nan, np.nan, 1, 1])

_AS_IS = EyeMap(Polynomial((0, 1) + (0,) * 8, (0, 0, 1) + (0,) * 7), centre=(0, 0), scale=(1, 1))


class _Fit:
    """One calibration, and the gaze that it gives in each epoch of the signal."""

    def __init__(self, mapper_id: str, calibration: Calibration, mapper: Mapper[Any], epoch: int):
        self.id, self.mapper, self._calibration, self._epoch = mapper_id, mapper, calibration, epoch
        self.report = calibration.report()
        self._checked: set[int] = set()
        self._drifts: dict[int, tuple[Hindsight, float]] = {}
        self._disparities = np.zeros((2, 2))
        self.inherited: list[Window] = []

    def brought_back(self, anchors: list[Window]) -> "_Fit":
        """The same fit after a `use`: it knows these anchors, and not those that were left."""
        again = _Fit(self.id, self._calibration, self.mapper, self._epoch)
        again.inherited = anchors
        return again

    def is_like(self, other: "_Fit | None") -> bool:
        return other is not None and other.id == self.id

    def learn(self, anchors: list[Window], passed_checks: list[Window]) -> None:
        """An anchor says nothing about the other side of a shift, so each side is learnt apart."""
        # A check that passes after an anchor says nothing about whether there was a shift.
        anchored = {epoch: t[0] for t, _, _, epoch in reversed(list(_fixations(anchors)))}
        self._checked = {
            epoch
            for t, _, _, epoch in _fixations(passed_checks)
            if t[0] < anchored.get(epoch, np.inf)
        }
        sides: dict[int, list[tuple[Floats, Floats, Floats, bool]]] = {self._epoch: []}
        for t, eye, target, epoch in _fixations(anchors):
            side = max(sides) if epoch in self._checked else epoch
            shifted = side not in sides
            sides.setdefault(side, []).append((t, eye, target, shifted))
        for side, windows in sides.items():
            # The shift came where the epoch began, so its first anchor holds back to there.
            earliest_t = -np.inf if side == self._epoch else windows[0][0][-1]
            self._drifts[side] = (self._calibration.hindsight(windows), earliest_t)

    def trusts(self, epoch: int) -> bool:
        return epoch in self._drifts or epoch in self._checked

    def predict(self, t: Floats, eye: Floats, epoch: int) -> list[Floats]:
        """The gaze, and then each eye's own if there are two."""
        side = max((side for side in self._drifts if side <= epoch), default=self._epoch)
        drift, earliest_t = self._drifts[side]
        t = np.maximum(t, earliest_t)
        if eye.shape[1] == 2:
            return [drift.predict(t, eye)]
        each = np.array([drift.predict(t, eye * mask) for mask in _ONE_EYE])
        gaze, seen = combine(each, self.mapper.weights), np.isfinite(each[..., 0])
        both = seen.all(axis=0)
        # As live: an eye on its own is moved by its usual distance from the mean, to make no jump.
        for number, own in enumerate(each):
            if both.any():
                self._disparities[number] = np.median((gaze - own)[both], axis=0)
            gaze[seen[number] & ~both] += self._disparities[number]
        return [gaze, *each]


def _fixations(windows: list[Window]) -> Iterator[tuple[Floats, Floats, Floats, int]]:
    for window in windows:
        if window.samples and len(t := window.samples.t):
            target = np.broadcast_to((window.x, window.y), (len(t), 2))
            yield t, window.samples.eye, target, int(window.samples.epoch[0])


class Refitted(Recording):
    """A recording whose gaze, calibration results and validations are computed afresh.

    Each calibration applies from its own start until the next that is accepted. Where the
    calibration in use is not in the file, or its refit is refused, the live gaze stays.
    """

    def __init__(
        self,
        path: Path | str,
        name: str | None = None,
        mapper: str = "auto",
        window_ms: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(path, name)
        find_kind(mapper)  # A misspelt kind is one error, and not a refusal of each calibration.
        attempts = Attempts(self, window_ms)
        window = "a window of {:g} to {:g} ms".format(*window_ms) if window_ms else "its own window"
        self.origin = (
            f"refitted, where accepted, as {mapper} with {window} and anchors in hindsight"
        )
        self._refusals: list[str] = []
        news: list[Message] = []
        self._fits: dict[Pass | None, _Fit] = {}
        for number, attempt in enumerate(attempts.calibrations, 1):
            news += self._fit(attempt, f"refit-{number}", mapper)
        if not self._fits:
            raise GazedError(" ".join(self._refusals))
        self._switches = self._plan(attempts)
        blinks = [
            (event["t"] - event["duration_s"], event["t"])
            for event in super().events()
            if (event["topic"], event.get("aborted")) == ("event.blink", False)
        ]
        self._blink_starts, self._blink_ends = np.sort(np.reshape(blinks, (-1, 2)), axis=0).T

        for _, fit in self._switches:
            if fit:
                checks = [c for c in attempts.passed_checks if fit.is_like(self._fit_at(c.start))]
                fit.learn(fit.inherited + self._during(fit, attempts.anchors), checks)
        for attempt in attempts.validations:
            news += self._validate(attempt)
        news += [
            {"topic": "calibration.mapper", "t": t, "mapper": fit.id, "why": "refitted"}
            | {"fit": fit.id, "report": fit.report}
            for t, fit in self._switches
            if fit
        ]
        self.mapper_ids |= {mapper_code(fit.id): fit.id for fit in self._fits.values()}
        kept = filter(self._still_holds, self.messages)
        self.messages = sorted([*kept, *news], key=itemgetter("t"))

    @property
    def warnings(self) -> list[str]:
        return super().warnings + self._refusals

    def events(self) -> Iterator[Message]:
        """The live events, less the positions that the refit has overtaken."""
        for event in super().events():
            yield event | {"x": None, "y": None} if self._fit_at(event["t"]) else event

    def blocks(self) -> Iterator[Block]:
        starts = [t for t, _ in self._switches]
        for block in super().blocks():
            which = np.searchsorted(starts, block["t"], "right") - 1
            for number in np.unique(which).tolist():
                if fit := self._switches[number][1]:
                    chosen = (which == number) & (block["late"] == 0)
                    for epoch in np.unique(block["epoch"][chosen]).tolist():
                        rows = np.flatnonzero(chosen & (block["epoch"] == epoch))
                        self._map(block, rows, fit, int(epoch))
            yield block

    def _fit(self, attempt: Pass, mapper_id: str, kind: str) -> list[Message]:
        try:
            t, eye, target, epoch, notes = attempt.gather()
            fitted = calibrate(t, eye, target, screen=self.screen, mapper=kind, device=self.device)
        except GazedError as error:
            self._refusals.append(f"{mapper_id} was refused. {error}")
            return []
        if fitted.accepted and fitted.mapper:
            self._fits[attempt] = _Fit(mapper_id, fitted, fitted.mapper, epoch)
        else:
            self._refusals.append(f"{mapper_id} was refused. {' '.join(fitted.reasons)}")
        report = fitted.report()
        about = {"topic": "calibration.result", "t": attempt.end, "mapper": mapper_id}
        return [report | about | {"notes": notes + report["notes"]}]

    def _validate(self, attempt: Pass) -> list[Message]:
        if not (fit := self._fit_at(attempt.start)):
            return []
        try:
            t, eye, target, epoch, _ = attempt.gather()
        except GazedError as error:
            self._refusals.append(f"A validation was left out. {error}")
            return []
        # The gaze that is exported, anchors included, goes through a mapper that changes nothing.
        each_eye = np.hstack(fit.predict(t, eye, epoch)[-(eye.shape[1] // 2) :])
        as_is = replace(fit.mapper, eyes=tuple(mapped and _AS_IS for mapped in fit.mapper.eyes))
        figures = validate(as_is, t, each_eye, target, screen=self.screen)
        return [figures | {"topic": "calibration.validation", "t": attempt.end, "mapper": fit.id}]

    def _plan(self, attempts: Attempts) -> list[tuple[float, _Fit | None]]:
        """From when each fit applies. None reaches past a restart, where epochs begin again."""
        restarts = attempts.restarts
        switches: list[tuple[float, _Fit | None]] = [(t, None) for t in (-np.inf, *restarts)]
        for t, origin, anchors in attempts.choices:
            fit = self._fits.get(origin)
            same_run = origin and bisect_right(restarts, origin.start) == bisect_right(restarts, t)
            switches.append((t, fit.brought_back(anchors) if fit and same_run else None))
        for attempt in attempts.calibrations:
            if attempt in self._fits or attempt.accepted_live:
                switches.append((attempt.start, self._fits.get(attempt)))
        return sorted(switches, key=itemgetter(0))

    def _fit_at(self, t: float) -> _Fit | None:
        return self._switches[bisect_right(self._switches, t, key=itemgetter(0)) - 1][1]

    def _during(self, fit: _Fit, windows: list[Window]) -> list[Window]:
        return [window for window in windows if self._fit_at(window.start) is fit]

    def _still_holds(self, message: Message) -> bool:
        overtaken = ("calibration.result", "calibration.validation", "calibration.mapper")
        return message["topic"] not in overtaken or not self._fit_at(message["t"])

    def _map(self, block: Block, rows: NDArray[np.intp], fit: _Fit, epoch: int) -> None:
        t, eye = block["t"][rows], self.eye(block)[rows]
        # Live gaze follows a closing lid until it knows better. The event has the true start.
        blink = np.searchsorted(self._blink_starts, t) > np.searchsorted(self._blink_ends, t)
        blink |= block["state"][rows] == BLINK
        eye[blink] = np.nan
        columns = np.hstack(fit.predict(t, eye, epoch)).T
        for label, column in zip(("x", "y", *self.per_eye_labels), columns, strict=True):
            block[label][rows] = column
        (x, y), (left, top, right, bottom) = columns[:2], fit.mapper.area
        block["outside"][rows] = (x < left) | (x > right) | (y < top) | (y > bottom)
        block["mapper"][rows] = mapper_code(fit.id)
        seen = OK if fit.trusts(epoch) else DOUBTFUL
        block["state"][rows] = np.select([blink, np.isnan(x)], [BLINK, LOST], seen)


def tables(recording: Recording, window_ms: tuple[float, float] | None = None) -> list[Table]:
    """Each calibration that has samples, with the validations that followed it, cut to windows."""
    attempts, errors = Attempts(recording, window_ms), []
    groups: list[list[tuple[str, Gathered]]] = []
    for each in sorted(attempts.calibrations + attempts.validations, key=attrgetter("start")):
        try:
            part = each.collection.purpose, each.gather()
        except GazedError as error:
            errors.append(error)
            continue
        if part[0] == "calibration":
            groups.append([part])
        elif groups:
            groups[-1].append(part)
    if not groups:
        raise errors[-1]
    return list(map(_table, groups))


def _table(parts: list[tuple[str, Gathered]]) -> Table:
    purposes, gathered = zip(*parts, strict=True)
    t, eye, target = (np.concatenate([each[column] for each in gathered]) for column in range(3))
    phase = np.repeat(purposes, [len(each.t) for each in gathered])
    confidence = np.ones((len(t), eye.shape[1] // 2))
    return Table(t, eye, target, phase, confidence, np.ones(len(t), bool))
