"""`gazed keys`: CURVE keys for the daemon, and a folder of keys to give to a client."""

import json
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

import zmq.auth

from gazed.daemon.access import hand_out
from gazed.errors import GazedError
from gazed.runtime import system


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
    for level in (folder, folder / "clients"):
        system.create_private_folder(level)
    if not (secret := folder / "daemon.key_secret").exists():
        system.create_private_file(secret)
        zmq.auth.create_certificates(folder, "daemon")
    shutil.move(hand_out(folder, handout), folder / "clients" / f"{name}.key")
    setting = json.dumps(str(folder.absolute()), ensure_ascii=False)
    print(f"In the configuration, under [zmq], set keys = {setting} and restart gazed.")
    print(f'Copy {handout} to the client, and use gazed.Client(address, keys="{handout.name}").')
    return 0
