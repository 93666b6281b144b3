"""LSL with its default settings, which broadcast. So all of it runs in private network namespaces.

Each test runs this file again as a daemon in a new namespace, whose only link is a virtual cable
to a second one. Nothing leads out of the pair.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from gazed.formats.recording import Recording
from simulation.recordings import LabRecorder, load_streams
from simulation.rig import PATIENCE_S, Daemon, Stimulus, until

ISOLATE = ["unshare", "--map-root-user", "--net"]
SAMPLED = {"raw": 3, "fast": 6, "smooth": 6}
"""The channel of `seq`, which begins again after a restart."""
AHEAD_S = 5000
OTHER_CLOCK = ["unshare", "--time", "--monotonic", str(AHEAD_S), "--fork", "--kill-child"]
SENDER = """
import sys, pylsl
outlet = pylsl.StreamOutlet(pylsl.StreamInfo("stimulus", "Markers", 1, 0, "string", "far"))
for line in sys.stdin:
    outlet.push_sample([line.strip()], stamp := pylsl.local_clock())
    print(stamp, flush=True)
"""
SEEKER = "import pylsl; print(len(pylsl.resolve_streams(1.5)))"
CALLER = """
import select, socket
lines = [socket.socket() for _ in range(64)]
for port, line in enumerate(lines, 16572):
    line.setblocking(False)
    line.connect_ex(("10.0.0.1", port))
select.select([], [], [], 0.5)
answered = select.select([], lines, [], 0)[1]
print(sum(not line.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) for line in answered))
"""


def run_isolated(scenario, folder):
    probe = [
        *ISOLATE,
        *OTHER_CLOCK,
        *["ip", "link", "add", "name", "near", "type", "veth", "peer", "name", "far"],
    ]
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        pytest.skip("needs unshare, nsenter and ip")
    if (tried := subprocess.run(probe, capture_output=True, text=True)).returncode:
        pytest.skip(f"cannot make network and time namespaces: {tried.stderr.strip()}")
    environment = os.environ | {"HOME": str(folder), "PYTHONPATH": str(Path(__file__).parents[2])}
    command = [*ISOLATE, sys.executable, __file__, scenario.__name__]
    subprocess.run(command, cwd=folder, env=environment, check=True, timeout=5 * PATIENCE_S)


@contextmanager
def two_hosts():
    """Drops the loopback settings. Yields the prefix that runs a command on the other host."""
    links = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
    assert not any(links), "not in a fresh namespace"
    del os.environ["LSLAPICFG"]
    holder = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline()
        there = ["nsenter", "--target", str(other.pid), "--net"]
        ip([], f"link add name near type veth peer name far netns {other.pid}")
        for host, link, address in (([], "near", "10.0.0.1/24"), (there, "far", "10.0.0.2/24")):
            ip(host, f"address add {address} dev {link}")
            ip(host, "link set lo up")
            ip(host, f"link set {link} addrgenmode none")  # or the kernel itself sends packets
            ip(host, f"link set {link} up")
            ip(host, f"route add default dev {link}")
        yield there


def ip(host, words):
    subprocess.run([*host, "ip", *words.split()], check=True)


def default_scope():
    with two_hosts(), Daemon(Path.cwd(), lsl={"outlets": True, "markers": "absent"}) as daemon:
        daemon.next_gaze(daemon.client.now() + 0.5)
        (link,) = json.loads(
            subprocess.check_output(["ip", "-json", "-stats", "link", "show", "near"])
        )
        assert link["stats64"]["tx"]["packets"] == 0, "gazed sent something off the machine"
        with LabRecorder(Path("lab.xdf")):
            daemon.client.mark("before")
            daemon.next_gaze(daemon.client.now() + 0.5)
            daemon.stop()
            restarted = daemon.start().client.now()

            def recorded_again(role):
                blocks = Recording("lab.xdf").stream(role)
                return any(block["t"][-1] > restarted for block in blocks)

            until(lambda: Path("lab.xdf").stat().st_size > 50_000, "LabRecorder to write")
            until(lambda: all(map(recorded_again, SAMPLED)), "LabRecorder to reconnect")

            def marked_again():
                daemon.client.mark("after")
                return any(m["text"] == "after" for m in Recording("lab.xdf").about("marker"))

            # Each stream reconnects in its own time.
            until(marked_again, "LabRecorder to take markers again")


def count(code, host=()):
    return int(subprocess.check_output([*host, sys.executable, "-c", code]))


def fenced_scope():
    """In a lab that has a session of its own, on a machine with more outlets than LSL has ports."""
    Path("lsl_api").mkdir()
    settings = "[lab]\nSessionID = ours\n  KnownPeers = {10.0.0.2}\n[log]\nlevel = -3\n"
    Path("lsl_api/lsl_api.cfg").write_text(settings)
    with two_hosts() as there:
        with Daemon(Path.cwd(), lsl={"outlets": True}):
            assert (count(SEEKER, there), count(CALLER, there)) == (0, 0)
            until(lambda: count(SEEKER) == 6, "every outlet to answer one search")
            assert count(CALLER.replace("10.0.0.1", "127.0.0.1")) == 6
        crowd = [Stimulus() for _ in range(40)]
        with Daemon(Path.cwd(), lsl={"outlets": True, "markers": crowd[35].name}) as daemon:
            until(lambda: daemon.client.status()["markers"]["connected"], "a late outlet", 10)
            until(lambda: count(SEEKER) == 46, "every outlet to answer one search")


def network_scope():
    lsl = {"outlets": True, "markers": "stimulus", "scope": "network"}
    with two_hosts() as there, Daemon(Path.cwd(), lsl=lsl) as daemon:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        far = [*there, *OTHER_CLOCK]
        with subprocess.Popen([*far, sys.executable, "-c", SENDER], **pipes) as sender:
            until(lambda: daemon.client.status()["markers"]["connected"], "the other host")
            with LabRecorder(Path("lab.xdf"), prefix=far):
                print("trial 1", file=sender.stdin, flush=True)
                Path("sent").write_text(sender.stdout.readline())
                # LabRecorder measures its first clock offset after five seconds.
                daemon.next_gaze(daemon.client.now() + 6)


def test_an_unconfigured_labrecorder_finds_every_stream_and_follows_a_restart(tmp_path):
    run_isolated(default_scope, tmp_path)
    streams = load_streams(tmp_path / "lab.xdf")
    assert streams.keys() == {"fast", "smooth", "raw", "events", "results", "state"}
    for role in SAMPLED:
        assert (np.diff(streams[role]["time_series"][:, SAMPLED[role]]) != 1).sum() == 1
    markers = Recording(tmp_path / "lab.xdf").about("marker")
    assert {marker["text"] for marker in markers} == {"before", "after"}


def test_no_other_host_reaches_an_outlet_and_this_one_reaches_all(tmp_path):
    run_isolated(fenced_scope, tmp_path)


def test_markers_and_recording_work_from_a_host_with_another_clock(tmp_path):
    run_isolated(network_scope, tmp_path)
    sent, recording = float((tmp_path / "sent").read_text()), Recording(tmp_path / "lab.xdf")
    (marker,) = recording.about("marker")
    assert marker["text"] == "trial 1"
    assert marker["t"] == pytest.approx(sent - AHEAD_S, abs=0.05)
    assert recording.file_time(marker["t"]) == pytest.approx(sent, abs=0.05)
    t = recording.file_time(next(recording.stream("raw"))["t"])
    expected = load_streams(recording.path)["raw"]["time_stamps"][: len(t)]
    np.testing.assert_allclose(t, expected, atol=1e-3, rtol=0)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
