"""The examples, and the manual's experiments, against a real daemon."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from simulation.rig import Daemon, until

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
XVFB = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1280x1024x24"]
needs_xvfb = pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs xvfb-run")

WATCH_WINDOW = """
import runpy, sys, tkinter
del sys.argv[0]
def one_frame(root):
    canvas = root.winfo_children()[0]
    while not any(canvas.coords(1)):
        root.update()
    print(canvas.coords(1))
tkinter.Tk.mainloop = one_frame
runpy.run_path(sys.argv[0])
"""


def run(*arguments, under=(), **options):
    command = [*under, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    lsl = {"markers": "stimulus", "outlets": True}
    with Daemon(tmp_path_factory.mktemp("examples"), lsl=lsl) as daemon:
        assert daemon.calibrate()["accepted"]
        yield daemon


def test_subscribe(daemon):
    daemon.fixate(0.8, 0.3)
    command = [sys.executable, EXAMPLES / "subscribe.py", daemon.publish]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        line = process.stdout.readline()
        process.kill()
    _, state, x, y = line.split()
    assert (state, [float(x), float(y)]) == ("ok", pytest.approx([0.8, 0.3], abs=0.03))


def test_calibrate_lsl(daemon):
    before = daemon.client.status()["mapper"]
    assert "Calibrated to 0." in run(EXAMPLES / "calibrate_lsl.py", 0.4)
    until(lambda: daemon.client.status()["mapper"] != before)


@needs_xvfb
def test_gaze_window(daemon):
    daemon.fixate(0.8, 0.3)
    shown = run("-c", WATCH_WINDOW, EXAMPLES / "gaze_window.py", daemon.control, under=XVFB)
    left, top, right, bottom = json.loads(shown)
    assert [(left + right) / 2, (top + bottom) / 2] == pytest.approx([1024, 307], abs=40)


@needs_xvfb
def test_anchors(daemon):
    assert run(EXAMPLES / "anchors.py", daemon.control, under=XVFB).count("corrected") == 2


@needs_xvfb
def test_the_study(daemon, tmp_path):
    hurried = (
        "import runpy, sys, time; del sys.argv[0]; sleep = time.sleep\n"
        "time.sleep = lambda seconds: sleep(seconds / 3); runpy.run_path(sys.argv[0])"
    )
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    study = EXAMPLES / "study.py"
    shown = run("-c", hurried, study, daemon.control, under=XVFB, cwd=tmp_path, env=env)
    dwell_s = ast.literal_eval(shown.splitlines()[-1])
    assert 0.1 < sum(dwell_s.values()) < 1 and (tmp_path / "dwell.png").exists()
    assert len(study.read_text().splitlines()) <= 40


@pytest.fixture
def follow(daemon, capsys, monkeypatch):
    """Runs one Python block of a page, with its pauses cut short, and gives the printed lines."""
    sleep = time.sleep

    def follow(page, index=0, pause_s=0.4):
        monkeypatch.setattr(time, "sleep", lambda seconds: sleep(min(seconds, pause_s)))
        blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
        exec(blocks[index].replace("tcp://127.0.0.1:5570", daemon.control), {})
        return capsys.readouterr().out.splitlines()

    return follow


def test_the_readme(follow):
    (recording,) = follow("README.md", pause_s=0)
    assert Path(recording).suffix == ".xdf"


def test_the_page_on_experiments(follow):
    accepted, sample = follow("docs/how-to/experiments.md")
    assert accepted == "True"
    assert sample.startswith("GazeSample(")


def test_the_page_on_drift(follow):
    assert follow("docs/how-to/drift.md") == ["True"]


def test_the_page_on_trackers_that_give_gaze(follow, daemon):
    before = daemon.client.status()["mapper"]
    daemon.fixate(*daemon.client.from_px(960, 540))
    follow("docs/how-to/gaze-trackers.md")
    assert daemon.client.status()["mapper"] != before


def test_the_tutorial(follow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (recording,) = follow("docs/tutorial.md")
    run("-m", "gazed", "export", recording, "--trials", "trials.csv")
    header, _, *rows = (line.split() for line in follow("docs/tutorial.md", 1))
    assert header == ["area", "face", "house"]
    assert [row[0] for row in rows] == ["inverted", "upright"]


def test_the_page_on_trials(follow):
    (recording,) = follow("docs/how-to/trials.md", pause_s=0)
    assert Path(recording).suffix == ".xdf"
    assert follow("docs/how-to/trials.md", 1) == ["enter beyond"]
