"""Clients of a running daemon. They need only pyzmq and msgpack, and nothing that is POSIX-only.

They also run on Python 3.10, which PsychoPy ships: see client/pyproject.toml.
"""

from gazed.client.blocking import Client, Subscription
from gazed.client.holding import Held
from gazed.client.wire import DEFAULT_ADDRESS, GazeSample, NoAnswer, Refused

__all__ = ["DEFAULT_ADDRESS", "Client", "GazeSample", "Held", "NoAnswer", "Refused", "Subscription"]
