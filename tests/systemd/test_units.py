import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gazed import Client
from simulation.rig import Daemon, Jazz, Stimulus, gazed, until

pytestmark = pytest.mark.skipif(
    not shutil.which("systemd-analyze") and not os.environ.get("CI"), reason="needs systemd"
)


def write_unit(folder, *options):
    done = gazed(
        "units",
        folder,
        "--output",
        folder / "units",
        *options,
        env=os.environ | {"SUDO_USER": "daemon"},
    )
    assert done.returncode == 0, done.stderr
    return folder / "units/gazed@.service"


@pytest.mark.parametrize("options", [[], ["--user"]], ids=["system", "user"])
def test_the_units_verify_and_are_hardened(tmp_path, options):
    (folder := tmp_path / "my lab 100%").mkdir()
    unit = shutil.copy(write_unit(folder, *options), tmp_path / "gazed@lab.service")
    for check in (
        ["verify", "--recursive-errors=no"],
        ["security", "--offline=true", "--threshold=25"],
    ):
        done = subprocess.run(["systemd-analyze", *check, unit], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert f'"{tmp_path}/my lab 100%%/%i.toml"' in unit.read_text()


def test_a_unit_that_was_edited_is_not_replaced_unasked(tmp_path):
    write_unit(tmp_path).write_text("mine")
    assert "--force" in gazed("units", tmp_path, "--output", tmp_path / "units").stderr


def test_under_a_real_user_manager(tmp_path):
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    tree = next((Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"), None)
    if not (tree and os.access(tree, os.W_OK) and shutil.which("ip")):
        pytest.skip("needs root, iproute2 and a cgroup2 tree that can be written")
    unit = write_unit(tmp_path, "--user")
    lsl_settings = shutil.copy(os.environ["LSLAPICFG"], tmp_path)
    with unit.open("a") as file:
        file.write(f"[Service]\nEnvironment=LSLAPICFG={lsl_settings}\nWatchdogSec=4\n")
        file.write(f"StandardError=append:{tmp_path}/daemon.log\n")
    (group := tree / f"gazed-test-{os.getpid()}").mkdir()
    command = [
        *("sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', group),
        *("unshare", "-C", "-m", "-n", "-p", "-f", "--kill-child", "--mount-proc"),
        *(Path(__file__).with_name("manager.sh"), unit.parent),
        *(sys.executable, "-m", "tests.systemd.test_units", tmp_path),
    ]
    try:
        env = os.environ | {"HOME": str(tmp_path), "LSLAPICFG": lsl_settings}
        done = subprocess.run(command, capture_output=True, text=True, timeout=200, env=env)
    finally:
        until(lambda: "populated 0" in (group / "cgroup.events").read_text())
        for folder, _, _ in os.walk(group, topdown=False):
            Path(folder).rmdir()
    log = tmp_path / "daemon.log"
    assert done.returncode == 0, done.stderr + (log.read_text() if log.exists() else "")


def systemctl(*arguments):
    return subprocess.check_output(
        ["systemctl", "--user", *arguments, "gazed@lab"], text=True
    ).strip()


def show(name):
    return systemctl("show", "--value", f"--property={name}")


def life_as_a_service(folder):
    """Runs beside the manager: a serial port, LSL, the worker and the disk, all under hardening."""
    stimulus = Stimulus()
    with Jazz(folder) as jazz:
        daemon = Daemon(folder, jazz.source, lsl={"markers": stimulus.name, "outlets": True})
        systemctl("start")
        with Client(daemon.control, timeout_s=60) as daemon.client:
            until(lambda: daemon.client.status()["markers"]["connected"])
            mapper = daemon.calibrate(jazz.look_at)["mapper"]
            assert Path(daemon.client.record()["recording"]).exists()
            until(lambda: mapper in show("StatusText"))

            daemon.configure(calibration={"window_ms": [100, 300]})
            systemctl("reload")
            until(lambda: daemon.client.status()["window_ms"] == [100, 300])
            assert daemon.client.status()["problems"] == []

            os.kill(int(show("MainPID")), signal.SIGSTOP)
            until(
                lambda: show("NRestarts") == "1" and show("ActiveState") == "active", "the watchdog"
            )
            status = daemon.client.status()
            assert (status["mapper"], status["doubtful"]) == (mapper, True)
            assert status["recording"]
        systemctl("stop")
    assert (show("Result"), show("ExecMainStatus")) == ("success", "0")


if __name__ == "__main__":
    life_as_a_service(Path(sys.argv[1]))
