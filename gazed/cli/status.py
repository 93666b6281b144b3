"""`gazed status`: a running daemon's health."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from gazed.cli.connect import add_options, connect


def configure(parser: ArgumentParser) -> None:
    add_options(parser)
    parser.add_argument("--json", action="store_true", help="print the reply as it is")


def run(arguments: Namespace) -> int:
    with connect(arguments) as tracker:
        status = tracker.status()
    print(json.dumps(status, indent=2) if arguments.json else _describe(status))
    return 0


def _describe(status: dict[str, Any]) -> str:
    source, markers = status["source"], status["markers"]
    flow = f"{source['rate_hz']:g} Hz" if source["connected"] else "NOT CONNECTED"
    losses = ", ".join(f"{n} {cause.replace('_', ' ')}" for cause, n in source["losses"].items())
    mapper = status["mapper"] or "none"
    if status["restorable"]:
        mapper += f" (`use` can bring back {status['restorable']})"
    if losses:
        flow += f"; lost: {losses}"
    connected = "connected" if markers["connected"] else "not connected"
    lines = {
        "source": f"{source['device']}, {flow}",
        "markers": f"{markers['stream']}, {connected}" if markers["stream"] else "off",
        "participant": status["participant"]["label"],
        "mapper": ", ".join([mapper, *(key for key in ("doubtful", "frozen") if status[key])]),
        "collecting": status["collecting"],
        "recording": status["recording"] or "off",
        "publish": status["publish"],
        "console": status["console"],
    }
    rows = [*lines.items(), *(("PROBLEM", problem) for problem in status["problems"])]
    return "\n".join(f"{name:12}{value}" for name, value in rows if value)
