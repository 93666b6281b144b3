import errno
import os
import stat
import threading

import numpy as np
import pytest

from gazed.errors import GazedError
from gazed.outputs import appender, recorder
from gazed.outputs.recorder import Recorder
from gazed.storage.recording import Recording
from tests.recordings import Script, load_streams, make_config, messages_in
from tests.rig import PATIENCE_S, until


class Disk:
    """Stands between the appender and its file. It can be slow, or have only so much room."""

    def __init__(self, monkeypatch):
        self.room, self.responding = 1 << 40, threading.Event()
        self.responding.set()
        monkeypatch.setattr(appender, "RETRY_S", 0.01)
        monkeypatch.setattr(recorder, "Appender", self._open)

    def _open(self, file):
        self._file, self.fileno = file, file.fileno
        return appender.Appender(self)

    def write(self, data):
        self.responding.wait()
        if not self.room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        count = self._file.write(data[: self.room])
        self.room -= count
        return count

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._file.close()


def test_pyxdf_loads_a_recording_with_gaps_at_the_right_times(tmp_path, caplog):
    script = Script(tmp_path)
    script.calibrate()
    script.t += 0.2
    script.look(0.2, 0.7, 1)
    streams = load_streams(script.finish())

    fast, gaze = streams["fast"], script.gaze
    assert fast["time_stamps"].tolist() == [g.t for g in gaze]
    np.testing.assert_array_equal(fast["time_series"][:, 0], np.array([g.x for g in gaze], float))
    channels = fast["info"]["desc"][0]["channels"][0]["channel"]
    states = channels[3]["values"][0].split()
    assert states == ["ok", "doubtful", "lost", "blink", "uncalibrated"]
    assert [states[int(code)] for code in fast["time_series"][:, 3]] == [g.state for g in gaze]
    (swap,) = (m for m in messages_in(streams["results"]) if m["topic"] == "calibration.mapper")
    assert set(fast["time_series"][:, 5]) == {0, swap["code"]}
    assert fast["footer"]["info"]["sample_count"] == [str(len(gaze))]
    assert not caplog.records
    # The only rate at which MATLAB's load_xdf leaves the times alone.
    assert {stream["info"]["nominal_srate"][0] for stream in streams.values()} == {"0"}


def test_the_file_is_never_a_second_behind(tmp_path):
    script = Script(tmp_path)
    script.look(0.5, 0.5, 2.1)
    until(lambda: script.recorder.problem is None)
    until(lambda: Recording(script.recorder.path).sample_count > 160)
    assert "cut off" in Recording(script.recorder.path).warnings[0]
    assert Recording(script.finish()).warnings == []


@pytest.mark.parametrize("label", ["../../up", "/etc/x", "a\0b\n", "..", "\U00020000" * 200, "-rf"])
def test_a_label_names_the_file_but_cannot_steer_it(tmp_path, label):
    script = Script(tmp_path, label=label, task=label)
    script.look(0.5, 0.5, 0.1)
    path = script.finish()
    assert path.parent == tmp_path / "recordings"
    assert path.name[0].isalnum()
    assert Recording(path).participants == [(label, label)]


def test_files_are_private_and_never_replaced(tmp_path):
    paths = [Script(tmp_path).finish() for _ in range(4)]
    assert len(set(paths)) == 4
    assert all(path.name.startswith("p01_reading_") for path in paths)
    assert stat.S_IMODE(paths[0].stat().st_mode) == 0o600
    assert stat.S_IMODE(paths[0].parent.stat().st_mode) == 0o700


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "recordings").touch()
    with pytest.raises(GazedError, match=r"Cannot start a recording.*\[storage\] directory"):
        Recorder(make_config(tmp_path), None, None)


def test_a_full_disk_is_reported_and_costs_nothing_once_it_has_room(tmp_path, monkeypatch):
    disk = Disk(monkeypatch)
    disk.room = 5001
    script = Script(tmp_path)
    script.look(0.5, 0.5, 5)
    until(lambda: "No space left" in (script.recorder.problem or ""))
    disk.room = 1 << 40
    until(lambda: script.recorder.problem is None)
    recording = Recording(script.finish())
    assert (recording.sample_count, recording.warnings) == (500, [])


def test_closing_on_a_full_disk_gives_up_and_says_so(tmp_path, monkeypatch):
    Disk(monkeypatch).room = 9000
    script = Script(tmp_path)
    script.look(0.5, 0.5, 5)
    assert 0 < Recording(script.finish()).sample_count < 500
    assert "No space left" in script.recorder.problem


def test_a_stuck_disk_blocks_nothing_and_its_backlog_is_bounded(tmp_path, monkeypatch):
    disk = Disk(monkeypatch)
    disk.responding.clear()
    monkeypatch.setattr(recorder, "MAX_BACKLOG_BYTES", 50_000)
    script = Script(tmp_path)
    script.look(0.5, 0.5, 2)
    assert "slow" in script.recorder.problem
    script.look(0.5, 0.5, 8)
    script.say("marker", text="kept")
    script.look(0.5, 0.5, 1)
    script.recorder.close()
    disk.responding.set()
    assert script.recorder.wait(PATIENCE_S)

    recording = Recording(script.recorder.path)
    assert recording.sample_count < 500
    assert script.recorder.problem.startswith(
        f"{1100 - recording.sample_count} samples are missing"
    )
    assert [m["text"] for m in recording.about("marker")] == ["kept"]
