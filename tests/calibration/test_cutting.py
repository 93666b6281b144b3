import numpy as np
import pytest

from gazed.calibration.cutting import cut_windows
from gazed.calibration.layouts import layout
from gazed.errors import GazedError


def shown(seconds, every_s):
    """Five targets at 100 Hz, and each sample's milliseconds since its target appeared."""
    since = np.arange(round(100 * seconds)) / 100
    t = (5000.3 + every_s * np.arange(5)[:, None] + since).ravel()
    return t, np.repeat(layout(5), len(since), axis=0), np.tile(since * 1000, 5).round()


@pytest.mark.parametrize(
    ("seconds", "every_s", "asked", "used", "kept_ms"),
    [
        pytest.param(3, 3, None, (700, 1800), (700, 1800), id="continuous"),
        pytest.param(3, 5, None, (700, 1800), (700, 1800), id="with pauses"),
        pytest.param(1, 1, None, (700, 1800), (700, 990), id="cut short by the next target"),
        pytest.param(1.1, 3, None, None, (0, 1090), id="cut already"),
        pytest.param(1.1, 3, (200, 500), (200, 500), (200, 500), id="asked for"),
    ],
)
def test_windows(seconds, every_s, asked, used, kept_ms):
    t, target, since_ms = shown(seconds, every_s)
    keep, window_ms = cut_windows(t, target, asked)
    assert window_ms == used
    assert keep.tolist() == ((kept_ms[0] <= since_ms) & (since_ms <= kept_ms[1])).tolist()


def test_a_moving_target_is_kept_whole_and_no_target_not_at_all():
    t, target, _ = shown(3, 3)
    target[:300, 0], target[300:600] = np.linspace(0, 1, 300), np.nan
    keep, _ = cut_windows(t, target)
    assert keep.reshape(5, 300).sum(axis=1).tolist() == [300, 0, 111, 111, 111]


@pytest.mark.parametrize(
    ("unit", "asked", "cause"),
    [
        (1000, None, "in seconds"),
        (1, (4000, 5000), "earlier window"),
        (1, (9, 1), "a start and an end"),
    ],
)
def test_mistakes_are_named(unit, asked, cause):
    t, target, _ = shown(3, 3)
    with pytest.raises(GazedError, match=cause):
        cut_windows(unit * t, target, asked)
