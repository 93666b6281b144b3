import contextlib
import errno
import os
import stat
import threading

import numpy as np
import pytest

from gazed.errors import GazedError
from gazed.formats.recording import Recording
from gazed.outputs import appender, recorder
from simulation.recordings import load_streams, messages_in
from simulation.rig import until
from simulation.virtual import VirtualDaemon


def problem(daemon):
    daemon.run(daemon.core.tick)
    return daemon.ask("status")["recording_problem"] or ""


class Disk:
    """Stands between the appender and its file. It can be slow, or have only so much room."""

    def __init__(self, monkeypatch):
        self.room, self.responding = 1 << 40, threading.Event()
        self.responding.set()
        monkeypatch.setattr(appender, "RETRY_S", 0.01)
        monkeypatch.setattr(recorder, "Appender", self._open)

    def _open(self, file):
        return appender.Appender(_File(self, file))


class _File:
    def __init__(self, disk, file):
        self._disk, self._file, self.fileno = disk, file, file.fileno

    def write(self, data):
        self._disk.responding.wait()
        if not self._disk.room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        count = self._file.write(data[: self._disk.room])
        self._disk.room -= count
        return count

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._file.close()


def test_pyxdf_loads_a_recording_with_gaps_at_the_right_times(tmp_path, caplog):
    daemon = VirtualDaemon(tmp_path)
    daemon.calibrate()
    daemon.t += 0.2
    daemon.look(0.2, 0.7, 1)
    streams = load_streams(daemon.finish())

    fast, gaze = streams["fast"], daemon.gaze
    assert fast["time_stamps"].tolist() == [g.t for g in gaze]
    np.testing.assert_array_equal(fast["time_series"][:, 0], np.array([g.x for g in gaze], float))
    channels = fast["info"]["desc"][0]["channels"][0]["channel"]
    states = channels[3]["values"][0].split()
    assert states == ["ok", "doubtful", "lost", "blink", "uncalibrated"]
    assert [states[int(code)] for code in fast["time_series"][:, 3]] == [g.state for g in gaze]
    _, swap = (m for m in messages_in(streams["results"]) if m["topic"] == "calibration.mapper")
    assert set(fast["time_series"][:, 5]) == {0, swap["code"]}
    assert fast["footer"]["info"]["sample_count"] == [str(len(gaze))]
    assert not [record for record in caplog.records if "pyxdf" in record.name]
    # The only rate at which MATLAB's load_xdf leaves the times alone.
    assert {stream["info"]["nominal_srate"][0] for stream in streams.values()} == {"0"}


def test_the_file_is_never_a_second_behind(tmp_path):
    daemon = VirtualDaemon(tmp_path)
    daemon.look(0.5, 0.5, 2.1)

    def is_written():
        with contextlib.suppress(GazedError):  # The disk's thread may not have begun.
            return Recording(daemon.path).sample_count > 160

    until(is_written)
    assert "cut off" in Recording(daemon.path).warnings[0]
    assert Recording(daemon.finish()).warnings == []


@pytest.mark.parametrize("label", ["../../up", "/etc/x", "a\0b\n", "..", "\U00020000" * 200, "-rf"])
def test_a_label_names_the_file_but_cannot_steer_it(tmp_path, label):
    daemon = VirtualDaemon(tmp_path, label=label, task=label)
    daemon.look(0.5, 0.5, 0.1)
    path = daemon.finish()
    assert path.parent == tmp_path / "recordings"
    assert path.name[0].isalnum()
    assert Recording(path).participant == {"label": label, "task": label}


def test_files_are_private_and_never_replaced(tmp_path):
    paths = [VirtualDaemon(tmp_path).finish() for _ in range(4)]
    assert len(set(paths)) == 4
    assert all(path.name.startswith("p01_reading_") for path in paths)
    assert stat.S_IMODE(paths[0].stat().st_mode) == 0o600
    assert stat.S_IMODE(paths[0].parent.stat().st_mode) == 0o700


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "recordings").touch()
    daemon = VirtualDaemon(tmp_path, record=False)
    assert "Check [storage] directory" in daemon.send("record", task="other")["error"]
    status = daemon.ask("status")
    assert (status["recording"], status["participant"]["task"]) == (None, "reading")


def test_a_full_disk_is_reported_and_costs_nothing_once_it_has_room(tmp_path, monkeypatch):
    disk = Disk(monkeypatch)
    disk.room = 5001
    daemon = VirtualDaemon(tmp_path)
    daemon.look(0.5, 0.5, 5)
    until(lambda: "No space left" in problem(daemon))
    disk.room = 1 << 40
    until(lambda: not problem(daemon))
    recording = Recording(daemon.finish())
    assert (recording.sample_count, recording.warnings) == (500, [])


@pytest.mark.parametrize("command", [{"cmd": "record", "on": False}, {"cmd": "participant"}])
def test_a_file_that_ends_on_a_full_disk_is_completed_once_there_is_room(
    tmp_path, monkeypatch, command
):
    disk = Disk(monkeypatch)
    disk.room = 9000
    daemon = VirtualDaemon(tmp_path)
    daemon.look(0.5, 0.5, 5)
    until(lambda: "No space left" in problem(daemon))
    assert "No space left" in daemon.ask(command.pop("cmd"), **command)["warning"]
    daemon.look(0.5, 0.5, 2)
    assert str(daemon.path) in problem(daemon)
    disk.room = 1 << 40
    until(lambda: not problem(daemon))
    assert (Recording(daemon.path).sample_count, Recording(daemon.path).warnings) == (500, [])
    if daemon.ask("status")["recording"]:
        assert Recording(daemon.finish()).sample_count == 200


def test_a_daemon_that_stops_on_a_full_disk_says_what_is_lost(tmp_path, monkeypatch, caplog):
    Disk(monkeypatch).room = 9000
    daemon = VirtualDaemon(tmp_path)
    daemon.look(0.5, 0.5, 5)
    daemon.stop()
    assert 0 < Recording(daemon.path).sample_count < 500
    assert f"The end of {daemon.path} is lost" in caplog.text


def test_a_recording_that_cannot_go_on_for_the_next_person_stays_reported(tmp_path):
    daemon = VirtualDaemon(tmp_path)
    (tmp_path / "recordings").rename(tmp_path / "moved")
    (tmp_path / "recordings").touch()
    assert daemon.ask("participant", label="p02")["recording"] is None
    daemon.look(0.5, 0.5, 1)
    assert problem(daemon).startswith("Recording has stopped")


def test_a_stuck_disk_blocks_nothing_and_its_backlog_is_bounded(tmp_path, monkeypatch):
    disk = Disk(monkeypatch)
    disk.responding.clear()
    monkeypatch.setattr(recorder, "SLOW_S", 0.75)
    monkeypatch.setattr(recorder, "MAX_BACKLOG_BYTES", 50_000)
    daemon = VirtualDaemon(tmp_path)
    daemon.look(0.5, 0.5, 2)
    assert "slow" in problem(daemon)
    daemon.look(0.5, 0.5, 8)
    daemon.ask("mark", text="kept")
    daemon.look(0.5, 0.5, 1)
    disk.responding.set()
    daemon.finish()

    recording = Recording(daemon.path)
    assert recording.sample_count < 500
    assert problem(daemon).startswith(f"{1100 - recording.sample_count} samples are missing")
    assert [m["text"] for m in recording.about("marker")] == ["kept"]
