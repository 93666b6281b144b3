"""`gazed watch`: a running daemon's messages, one a line."""

import itertools
import json
from argparse import ArgumentParser, Namespace

from gazed.cli.connect import add_options, connect
from gazed.client import Client, NoAnswer, Subscription
from gazed.client.wire import Keys
from gazed.errors import GazedError, suggest

TOPICS = (
    *("gaze.smooth", "gaze.fast", "eye.raw", "eye.trace", "eye.preview", "status", "marker"),
    *(f"event.{name}" for name in ("fixation", "saccade", "pursuit", "blink", "area")),
    *(f"calibration.{name}" for name in ("state", "target", "result", "validation", "mapper")),
    *("calibration.anchor", "calibration.check", "calibration.search", "command.error"),
    "trial",
)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "topics", nargs="*", default=["gaze.smooth"], help="topics or their starts (gaze.smooth)"
    )
    parser.add_argument("--count", type=int, metavar="N", help="stop after N messages")
    add_options(parser)


def run(arguments: Namespace) -> int:
    for start in arguments.topics:
        if not any(topic.startswith(start) for topic in TOPICS):
            raise GazedError(f"There is no topic {start!r}. {suggest(start, TOPICS)}")
    with connect(arguments) as tracker:
        messages = tracker.subscribe(*arguments.topics)
        for _ in itertools.count() if arguments.count is None else range(arguments.count):
            topic, body = _next(messages, tracker)
            print(topic, json.dumps(body, default=lambda data: f"{len(data)} bytes"), flush=True)
    return 0


def _next(messages: Subscription, tracker: Client) -> tuple[str, Keys]:
    """Return the next message. A quiet topic is fine, but a daemon that has gone is not."""
    while True:
        try:
            return messages.get()
        except NoAnswer:
            tracker.status()
