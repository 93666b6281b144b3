"""`gazed stop`: a running daemon finishes its recording and ends."""

from argparse import Namespace

from gazed.cli.connect import add_options, connect
from gazed.errors import GazedError

configure = add_options


def run(arguments: Namespace) -> int:
    with connect(arguments) as tracker:
        if problem := tracker.request("stop")["problem"]:
            raise GazedError(f"Stopped. {problem}")
    print("Stopped.")
    return 0
