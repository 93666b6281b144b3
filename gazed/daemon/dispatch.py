"""One handler for every command, whether it came as a request, a marker or from a replay."""

import asyncio
import re
from collections.abc import Callable
from typing import Any

from gazed import commands
from gazed.commands import MAX_COMMAND_BYTES, Command, command_from, decode
from gazed.config import Config
from gazed.daemon.hub import Body, Hub
from gazed.daemon.limits import BURST, PER_SECOND, RateLimit
from gazed.daemon.marks import Marks
from gazed.daemon.problems import log
from gazed.daemon.recording import Recording
from gazed.daemon.session import Session
from gazed.errors import GazedError
from gazed.lsl import now
from gazed.outputs.zeromq import Reply
from gazed.sources.driver import BaseDriver

MAX_WAITING = BURST
SOON_S = 0.25
"""An interval that ends later than this is waited for aside, so that it holds nothing up."""

_MEANT_AS_COMMAND = re.compile(rb"""\s*\{.*?["']cmd["']\s*:""", re.DOTALL)


class _Answer:
    """Answers once. A failure that has nobody left to tell goes out on `command.error`."""

    def __init__(self, hub: Hub, reply: Reply | None) -> None:
        self._hub, self._reply = hub, reply
        self.cmd: str | None = None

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
    def __init__(
        self,
        hub: Hub,
        session: Session,
        recording: Recording,
        driver: BaseDriver[Any],
        config: Callable[[], Config],
        status: Callable[[], Body],
    ) -> None:
        self._hub, self._session, self._recording, self._driver = hub, session, recording, driver
        self._config, self._status = config, status
        self._limit = RateLimit()
        self._waiting: dict[asyncio.Task[None], Command] = {}
        self._marks = Marks(hub)
        self._closed = False

    def request(self, message: bytes, reply: Reply) -> None:
        answer = _Answer(self._hub, reply)
        try:
            if not self._limit.allows():
                raise GazedError(f"Requests may come at {PER_SECOND} a second. Send fewer.")
            self._accept(decode(message), now(), answer)
        except Exception as error:
            answer.fail(error)

    def marker(self, message: bytes, t: float) -> None:
        text = message[:MAX_COMMAND_BYTES].decode(errors="replace")
        body = self._dated(text, t)
        if mapped := self._config().lsl.commands.get(text.strip()):
            self._marks.publish(body)
            self.command(mapped, body["t"])
        elif sent := self._command_in(message):
            # That one would put the next person's label in this one's file. Its keys are recorded.
            if sent["cmd"] != "participant":
                self._marks.record(body)
            self.command(sent, body["t"])
        else:
            self._marks.publish(body)

    def _dated(self, text: str, t: float) -> Body:
        """A marker from another clock is kept all the same, at the time of its arrival."""
        try:
            self._session.collector.check_time(t)
        except GazedError as error:
            _Answer(self._hub, None).fail(GazedError(f"A marker is dated by its arrival. {error}"))
            return {"t": now(), "text": text, "stamp": t}
        return {"t": t, "text": text}

    def _command_in(self, message: bytes) -> Body | None:
        if not _MEANT_AS_COMMAND.match(message, 0, MAX_COMMAND_BYTES):
            return None
        try:
            keys = decode(message)
        except GazedError as error:
            _Answer(self._hub, None).fail(error)
            return None
        return keys if "cmd" in keys else None

    def command(self, keys: Body, t: float) -> None:
        answer = _Answer(self._hub, None)
        try:
            self._accept(keys, t, answer)
        except Exception as error:
            answer.fail(error)

    def close(self) -> None:
        self._closed = True
        for task in self._waiting:
            task.cancel()
        self._marks.close()

    def _accept(self, keys: Body, t: float, answer: _Answer) -> None:
        answer.cmd = str(keys.get("cmd"))[:60]
        command = command_from(keys)
        t = t if command.t is None else command.t
        if self._closed:
            raise GazedError("gazed is stopping.")
        if (reply := self._at_once(command, keys, t)) is not None:
            answer.ok(reply)
            return
        if len(self._waiting) >= MAX_WAITING:
            raise GazedError(f"{MAX_WAITING} commands are waiting already. Try again shortly.")
        self._prepare(command, t)
        task = asyncio.create_task(self._in_turn(command, keys | {"t": t}, answer))
        self._waiting[task] = command
        task.add_done_callback(self._waiting.pop)

    def _at_once(self, command: Command, keys: Body, t: float) -> Body | None:
        """The reply to a command that needs no turn."""
        match command:
            case commands.Status():
                return self._status()
            case commands.Mappers():
                return self._session.mappers.listing()
            case commands.Report():
                return self._report()
            case commands.Mark(text=text):
                self._session.collector.check_time(t)
                self._marks.publish({"t": t, "text": text})
                return {}
            case commands.Show(x=x, y=y):
                self._session.collector.check_time(t)
                self._hub.record("command", keys | {"t": t})
                self._driver.show(x, y, t, False)
                return {}
        return None

    def _prepare(self, command: Command, t: float) -> None:
        """The part of a command that cannot wait for its turn."""
        collector = self._session.collector
        match command:
            case commands.Target(x=x, y=y, start=start, end=end):
                if start is not None:
                    collector.check_time(start)
                if end is None or end > now():
                    collector.check_time(t)
                    self._driver.show(x, y, t, command.moving)
            case commands.Anchor(start=start):
                collector.check_time(start)
            case commands.Calibrate() | commands.Validate():
                collector.require_samples()
                if isinstance(command, commands.Calibrate):
                    self._driver.calibrating()
            case commands.Participant():
                collector.check_time(t)
                self._marks.expect_person()
            case commands.Cancel():
                ahead = self._waiting.values()
                collector.cancelling = not any(isinstance(c, commands.Validate) for c in ahead)
            case commands.Record(on=True):
                self._recording.expect()

    async def _in_turn(self, command: Command, keys: Body, answer: _Answer) -> None:
        if isinstance(command, commands.Anchor) and command.end > now() + SOON_S:
            await self._session.collector.wait_until(command.end)
        async with self._session.turn:
            try:
                if isinstance(command, commands.Participant):
                    answer.ok(await self._participant(command, keys))
                else:
                    self._hub.record("command", keys)
                    answer.ok(await self._carry_out(command, keys["t"], answer) or {})
            except Exception as error:
                answer.fail(error)

    async def _carry_out(self, command: Command, t: float, answer: _Answer) -> Body | None:
        session = self._session
        match command:
            case commands.Calibrate():
                session.calibrate(command)
                return self._marker_warning()
            case commands.Validate():
                session.validate(command)
                return self._marker_warning()
            case commands.Target():
                return session.collector.target(command, t)
            case commands.Hide():
                session.collector.hide(t)
            case commands.Discard(x=x, y=y):
                session.collector.discard(x, y)
            case commands.Finish(wait=wait):
                if not (wait or session.collector.require_open().is_empty):
                    answer.ok({})
                return await session.finish()
            case commands.Cancel():
                session.collector.cancel()
            case commands.Check():
                return await session.anchors.check(command)
            case commands.Anchor():
                return await session.anchors.anchor(command)
            case commands.Undo():
                return await session.anchors.undo()
            case commands.Use():
                return await session.use(command)
            case commands.Freeze(on=on):
                await session.freeze(on)
            case commands.Record(on=False):
                return {"recording": await self._recording.stop()}
            case commands.Record(task=task):
                renamed, session.task = task not in (None, session.task), task or session.task
                return {"recording": await self._recording.start(afresh=renamed)}
        return None

    async def _participant(self, command: commands.Participant, keys: Body) -> Body:
        """Neither person's file may hold anything of the other, so the command is the new one's."""
        session, recording = self._session, self._recording
        label = None if command.label is None else str(command.label)
        other_task = command.task is not None and session.task not in (None, command.task)
        ending = None
        with self._marks.changing_person():
            session.search.cancel()
            if recording.path and (other_task or not session.is_of(label)):
                recording.expect()
                ending = recording.stop()
            recording.forget_calibration()
            self._hub.record("command", keys)
            session.participant(label, command.task)
        if ending:
            await asyncio.gather(recording.start(), ending)
        return {"recording": recording.path}

    def _marker_warning(self) -> Body:
        markers = self._status()["markers"]
        return {"warning": markers["problem"]} if markers["problem"] else {}

    def _report(self) -> Body:
        session = self._session
        return {
            "targets": session.collector.feedback(),
            "result": session.result,
            "validation": session.validation,
        }
