"""One handler for every command, whether it came as a request, a marker or from a replay."""

import asyncio
import re
import secrets
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from gazed.daemon.arrivals import BURST, PER_SECOND, Agenda, MarkerQueue, RateLimit
from gazed.daemon.core import Core
from gazed.daemon.hub import Hub
from gazed.daemon.problems import log
from gazed.errors import GazedError
from gazed.mapping.kinds import kind_names
from gazed.outputs.zeromq import Reply
from gazed.protocol import commands
from gazed.protocol.commands import MAX_COMMAND_BYTES, MAX_MESSAGE_BYTES, Command
from gazed.protocol.decoding import command_from, decode, own_keys, without_areas
from gazed.protocol.results import Body, as_body
from gazed.session import facts, views
from gazed.session.records import Person, Shift
from gazed.session.review import LATE_S

MAX_WAITING = BURST
SOON_S = 0.25
"""An interval that ends later than this is waited for aside, so that it holds nothing up."""
CLOCKS_AGREE_S = 0.05
"""A command that is dated less far ahead than this is meant for now."""

_CHANGES_AT_ONCE = (
    commands.Participant,
    commands.Recalibrated,
    commands.Use,
    commands.Undo,
    commands.Freeze,
    commands.SetRecording,
)
"""The others say when something is shown or looked at, and so may be taken early."""
_MEANT_AS_COMMAND = re.compile(rb"""\s*\{.*?["']cmd["']\s*:""", re.DOTALL)


class _Responder:
    """Answers once. A failure that has nobody left to tell goes out on `command.error`."""

    def __init__(self, hub: Hub, reply: Reply | None) -> None:
        self._hub, self._reply = hub, reply
        self.cmd: str | None = None
        self.is_awaited = reply is not None

    def ok(self, body: Body) -> None:
        reply, self._reply = self._reply, None
        if reply:
            reply({"ok": True} | body)

    def fail(self, error: Exception) -> None:
        if not isinstance(error, GazedError):
            log.error("A command failed.", exc_info=error)
            error = GazedError(f"gazed failed at this command: {error!r}. The log has details.")
        reply, self._reply = self._reply, None
        if reply:
            reply({"ok": False, "error": str(error)})
        else:
            log.warning("A command failed. %s", error)
            self._hub.message("command.error", {"cmd": self.cmd, "error": str(error)})


class Dispatcher:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._hub = core.hub
        self._collector = core.collector
        self._limit = RateLimit()
        self._waiting: dict[asyncio.Task[None], Command] = {}
        self._agenda = Agenda(core.collector.wait_until)
        self._markers = MarkerQueue(core.hub, self._agenda)
        self._closed = False
        self.services: dict[str, Callable[[Reply], None]] = {}
        """What carries out each of `SERVICE_COMMANDS`, and gives its whole reply."""

    def request(self, message: bytes, reply: Reply) -> None:
        answer = _Responder(self._hub, reply)
        try:
            if not self._limit.allows():
                raise GazedError(f"Requests may come at {PER_SECOND} a second. Send fewer.")
            keys = decode(message)
            if (name := keys.get("cmd")) not in commands.SERVICE_COMMANDS:
                self._accept(keys, self._hub.now(), answer)
            elif len(keys) > 1:
                raise GazedError(f"`{name}` acts on the whole daemon at once, and takes no keys.")
            else:
                self.services[name](reply)
        except Exception as error:
            answer.fail(error)

    def marker(self, channels: list[bytes], t: float) -> None:
        # Bytes that are not UTF-8 stay, as escapes such as \xe4.
        text, *more = (
            each[:MAX_COMMAND_BYTES].decode(errors="backslashreplace") for each in channels
        )
        body = self._dated(text, t)
        if more:
            body["keys"] = {"channels": more}
        mapped = self._core.config().lsl.commands.get(text.strip())
        keys = mapped or self._command_in(channels[0])
        # What announces a person may be in that person's file, but never in the last one's.
        if keys and keys["cmd"] == "participant":
            self.command(keys, body["t"])
            if mapped:
                self._markers.publish(body)
            return
        if keys and not mapped:
            self._markers.record(body)
        else:
            self._markers.publish(body)
        if keys:
            self.command(keys, body["t"])

    def _dated(self, text: str, t: float) -> Body:
        """A marker from another clock is kept all the same, at the time of its arrival."""
        try:
            self._collector.check_time(t)
        except GazedError as error:
            _Responder(self._hub, None).fail(
                GazedError(f"A marker is dated by its arrival. {error}")
            )
            return {"t": self._hub.now(), "text": text, "stamp": t}
        return {"t": t, "text": text}

    def _command_in(self, message: bytes) -> Body | None:
        if not _MEANT_AS_COMMAND.match(message, 0, MAX_MESSAGE_BYTES):
            return None
        try:
            keys = decode(message)
        except GazedError as error:
            _Responder(self._hub, None).fail(error)
            return None
        return keys if "cmd" in keys else None

    def command(self, keys: Body, t: float) -> None:
        answer = _Responder(self._hub, None)
        try:
            self._accept(keys, t, answer)
        except Exception as error:
            answer.fail(error)

    def close(self) -> None:
        self._closed = True
        for task in self._waiting:
            task.cancel()
        self._agenda.close()
        self._markers.close()

    def _accept(self, keys: Body, t: float, answer: _Responder) -> None:
        answer.cmd = str(keys.get("cmd"))[:60]
        command = command_from(keys)
        t = t if command.t is None else command.t
        if self._closed:
            raise GazedError("gazed is stopping.")
        if (reply := self._at_once(command, keys, t)) is not None:
            answer.ok(reply)
            return
        is_ahead = t > self._hub.sample_now() + CLOCKS_AGREE_S
        waits = is_ahead and isinstance(command, _CHANGES_AT_ONCE)
        due = t if waits else self._agenda.last_before(t)
        if due is None:
            self._take(command, keys, t, answer)
            return
        self._collector.check_time(t)
        self._agenda.at(due, partial(self._take_when_due, command, keys, t, answer))
        if is_ahead:  # The sender cannot wait that long.
            answer.ok({"t": t})

    def _take_when_due(self, command: Command, keys: Body, t: float, answer: _Responder) -> None:
        try:
            self._take(command, keys, t, answer)
        except Exception as error:
            answer.fail(error)

    def _take(self, command: Command, keys: Body, t: float, answer: _Responder) -> None:
        if isinstance(command, commands.TrialCommand):
            self._collector.check_time(t)
            logged = _logged(without_areas(keys), t)
            self._markers.in_line(partial(self._display, command, logged, answer))
            return
        if len(self._waiting) >= MAX_WAITING:
            raise GazedError(f"{MAX_WAITING} commands are waiting already. Try again shortly.")
        self._prepare(command, t)
        task = asyncio.create_task(self._in_turn(command, _logged(keys, t), answer))
        self._waiting[task] = command
        task.add_done_callback(self._waiting.pop)

    def _at_once(self, command: Command, keys: Body, t: float) -> Body | None:
        """The reply to a command that needs no turn."""
        core, session = self._core, self._core.live.session
        match command:
            case commands.Status():
                return core.status()
            case commands.Mappers():
                mappers = views.listing(session, set(core.live.last_used.values()))
                return {"kinds": kind_names(), "mappers": mappers}
            case commands.Report():
                report = views.report(session) | {"redoable": self._collector.redoable}
                if under_way := self._collector.open:
                    report["targets"] = [as_body(each) for each in under_way.feedback.values()]
                return report
            case commands.Activity():
                return {
                    "entries": self._hub.activity.entries(),
                    "bounds": self._hub.activity.bounds(),
                    "files": [as_body(file) for file in core.recording.own_files()],
                    "recordings": [file.path for file in core.recording.finished],
                }
            case commands.Mark():
                self._collector.check_time(t)
                self._markers.publish({k: v for k, v in _logged(keys, t).items() if k != "cmd"})
                return {"warning": core.recording.broke_off} if core.recording.broke_off else {}
            case commands.Show(x=x, y=y, brightness=brightness):
                self._collector.check_time(t)
                self._hub.record("command", _logged(keys, t))
                core.driver.show(x, y, t, False)
                if brightness is not None:
                    core.driver.light(brightness)
                return {}
            case commands.Tags():
                reply = core.require_tags().draw(command)
                self._hub.record("command", _logged(keys, t))
                return reply
        return None

    def _display(self, command: commands.TrialCommand, logged: Body, answer: _Responder) -> None:
        try:
            self._hub.record("command", logged)
            # A marker has its timestamp, and only a request is answered.
            is_dated = command.t is not None or not answer.is_awaited
            variables = logged.get("keys", {})
            answer.ok(self._core.trials.carry_out(command, logged["t"], variables, is_dated))
        except Exception as error:
            answer.fail(error)

    def _prepare(self, command: Command, t: float) -> None:
        """The part of a command that cannot wait for its turn."""
        collector = self._collector
        match command:
            case commands.Target(x=x, y=y, start=start, end=end):
                if start is not None:
                    collector.check_time(start)
                if end is None or end > self._hub.now():
                    collector.check_time(t)
                    self._core.driver.show(x, y, t, command.moving)
            case commands.Fixated(start=start):
                collector.check_time(start)
            case commands.Recalibrated():
                collector.check_time(t)
            case commands.Collect():
                collector.require_samples()
            case commands.Participant():
                collector.check_time(t)
                self._markers.expect_person()
            case commands.Cancel() if collector.means_open(command):
                ends = (commands.Finish, commands.Next, commands.Collect)
                waiting = [each for each in self._waiting.values() if isinstance(each, ends)]
                collector.withdrawn += waiting[-1:]
                self._hub.progress.set()
            case commands.SetRecording(on=True):
                self._core.recording.expect()

    async def _in_turn(self, command: Command, logged: Body, answer: _Responder) -> None:
        if isinstance(command, commands.Fixated) and command.end > self._hub.now() + SOON_S:
            await self._collector.wait_until(command.end)
        async with self._core.turn:
            try:
                if isinstance(command, commands.Participant):
                    answer.ok(await self._participant(command, logged))
                else:
                    self._hub.record("command", logged)
                    answer.ok(await self._carry_out(command, logged["t"], answer) or {})
            except Exception as error:
                answer.fail(error)
            self._collector.withdrawn = [c for c in self._collector.withdrawn if c is not command]
            if isinstance(command, commands.SetRecording | commands.Participant):
                self._core.note()

    async def _carry_out(self, command: Command, t: float, answer: _Responder) -> Body | None:
        core, collector = self._core, self._collector
        match command:
            case commands.Collect():
                if core.tags:
                    await core.tags.started()
                reply = collector.begin(command)
                if problem := core.status()["markers"]["problem"]:
                    reply["warning"] = problem
                return reply
            case commands.Target() | commands.Next() | commands.Finish() if (
                not collector.means_open(command)
            ):
                raise GazedError("The run was ended by another client.")
            case commands.Target():
                return collector.target(command, t)
            case commands.Hide():
                collector.hide(t)
            case commands.Discard(x=x, y=y):
                return collector.discard(x, y)
            case commands.Next():
                return await core.calibrator.next(command)
            case commands.Finish(wait=wait):
                if not (wait or collector.require_open().collection.is_empty):
                    answer.ok({})
                return as_body(await core.calibrator.finish(command))
            case commands.Cancel() if collector.means_open(command):
                collector.cancel()
            case commands.Check():
                return as_body(await core.anchors.check(command))
            case commands.Anchor():
                return as_body(await core.anchors.anchor(command))
            case commands.Locate():
                return await core.require_tags().locate(command)
            case commands.Confirm():
                if core.live.session.person_assumed:
                    core.live.enter(facts.Named(core.live.session.person))
            case commands.Undo():
                return await core.anchors.undo()
            case commands.Recalibrated():
                return core.recalibrated(t)
            case commands.Use(mapper=str(kind)):
                return as_body(await core.calibrator.refit(kind))
            case commands.Use(id=str(mapper_id)):
                return await core.use(mapper_id)
            case commands.Freeze(on=on):
                core.live.enter(facts.Frozen(on))
                await core.search.offer()
            case commands.SetRecording(on=on, task=task):
                return await (self._record(task) if on else core.recording.stop())
        return None

    async def _record(self, task: str | None) -> Body:
        live, recording = self._core.live, self._core.recording
        if recording.path and task not in (None, recording.task):
            with recording.new_file():
                live.enter(facts.Tasked(task))
            await recording.start(task, insist=True)
        reply = await recording.start(task or live.session.task)
        if task and task != live.session.task:
            live.enter(facts.Tasked(task))
        return reply

    async def _participant(self, command: commands.Participant, logged: Body) -> Body:
        """Neither person's file may hold anything of the other, so the command is the new one's."""
        core, task = self._core, command.task
        recording = core.recording
        label = None if command.label in (None, "") else str(command.label)
        person = Person(secrets.token_hex(8) if label is None else label, label)
        same = core.live.session.may_be(person)
        since = min(logged["t"], self._hub.now())
        with self._markers.changing_person():
            core.search.cancel()
            self._collector.forget(None if same else since)
            self._hub.end_events()
            self._hub.leave_areas()
            shifted = facts.Shifted(Shift(since, "person"), self._hub.epoch)
            if not same and self._hub.sample_now() - since > LATE_S:
                # The last person's file must show that its end is not their gaze.
                core.live.enter(shifted)
            # A tracker's own gaze goes on, and so must all that is known of its error.
            kept = core.live.session.personal_mapper if same and core.config().source.gaze else None
            same_file = same and (task is None or recording.task in (None, task))
            with nullcontext(False) if same_file else recording.new_file() as goes_on:
                core.live.enter(facts.Seated(person, task))
                if not same:
                    core.live.enter(shifted)
                if kept:
                    core.live.enter(facts.Activated(kept, "chosen"))
                else:
                    core.pass_own_gaze(since)
            recording.task = recording.task or task
            self._hub.record("command", logged)
        if goes_on:
            return await recording.start(task, insist=True)
        return {"recording": recording.path}


def _logged(keys: Body, t: float) -> Body:
    """Return a command as it is recorded: with its time, and its own keys again under `keys`."""
    logged = keys | {"t": t}
    if own := own_keys(keys):
        logged["keys"] = own
    return logged
