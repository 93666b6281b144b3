"""Benchmarks. Importing the package keeps their LSL traffic on loopback, as it is for the tests."""

import multiprocessing

from simulation.isolation import isolate

# A spawned process inherits the settings, and must not make its own.
if multiprocessing.current_process().name == "MainProcess":
    isolate()
