"""The symbolic search in the running daemon, on a sensor that no starting formula describes."""

import pytest

from gazed.formats.table import write_table
from gazed.mapping.rows import Rows
from simulation.pursuers import SCREEN, session
from simulation.rig import Daemon, until

KEEPS_ITS_PRIORITY = "import os; os.sched_setscheduler = os.nice = lambda *_: 0"
"""The search takes only idle time, and tests that run beside this one leave none."""


@pytest.fixture
def daemon(tmp_path):
    write_table(
        tmp_path / "path.csv", Rows.of(*session(4, "irregular", seconds=30).samples), "calibration"
    )
    source = {"device": "replay", "file": "path.csv", "speed": 15}
    screen = {key: getattr(SCREEN, key) for key in ("size_mm", "size_px", "distance_mm")}
    calibration = {"mapper": "symbolic", "search_s": 3600}
    (tmp_path / "sitecustomize.py").write_text(KEEPS_ITS_PRIORITY)
    env = {"PYTHONPATH": str(tmp_path)}
    with Daemon(tmp_path, source, env=env, screen=screen, calibration=calibration) as daemon:
        yield daemon


def test_a_better_formula_waits_out_a_freeze_and_is_then_swapped_in(daemon):
    tracker = daemon.client
    news = tracker.subscribe("calibration.search")
    tracker.freeze()
    first = until(lambda: tracker.report()["result"])
    until(lambda: tracker.status()["search"]["held_back"], "a better formula")
    assert tracker.status()["mapper"] == first["mapper"]

    tracker.freeze(False)
    improved = until(lambda: (body := news.get()[1])["state"] == "improved" and body)
    assert improved["mapper"] != first["mapper"]
    assert improved["error_deg"] < first["error_deg"]

    tracker.participant()
    until(lambda: "search" not in daemon.children() and tracker.status()["search"] is None)
    assert tracker.status()["mapper"] is None
