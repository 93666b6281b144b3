import errno
import time
from pathlib import Path

import pytest

from gazed.calibration.targets import Phases, in_phases
from gazed.config import config_from
from gazed.errors import GazedError
from gazed.formats.recording import Recording
from gazed.formats.targets import read_targets
from gazed.outputs import recorder
from gazed.outputs.appender import Appender
from gazed.recording.importing.run import write_recording
from gazed.recording.importing.source import Source
from gazed.samples import Sample
from gazed.sources.replay.cues import cues_of
from simulation.rig import GRID, SCREEN
from simulation.virtual import make_config

CALIBRATION, VALIDATION = [(*at, "calibration") for at in GRID], [(0.4, 0.6, "validation")]


def table(folder, rows):
    """A target a second. None is a pause of a minute."""
    lines, t = ["start,end,x,y,phase"], 0
    for row in rows:
        lines += [",".join(map(str, (t, t + 1, *row)))] if row else []
        t += 1 if row else 60
    (path := folder / "targets.csv").write_text("\n".join(lines))
    return path


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (CALIBRATION + VALIDATION * 3 + CALIBRATION, "c9 v3 c9"),
        ([*CALIBRATION, None, *CALIBRATION, *VALIDATION, None, *VALIDATION], "c9 c9 v1 v1"),
        (CALIBRATION[:5] + VALIDATION + CALIBRATION + VALIDATION, "c14 v2"),
        ([row for target in CALIBRATION for row in (target, None)], "c9"),
        (VALIDATION * 3 + CALIBRATION, "c9 v3"),
        (CALIBRATION + VALIDATION * 3 + [(x / 4, 0.3, "calibration") for x in range(5)], "c14 v3"),
    ],
    ids=["again", "pauses", "held out", "scattered", "validation first", "shuffled"],
)
def test_targets_are_grouped_as_they_were_meant(tmp_path, rows, expected):
    cues = cues_of(in_phases(read_targets(table(tmp_path, rows), 60)))
    passes = "".join(command["cmd"][0] for _, command in cues).split("f")[:-1]
    assert " ".join(f"{each[0]}{len(each) - 1}" for each in passes) == expected
    assert cues[0] == (0, {"cmd": "calibrate"})
    assert [t for t, _ in cues] == sorted(t for t, _ in cues)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("5,4,.5,.5,anchor", "line 3: end must follow"),
        ("5000,6500,.5,.5,anchor", "in seconds"),
        ("5,6,960,540,anchor", "as fractions"),
        ("5,6,,.5,anchor", "x is missing"),
        ("5,6,.5,.5,", "phase is empty"),
        ("0.5,2,.5,.5,anchor", "before the last has ended"),
    ],
)
def test_a_doubtful_target_is_refused(tmp_path, row, cause):
    path = table(tmp_path, CALIBRATION[:1])
    path.write_text(f"{path.read_text()}\n{row}")
    with pytest.raises(GazedError, match=cause):
        read_targets(path, 60)


def source(folder, rows=()):
    looks = [row[:2] for row in rows] or GRID
    samples = (Sample(n / 100, looks[n // 100]) for n in range(100 * len(looks)))
    targets = in_phases(read_targets(table(folder, rows), 60)) if rows else Phases()
    return Source(make_config(folder), samples, None, targets=targets)


def test_anchors_and_validations_have_their_say(tmp_path):
    rows = CALIBRATION + VALIDATION + [(0.3, 0.3, "anchor"), (0.7, 0.3, "check")]
    outcome = write_recording(source(tmp_path, rows), path := tmp_path / "out.xdf")
    happened = [type(fact).__name__ for fact, _ in Recording(path).moments]
    assert happened[-3:] == ["Validated", "Anchored", "Checked"]
    assert outcome.warnings == []


def test_an_interrupted_import_leaves_nothing(tmp_path):
    def interrupt(count):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_recording(source(tmp_path), tmp_path / "out.xdf", interrupt)
    assert list(tmp_path.iterdir()) == []


def test_a_slow_disk_is_waited_for(tmp_path, monkeypatch):
    write = Appender._write
    monkeypatch.setattr(recorder, "MAX_BACKLOG_BYTES", 1)
    monkeypatch.setattr(recorder, "POLL_S", 0.001)
    monkeypatch.setattr(Appender, "_write", lambda *both: (time.sleep(0.01), write(*both)))
    write_recording(source(tmp_path), path := tmp_path / "out.xdf")
    assert Recording(path).sample_count == 900


def test_a_full_disk_leaves_the_old_file_and_no_new_one(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Appender, "_write", fail)
    (path := tmp_path / "out.xdf").write_text("old")
    with pytest.raises(GazedError, match=r"Cannot write .*out\.xdf: No space"):
        write_recording(source(tmp_path), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("fit eye.mp4", "gazed import"),
        ("fit rec", "gazed import"),
        ("fit positions.csv", "gazed import"),
        ("fit other.xdf", "gazed import"),
        ("export eye.mp4 --csv a.csv", "gazed import"),
        ("export rec --csv a.csv", "gazed import"),
        ("export samples.csv --csv a.csv", "gazed fit"),
        ("detect rec", "gazed import"),
        ("detect other.xdf", "gazed export"),
        ("import day", "one of them"),
        ("import targets.csv", "--targets"),
        ("import lab.toml", "gazed run"),
        ("run eye.mp4", "gazed import"),
    ],
)
def test_a_file_for_another_command_is_told_which(gazed, tmp_path, words, named):
    Path("rec").mkdir()
    Path("day/000").mkdir(parents=True)
    for name in ("eye.mp4", "rec/info.player.json", "day/000/info.csv", "lab.toml"):
        Path(name).touch()
    Path("other.xdf").write_text("XDF:")
    Path("samples.csv").write_text("t,eye_x,eye_y,target_x,target_y")
    Path("positions.csv").write_text(
        "pupil_timestamp;eye_id;confidence;norm_pos_x;norm_pos_y;diameter"
    )
    table(tmp_path, CALIBRATION)
    status, _, errors = gazed(*words.split())
    assert status == 1
    assert named in errors


def test_a_replay_names_the_import(tmp_path):
    (tmp_path / "eye.avi").touch()
    with pytest.raises(GazedError, match="gazed import"):
        config_from({"source": {"device": "replay", "file": "eye.avi"}, "screen": SCREEN}, tmp_path)
