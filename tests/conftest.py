"""Keeps every test's LSL traffic on loopback, and apart from other test processes."""

import gc
import signal
import sys

import pytest

from simulation.isolation import isolate

isolate()


@pytest.fixture
def gazed(tmp_path, monkeypatch, capsys):
    """Runs the command line in an empty folder, and gives its status, output and errors."""
    from gazed.cli.main import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["gazed", *map(str, arguments)])
        return main(), *capsys.readouterr()

    return run


@pytest.fixture(autouse=True)
def _patient_with_the_disk(monkeypatch):
    """In virtual time, any disk is seconds behind."""
    if recorder := sys.modules.get("gazed.outputs.recorder"):
        monkeypatch.setattr(recorder, "SLOW_S", float("inf"))


def pytest_collection_modifyitems(items):
    """The longest go first, or one process would run them at the end while the others idle."""
    items.sort(key=lambda item: item.path.name not in ("test_walks.py", "test_truth.py"))


def pytest_collection_finish():
    """Or the collector walks all that the tests import, and stalls the stand-in trackers."""
    gc.freeze()
