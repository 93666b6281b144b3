"""What run.sh does inside the virtual machine, as root: the steps before and after a reboot.

Each step asserts, and returns its line of the results. gazed itself runs as the user `lab`.
"""

import math
import os
import signal
import stat
import statistics
import subprocess
import time
from itertools import pairwise
from pathlib import Path

from usb_jazz import UsbJazz

from gazed import Client
from simulation.rig import GRID

SHARED = Path(__file__).parent
RESULTS = SHARED / "results.txt"
LAB = Path("/home/lab/study")
PORT = Path("/dev/jazz-novo")
PATIENCE_S = 120
CLOSE_DEG = 0.3
CAMERA = """
[source]
device = "webcam"
size_px = [320, 180]

[screen]
size_mm = [370, 295]
size_px = [1280, 1024]
distance_mm = 500
"""


def shell(command):
    """Returns what a command prints, when `lab` types it in the study's folder."""
    typed = f". ~/venv/bin/activate && mkdir -p {LAB} && cd {LAB} && {command}"
    login = ["runuser", "--login", "lab", "--command", typed]
    done = subprocess.run(login, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout.strip()


def until(condition, what):
    """Returns the first true value of `condition()`. It asks seldom, to spare the one CPU."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {PATIENCE_S} s for {what}"
        time.sleep(0.25)
    return value


def service(key):
    show = ["systemctl", "show", "--value", "--property", key, "gazed@lab"]
    return subprocess.check_output(show, text=True).strip()


def connect():
    return Client(topic=None, timeout_s=PATIENCE_S)


def await_source(client, connected):
    until(lambda: client.status()["source"]["connected"] == connected, f"connected = {connected}")


def listen(client, topic, count):
    """Returns the next messages on a topic."""
    subscription = client.subscribe(f"{topic} ")
    messages = [subscription.get(PATIENCE_S)[1] for _ in range(count)]
    subscription.close()
    return messages


def gaze_state(client):
    return listen(client, "gaze.fast", 1)[0]["state"]


def fixate(client, jazz, x, y):
    """Rests the eye on a point, and returns from when to when."""
    jazz.look_at(x, y)
    start = client.now() + 0.3
    end = start + 0.5
    until(lambda: listen(client, "gaze.fast", 1)[0]["t"] > end, "the fixation's end")
    return start, end


def assert_good_gaze(client, jazz):
    """Returns the error in degrees at a point that was never a target."""
    place = (0.3, 0.7)
    fixate(client, jazz, *place)
    samples = listen(client, "gaze.fast", 100)
    assert {sample["state"] for sample in samples} == {"ok"}, client.status()
    truth = client.to_deg(*place)
    error_deg = statistics.mean(
        math.dist(client.to_deg(sample["x"], sample["y"]), truth) for sample in samples
    )
    assert error_deg < CLOSE_DEG, error_deg
    return error_deg


def assert_anchor_mends_doubt(client, jazz):
    """Returns the error in degrees after the anchor."""
    until(lambda: gaze_state(client) == "doubtful", "doubtful gaze")
    client.anchor(0.5, 0.5, *fixate(client, jazz, 0.5, 0.5))
    until(lambda: gaze_state(client) == "ok", "trusted gaze")
    return assert_good_gaze(client, jazz)


def install(jazz):
    shell(f"gazed init jazz-novo && sed -i 's|/dev/ttyUSB0|{PORT}|' lab.toml")
    shell('sudo "$(command -v gazed)" units')
    shell("sudo systemctl daemon-reload")
    return f"{shell('gazed --version')} on Linux {os.uname().release}"


def udev(jazz):
    """Comes before gazed runs, since gazed also asks for low latency."""
    # udev looks for new rules at most every 3 s, and this plugs in sooner than a person could.
    shell("sudo udevadm control --reload")
    jazz.plug()
    until(PORT.exists, PORT)
    shell("sudo udevadm settle")
    port = PORT.resolve()
    driver = Path("/sys/bus/usb-serial/devices", port.name, "driver").resolve()
    assert driver.name == "ftdi_sio"
    assert port.group() == "dialout"
    assert stat.S_IMODE(port.stat().st_mode) == 0o660
    assert jazz.latency_ms == 1
    jazz.unplug()
    until(lambda: not PORT.is_symlink(), f"{PORT} to go")
    return f"{PORT} is {port.name} on {driver.name}, with a latency timer of 1 ms"


def start(jazz):
    shell("sudo systemctl enable --now gazed@lab")
    process = Path("/proc", service("MainPID"))
    assert process.owner() == "lab"
    assert "Seccomp:\t2" in (process / "status").read_text()
    with connect() as client:
        until(lambda: str(PORT) in str(client.status()["source"]["problem"]), "a complaint")
    return "the system unit runs as lab, confined, and names the missing port"


def serial(jazz):
    jazz.plug()
    with connect() as client:
        await_source(client, connected=True)
        assert jazz.baud == 300_000
        samples = listen(client, "eye.raw", 3000)
        rate_hz = (len(samples) - 1) / (samples[-1]["t"] - samples[0]["t"])
        assert math.isclose(rate_hz, 1000, rel_tol=0.02), (rate_hz, client.status())
    return f"{rate_hz:.0f} samples a second at {jazz.baud:.0f} baud"


def calibrate(jazz):
    with connect() as client:
        client.participant("p01")
        client.record()
        client.calibrate()
        feedback = client.subscribe("calibration.target")
        for x, y in GRID:
            jazz.look_at(x, y)
            client.target(x, y)
            while feedback.get(PATIENCE_S)[1]["state"] == "collecting":
                pass
        result = client.finish()
        assert result["accepted"], result
        return f"accepted; gaze is {assert_good_gaze(client, jazz):.2f}° off at a new point"


def reload(jazz):
    shell(r"sed -i 's/^mapper = .*/&\nlimit_deg = 1.5/' lab.toml")
    shell("sudo systemctl reload gazed@lab")
    with connect() as client:
        until(lambda: client.status()["limit_deg"] == 1.5, "the new limit")
        assert_good_gaze(client, jazz)
    return "a new limit applies, and gaze stays ok"


def cable(jazz):
    with connect() as client:
        jazz.unplug()
        await_source(client, connected=False)
        assert gaze_state(client) == "lost"
        jazz.plug()
        await_source(client, connected=True)
        error_deg = assert_anchor_mends_doubt(client, jazz)
    assert jazz.latency_ms == 1
    assert service("NRestarts") == "0"
    return f"lost while out, doubtful once back, {error_deg:.2f}° off after an anchor"


def watchdog(jazz):
    with connect() as client:
        before = client.status()
    os.kill(int(service("MainPID")), signal.SIGSTOP)
    until(lambda: service("NRestarts") == "1", "a restart")
    until(lambda: service("ActiveState") == "active", "the new daemon")
    assert "Watchdog timeout" in shell("sudo journalctl -u gazed@lab")
    with connect() as client:
        await_source(client, connected=True)
        client.confirm()
        after = client.status()
        assert after["participant"] == before["participant"]
        assert after["recording"] not in (None, before["recording"])
        error_deg = assert_anchor_mends_doubt(client, jazz)
    return f"restarted with the same person, recording, {error_deg:.2f}° off after an anchor"


def reboot(jazz):
    until(lambda: service("ActiveState") == "active", "gazed to start with the computer")
    assert service("NRestarts") == "0"
    jazz.plug()
    with connect() as client:
        await_source(client, connected=True)
        assert gaze_state(client) == "uncalibrated"
        status = client.status()
        assert status["recording_problem"] is None, status
        client.participant("p01")
        client.use(id=status["restorable"])
        error_deg = assert_anchor_mends_doubt(client, jazz)
    return f"started by itself; the stored mapper is {error_deg:.2f}° off after an anchor"


def stop(jazz):
    shell("sudo systemctl stop gazed@lab")
    jazz.unplug()
    assert service("Result") == "success"
    assert "Traceback" not in shell("sudo journalctl -u gazed@lab")
    return "clean, with no traceback in the journal"


def recordings(jazz):
    import pyxdf

    counts = []
    for path in sorted((LAB / "state/recordings").glob("*.xdf")):
        assert path.owner() == "lab"
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        streams, _ = pyxdf.load_xdf(path)
        counts.append(max(len(stream["time_stamps"]) for stream in streams))
    assert len(counts) == 2, counts
    assert min(counts) > 1000, counts
    return f"the stall left {counts[0]} samples, and the reboot {counts[1]}; both are private"


def camera(jazz):
    shell("sudo modprobe vivid n_devs=1 node_types=0x1 num_inputs=1 input_types=0")
    (LAB / "camera.toml").write_text(CAMERA)
    shell("sudo systemctl start gazed@camera")
    with connect() as client:
        await_source(client, connected=True)
        preview = listen(client, "eye.preview", 1)[0]
        assert (preview["width"], preview["height"]) == (320, 180)
        times = [sample["t"] for sample in listen(client, "eye.raw", 50)]
        assert 0 < client.now() - times[-1] < 1
    rate_hz = 1 / statistics.median(later - earlier for earlier, later in pairwise(times))
    assert math.isclose(rate_hz, 25, rel_tol=0.05), rate_hz
    return f"{rate_hz:.0f} frames a second from vivid, dated on the daemon's clock"


def camera_cable(jazz):
    """vivid comes back by itself, but only once gazed has closed it."""
    shell("sudo v4l2-ctl --set-ctrl disconnect=1")
    until(lambda: "was disconnected" in shell("sudo journalctl -u gazed@camera"), "a complaint")
    with connect() as client:
        back = client.now()
        until(lambda: listen(client, "eye.raw", 1)[0]["t"] > back, "new frames")
    return "the disconnection is reported, and frames come again"


def go_through(*steps):
    jazz = UsbJazz()
    for step in steps:
        try:
            note("ok", step, step(jazz))
        except Exception as error:
            note("FAIL", step, repr(error))
            subprocess.run(["journalctl", "--no-pager", "--lines", "50"])
            raise


def note(verdict, step, sentence):
    with RESULTS.open("a") as results:
        print(f"{verdict:6}{step.__name__:14}{sentence}", file=results)


def main():
    if not RESULTS.exists():
        go_through(install, udev, start, serial, calibrate, reload, cable, watchdog)
        shell("sudo systemctl reboot")
    else:
        go_through(reboot, stop, recordings, camera, camera_cable)
        (SHARED / "passed").touch()
        shell("sudo systemctl poweroff")


if __name__ == "__main__":
    main()
