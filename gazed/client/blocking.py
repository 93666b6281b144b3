"""The blocking client. Use each one from a single thread."""

import math
from contextlib import closing, suppress
from pathlib import Path

import zmq

from gazed.client.holding import HOLD_S, RADIUS_DEG, Held, Hold
from gazed.client.verbs import Verbs
from gazed.client.wire import (
    DEFAULT_ADDRESS,
    MAX_AGE_S,
    RESYNC_S,
    SYNC_ROUNDS,
    TIMEOUT_S,
    Connection,
    GazeSample,
    Inbox,
    Keys,
    NoAnswer,
    StatusRound,
    encode_request,
    left_ms,
    local_clock,
    parse_message,
    parse_reply,
)


class Subscription(Inbox):
    def get(self, timeout_s: float = TIMEOUT_S) -> tuple[str, Keys]:
        """The next topic and message. Raises `NoAnswer` if none comes in time."""
        deadline = local_clock() + timeout_s
        while (frame := self.next_frame()) is None:
            if not self.line.poll(left_ms(deadline)):
                raise NoAnswer(f"No message came within {timeout_s:g} s.")
        return parse_message(frame)


class Client(Connection, Verbs[Keys]):
    """A connection to a running daemon.

        with gazed.Client() as tracker:
            gaze = tracker.latest()

    `topic` is the gaze that `latest` and `drain` give: "gaze.smooth", "gaze.fast", or None for a
    client that only sends commands. `keys` is a client's folder from `gazed keys`.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        topic: str | None = "gaze.smooth",
        timeout_s: float = TIMEOUT_S,
        keys: str | Path | None = None,
    ) -> None:
        super().__init__(address, topic, timeout_s, keys)
        self._probe_sent = -math.inf
        self._leads_s: list[float] = []
        try:
            self._control: zmq.Socket[bytes] = self._open_control(zmq.Socket)
            self.sync()
            if topic:
                self._gaze = self.subscribe(f"{topic} ")
                if not self._open_newest().poll(round(1000 * timeout_s)):
                    raise self._no_messages()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def latest(self, max_age_s: float = MAX_AGE_S) -> GazeSample:
        """The newest gaze, without waiting; `lost` if that is older than `max_age_s`."""
        if self._take_newest() and local_clock() > self._sync_due:
            self._probe()
        return self._fresh(max_age_s)

    def subscribe(self, *prefixes: str) -> Subscription:
        """Every message, from now on, whose topic starts with one of `prefixes`."""
        subscription = Subscription(self.open_subscriber(zmq.Socket), prefixes)
        deadline = local_clock() + self.timeout_s
        while not subscription.is_live():
            if not subscription.line.poll(left_ms(deadline)):
                raise self._no_messages()
        return subscription

    def wait_for_fixation(
        self,
        x: float,
        y: float,
        radius_deg: float = RADIUS_DEG,
        hold_s: float = HOLD_S,
        timeout_s: float = TIMEOUT_S,
    ) -> Held | None:
        """Wait until gaze has stayed on a point for `hold_s`, from now. None if time runs out."""
        hold = Hold(self.screen, x, y, radius_deg, hold_s)
        deadline = local_clock() + timeout_s
        with closing(self.subscribe("gaze.fast ")) as gaze:
            while not (held := hold.take(gaze)) and local_clock() < deadline:
                gaze.line.poll(left_ms(min(deadline, local_clock() + 1)))
        return held

    def sync(self) -> float:
        """Measure `clock_offset_s` again. For another machine's daemon this recurs by itself."""
        self._learn(
            [StatusRound(local_clock(), self.status(), local_clock()) for _ in range(SYNC_ROUNDS)]
        )
        self._probe_sent, self._leads_s = -math.inf, []
        return self.clock_offset_s

    def _probe(self) -> None:
        """Take one step towards a new clock offset, without waiting.

        A reply may lie unread for long, so only the way there is timed. At its quickest, that
        takes as long as it did when the round trip was last measured.
        """
        line = self._control
        with suppress(zmq.Again):
            while frames := line.recv_multipart(zmq.NOBLOCK):
                if frames[0] == _probe_number(self._probe_sent):
                    self._leads_s.append(parse_reply(frames[-1])["t"] - self._probe_sent)
                    self._probe_sent = -math.inf
        if len(self._leads_s) == SYNC_ROUNDS:
            self.clock_offset_s = min(self._leads_s) - self._one_way_s
            self._sync_due, self._leads_s = local_clock() + RESYNC_S, []
        elif local_clock() > self._probe_sent + self.timeout_s:
            request = encode_request("status", {})
            self._probe_sent = local_clock()
            with suppress(zmq.Again):
                line.send_multipart([_probe_number(self._probe_sent), b"", request], zmq.NOBLOCK)

    def _ask(self, cmd: str, keys: Keys, more_s: float) -> Keys:
        number, line = b"%d" % next(self._numbers), self._control
        deadline = local_clock() + self.timeout_s + more_s
        line.sndtimeo = round(1000 * self.timeout_s)
        with suppress(zmq.Again):
            line.send_multipart([number, b"", encode_request(cmd, keys)])
            while line.poll(left_ms(deadline)):
                frames = line.recv_multipart()
                # Any other reply is to a request whose caller has given up.
                if frames[0] == number:
                    if local_clock() > self._sync_due and cmd not in ("status", "stop"):
                        with suppress(NoAnswer):  # The command was carried out all the same.
                            self.sync()
                    return parse_reply(frames[-1])
        raise self._no_answer(cmd)


def _probe_number(sent: float) -> bytes:
    return b"probe %a" % sent
