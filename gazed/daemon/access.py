"""CURVE keys, which ZeroMQ addresses beyond this machine require."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import zmq
import zmq.auth
from zmq.auth.asyncio import AsyncioAuthenticator

from gazed.errors import GazedError
from gazed.outputs.zeromq import ZAP_DOMAIN


@contextmanager
def admit_only_keys_in(folder: Path) -> Iterator[bytes]:
    """Admit the clients whose public keys are in `folder`/clients. Yields the secret key."""
    try:
        _, secret = zmq.auth.load_certificate(folder / "daemon.key_secret")
        clients = zmq.auth.load_certificates(folder / "clients")
    except (OSError, ValueError) as error:
        raise GazedError(f"Cannot load the keys: {error}. Run `gazed keys {folder}`.") from error
    if not secret or not clients:
        raise GazedError(f"{folder} lacks the daemon's key or any client's. Run `gazed keys`.")
    authenticator = AsyncioAuthenticator(zmq.Context.instance())
    authenticator.configure_curve(ZAP_DOMAIN, location=str(folder / "clients"))
    authenticator.start()
    try:
        yield secret
    finally:
        authenticator.stop()
