import json
import math
import random
import subprocess
import sys

import numpy as np
import pytest

from gazed import Calibration, GazedError, calibrate
from gazed.mapping import kinds
from gazed.mapping.mapper import Mapper
from simulation.sessions import NINE, SCREEN, THIRTEEN, UNSEEN, both, curved, error_of, fixate

ANCHOR = fixate((0.5, 0.5), both, start=60)
JUNK = [None, True, "x", [], {}, [1], -1, 0, 1e-320, 1e49, 1e300, 10**400, math.nan, math.inf]


@pytest.fixture(scope="module", params=["auto", "cubic"])
def calibration(request):
    fitted = calibrate(*fixate(THIRTEEN, both), screen=SCREEN, mapper=request.param)
    return fitted.anchor(*fixate((0.5, 0.5), both, looks=(0.51, 0.5), start=40))


def test_one_sample_and_an_array_agree_and_are_finite(calibration):
    mapped = calibration.mapper.eyes[0]
    eye = np.vstack([curved(UNSEEN), curved(UNSEEN * 9 - 4), [(1e308, -1e308), (0, 1e30)]])
    singly = [mapped.point(x, y) for x, y in eye.tolist()]
    assert np.isfinite(singly).all()
    assert {type(value) for gaze in singly for value in gaze} == {float}
    np.testing.assert_allclose(singly, mapped.predict(eye))
    assert np.isnan(mapped.point(math.nan, 0.0)).all()


def test_gaze_goes_on_from_one_eye_and_is_nan_from_none(calibration):
    eye = both([(0.3, 0.6)] * 4)
    eye[1, 0] = eye[2, 3] = eye[3] = np.nan
    gaze = calibration.predict(eye)
    np.testing.assert_allclose(gaze[:3], [(0.3, 0.6)] * 3, atol=0.015)
    assert np.isnan(gaze[3]).all()
    with pytest.raises(GazedError, match=r"\(n, 4\)"):
        calibration.predict(eye[:, :2])


def test_a_stored_calibration_predicts_and_learns_as_before(calibration):
    loaded = Calibration.from_dict(json.loads(json.dumps(calibration.to_dict(), allow_nan=False)))
    anchor = fixate((0.3, 0.3), both, start=50)
    assert loaded == calibration
    assert loaded.anchor(*anchor) == calibration.anchor(*anchor)


def damaged(stored, rng):
    node = stored = json.loads(json.dumps(stored))
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.85):
            break
        node = node[key]
    if rng.random() < 0.2:
        del node[key]
    else:
        node[key] = rng.choice(JUNK)
    return stored


def is_refused(stored):
    """Whatever is not refused must map and learn."""
    try:
        loaded = Calibration.from_dict(stored)
        anchored = loaded.anchor(*ANCHOR)
    except GazedError:
        return True
    assert np.isfinite([one.predict(both(UNSEEN)) for one in (loaded, anchored)]).all()
    return False


@pytest.mark.parametrize("kind", ["auto", "cubic", "svr", "ann", "symbolic"])
def test_damaged_files_are_refused_or_harmless(kind):
    fitted = calibrate(*fixate(THIRTEEN, both, rows=1), screen=SCREEN, mapper=kind, seconds=0)
    rng, stored = random.Random(kind), fitted.anchor(*ANCHOR).to_dict()
    assert 75 < sum(is_refused(damaged(stored, rng)) for _ in range(150)) < 150


@pytest.mark.parametrize("tiny", [1e-320, 1e-300, 1e-20])
def test_a_tiny_divisor_is_damage(calibration, tiny):
    stored = [calibration.to_dict() for _ in range(3)]
    stored[0]["screen"]["distance_mm"] = tiny
    stored[1]["tracks"][0]["scale"][0] = stored[2]["mapper"]["eyes"][0]["scale"][0] = tiny
    assert all(map(is_refused, stored))


@pytest.mark.parametrize("stored", [None, [], "auto", {}, {"kind": "os:system"}, {"kind": "auto"}])
def test_what_is_not_a_mapper_is_refused(stored):
    with pytest.raises(GazedError):
        Mapper.from_dict(stored)


def test_a_misspelt_kind_gets_a_suggestion():
    with pytest.raises(GazedError, match="Did you mean 'quadratic'"):
        calibrate(*fixate(NINE), screen=SCREEN, mapper="quadradic")


def test_another_package_adds_a_kind(tmp_path, monkeypatch, request):
    (tmp_path / "lab_kinds.py").write_text("from gazed.mapping.polynomial import QUADRATIC as K\n")
    (info := tmp_path / "lab_kinds-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lab-kinds\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[gazed.mappers]\nlab = lab_kinds:K\nbad = lab_kinds:X\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    vars(kinds.KINDS).pop("_homes", None)
    request.addfinalizer(lambda: vars(kinds.KINDS).pop("_homes"))

    mapper = calibrate(*fixate(NINE), screen=SCREEN, mapper="lab").mapper
    assert "lab" in kinds.kind_names()
    assert error_of(Mapper.from_dict(mapper.to_dict())) < 0.2
    with pytest.raises(GazedError, match="Cannot load the mapper 'bad'"):
        kinds.find_kind("bad")


def test_calibrating_with_auto_loads_no_heavy_library():
    script = (
        "import sys, gazed, simulation.sessions as s;"
        "gazed.calibrate(*s.fixate(s.NINE), screen=s.SCREEN);"
        "assert not {'scipy', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
