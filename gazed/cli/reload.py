"""`gazed reload`: a running daemon reads its configuration again."""

from argparse import Namespace

from gazed.cli.connect import add_options, connect

configure = add_options


def run(arguments: Namespace) -> int:
    with connect(arguments) as tracker:
        problem = tracker.request("reload")["problem"]
    print(f"Reloaded. {problem}" if problem else "Reloaded.")
    return 0
