"""`gazed reload`: a running daemon reads its configuration again."""

from argparse import Namespace

from gazed.cli.connect import add_options, connect

configure = add_options


def run(arguments: Namespace) -> int:
    with connect(arguments) as tracker:
        print("Reloaded.", *filter(None, [tracker.request("reload")["problem"]]))
    return 0
