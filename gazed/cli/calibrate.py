"""`gazed calibrate`: open the target page, and print what comes of it."""

import sys
import webbrowser
from argparse import ArgumentParser, Namespace
from contextlib import closing, suppress
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlencode, urlsplit

import msgspec

from gazed.calibration.layouts import SIZES
from gazed.calibration.paths import DEFAULT_PATH, PATHS
from gazed.cli.connect import add_options, connect
from gazed.cli.describe import describe_result, describe_validation
from gazed.client import Client, NoAnswer, Subscription
from gazed.errors import GazedError, suggest
from gazed.protocol.results import AnchorOutcome, Body, Result, Validation

SILENCE_S = 10.0

_RESULT = "calibration.result"
_ANCHOR = "calibration.anchor"
_VALIDATION = "calibration.validation"


def configure(parser: ArgumentParser) -> None:
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument("--points", type=int, choices=SIZES, help="fixation targets (13)")
    shown.add_argument(
        "--pursuit",
        nargs="?",
        choices=PATHS,
        const=DEFAULT_PATH,
        help="a moving target instead, on this path (%(const)s)",
    )
    parser.add_argument("--mapper", help="the kind to fit (as configured)")
    add = partial(parser.add_mutually_exclusive_group().add_argument, action="store_const")
    add("--quick", dest="pace", const="gaze", help="move on as soon as the eye has settled")
    add("--paced", dest="pace", const="operator", help="wait for Space at each target")
    parser.add_argument("--background", metavar="COLOUR", help="a CSS colour (grey)")
    parser.add_argument(
        "--pupil", action="store_true", help="then measure the shift with the pupil's size (10 s)"
    )
    parser.add_argument("--no-validation", action="store_true", help="stop after the calibration")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    parser.add_argument("--token", help="the console's token, if it has one")
    add_options(parser)


def run(arguments: Namespace) -> int:
    with connect(arguments) as tracker:
        status = tracker.status()
        url = _page(tracker, status, arguments)
        messages = tracker.subscribe(_RESULT, _ANCHOR, _VALIDATION, "status")
        print(f"Targets: {url}", flush=True)
        print("On the participant's display, press F and then Space. Ctrl-C stops waiting.\n")
        if _offers_pupil(status) and not arguments.pupil:
            print("This tracker gives the pupil's size: --pupil measures the shift with it.\n")
        if not arguments.no_browser and not webbrowser.open(url):
            print("No browser could be started: open that address yourself.", file=sys.stderr)
        return 0 if _print_results(messages, arguments) else 1


def _print_results(messages: Subscription, arguments: Namespace) -> bool:
    """Print the result of each run as it comes, and return whether gaze is fit for use."""
    _, body = _next(messages, [_RESULT])
    result = msgspec.convert(body, Result)
    print(describe_result(result), flush=True)
    if not result.accepted:
        return False
    awaited = [_ANCHOR] if arguments.pupil else []
    if not arguments.no_validation:
        awaited.append(_VALIDATION)
    while awaited:
        topic, body = _next(messages, awaited)
        # A validation ends it, even if the fade was stopped and then left out.
        if topic == _VALIDATION:
            figures = msgspec.convert(body, Validation)
            print("\n" + describe_validation(figures))
            return figures.passed
        print("\n" + _describe_fade(msgspec.convert(body, AnchorOutcome)), flush=True)
        awaited.remove(_ANCHOR)
    return True


def _describe_fade(outcome: AnchorOutcome) -> str:
    if not outcome.applied:
        return f"Pupil shift: not measured. {outcome.reason}"
    if outcome.pupil is None or outcome.pupil.shift_deg is None:
        return "Pupil shift: not measured. The pupil changed too little. Dim the room."
    return f"Pupil shift: {outcome.pupil.shift_deg:.2f}° from narrow to wide, now taken off"


def _offers_pupil(status: Body) -> bool:
    return bool(status["gives_pupil"]) and not status["scene"]


def _page(tracker: Client, status: Body, arguments: Namespace) -> str:
    """The target page's address, once it is sure that nothing known stands in the way."""
    kinds = tracker.mappers()["kinds"]
    if not status["console"]:
        raise GazedError("This daemon serves no pages. Add [console] to its configuration.")
    if not status["source"]["connected"]:
        raise GazedError(f"The tracker is not sending samples. {status['source']['problem']}")
    if arguments.mapper not in (None, *kinds):
        raise GazedError(
            f"There is no mapper {arguments.mapper!r}. {suggest(arguments.mapper, kinds)}"
        )
    if arguments.pupil and not _offers_pupil(status):
        raise GazedError(
            "--pupil needs a tracker that gives the pupil's size, and a [screen]. Leave it out."
        )
    console = urlsplit(status["console"])
    place = console.netloc
    if console.hostname in ("0.0.0.0", "::"):
        on_tcp = tracker.address.startswith("tcp://")
        host = urlsplit(tracker.address).netloc.rpartition(":")[0] if on_tcp else "localhost"
        place = f"{host}:{console.port}"
    pursuit = "pursuit-marker" if status["scene"] else "pursuit"
    follows = ["pupil"] if arguments.pupil else []
    if not arguments.no_validation:
        follows.append("validate")
    keys = {
        "run": "calibrate" if status["gives_gaze"] else None,
        "points": arguments.points,
        "procedure": pursuit if arguments.pursuit else None,
        "path": arguments.pursuit,
        "mapper": arguments.mapper,
        "pace": arguments.pace,
        "background": arguments.background,
        "then": ",".join(follows),
        "token": arguments.token,
    }
    page = f"/targets?{urlencode({k: v for k, v in keys.items() if v}, safe=',')}"
    _check_admitted(place, page)
    return f"http://{place}{page}"


def _check_admitted(place: str, page: str) -> None:
    """A console that cannot be reached from here may still be from the participant's computer."""
    line = HTTPConnection(place, timeout=SILENCE_S)
    with suppress(OSError, HTTPException), closing(line):
        line.request("GET", page)
        response = line.getresponse()
        if response.status == HTTPStatus.UNAUTHORIZED:
            raise GazedError("The token is missing or wrong. Give the one in [console] as --token.")
        if response.status == HTTPStatus.FORBIDDEN:
            raise GazedError(response.read().decode())


def _next(messages: Subscription, wanted: list[str]) -> tuple[str, Body]:
    """Return the next message of those topics. Until then, `status` shows that the daemon lives."""
    try:
        while True:
            topic, body = messages.get(SILENCE_S)
            if topic in wanted:
                return topic, body
    except NoAnswer as error:
        raise GazedError("The daemon has stopped answering. See its log.") from error
