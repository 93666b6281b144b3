"""An XDF recording as a tracker: the same samples, in the same reads, through the same mappers."""

import asyncio
import math
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator

import msgspec
import numpy as np
from msgspec.structs import replace

from gazed.drift.evidence import KnownFixation
from gazed.drift.hazards import Hazard
from gazed.drift.looks import Look
from gazed.formats.recording import Recording
from gazed.formats.schema import LOST
from gazed.geometry.pose import POSE_CHANNELS, Pose
from gazed.protocol.results import Body
from gazed.samples import STRAIGHT_AFTER_S, Sample
from gazed.session.apply import display_changes
from gazed.session.facts import Fact, TrialFact
from gazed.session.state import Session
from gazed.session.timetable import DisplayChange
from gazed.sources.driver import Feed
from gazed.sources.replay.pacing import Pacer, ReplayDriver, ReplaySettings

BLOCK_ROWS = 256
"""Few enough to decode between two reads."""
OVERDUE_S = 2.0
SHORTEST_SILENCE_S = 0.1
_NOT_TAKEN = ("device", "driver", "delay_ms", "finds_rate")
"""The recorded times have the delay taken off already, and the recorded rate is the true one."""


class RecordingSettings(ReplaySettings, kw_only=True, frozen=True):
    name: str | None = None
    """The daemon's `[lsl] name`, where the file has the streams of several."""


class RecordingReplay(ReplayDriver[RecordingSettings]):
    Settings = RecordingSettings

    @classmethod
    def complete(cls, settings: RecordingSettings) -> RecordingSettings:
        setup = Recording(settings.file, settings.name).setup
        recorded = setup.settings()
        keys = {key: getattr(recorded, key) for key in setup.source if key not in _NOT_TAKEN}
        return replace(settings, **keys)

    def __init__(self, settings: RecordingSettings) -> None:
        super().__init__(settings)
        self._recording = Recording(settings.file, settings.name)
        self.screen = self._recording.screen
        self._moments = self._recording.moments
        self._markers = self._recording.about("marker")
        self._recording.poses  # noqa: B018  A file that lacks them is refused now.
        self._silences = _silences(self._recording)

    async def run(self, feed: Feed) -> None:
        moments, markers = deque(self._moments), deque(self._markers)
        pacer = None
        seq, last_t = -1, -math.inf
        shown = session = Session.new(0.0)
        poses = self._poses()
        pose = next(poses, None)
        for read in self._reads():
            first, before = read[0], session
            pacer = pacer or Pacer(first.t, self.settings.speed)
            await pacer.until(read[-1].t)
            if first.seq < seq:
                session = Session.new(first.t)  # The daemon was restarted.
            while moments and _is_due(moments[0].fact, first):
                moment = moments.popleft()
                session = moment.session
                for change in display_changes(shown, moment):
                    is_command = isinstance(moment.fact, TrialFact)
                    t = change.t if is_command else max(change.t, first.t)
                    self.playback.command(_command_of(change), t + pacer.shift_s)
                    await asyncio.sleep(0)  # in which it is carried out
                shown = session
            silent = bisect_right(self._silences, last_t) < bisect_left(self._silences, first.t)
            if silent or first.seq != seq:
                self.playback.interrupt()
            if first.seq != seq or _trust_of(session) != _trust_of(before):
                self.playback.restore(_later(session, pacer.shift_s), first.seq)
            while pose and _is_due(pose, first):
                self.playback.pose(replace(pose, t=pose.t + pacer.shift_s))
                pose = next(poses, None)
            while markers and markers[0]["t"] <= read[-1].t:
                marker = markers.popleft()
                mark = marker.get("keys", {}) | {"cmd": "mark", "text": marker["text"]}
                self.playback.command(mark, marker["t"] + pacer.shift_s)
            seq, last_t = read[-1].seq + 1, read[-1].t
            for sample in read:
                sample.t += pacer.shift_s
            feed.samples(read)

    def _poses(self) -> Iterator[Pose]:
        for block in self._recording.stream("pose", BLOCK_ROWS):
            rows = np.column_stack([block[label] for label in ("t", "tags", "seq", *POSE_CHANNELS)])
            for t, tags, seq, *values in rows[np.isfinite(rows[:, :3]).all(axis=1)].tolist():
                yield Pose(t, tuple(values), int(tags), int(seq))

    def _reads(self) -> Iterator[list[Sample]]:
        recording, read = self._recording, list[Sample]()
        for block in recording.stream("raw", BLOCK_ROWS):
            samples = recording.samples(block, recording.rows(block))
            for sample, first in zip(samples, block["first"].tolist(), strict=True):
                if read and (first or sample.seq != read[-1].seq + 1):
                    yield read
                    read = []
                read.append(sample)
        if read:
            yield read


def _command_of(change: DisplayChange) -> Body:
    """Return what the experiment said. No area is an anchor, since the mappers have those."""
    areas = [replace(area, anchor=False) for area in change.areas]
    command = {"cmd": change.command, "areas": msgspec.to_builtins(areas)}
    if change.trial:
        return change.trial.variables | command | {"id": change.trial.id}
    if change.command == "end_trial":
        return (change.variables or {}) | {"cmd": "end_trial"}
    return command


def _silences(recording: Recording) -> list[float]:
    """The times of `lost` gaze that stood for a silence, and not for a sample."""
    found: list[float] = []
    for block in recording.stream("fast"):
        pause = np.diff(block["t"], append=math.inf) > SHORTEST_SILENCE_S
        pause |= np.diff(block["t"], prepend=-math.inf) < 2 * STRAIGHT_AFTER_S
        found += block["t"][pause & (block["state"] == LOST)].tolist()
    return found


def _trust_of(session: Session) -> tuple[object, ...]:
    """All that decides gaze, its state and its bound."""
    active = session.active
    return active and (active.id, active.evidence), session.trusted_epoch, session.hazards


def _later(session: Session, by_s: float) -> Session:
    """The session with its bound on the replay's clock, since a bound grows with time."""

    def hazard_later(hazard: Hazard) -> Hazard:
        return replace(hazard, since=hazard.since + by_s)

    def fixation_later(known: KnownFixation) -> KnownFixation:
        look = known.look
        return replace(known, look=Look(look.x, look.y, look.start + by_s, look.end + by_s))

    session = replace(session, hazards=tuple(map(hazard_later, session.hazards)))
    if (active := session.active) is None or active.forecast is None:
        return session
    knots = tuple(replace(knot, t=knot.t + by_s) for knot in active.forecast.knots)
    gain, suspicion = active.evidence.gain, active.evidence.suspicion
    evidence = replace(
        active.evidence,
        fixations=tuple(map(fixation_later, active.evidence.fixations)),
        gain=replace(gain, since=gain.since + by_s) if gain else None,
        suspicion=hazard_later(suspicion) if suspicion else None,
    )
    forecast = replace(active.forecast, knots=knots)
    return replace(session, active=replace(active, forecast=forecast, evidence=evidence))


def _is_due(fact: Fact | Pose, sample: Sample) -> bool:
    """Whether a fact or pose is to be played before this sample.

    Their numbers decide, and their times where a number is not in the file or starts again.
    """
    age_s = sample.t - fact.t
    if fact.seq == sample.seq:
        return age_s > -OVERDUE_S
    return age_s > (0 if fact.seq < sample.seq else OVERDUE_S)
