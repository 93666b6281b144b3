"""The time limit of a search: all that the core knows of the wall clock."""

from collections.abc import Callable
from time import monotonic


def countdown(seconds: float) -> Callable[[], bool]:
    """A test that is true until so many seconds have passed."""
    deadline = monotonic() + seconds
    return lambda: monotonic() < deadline
