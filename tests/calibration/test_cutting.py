import numpy as np
import pytest

from gazed import calibrate
from gazed.calibration.cutting import cut_windows
from gazed.calibration.layouts import layout
from gazed.calibration.paths import PATHS, path
from gazed.calibration.showings import steadied
from gazed.calibration.validation import validate
from gazed.errors import GazedError
from gazed.mapping.rows import Rows
from simulation.sessions import NINE, SCREEN, fixate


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


def detected(target, rows_per_frame, rng):
    """A marker as a scene camera finds it: with jitter, and now and then falsely or not at all."""
    found = target[::rows_per_frame] + rng.normal(0, 0.003, target[::rows_per_frame].shape)
    found[5::23], found[12::17] = (0.33, 0.66), np.nan
    return np.repeat(found, rows_per_frame, axis=0)


@pytest.mark.parametrize("rows_per_frame", [1, 4, 30])
@pytest.mark.parametrize("pause", [True, False])
def test_still_targets_that_jitter_are_fixations(rows_per_frame, pause):
    t, eye, exact = fixate(NINE, rows=30 * rows_per_frame)
    t = t if pause else np.linspace(0, 9, len(t))
    target = detected(exact, rows_per_frame, np.random.default_rng(0))
    fitted = calibrate(t, eye, target, screen=SCREEN)
    figures = validate(fitted.mapper, Rows.of(t, eye, target), SCREEN)
    assert fitted.report()["pursuit"] is None
    places = [(at.x, at.y) for at in figures.targets]
    np.testing.assert_allclose(places, NINE, atol=0.003)
    assert figures.accuracy_deg < 0.15
    assert figures.precision_sd_deg == pytest.approx(0.07, abs=0.01)
    assert figures.data_loss == 0


@pytest.mark.parametrize("name", [*PATHS, "near targets"])
def test_paths_and_exact_targets_are_not_steadied(name):
    near = np.repeat([(0.5, 0.5), (0.52, 0.5)] * 10, 100, axis=0)
    target = path(name, 20, 100, 1.6) if name in PATHS else near
    np.testing.assert_equal(steadied(np.arange(2000) / 100, target), target)
