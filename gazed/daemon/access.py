"""CURVE keys, which ZeroMQ addresses beyond this machine require."""

import asyncio
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import zmq
import zmq.auth
from zmq.auth.asyncio import AsyncioAuthenticator

from gazed.errors import GazedError
from gazed.outputs.zeromq import ZAP_DOMAIN
from gazed.runtime import system


def hand_out(folder: Path, handout: Path) -> Path:
    """Make a client's folder for the daemon whose keys are in `folder`. Returns its public key."""
    system.create_private_folder(handout)
    shutil.copy(folder / "daemon.key", handout)
    system.create_private_file(handout / "client.key_secret")
    return Path(zmq.auth.create_certificates(handout, "client")[0])


@contextmanager
def admit_only_keys_in(folder: Path) -> Iterator[tuple[bytes, Path]]:
    """Admit the clients whose public keys are in `folder`/clients, and the daemon's own processes.

    Yields the secret key, and a client's folder for those processes that is good for this run only.
    """
    with tempfile.TemporaryDirectory(prefix="gazed-") as scratch:
        try:
            _, secret = zmq.auth.load_certificate(folder / "daemon.key_secret")
            clients = zmq.auth.load_certificates(folder / "clients")
            public, _ = zmq.auth.load_certificate(hand_out(folder, own := Path(scratch, "keys")))
        except (OSError, ValueError) as error:
            raise GazedError(
                f"Cannot load the keys: {error}. Run `gazed keys {folder}`."
            ) from error
        if not secret or not clients:
            raise GazedError(f"{folder} lacks the daemon's key or any client's. Run `gazed keys`.")
        authenticator = AsyncioAuthenticator(zmq.Context.instance())
        guard = SimpleNamespace(callback=lambda _, key: key == public or key in clients)
        authenticator.configure_curve_callback(ZAP_DOMAIN, guard)
        authenticator.start()
        try:
            yield secret, own
        finally:
            # pyzmq does this only after the next `select`, which on Windows fails if it is closed.
            asyncio.get_running_loop().remove_reader(authenticator.zap_socket.fileno())
            authenticator.stop()
