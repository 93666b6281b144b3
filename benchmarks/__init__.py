"""Benchmarks. Importing the package keeps their LSL traffic on loopback, as it is for the tests."""

import multiprocessing

# A spawned process inherits the settings, and must not make its own.
if multiprocessing.current_process().name == "MainProcess":
    import tests.conftest  # noqa: F401
