"""Any table, by its columns' names, and files that gazed does not read."""

from pathlib import Path

import numpy as np
import pytest

from gazed import GazedError, read
from gazed.formats.kinds import require_kind
from simulation.rig import GRID, SCREEN
from tests.recording.importing.command_line import configure, imported, miss, write_targets

TRUTH = np.repeat(GRID, 100, axis=0)
COLUMNS = {"device": "table", "time_channel": "Time", "channels": ["Gaze X", "Gaze Y"]}


def write(t, xy, more=None, delimiter=","):
    columns = {"Time": t, "note": ["text"] * len(t), "Gaze X": xy[:, 0], "Gaze Y": xy[:, 1]}
    columns |= more or {}
    rows = [columns, *zip(*columns.values(), strict=True)]
    Path("a.csv").write_text("".join(delimiter.join(map(str, row)) + "\n" for row in rows))
    return "a.csv"


def as_gaze(**keys):
    lab = configure(**COLUMNS | {"time_unit": "s"} | keys)
    text = Path("lab.toml").read_text()
    gaze = 'gaze = { unit = "px", origin = "centre", y = "up" }\n'
    Path("lab.toml").write_text(text.replace("[screen]", gaze + "[screen]"))
    return lab


def centred(fractions):
    return (fractions - 0.5) * SCREEN["size_px"] * (1, -1)


@pytest.mark.parametrize(("unit", "per_s"), [("s", 1), ("ms", 10**3), ("ns", 10**9)])
def test_gaze_keeps_its_place_and_its_clock(gazed, unit, per_s):
    t, xy = 500 + np.arange(900) / 100, centred(TRUTH)
    xy[5] = -1
    valid = ["FALSE" if row == 7 else "TRUE" for row in range(900)]
    table = write(t * per_s, xy, {"validity": valid}, delimiter=";")
    rows, _ = imported(gazed, table, *as_gaze(time_unit=unit, lost_values=[-1]))
    assert rows["t"] == pytest.approx(t, abs=1e-9)
    assert np.flatnonzero(rows["state"] != "ok").tolist() == [5, 7]
    assert miss(rows[8:], TRUTH[8:]) < 1e-6
    assert read("out.xdf").files[0].source.rate_hz == 100


def test_targets_move_no_gaze_until_a_refit(gazed):
    table = write(np.arange(900) / 100, centred(TRUTH + 0.03))
    rows, _ = imported(gazed, table, *as_gaze(), *write_targets())
    assert miss(rows, TRUTH + 0.03) < 1e-6
    refitted = read("out.xdf").refit().samples()
    assert miss(refitted, TRUTH) < 0.01


def test_a_raw_signal_is_calibrated_by_its_targets(gazed):
    table = write(np.arange(900) / 100, 40 * TRUTH + 7)
    rows, _ = imported(gazed, table, *configure(**COLUMNS, time_unit="s"), *write_targets())
    assert miss(rows, TRUTH) < 0.01


@pytest.mark.parametrize(
    ("t", "keys", "cause"),
    [
        (np.arange(900) * 10, {}, "Check time_unit"),
        (np.arange(900) % 500 / 100, {}, "times go back"),
        (np.arange(900) / 100, {"channels": ["Gaze X", "GazeY"]}, "no column 'GazeY'"),
        (np.arange(900) / 100, {"channels": [3, 4]}, "names of its columns"),
        (np.arange(900) / 100, {"time_channel": "note"}, "line 2: note is 'text'"),
    ],
)
def test_mistakes_are_named(gazed, t, keys, cause):
    status, _, errors = gazed("import", write(t, centred(TRUTH)), *as_gaze(**keys))
    assert status == 1
    assert cause in errors


@pytest.mark.parametrize(
    ("name", "content", "way_in"),
    [
        ("p01.edf", b"SR_RESEARCH_\x00\x01", "edf2asc"),
        ("neon/gaze ps1.raw", b"\x00", "Neon"),
        ("notes.dat", b"anything\n" * 200, 'device = "table"'),
        ("samples.csv", b"time,x,y\n0,1,2\n", 'device = "table"'),
        ("export.xlsx", b"PK\x03\x04", "CSV UTF-8"),
    ],
)
def test_a_file_that_is_not_read_is_told_the_way_in(gazed, name, content, way_in):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content)
    status, _, errors = gazed("import", Path(name).parts[0], *configure(device="webcam"))
    assert (status, way_in in errors) == (1, True)


def test_unknown_text_is_refused_only_where_no_text_is_taken(tmp_path):
    (path := tmp_path / "lab.conf").write_text("[source]\n")
    require_kind(path, "configuration")
    with pytest.raises(GazedError, match="text that gazed does not know"):
        require_kind(path, "xdf")
