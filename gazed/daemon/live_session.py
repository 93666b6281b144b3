"""The live session. A fact that is entered here reaches the gaze, the topics and the recording."""

from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile

import msgspec
import numpy as np
from msgspec.structs import replace

from gazed.daemon.hub import Hub
from gazed.daemon.problems import Problems, log
from gazed.errors import GazedError
from gazed.geometry.areas import Area
from gazed.geometry.pose import to_ahead
from gazed.geometry.screen import Pair
from gazed.mapping.fixations import pair
from gazed.protocol.results import Body
from gazed.samples import Sample
from gazed.session import facts, trust, views
from gazed.session.apply import apply
from gazed.session.records import MapperRecord, Person, Shift
from gazed.session.state import Session
from gazed.session.timetable import Showing
from gazed.signal.topics import active_in


class LiveSession:
    def __init__(self, hub: Hub, problems: Problems, changed: Callable[[], None]) -> None:
        self._hub, self._problems, self._changed = hub, problems, changed
        self.session = Session.new(hub.now())
        self._latest = facts.Fact(t=self.session.run, seq=0)
        self.last_used: dict[tuple[Person, str | None], str] = {}
        """For each person and fit, the mapper that was last in use, with whatever anchors."""
        self._published: Body = {"trial": None, "areas": ()}
        self.on_display: Callable[[Sequence[Area], float], None]
        hub.on_new_epoch = self._note_shift
        hub.bound_at = self._bound_at

    def require_active(self) -> MapperRecord:
        if self.session.active is None:
            raise GazedError(
                "There is no mapper yet. Calibrate first, or bring one back with `use`."
            )
        return self.session.active

    def enter(self, fact: facts.Fact) -> None:
        """Apply, record and announce a fact. Any swap of mapper falls between two samples."""
        hub, pipeline = self._hub, self._hub.pipeline
        before = self.session
        fact = replace(fact, t=max(hub.sample_now(), self._latest.t), seq=pipeline.next_seq)
        after = apply(before, fact)
        if (active := active_in(after, pipeline.active)) is None:
            hub.end_events()
        if active is not pipeline.active:
            pipeline.install(active)
        self.session = after
        self._latest = fact
        if after.active:
            self.last_used[after.person, after.active.fit] = after.active.id
        hub.epoch = after.epoch
        hub.record(*_stored(fact))
        if isinstance(fact, facts.Seated):
            hub.activity.clear()
        elif after.active is not before.active or after.hazards != before.hazards:
            hub.activity.note_bounds(fact.t, before.bound, after.bound)
        for topic, body in views.messages(fact, before, after):
            if topic == "calibration.mapper":
                why = body["why"]
                log.info("Mapper %s: %s.", body["mapper"] or "cleared", why, extra={"part": why})
            hub.message(topic, {"t": fact.t} | body, unpublished="definition")
        if after.changes is not before.changes:
            self._announce_display(before, fact.t)
        self._problems.set("person", views.person_problem(after))
        self._problems.set("gaze", trust.problem(after, fact.t))
        self._changed()

    def display(self) -> None:
        """Have the session's areas watched afresh, as a pipeline needs that was configured anew."""
        for showing in self.session.showings_from(self._hub.sample_now()):
            self._show(showing)

    def _announce_display(self, before: Session, t: float) -> None:
        """Pass on all that is on display from `t`, from where it differs from what was planned."""
        planned, coming = before.showings_from(t), self.session.showings_from(t)
        news = list(dropwhile(lambda showing: showing in planned, coming))
        if not news and len(coming) < len(planned):  # What was dated ahead has been dropped.
            news = [coming[-1]]
        for showing in news:
            self._show(showing)
            shown = {"trial": showing.trial, "areas": showing.areas}
            if shown != self._published:
                self._published = shown
                # It is not recorded, since the facts have all of it.
                self._hub.publisher.message("trial", {"t": showing.start or t} | shown)

    def _show(self, showing: Showing) -> None:
        trial_id = showing.trial.id if showing.trial else None
        self._hub.pipeline.crossings.show(showing.start, showing.areas, trial_id, showing.trial)
        if reading := self._hub.reading:
            reading.show(showing)
        self.on_display(showing.areas, showing.start)

    def greeting(self, fresh: bool = False) -> Iterator[views.TopicMessage]:
        """The state so far. Unless `fresh` it is dated by its last change, as its repeats are."""
        session = self.session
        t, seq = self._latest.t, self._latest.seq
        if fresh:
            t, seq = self._hub.sample_now(), self._hub.pipeline.next_seq
        if session.person.known:
            who = {"label": session.person.label, "task": session.task}
            yield "command", {"t": t, "cmd": "participant"} | who
        for topic, body in views.greeting(session, seq):
            yield topic, {"t": t} | body
        yield _stored(facts.Snapshot(session.own_part(), t=t, seq=seq))

    def _bound_at(self, t: float, place: Pair) -> float | None:
        """The bound at a place on the screen."""
        pipeline = self._hub.pipeline
        if pipeline.lacks_reflections:
            return None
        if pipeline.stage is None:
            return views.bound_deg(self.session, t, place)
        pose = pipeline.stage.log.at(np.array([t]))
        ahead = to_ahead(np.array([place]), pose, pipeline.crossings.screen)[0]
        return views.bound_deg(self.session, t, pair(ahead) if np.isfinite(ahead).all() else None)

    def _note_shift(self, first: Sample) -> None:
        self.enter(facts.Shifted(Shift(first.t, "signal"), first.epoch))


def _stored(fact: facts.Fact) -> views.TopicMessage:
    body = msgspec.to_builtins(fact)
    return body["topic"], body
