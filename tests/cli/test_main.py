import json

import pytest

from gazed.cli.main import COMMANDS
from gazed.config import load_config
from simulation.rig import Daemon, free_port, gazed


def test_the_demo_calibrates_and_ends():
    done = gazed("demo", "--exit")
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert all(words in done.stdout for words in ("Console: http://", "accepted", "Validation"))


def test_init_writes_a_file_that_loads_and_never_overwrites(tmp_path):
    assert gazed("init", "simulated", cwd=tmp_path).returncode == 0
    assert load_config(tmp_path / "lab.toml").source.device == "simulated"
    assert "exists already" in gazed("init", "webcam", cwd=tmp_path).stderr


def test_status_and_watch(tmp_path):
    with Daemon(tmp_path) as daemon:
        status = gazed("status", "--address", daemon.control).stdout
        lines = gazed("watch", "eye.raw", "--count", 3, "--address", daemon.control).stdout
    assert "source      simulated" in status
    assert [len(json.loads(line.split(" ", 1)[1])["eye"]) for line in lines.splitlines()] == [2] * 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "absent.toml"], "Cannot read absent.toml"),
        (["init", "jaz-novo"], "Did you mean 'jazz-novo'"),
        (["watch", "gaze.smoth"], "Did you mean 'gaze.smooth'"),
        (["status", "--address", f"127.0.0.1:{free_port()}"], "gazed is running"),
    ],
    ids=["run", "init", "watch", "status"],
)
def test_a_mistake_gives_one_line(tmp_path, arguments, words):
    done = gazed(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n"), words in done.stderr) == (1, 1, True)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command):
    assert f"usage: gazed {command}" in gazed(command, "--help").stdout
