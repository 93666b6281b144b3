"""The kinds that scikit-learn fits: svr, ann and gaussian-process."""

import json
import subprocess
import sys

import msgspec
import numpy as np
import pytest

from gazed.calibration.data import gather
from gazed.calibration.fit import calibrate
from gazed.calibration.layouts import layout
from gazed.calibration.paths import DEFAULT_PATH, path
from gazed.errors import GazedError
from gazed.geometry.angles import error_deg
from gazed.geometry.screen import Screen
from gazed.mapping import ann, radial
from gazed.mapping.kinds import find_kind
from gazed.mapping.mapper import Mapper

SCREEN = Screen((370, 295), (1280, 1024), 500)
STEPS = {
    "svr": (radial.train_svr, radial.export_svr),
    "ann": (ann.train, ann.export),
    "gaussian-process": (radial.train_process, radial.export_process),
}
LIBRARY = {
    "svr": lambda fitted, eye: np.column_stack([axis.predict(eye) for axis in fitted]),
    "ann": lambda fitted, eye: 0.5 + ann.TARGET_SPREAD * fitted.predict(eye),
    "gaussian-process": lambda fitted, eye: 0.5 + fitted.predict(eye),
}
UNSEEN = np.array(layout(29)[13:])
pytestmark = pytest.mark.parametrize("kind", STEPS)


def signal(target):
    x, y = (target - 0.5).T
    return np.c_[300 + 90 * x + 12 * x * y, 200 + 60 * y - 14 * x * x]


def fixations(rate_hz=50):
    target = np.repeat(layout(13), rate_hz, axis=0)
    noise = np.random.default_rng(0).normal(0, 0.2, target.shape)
    return np.arange(len(target)) / rate_hz, signal(target) + noise, target


def points(t, eye, target):
    return gather(t, eye, target, screen=SCREEN).eyes[0].points


def test_plain_parameters_predict_what_the_library_does(kind):
    train, export = STEPS[kind]
    fitted = train(points(*fixations()))
    model = export(fitted)
    eye = np.r_[np.random.default_rng(1).normal(0, 2, (2500, 2)), [[1000, -1000], [0, 0]]]
    expected = LIBRARY[kind](fitted, eye)
    np.testing.assert_allclose(model.predict(eye), expected, atol=1e-9)
    np.testing.assert_allclose([model.evaluate(*row) for row in eye.tolist()], expected, atol=1e-9)


def test_a_curved_signal_with_false_pupils_is_learned_at_1000_hz(kind):
    t, eye, target = fixations(1000)
    eye[t % 1 > 0.9] = 0
    calibration = calibrate(t, eye, target, screen=SCREEN, mapper=kind)
    assert calibration.accepted, calibration.reasons
    assert error_deg(SCREEN, calibration.predict(signal(UNSEEN)), UNSEEN).mean() < 0.6


def test_pursuit_is_learned(kind):
    target = path(DEFAULT_PATH, 15, 100, 370 / 295)
    data = gather(np.arange(len(target)) / 100, signal(target), target, screen=SCREEN).eyes[0]
    gaze = find_kind(kind).fit(data.points).predict((signal(UNSEEN) - data.centre) / data.scale)
    assert error_deg(SCREEN, gaze, UNSEEN).mean() < 0.6


@pytest.mark.parametrize(("rows", "gain"), [(1, 1), (50, 1), (100, 1), (650, 0)])
def test_hopeless_points_still_give_a_finite_function(kind, rows, gain):
    t, eye, target = (column[:rows] for column in fixations())
    model = find_kind(kind).fit(points(t, gain * eye, target))
    assert np.isfinite([model.evaluate(0.0, 0.0), model.evaluate(1000.0, -1000.0)]).all()


def test_a_stored_mapper_runs_without_scikit_learn_and_damage_is_refused(kind):
    model = find_kind(kind).fit(points(*fixations()))
    eye = {"model": msgspec.to_builtins(model), "centre": [0, 0], "scale": [1, 1]}
    stored = {"kind": kind, "eyes": [eye], "weights": [[1, 1]], "area": [0, 0, 1, 1]}
    script = (
        "import json, sys; from gazed.mapping.mapper import Mapper;"
        "print(json.dumps(Mapper.from_dict(json.load(sys.stdin)).eyes[0].point(0.5, -1.0)));"
        "assert not {'sklearn', 'scipy'} & set(sys.modules)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script], input=json.dumps(stored), text=True
    )
    assert json.loads(printed) == pytest.approx(model.evaluate(0.5, -1.0))
    eye["model"]["units" if kind == "ann" else "bumps"] = [[1.0]]
    with pytest.raises(GazedError, match="damaged"):
        Mapper.from_dict(stored)
