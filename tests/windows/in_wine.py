"""What only Windows does, and the commands that no other chosen test runs. See run.sh."""

import os
import signal
import subprocess

import pytest

from simulation import scenes
from simulation.recordings import write_calibration_table
from simulation.rig import GRID, Daemon, Jazz, free_port, gazed, is_served, until
from tests.windows.wine import PYTHON


def python(code, *arguments):
    done = subprocess.run([PYTHON, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_this_is_windows_and_its_clock_is_liblsls():
    code = """
import sys, pylsl
from gazed.lsl import now
print(sys.platform, now() <= pylsl.local_clock() <= now())
"""
    assert python(code) == ["win32", "True"]


def test_both_clients_read_gaze_also_on_the_default_loop(tmp_path):
    code = """
import asyncio, sys, gazed
async def main():
    async with gazed.AsyncClient(sys.argv[1]) as tracker:
        print(tracker.latest(60).state, (await tracker.status())["ok"])
asyncio.run(main())
with gazed.Client(sys.argv[1]) as tracker:
    print(tracker.latest(60).state, tracker.clock_offset_s)
"""
    with Daemon(tmp_path) as daemon:
        assert python(code, daemon.control) == ["uncalibrated", "True", "uncalibrated", "0.0"]


def test_children_are_started_again_and_none_outlives_a_killed_daemon(tmp_path):
    port = free_port()
    with Daemon(tmp_path, console={"address": f"127.0.0.1:{port}"}) as daemon:
        daemon.calibrate(points=GRID[::2])
        for _ in range(2):  # The second time, they are still starting.
            until(lambda: len(daemon.children()) == 2)
            for pid in (killed := daemon.children()).values():
                os.kill(pid, signal.SIGKILL)
            until(lambda: killed.keys().isdisjoint(daemon.children()))
        assert daemon.client.use(mapper="linear")["accepted"]
        until(lambda: is_served(port))
        daemon.process.kill()
        until(lambda: not daemon.children())


def test_ctrl_c_is_a_clean_stop_and_every_file_is_private(tmp_path):
    with Daemon(tmp_path) as daemon:
        daemon.client.participant("Bärbel 李")
        path = daemon.client.record()["recording"]
        daemon.calibrate(points=GRID[::2])
        daemon.client.trial(1, areas=[{"name": "all", "rect": [0, 0, 1, 1]}])
        assert gazed("export", path, "--csv", tmp_path / "during.csv").returncode == 0
    assert daemon.process.returncode == 0
    assert not list(tmp_path.glob("state/active/*.running"))
    names = {f"--{name}": f"{name}.csv" for name in ("csv", "events", "trials", "fixations")}
    names["--report"] = "report.html"
    options = [word for option, name in names.items() for word in (option, tmp_path / name)]
    for more in (["--refit"], ["--force"]):
        done = gazed("export", path, *options, *more)
        assert done.returncode == 0, done.stderr
    assert "Bärbel 李" in (tmp_path / "report.html").read_text()
    files = [
        *(tmp_path / name for name in ("state", *names.values())),
        *tmp_path.glob("state/**/*"),
    ]
    assert {path.stat().st_mode & Daemon.OTHERS for path in files} == {0}


def test_an_export_that_is_open_elsewhere_is_named_and_kept(tmp_path):
    code = """
import sys
from pathlib import Path
from gazed.runtime.files import creating
with open(sys.argv[1]):
    try:
        with creating(Path(sys.argv[1])) as file:
            file.write(b"new")
    except OSError as error:
        print(error)
"""
    (table := tmp_path / "gaze.csv").write_text("old")
    assert "Close" in python(code, table)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_doctor_gives_windows_remedies(tmp_path):
    said = gazed("doctor", Daemon(tmp_path, {"device": "jazz-novo"}).config).stdout
    assert "Device Manager" in said
    with Jazz(tmp_path) as jazz:
        send, held = jazz.write, []

        def in_bursts(packet):
            held.append(packet)
            if len(held) == 10:
                send(b"".join(held))
                held.clear()

        jazz.write = in_bursts
        said = gazed("doctor", Daemon(tmp_path, jazz.source, lsl={"outlets": True}).config).stdout
    assert "Latency Timer" in said and "firewall" in said


def test_an_ipc_address_is_refused_in_one_line(tmp_path):
    done = gazed("run", Daemon(tmp_path, zmq={"control": "ipc://control"}).config)
    assert (done.returncode, done.stderr.count("\n"), "[zmq]" in done.stderr) == (1, 1, True)


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("fit data/one.csv", 0, "accepted"),
        ("study data --mappers linear --points 5 --layouts 2 --jobs 2", 0, "models"),
        ("detect eye.avi --csv pupils.csv --video shown.avi", 0, "pupils.csv"),
        ("import data/one.csv --output one.xdf", 0, "one.xdf"),
        ("marker", 0, "Wrote"),
        ("units", 1, "log-on"),
    ],
    ids=lambda each: str(each).split()[0],
)
def test_a_command_on_files(tmp_path, command, status, words):
    folder = tmp_path / "Bärbel's 李"
    folder.mkdir()
    write_calibration_table(folder / "data/one.csv")
    scenes.write_video(folder / "eye.avi", [scenes.eye(80, 90)] * 5, 50)
    done = gazed(*command.split(), cwd=folder)
    assert (done.returncode, words in done.stdout + done.stderr) == (status, True), done
