"""What the blocking and the asyncio client share: sockets, frames and the daemon's clock.

The clock offset is the daemon's time minus ours, taken from the `status` request with the shortest
round trip, on the assumption that the way there and the way back take equally long.
"""

import itertools
import json
import math
import os
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgpack
import zmq

from gazed.errors import GazedError
from gazed.geometry.screen import Pair, Screen

DEFAULT_ADDRESS = "tcp://127.0.0.1:5570"
PROTOCOL = 1
QUEUED_MESSAGES = 100_000
SYNC_ROUNDS = 8
RESYNC_S = 30.0
TIMEOUT_S = 5.0
MAX_AGE_S = 0.25

Keys = dict[str, Any]
S = TypeVar("S", bound="zmq.Socket[Any]")
local_clock = time.perf_counter


class NoAnswer(GazedError, TimeoutError):
    """The daemon did not answer in time."""


class Refused(GazedError):
    """The daemon answered that a command failed."""


class StatusRound(NamedTuple):
    """A `status` reply, between the local times at which it was asked for and came."""

    sent: float
    status: Keys
    received: float


class GazeSample(NamedTuple):
    """One gaze message. `x` and `y` are None unless `state` is "ok" or "doubtful"."""

    t: float
    seq: int
    x: float | None
    y: float | None
    state: str
    confidence: float
    mapper: str | None
    outside: bool = False
    eyes: tuple[tuple[float, float] | None, ...] = ()
    pupil: tuple[float | None, ...] = ()


Position = GazeSample | Mapping[str, Any] | Sequence[float] | float | None
"""A sample, a message with `x` and `y`, a pair, or an x that a y follows."""


def _pair(position: Any, y: float | None) -> Pair | None:
    if isinstance(position, GazeSample):
        x, y = position.x, position.y
    elif isinstance(position, Mapping):
        x, y = position["x"], position["y"]
    elif y is None and position is not None:
        x, y = position
    else:
        x = position
    return None if x is None or y is None else (x, y)


def left_ms(deadline: float) -> int:
    return max(0, round(1000 * (deadline - local_clock())))


def new_hello() -> str:
    """A topic that the daemon echoes on subscription, to tell that those before it are live."""
    return f"hello.{os.urandom(8).hex()}"


def parse_message(frame: bytes) -> tuple[str, Keys]:
    topic, _, body = frame.partition(b" ")
    return topic.decode(), msgpack.unpackb(body)


def parse_gaze(frame: bytes) -> GazeSample:
    body = msgpack.unpackb(frame[frame.index(b" ") + 1 :], use_list=False)
    return GazeSample(*map(body.get, GazeSample._fields, _ABSENT))


_ABSENT = [GazeSample._field_defaults.get(key) for key in GazeSample._fields]


def parse_reply(frame: bytes) -> Keys:
    try:
        reply: Keys = json.loads(frame)
        succeeded = reply["ok"]
    except (ValueError, KeyError, TypeError) as error:
        raise GazedError("What answered at that address is not gazed. Check the port.") from error
    if not succeeded:
        raise Refused(reply["error"])
    return reply


def encode_request(cmd: str, keys: Keys) -> bytes:
    if "cmd" in keys:
        raise GazedError("`cmd` names the command, so no key of yours can. Choose another name.")
    given = {key: value for key, value in keys.items() if value is not None}
    return json.dumps({"cmd": cmd} | given, default=_plain).encode()


def _plain(value: Any) -> object:
    if not hasattr(value, "tolist"):
        raise TypeError(f"A command cannot carry a {type(value).__name__}.")
    return value.tolist()


class Inbox:
    """Subscribed messages, read without waiting."""

    def __init__(self, line: zmq.Socket[bytes], prefixes: tuple[str, ...]) -> None:
        self.line = line
        self._early: deque[bytes] = deque()
        self._hello = f"{new_hello()} ".encode()
        for prefix in (*(each.encode() for each in prefixes), self._hello):
            line.subscribe(prefix)

    def is_live(self) -> bool:
        while self.line.getsockopt(zmq.EVENTS):
            if (frame := self.line.recv()).startswith(self._hello):
                return True
            if not frame.startswith(b"hello."):
                self._early.append(frame)
        return False

    def next_frame(self) -> bytes | None:
        if self._early:
            return self._early.popleft()
        try:
            while (frame := self.line.recv(zmq.NOBLOCK)).startswith(b"hello."):
                pass
        except zmq.Again:
            return None
        return frame

    def drain(self) -> list[tuple[str, Keys]]:
        """The topics and messages that have come."""
        return [parse_message(frame) for frame in iter(self.next_frame, None)]

    @property
    def closed(self) -> bool:
        return self.line.closed

    def close(self) -> None:
        self.line.close()


class Connection:
    """What a client knows about its daemon."""

    _screen: Screen

    def __init__(
        self, address: str, topic: str | None, timeout_s: float, keys: str | Path | None
    ) -> None:
        if topic not in ("gaze.smooth", "gaze.fast", None):
            raise GazedError(f'The topic is "gaze.smooth" or "gaze.fast", not {topic!r}.')
        self.address = address if "://" in address else f"tcp://{address}"
        self.timeout_s = timeout_s
        self.clock_offset_s = 0.0
        """The daemon's clock minus `time.perf_counter()`."""
        self._topic, self._keys = topic, _load_keys(Path(keys)) if keys else {}
        self._publish = ""
        self._numbers = itertools.count()
        self._sockets: list[zmq.Socket[Any] | Inbox] = []
        self._sync_due, self._one_way_s = -math.inf, 0.0
        self._gaze: Inbox | None = None
        self._newest_line: zmq.Socket[bytes] | None = None
        self._newest: GazeSample | None = None
        self._status_line: zmq.Socket[bytes] | None = None

    @property
    def screen(self) -> Screen:
        """The daemon's geometry, as its last status gave it."""
        if frame := _last_frame(self._status_line):
            _, status = parse_message(frame)
            self._screen = Screen(**status["screen"])
        return self._screen

    def drain(self) -> list[GazeSample]:
        """All gaze since the last call, or since connecting, without waiting."""
        if self._gaze is None:
            raise GazedError("This client was opened with no gaze topic.")
        return [parse_gaze(frame) for frame in iter(self._gaze.next_frame, None)]

    def now(self) -> float:
        """The present time on the daemon's LSL clock."""
        return local_clock() + self.clock_offset_s

    def to_px(self, x: Position, y: float | None = None) -> Pair | None:
        """Pixels from the top left corner, y down; None for a sample without a position."""
        pair = _pair(x, y)
        return None if pair is None else self.screen.to_px(*pair)

    def to_deg(self, x: Position, y: float | None = None) -> Pair | None:
        """Degrees right of and below the screen's centre; None for a sample without a position."""
        pair = _pair(x, y)
        return None if pair is None else self.screen.to_deg(*pair)

    def from_px(self, x: Position, y: float | None = None) -> Pair | None:
        """The screen fractions that commands take. It undoes `to_px`."""
        pair = _pair(x, y)
        return None if pair is None else self.screen.from_px(*pair)

    def from_deg(self, x: Position, y: float | None = None) -> Pair | None:
        """The screen fractions that commands take. It undoes `to_deg`."""
        pair = _pair(x, y)
        return None if pair is None else self.screen.from_deg(*pair)

    def close(self) -> None:
        while self._sockets:
            self._sockets.pop().close()
        self._status_line = None

    def _connect(self, make: Callable[..., S], kind: int, address: str, **options: int) -> S:
        context: zmq.Context[Any] = zmq.Context.instance()
        line: S = context.socket(kind, socket_class=make)
        self._sockets = [*(each for each in self._sockets if not each.closed), line]
        for name, value in {"linger": 0, "tcp_keepalive": 1, **options, **self._keys}.items():
            setattr(line, name, value)
        try:
            line.connect(address)
        except zmq.ZMQError as error:
            raise GazedError(f"{address!r} is not an address like {DEFAULT_ADDRESS!r}.") from error
        return line

    def _open_control(self, make: Callable[..., S]) -> S:
        # Immediate: a command must not wait for a daemon that comes up after its caller gave up.
        return self._connect(make, zmq.DEALER, self.address, immediate=1)

    def open_subscriber(self, make: Callable[..., S]) -> S:
        """A bare socket for the daemon's topics, with no subscription yet."""
        return self._connect(make, zmq.SUB, self._publish, rcvhwm=QUEUED_MESSAGES)

    def _open_newest(self) -> zmq.Socket[bytes]:
        self._newest_line = self._conflated(str(self._topic))
        return self._newest_line

    def _conflated(self, topic: str) -> zmq.Socket[bytes]:
        """A socket that keeps one message, however long nobody reads it."""
        line: zmq.Socket[bytes] = self._connect(zmq.Socket, zmq.SUB, self._publish, conflate=1)
        line.subscribe(f"{topic} ")
        return line

    def _take_newest(self) -> bool:
        if frame := _last_frame(self._newest_line):
            self._newest = parse_gaze(frame)
        return frame is not None

    def _learn(self, rounds: list[StatusRound]) -> None:
        """Take the clock's offset, the screen and the address of topics from the quickest."""
        sent, status, received = min(rounds, key=lambda each: each.received - each.sent)
        if status["protocol"] != PROTOCOL:
            raise GazedError(
                f"The daemon speaks protocol {status['protocol']}. Upgrade the client."
            )
        same_clock = sent <= status["t"] <= received
        self.clock_offset_s = 0.0 if same_clock else status["t"] - (sent + received) / 2
        self._one_way_s = (received - sent) / 2
        self._sync_due = math.inf if same_clock else received + RESYNC_S
        _last_frame(self._status_line)  # which is older than this reply
        self._screen = Screen(**status["screen"])
        self._publish = status["publish"]
        if self._publish.startswith("tcp://") and self.address.startswith("tcp://"):
            host, _, port = self._publish.rpartition(":")
            if host in ("tcp://0.0.0.0", "tcp://[::]"):
                self._publish = f"{self.address.rpartition(':')[0]}:{port}"
        if self._status_line is None:
            self._status_line = self._conflated("status")

    def _fresh(self, max_age_s: float) -> GazeSample:
        gaze = self._newest
        if gaze is None:
            raise GazedError("This client was opened with no gaze topic.")
        if self.now() - gaze.t > max_age_s:
            return GazeSample(self.now(), gaze.seq, None, None, "lost", 0.0, gaze.mapper)
        return gaze

    def _no_answer(self, cmd: str) -> NoAnswer:
        keys = "the keys are the daemon's" if self._keys else "it does not ask for keys"
        return NoAnswer(
            f"No answer to `{cmd}` from {self.address}. Check that gazed is running, that this is "
            f"its `control` address and not the `publish` one, and that {keys}."
        )

    def _no_messages(self) -> NoAnswer:
        return NoAnswer(f"Nothing came from {self._publish}. Check that this machine can reach it.")


def _last_frame(line: zmq.Socket[bytes] | None) -> bytes | None:
    # Asking whether there is a message sets that one aside, so there can be two.
    frame = None
    while line and line.getsockopt(zmq.EVENTS):
        frame = line.recv()
    return frame


def _load_keys(folder: Path) -> dict[str, Any]:
    from zmq.auth.certs import load_certificate

    try:
        public, secret = load_certificate(folder / "client.key_secret")
        daemon, _ = load_certificate(folder / "daemon.key")
    except (OSError, ValueError) as error:
        raise GazedError(f"{folder} is not a client's folder from `gazed keys`: {error}") from error
    return {"curve_publickey": public, "curve_secretkey": secret, "curve_serverkey": daemon}
