import sys

import pytest

from gazed.cli.main import main
from simulation.virtual import VirtualDaemon


@pytest.fixture(scope="session")
def tracker(tmp_path_factory):
    """Makes a daemon that records a tracker which needs no calibration."""

    def start(label="p01", folder=None, **settings):
        folder = folder or tmp_path_factory.mktemp("tracker")
        settings = {"gaze": {"unit": "px"}, "noise": 0.5} | settings
        daemon = VirtualDaemon(folder, label, **settings)
        daemon.look(0.5, 0.9, 0.5)
        return daemon

    return start


@pytest.fixture
def run_export(monkeypatch, capsys):
    """Runs `gazed export`, and gives its status and what it warned of."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["gazed", "export", *map(str, words)])
        return main(), capsys.readouterr().err

    return run
