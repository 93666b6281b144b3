import numpy as np
import pytest

from gazed import calibrate
from gazed.calibration.layouts import layout
from gazed.geometry.angles import error_deg
from simulation.sessions import SCREEN, fixate


def signal(gaze):
    x, y = gaze.T
    return np.column_stack([2000 * x + 100 * y * y, 1600 * y + 60 * x * y])


def fitted(targets, looks):
    shown = [
        fixate(target, signal, looks=look, start=2 * number, seed=number)
        for number, (target, look) in enumerate(zip(targets, looks, strict=True))
    ]
    return calibrate(
        *map(np.concatenate, zip(*shown, strict=True)), screen=SCREEN, device="jazz-novo"
    )


@pytest.mark.parametrize("count", [5, 9, 13])
def test_whichever_target_was_not_looked_at_the_bound_covers_every_target(count):
    random, targets = np.random.default_rng(count), np.array(layout(count))
    for number in range(count):
        looks, angle = targets.copy(), random.uniform(0, 2 * np.pi)
        looks[number % count] += 0.12 * np.array([np.cos(angle), np.sin(angle)])
        calibration = fitted(targets, looks)
        misses_deg = error_deg(SCREEN, calibration.predict(signal(targets)), targets)
        bounds_deg = [calibration.bound_deg(2 * count, place) for place in targets.tolist()]
        assert not calibration.accepted or (bounds_deg > 0.85 * misses_deg).all()


@pytest.mark.parametrize("count", [5, 9, 13])
def test_targets_that_were_looked_at_widen_nothing(count):
    assert fitted(layout(count), layout(count)).evidence.fixations == ()
