"""The two ZeroMQ sockets: topics out, and commands in."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec
import zmq
import zmq.backend

from gazed.errors import GazedError
from gazed.runtime import system
from gazed.runtime.zeromq import Reader
from gazed.samples import PER_EYE, Gaze, Sample, as_pairs, glints_of

QUEUED_MESSAGES = 20_000
"""Per subscriber. Beyond this, that subscriber alone loses messages, which `seq` shows."""
MAX_FRAME_BYTES = 1 << 22
PARTING_MS = 1000
ZAP_DOMAIN = "gazed"

Reply = Callable[[dict[str, Any]], None]
_pack = msgspec.msgpack.Encoder().encode


class Endpoint:
    """A bound socket whose incoming messages go to `_received`, on the loop."""

    def __init__(self, kind: int, address: str, secret_key: bytes | None) -> None:
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
        self._socket.set(zmq.LINGER, 200)
        self._socket.set(zmq.SNDHWM, QUEUED_MESSAGES)
        self._socket.set(zmq.MAXMSGSIZE, MAX_FRAME_BYTES)
        self._socket.set(zmq.TCP_KEEPALIVE, 1)
        # With a domain, libzmq refuses its oldest protocol, which a web page's POST can pass for.
        self._socket.set(zmq.ZAP_DOMAIN, ZAP_DOMAIN.encode())
        if secret_key:
            self._socket.set(zmq.CURVE_SERVER, True)
            self._socket.set(zmq.CURVE_SECRETKEY, secret_key)
        try:
            self.address = self._bind(address)
        except GazedError:
            self._socket.close()
            raise
        self._reader = Reader(self._socket, lambda: self._received(self._socket.recv_multipart()))

    def _bind(self, address: str) -> str:
        try:
            # libzmq would silently take the file over from a daemon that is still running.
            if address.startswith("ipc://") and system.is_listened_on(address[len("ipc://") :]):
                raise zmq.ZMQError(zmq.EADDRINUSE)
            self._socket.bind(address.replace("//localhost:", "//127.0.0.1:"))
        except zmq.ZMQError as error:
            remedy = (
                "it is already in use. Stop the other gazed, or choose other [zmq] addresses"
                if error.errno == zmq.EADDRINUSE
                else f"{error.strerror}. Check the [zmq] addresses"
            )
            raise GazedError(f"Cannot listen on {address}: {remedy}.") from error
        return self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def poll(self) -> None:
        """Read what is waiting. The descriptor signals only edges, and a send can swallow one."""
        self._reader.read()

    def _received(self, frames: list[bytes]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        self._reader.close()
        self._socket.close()


class Control(Endpoint):
    """Takes requests from any number of clients, and answers each when it is ready."""

    handle: Callable[[bytes, Reply], None]

    def __init__(self, address: str, secret_key: bytes | None) -> None:
        super().__init__(zmq.ROUTER, address, secret_key)

    def _received(self, frames: list[bytes]) -> None:
        envelope = frames[: frames.index(b"", 1) + 1] if b"" in frames[1:-1] else frames[:1]
        self.handle(b"".join(frames[len(envelope) :]), partial(self._reply, envelope))

    def _reply(self, envelope: list[bytes], reply: dict[str, Any]) -> None:
        if not self._socket.closed:
            self._socket.send_multipart([*envelope, msgspec.json.encode(reply)])
            self._reader.read_soon()

    def part(self, replies: Sequence[Reply], last_word: dict[str, Any]) -> None:
        """Answer, and block until a client hangs up: `Client` drops what a closed line has left."""
        with self._socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) as hang_ups:
            for reply in replies:
                reply(last_word)
            for _ in replies:
                if not hang_ups.poll(PARTING_MS):
                    break
                hang_ups.recv_multipart()
            self._socket.disable_monitor()


class Publisher(Endpoint):
    """Sends one frame a message, and encodes nothing for a stream that nobody subscribes to."""

    def __init__(self, address: str, secret_key: bytes | None) -> None:
        super().__init__(zmq.XPUB, address, secret_key)
        # The backend's method, without the Python wrapper that pyzmq puts around it.
        self._send = partial(zmq.backend.Socket.send, self._socket)
        self._prefixes: set[bytes] = set()
        self._wanted: dict[str, bool] = {}

    def _received(self, frames: list[bytes]) -> None:
        action, prefix = frames[0][:1], frames[0][1:]
        if action == b"\1" and prefix.startswith(b"hello."):
            # Subscriptions arrive in order, so this echo tells a client that its others are live.
            self._send(prefix + _pack({}))
        elif action == b"\1":
            self._prefixes.add(prefix)
        elif action == b"\0":
            self._prefixes.discard(prefix)
        self._wanted.clear()

    def wants(self, topic: str) -> bool:
        if topic not in self._wanted:
            start = topic.encode() + b" "
            self._wanted[topic] = any(start.startswith(prefix) for prefix in self._prefixes)
        return self._wanted[topic]

    def message(self, topic: str, body: dict[str, Any]) -> None:
        self._send(topic.encode() + b" " + _pack(body))

    def gaze(self, topic: str, start: bytes, messages: Sequence[Gaze]) -> None:
        if self._wanted.get(topic) or self.wants(topic):
            for message in messages:
                self._send(start + _pack(message))

    def raw(self, samples: Sequence[Sample]) -> None:
        if self.wants("eye.raw"):
            for sample in samples:
                eye = nil_for_nan(sample.eye)
                pupil = nil_for_nan(sample.pupil) if sample.pupil else ()
                raw = _Raw(sample.t, sample.seq, eye, sample.confidence, pupil, sample.eye_index)
                if sample.glints:
                    raw.glints = as_pairs(glints_of(sample.glints, 0))
                    if len(eye) > PER_EYE:
                        raw.glints2 = as_pairs(glints_of(sample.glints, 1))
                self._send(b"eye.raw " + _pack(raw))


class _Raw(msgspec.Struct, gc=False, omit_defaults=True):
    t: float
    seq: int
    eye: Sequence[float | None]
    confidence: float
    pupil: Sequence[float | None] = ()
    only: int = -1
    glints: list[tuple[float, float]] | None = None
    glints2: list[tuple[float, float]] | None = None


def nil_for_nan(values: Sequence[float]) -> list[float | None]:
    return [value if value == value else None for value in values]
