"""Which rows of a calibration file are in its windows."""

import numpy as np
import pytest

from gazed.calibration.collection import WINDOW_MS
from gazed.calibration.layouts import layout
from gazed.errors import GazedError
from gazed.formats.calibration_file import CalibrationFile


def shown(seconds, every_s):
    """Five targets at 100 Hz, and each sample's milliseconds since its target appeared."""
    since = np.arange(round(100 * seconds)) / 100
    t = (5000.3 + every_s * np.arange(5)[:, None] + since).ravel()
    return t, np.repeat(layout(5), len(since), axis=0), np.tile(since * 1000, 5).round()


@pytest.fixture
def opened(tmp_path):
    def open_file(t, target, asked=None):
        header = "t,eye_x,eye_y,target_x,target_y"
        rows = np.column_stack([t, t, t, target])
        np.savetxt(path := tmp_path / "a.csv", rows, delimiter=",", header=header, comments="")
        return CalibrationFile(path, window_ms=asked or WINDOW_MS, may_be_cut=asked is None)

    return open_file


@pytest.mark.parametrize(
    ("seconds", "every_s", "asked", "is_cut", "kept_ms"),
    [
        pytest.param(3, 3, None, False, (700, 1790), id="continuous"),
        pytest.param(3, 5, None, False, (700, 1790), id="with pauses"),
        pytest.param(1, 1, None, False, (700, 990), id="cut short by the next target"),
        pytest.param(1.1, 3, None, True, (0, 1090), id="cut already"),
        pytest.param(1.1, 3, (200, 500), False, (200, 490), id="asked for"),
    ],
)
def test_windows(opened, seconds, every_s, asked, is_cut, kept_ms):
    t, target, since_ms = shown(seconds, every_s)
    file = opened(t, target, asked)
    assert file.is_cut == is_cut
    first_ms, last_ms = kept_ms
    expected = t[(first_ms <= since_ms) & (since_ms <= last_ms)]
    assert file.calibration().rows.t.tolist() == expected.tolist()


def test_a_moving_target_has_no_window_and_no_target_no_samples(opened):
    t, target, _ = shown(3, 3)
    target[:300, 0], target[300:600] = np.linspace(0, 1, 300), np.nan
    kept = np.isin(t, opened(t, target).calibration().rows.t)
    assert kept.reshape(5, 300).sum(axis=1).tolist() == [299, 0, 110, 110, 110]


@pytest.mark.parametrize(
    ("unit", "asked", "cause"),
    [
        (1000, None, "in seconds"),
        (1, (4000, 5000), "earlier window"),
        (1, (9, 1), "a start and an end"),
    ],
)
def test_mistakes_are_named(opened, unit, asked, cause):
    t, target, _ = shown(3, 3)
    with pytest.raises(GazedError, match=cause):
        opened(unit * t, target, asked)
