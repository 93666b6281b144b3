"""A recording's collections and known fixations, cut again from its raw samples."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gazed.calibration.collection import Collection, Gathered, Window, check_window
from gazed.drift.looks import Look
from gazed.errors import GazedError
from gazed.formats.disk_list import DiskList
from gazed.formats.recording import Recording
from gazed.geometry.angles import Floats
from gazed.mapping.rows import Rows
from gazed.samples import PER_EYE
from gazed.session import facts
from gazed.signal.history import History, packed

_GUESS_HZ = 100
"""Inferred anchors can fill a whole recording, so fewer of their samples are kept."""


class RecordedHistory(History):
    """The history of a recording: only the intervals that will be asked for."""

    def __init__(self, recording: Recording, window_ms: tuple[float, float] | None) -> None:
        if window_ms:
            check_window(window_ms)
        eyes = len(recording.eye_labels) // PER_EYE
        super().__init__(eyes, bool(recording.glint_labels), bool(recording.pupil_labels))
        self._window_ms, self._rate_hz = window_ms, recording.device["rate_hz"]
        self.poses = recording.poses
        happened = [fact for fact, _ in recording.moments]
        first_t = next(recording.stream("raw", 1))["t"][0]
        self.collections = [
            fact
            for fact in happened
            if isinstance(fact, facts.Collected) and fact.id and _intervals(fact, None)
            if min(_intervals(fact, None))[0] >= first_t
        ]
        """Those that were finished, and are in the file whole."""
        if all(fact.purpose != "calibration" for fact in self.collections):
            raise GazedError(
                f"{recording.path} holds no whole calibration to fit again: start recording "
                "before calibrating. The daemon also keeps each calibration's samples as a CSV "
                "file in its [storage] directory, which `gazed fit` takes."
            )
        spans = [span for fact in self.collections for span in _intervals(fact, window_ms)]
        known = (f.look for f in happened if isinstance(f, facts.Anchored | facts.Checked))
        spans += [(look.start, look.end) for look in known]
        guesses = (g for f in happened if isinstance(f, facts.Inferred) for g in f.guesses)
        is_known = _within(spans)
        is_guessed = _within([(guess.look.start, guess.look.end) for guess in guesses])
        step = max(1, int(self._rate_hz // _GUESS_HZ))
        self._rows, self._last_t = DiskList(), list[float]()
        for block in recording.stream("raw"):
            t = block["t"]
            inside = is_known(t) | (is_guessed(t) & (block["seq"] % step == 0))
            if rows := recording.rows(block)[inside & (block["late"] == 0)]:
                self._rows.append(packed(rows))
                self._last_t.append(rows.t[-1])

    def between(self, start: float, end: float) -> Rows:
        parts = self._rows.parts(
            bisect_left(self._last_t, start), bisect_left(self._last_t, end) + 1
        )
        return self._cut(parts, start, end)

    def fixation(self, look: Look) -> Rows:
        return Window(look, self.between(look.start, look.end)).rows()

    def gather(self, fact: facts.Collected) -> Gathered:
        collection = Collection(fact.purpose, (0, 0), self, self._rate_hz)
        for look in fact.looks:
            collection.add(look.within(self._window_ms) if self._window_ms else look)
        collection.path = list(fact.path)
        collection.cut(np.inf)
        return collection.gather()

    def last_calibration(self) -> tuple[facts.Collected, Gathered, Gathered | None]:
        """The last calibration that has samples, those samples, and its last validation's."""
        validation, failure = None, None
        for fact in reversed(self.collections):
            try:
                if fact.purpose == "calibration":
                    return fact, self.gather(fact), validation
                validation = validation or self.gather(fact)
            except GazedError as error:
                failure = failure or error
        raise GazedError(str(failure))


def _within(spans: list[tuple[float, float]]) -> Callable[[Floats], NDArray[np.bool_]]:
    starts, ends = np.sort(np.reshape([s for s in spans if s[0] < s[1]], (-1, 2)), axis=0).T
    return lambda t: np.searchsorted(starts, t, "right") > np.searchsorted(ends, t, "right")


def _intervals(
    fact: facts.Collected, window_ms: tuple[float, float] | None
) -> list[tuple[float, float]]:
    looks = (look.within(window_ms) if window_ms else look for look in fact.looks)
    path = [(fact.path[0][0], fact.path[-1][0])] if fact.path else []
    return path + [(look.start, look.end) for look in looks]
