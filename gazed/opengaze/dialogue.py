"""What one client has set, the answers to its requests, and the markers that all share."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from gazed import __version__
from gazed.calibration.collection import MAX_TARGETS
from gazed.client.aio import AsyncClient
from gazed.client.wire import Keys
from gazed.errors import GazedError
from gazed.geometry.screen import POSITION_RANGE, Pair
from gazed.opengaze.calibration import PacedTargets, calibrate, log, result_fields, summary_fields
from gazed.opengaze.records import GROUPS, TICKS_PER_S, GazeRecord
from gazed.protocol.open_gaze import Fields, Request

MAX_STAY_S = 30.0
NO_MARKER = "0"
MAX_WAITING_MARKERS = 1000
LAST_MARKER_S = 0.5
"""How long records may go on after they were stopped, to carry the markers from before."""
START_PAUSE_S = 0.05
"""PyGaze loses count of a second run's targets, unless it looks before the first is announced."""
PSYCHOPY_SLIP_S = 0.035
"""PsychoPy paces its own display, and loses up to four frames at each target. This is between
that loss at 60 Hz and at 240 Hz."""

_SWITCHES = (*(f"ENABLE_SEND_{group}" for group in (*GROUPS, "DATA")), "TRACKER_DISPLAY")
# Clients do not name themselves, but each begins by asking for fields in an order of its own.
_PYGAZE = ("COUNTER", "CURSOR", "EYE_LEFT", "EYE_RIGHT")
_PSYCHOPY = ("POG_LEFT", "POG_RIGHT", "PUPIL_LEFT", "PUPIL_RIGHT")
_CONSTANTS: dict[str, Fields] = {
    "TIME_TICK_FREQUENCY": {"FREQ": TICKS_PER_S},
    "CAMERA_SIZE": {"WIDTH": 0, "HEIGHT": 0},
    "PRODUCT_ID": {"VALUE": f"gazed-{__version__}"},
    "SERIAL_ID": {"VALUE": 0},
    "COMPANY_ID": {"VALUE": "gazed"},
    "API_ID": {"VALUE": "2.0"},
}


class _UserData(NamedTuple):
    t: float
    text: str
    lasts: bool


class Markers:
    """USER_DATA, which all clients share. Each marker gets a record of its own."""

    def __init__(self) -> None:
        self.listeners: set[Dialogue] = set()
        """The clients that are being sent records."""
        self._standing = NO_MARKER
        self._waiting: deque[_UserData] = deque(maxlen=MAX_WAITING_MARKERS)
        self._all_out = asyncio.Event()

    @property
    def newest(self) -> str:
        return self._waiting[-1].text if self._waiting else self._standing

    def add(self, marker: _UserData) -> None:
        self._waiting.append(marker)
        self._all_out.clear()
        if not self.listeners:
            self._skip()

    def stamped(self, record: GazeRecord) -> GazeRecord:
        """The record with its USER field. A marker goes with the first sample after it."""
        text = self._standing
        if self._waiting and self._waiting[0].t <= record.t:
            text = self._take()
        return replace(record, user=text)

    async def leave(self, listener: "Dialogue") -> None:
        """Ends a client's records, once they have carried the markers so far."""
        if self._waiting and listener in self.listeners:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._all_out.wait(), LAST_MARKER_S)
        self.listeners.discard(listener)
        if not self.listeners:
            self._skip()

    def forget(self) -> None:
        self._standing = NO_MARKER

    def _take(self) -> str:
        marker = self._waiting.popleft()
        self._standing = marker.text if marker.lasts else NO_MARKER
        if not self._waiting:
            self._all_out.set()
        return marker.text

    def _skip(self) -> None:
        while self._waiting:
            self._take()


class Dialogue:
    def __init__(
        self,
        daemon: AsyncClient,
        eyes: Sequence[str],
        markers: Markers,
        send: Callable[[str, Fields], None],
    ) -> None:
        self._daemon, self._eyes = daemon, eyes
        self._markers, self._send = markers, send
        self._on: dict[str, bool] = {}
        self._groups: list[str] = []
        self._plan = PacedTargets()
        self._target: Pair | None = None
        self._result: Keys | None = None
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self.is_pygaze = asyncio.Event()

    def fields(self, record: GazeRecord) -> Fields | None:
        """What this client wants of a record, or None if it wants no records."""
        if not self._on.get("ENABLE_SEND_DATA"):
            return None
        fields: dict[str, float | str] = {}
        for name in self._groups:
            fields |= record.group(name)
        return fields

    async def answer(self, request: Request, t: float) -> None:
        """Carries out and answers a request that came at `t`."""
        try:
            if request.sets:
                await self._set(request.id, request.values, t)
            fields = await self._get(request.id)
        except (GazedError, KeyError, ValueError):
            self._send("NACK", {"ID": request.id})
            return
        self._send("ACK", {"ID": request.id, **fields})

    async def close(self) -> None:
        for name in list(self._tasks):
            await self._stop(name)
        await self._markers.leave(self)

    async def _set(self, name: str, values: dict[str, str], t: float) -> None:
        plan = self._plan
        match name:
            case "USER_DATA":
                self._markers.add(_UserData(t, values["VALUE"], values.get("DUR") != "1"))
                await self._daemon.mark(values["VALUE"], t)
            case "CALIBRATE_CLEAR":
                self._plan = plan._replace(places=())
            case "CALIBRATE_RESET":
                self._plan = plan._replace(places=PacedTargets().places)
            case "CALIBRATE_ADDPOINT":
                if len(plan.places) >= MAX_TARGETS:
                    raise ValueError(name)
                x, y = (_number(values[axis], *POSITION_RANGE) for axis in "XY")
                self._plan = plan._replace(places=(*plan.places, (x, y)))
            case "CALIBRATE_DELAY":
                self._plan = plan._replace(delay_s=_number(values["VALUE"], 0, MAX_STAY_S))
            case "CALIBRATE_TIMEOUT":
                self._plan = plan._replace(timeout_s=_number(values["VALUE"], 0.01, MAX_STAY_S))
            case "CALIBRATE_SHOW":
                if not _state(values):
                    await self._stop(name)
                elif not self._runs(name):
                    self._tasks[name] = asyncio.create_task(self._show())
            case "CALIBRATE_START":
                starts = _state(values)
                await self._stop(name)
                if starts:
                    await asyncio.sleep(START_PAUSE_S)
                    self._tasks[name] = asyncio.create_task(self._calibrate(plan, t))
            case _ if name in _SWITCHES:
                on = _state(values)
                if name == "ENABLE_SEND_DATA" and on:
                    self._markers.listeners.add(self)
                elif name == "ENABLE_SEND_DATA":
                    await self._markers.leave(self)
                self._on[name] = on
                self._groups = [each for each in GROUPS if self._on.get(f"ENABLE_SEND_{each}")]
                if self._began_with(_PYGAZE):
                    self.is_pygaze.set()

    async def _get(self, name: str) -> Fields:
        match name:
            case "USER_DATA":
                return {"VALUE": self._markers.newest}
            case "CALIBRATE_CLEAR" | "CALIBRATE_RESET" | "CALIBRATE_ADDPOINT":
                places = self._plan.places
                return {"PTS": len(places)} | {
                    f"{axis}{number}": value
                    for number, place in enumerate(places, 1)
                    for axis, value in zip("XY", place, strict=True)
                }
            case "CALIBRATE_DELAY":
                return {"VALUE": self._plan.delay_s}
            case "CALIBRATE_TIMEOUT":
                return {"VALUE": self._plan.timeout_s}
            case "CALIBRATE_SHOW" | "CALIBRATE_START":
                return {"STATE": self._runs(name)}
            case "CALIBRATE_RESULT_SUMMARY":
                ran = "CALIBRATE_START" in self._tasks
                result = self._result if ran else (await self._daemon.report())["result"]
                return summary_fields(result, self._daemon.screen)
            case "SCREEN_SIZE":
                width, height = self._daemon.screen.size_px
                return {"X": 0, "Y": 0, "WIDTH": width, "HEIGHT": height}
            case _ if name in _SWITCHES:
                return {"STATE": self._on.get(name, False)}
        return _CONSTANTS[name]

    def _began_with(self, groups: Sequence[str]) -> bool:
        return list(self._on)[: len(groups)] == [f"ENABLE_SEND_{group}" for group in groups]

    def _runs(self, name: str) -> bool:
        return name in self._tasks and not self._tasks[name].done()

    async def _stop(self, name: str) -> None:
        if self._runs(name):
            self._tasks[name].cancel()
            await asyncio.wait([self._tasks[name]])

    async def _calibrate(self, plan: PacedTargets, start: float) -> None:
        self._result = None
        if self._began_with(_PSYCHOPY):
            plan = plan._replace(delay_s=plan.delay_s + PSYCHOPY_SLIP_S)
        try:
            self._result = await calibrate(self._daemon, plan, start, self._tell)
        finally:
            self._target = None
        self._send_result(plan)

    def _tell(self, name: str, number: int, place: Pair) -> None:
        self._target = place
        self._send("CAL", {"ID": name, "PT": number, "CALX": place[0], "CALY": place[1]})

    def _send_result(self, plan: PacedTargets) -> None:
        fields = result_fields(self._result, plan.places, self._eyes)
        self._send("CAL", {"ID": "CALIB_RESULT", **fields})

    async def _show(self) -> None:
        try:
            from gazed.opengaze.window import show  # Not every Python has Tk.

            await show(self._daemon.screen, lambda: self._target)
        except (GazedError, ImportError) as error:
            # The run goes on, as the client may draw too. If nobody does, it will be refused.
            log.warning("The targets of an Open Gaze calibration cannot be shown. %s", error)
            return
        if self._runs("CALIBRATE_START"):
            await self._stop("CALIBRATE_START")
            self._send_result(self._plan)


def _number(text: str, least: float, most: float) -> float:
    if not least <= (number := float(text)) <= most:
        raise ValueError(text)
    return number


def _state(values: dict[str, str]) -> bool:
    state = values["STATE"].strip()
    if state not in ("0", "1"):
        raise ValueError(state)
    return state == "1"
