"""`fit`, `import`, a replay and `export` give the same gaze for one calibration file."""

import asyncio
import json
from pathlib import Path

import numpy as np
import pytest

from gazed.calibration.fit import Calibration
from gazed.formats.calibrations import load_calibration
from gazed.sources.replay.pacing import Playback
from simulation.recordings import read_csv
from simulation.rig import GRID, SCREEN
from simulation.virtual import VirtualDaemon

RATE_HZ = 50
SLIP = 80


def calibration(start, slip=0, is_cut=False):
    """Rows of nine targets and then three to validate on. The eye drifts within each window."""
    places = [*GRID, (0.3, 0.7), (0.7, 0.7), (0.5, 0.3)]
    rows = []
    for number, (x, y) in enumerate(places):
        phase = "calibration" if number < len(GRID) else "validation"
        for sample in range(35, 90) if is_cut else range(2 * RATE_HZ):
            eye = 1000 * x + slip + sample / 20, 1000 * y + 100 * x * x + sample % 3
            rows.append((start + 2 * number + sample / RATE_HZ, *eye, x, y, phase))
    return rows


def save(rows):
    lines = ["t,eye_x,eye_y,target_x,target_y,phase", *(",".join(map(str, row)) for row in rows)]
    Path("a.csv").write_text("\n".join(lines))
    Path("screen.json").write_text(json.dumps(SCREEN))
    return np.array([row[1:3] for row in rows])


def gaze_in(name):
    rows = read_csv(Path(name))
    return np.array([[float(row[axis] or "nan") for axis in "xy"] for row in rows])


def replayed(folder, monkeypatch):
    """The gaze of a daemon that replays the file, in virtual time."""
    tables = {"source": {"device": "replay", "file": "a.csv"}, "screen": SCREEN | {"delay_ms": 50}}
    daemon = VirtualDaemon(folder, label=None, record=False, tables=tables)

    async def until(pacer, t):
        daemon.t = t + pacer.shift_s
        daemon.core.tick()
        for _ in range(10):  # in which commands are carried out
            await asyncio.sleep(0)

    monkeypatch.setattr("gazed.sources.replay.pacing.now", lambda: daemon.t)
    monkeypatch.setattr("gazed.sources.replay.pacing.Pacer.until", until)
    monkeypatch.setattr(daemon.core.collector, "require_samples", lambda: None)
    daemon.core.driver.playback = Playback(command=daemon.dispatcher.command)
    daemon.loop.run_until_complete(daemon.core.driver.run(daemon.core.hub))
    daemon.run()
    daemon.stop()
    return np.array([(gaze.x, gaze.y) for gaze in daemon.gaze], float)


@pytest.mark.parametrize(
    "rows",
    [calibration(7.3), calibration(7.3, is_cut=True), calibration(0) + calibration(120, SLIP)],
    ids=["whole", "cut", "two calibrations"],
)
def test_every_command_gives_the_gaze_of_the_reported_mapper(gazed, tmp_path, monkeypatch, rows):
    eye = save(rows)
    saved = json.loads(gazed("fit", "a.csv", "--csv", "fit.csv", "--json")[1])["saved"]
    reported = Calibration.from_dict(load_calibration(Path(saved))["calibration"])
    assert gazed("import", "a.csv", "--output", "a.xdf")[::2] == (0, "")
    assert gazed("export", "a.xdf", "--csv", "import.csv")[0] == 0
    assert gazed("export", "a.xdf", "--refit", "--csv", "refit.csv")[0] == 0
    last = slice(-100, None)
    for gaze in (
        *map(gaze_in, ("fit.csv", "import.csv", "refit.csv")),
        replayed(tmp_path, monkeypatch),
    ):
        np.testing.assert_allclose(gaze[last], reported.predict(eye[last]), atol=1e-6)


def test_each_of_two_calibrations_serves_its_own_time(gazed):
    rows = calibration(0) + calibration(120, SLIP)
    save(rows)
    assert "last of the file's 2 calibrations" in gazed("fit", "a.csv", "--csv", "fit.csv")[1]
    targets = np.array([row[3:5] for row in rows])
    assert np.nanmax(np.abs(gaze_in("fit.csv") - targets)) < 0.02


def test_a_symbolic_refit_gives_the_same_file_twice(gazed):
    save(calibration(0))
    gazed("import", "a.csv", "--output", "a.xdf")
    for name in ("first.csv", "second.csv"):
        assert gazed("export", "a.xdf", "--mapper", "symbolic", "--csv", name)[0] == 0
    assert Path("first.csv").read_bytes() == Path("second.csv").read_bytes()
