"""Keeps every test's LSL traffic on loopback, and apart from other test processes."""

import gc
import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

# liblsl reads its configuration once, and broadcasts if it has none: set it before any import.
_scratch = tempfile.TemporaryDirectory(prefix="gazed-lsl-")
_config = Path(_scratch.name) / "lsl_api.cfg"
_config.write_text(
    "[lab]\n"
    f"SessionID = test{os.getpid()}\n"
    "KnownPeers = {127.0.0.1}\n"
    "[multicast]\n"
    "ResolveScope = machine\n"
    "Interfaces = {127.0.0.1}\n"
    "ListenAddress = 127.0.0.1\n"
    "[ports]\n"
    "IPv6 = disable\n"
    "PortRange = 96\n"
    "[tuning]\n"
    "UnicastMinRTT = 0.2\n"
    "MulticastMinRTT = 0.02\n"
    "[log]\n"
    "level = -3\n"
)
os.environ["LSLAPICFG"] = str(_config)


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


def pytest_collection_finish():
    """Or the collector walks all that the tests import, and stalls the stand-in trackers."""
    gc.freeze()
