"""The options of every subcommand that talks to a running daemon."""

from argparse import ArgumentParser, Namespace

from gazed.client import DEFAULT_ADDRESS, Client


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--address", default=DEFAULT_ADDRESS, help="the daemon's control address (%(default)s)"
    )
    parser.add_argument("--keys", metavar="FOLDER", help="a client's folder from `gazed keys`")


def connect(arguments: Namespace) -> Client:
    return Client(arguments.address, topic=None, timeout_s=2.0, keys=arguments.keys)
