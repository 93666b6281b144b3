"""`gazed keys`: CURVE keys for the daemon, and a folder of keys to give to a client."""

import os
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

import zmq.auth

from gazed.errors import GazedError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="the daemon's key folder; made if it is new")
    parser.add_argument("--client", default="client", help="a name for this client's keys")


def run(arguments: Namespace) -> int:
    folder, name = arguments.folder, arguments.client
    handout = folder / f"for-{name}"
    if not name.replace("-", "_").isidentifier():
        raise GazedError(f"{name!r} cannot name a client. Use letters, digits and hyphens.")
    if handout.exists() or (folder / "clients" / f"{name}.key").exists():
        raise GazedError(f"{folder} already has keys for {name!r}. Name another with --client.")
    os.umask(0o077)
    (folder / "clients").mkdir(parents=True, exist_ok=True)
    if not (folder / "daemon.key_secret").exists():
        zmq.auth.create_certificates(folder, "daemon")
    handout.mkdir()
    public, _ = zmq.auth.create_certificates(handout, "client")
    shutil.move(public, folder / "clients" / f"{name}.key")
    shutil.copy(folder / "daemon.key", handout)
    print(f'In the configuration, under [zmq], set keys = "{folder.absolute()}" and restart gazed.')
    print(f'Copy {handout} to the client, and use gazed.Client(address, keys="{handout.name}").')
    return 0
