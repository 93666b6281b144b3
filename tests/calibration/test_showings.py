import numpy as np
import pytest

from gazed import calibrate
from gazed.calibration.paths import PATHS, path
from gazed.calibration.showings import steadied
from gazed.calibration.validation import validate
from gazed.mapping.rows import Rows
from simulation.sessions import NINE, SCREEN, fixate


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


def five_markers():
    """Times at 30 Hz, and places that jitter. Each marker is seen for 1.3 s of every 2.5 s."""
    t = (2.5 * np.arange(5)[:, None] + np.arange(39) / 30).ravel()
    places = np.repeat(NINE[::2], 39, axis=0)
    return t, places + np.random.default_rng(0).normal(0, 0.001, places.shape)


def distinct(target):
    return np.unique(target[np.isfinite(target[:, 0])], axis=0)


def test_a_marker_counts_from_when_the_head_has_settled():
    t, target = five_markers()
    target[:20, 0] += np.linspace(0.07, 0, 20)
    found = steadied(t, target)
    assert np.isnan(found[:10]).all()
    assert found[-1 - 4 * 39] == pytest.approx(NINE[0], abs=0.003)
    assert len(distinct(found)) == 5


def test_a_pause_in_a_markers_detection_makes_no_second_target():
    t, target = five_markers()
    t[60:] += 1.0
    target[60:78] += 0.01
    assert len(distinct(steadied(t, target))) == 5
