import itertools
import os
import threading
import time
from pathlib import Path

from simulation.rig import SCREEN, Daemon, Jazz, gazed, jazz_packet
from simulation.standins import SerialTracker


def test_a_sound_set_up_passes_even_in_an_ascii_locale(tmp_path):
    only_ascii = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}
    done = gazed("doctor", Daemon(tmp_path).config, env=only_ascii)
    assert (done.returncode, "FAIL" in done.stdout) == (0, False)
    assert all(words in done.stdout for words in ("samples a second", "liblsl 1.", "GB free"))


def test_each_fault_is_named_with_its_remedy(tmp_path):
    (tmp_path / "state").touch()
    with Daemon(tmp_path, lsl={"markers": "absent"}) as daemon:
        daemon.configure(screen=SCREEN | {"size_mm": [295, 370]}, source=None)
        daemon.configure(source={"device": "jazz-novo", "port": "/dev/no-such-port"})
        done = gazed("doctor", daemon.config)
    assert done.returncode == 1
    for words in ("width first", "already in use", "Plug the tracker in", "'absent'", "[storage]"):
        assert words in done.stdout
    assert "Serial ports here" in done.stdout


def test_a_slow_and_bursty_port_is_noticed(tmp_path):
    with Jazz(tmp_path) as jazz:
        jazz.paused, done = True, threading.Event()

        def send():
            numbers = itertools.count()
            while not done.is_set():
                jazz.write(
                    b"".join(jazz_packet((999, 999), (999, 999), next(numbers)) for _ in range(7))
                )
                time.sleep(0.02)

        (thread := threading.Thread(target=send)).start()
        said = gazed("doctor", Daemon(tmp_path, jazz.source).config).stdout
        done.set()
        thread.join()
    assert "Set rate_hz" in said
    assert "udev rules" in said


def test_without_liblsl_the_rest_works_and_the_remedy_is_named(tmp_path):
    (tmp_path / "pylsl.py").write_text(
        "raise RuntimeError('LSL binary library file was not found')"
    )
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(Path(__file__).parents[2])])}
    lsl = {"markers": "stimulus", "outlets": True}
    with Daemon(tmp_path, env=env, lsl=lsl) as daemon:
        assert daemon.calibrate()["accepted"]
        assert daemon.client.record()["recording"]
        assert "file was not found. pylsl's wheel" in daemon.client.status()["problems"][0]
    assert "conda-forge liblsl" in gazed("doctor", daemon.config, env=os.environ | env).stdout


def test_a_line_that_cannot_be_read_is_shown(tmp_path):
    with SerialTracker("text-lines", tmp_path / "tty") as tracker:
        tracker._encode = lambda n, x, y: b"512mV,498mV\n" if n % 2 else b"512,498\n"
        daemon = Daemon(tmp_path, {"device": "text-lines", "port": tracker.port})
        assert "could not be read: '512mV,498mV'" in gazed("doctor", daemon.config).stdout
