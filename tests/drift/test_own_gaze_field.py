"""What known fixations teach about a tracker that gives gaze."""

import json

import numpy as np
import pytest

from gazed import Calibration, GazedError, Screen
from gazed.drift.memory import GAZE_ROOM
from gazed.geometry.angles import error_deg
from gazed.mapping.field import NODES, Field

SCREEN = Screen((520, 300), (1920, 1080), 650)
DEGREE = np.radians(1) * 650 / np.array(SCREEN.size_mm)
LATTICE = np.array([(x, y) for x in np.linspace(0.1, 0.9, 7) for y in np.linspace(0.1, 0.9, 5)])


def bumpy(targets):
    """Gaze with an offset, a gain and one local bump."""
    bump = np.exp(-(((targets - (0.75, 0.3)) / (7 * DEGREE)) ** 2).sum(axis=-1, keepdims=True))
    return targets + DEGREE * ((0.5, -0.4) + (targets - 0.5) + bump * (0.0, 1.5))


def window(t, gaze, target):
    return t + np.arange(6) / 60, np.tile(gaze, (6, 1)), np.tile(target, (6, 1))


def taught(tracker, targets, start=None, t=0.0, noise_deg=0.15):
    random, calibration = np.random.default_rng(1), start or Calibration.identity(SCREEN)
    for number, target in enumerate(targets):
        gaze = tracker(target) + DEGREE * random.normal(0, noise_deg, 2)
        calibration = calibration.anchor(*window(t + 2 * number, gaze, target))
    return calibration


def errors_deg(calibration, tracker):
    return error_deg(SCREEN, calibration.predict(tracker(LATTICE)), LATTICE)


@pytest.fixture(scope="module")
def learnt():
    return taught(bumpy, np.random.default_rng(0).uniform(0.05, 0.95, (40, 2)))


def test_gaze_is_unchanged_and_has_no_bound_until_an_anchor():
    blank = Calibration.identity(SCREEN, eyes=2)
    assert blank.predict([(0.2, 0.3, 0.4, 0.5), (-3, 4, np.nan, np.nan)]) == pytest.approx(
        np.array([(0.3, 0.4), (-3, 4)])
    )
    assert blank.accepted and blank.bound_deg(0) is None
    with pytest.raises(GazedError, match="eyes"):
        Calibration.identity(SCREEN, eyes=3)


def test_anchors_teach_a_field_and_a_bound_that_is_wider_away_from_them(learnt):
    assert (
        errors_deg(learnt, bumpy).mean()
        < 0.2
        < 0.6
        < error_deg(SCREEN, bumpy(LATTICE), LATTICE).mean()
    )
    central = taught(bumpy, [np.array([0.5, 0.5])] * 8)
    assert central.bound_deg(16, (0.9, 0.1)) > 1.5 * central.bound_deg(16, (0.5, 0.5))


def test_anchors_near_the_centre_leave_room_for_an_error_of_gain():
    def stretched(targets):
        return 0.5 + 1.12 * (targets - 0.5)

    central = taught(stretched, np.random.default_rng(0).normal(0.5, 0.01, (8, 2)))
    bounds_deg = [central.bound_deg(16, place) for place in LATTICE.tolist()]
    assert (errors_deg(central, stretched) < bounds_deg).all()


def test_anchors_at_one_edge_keep_the_bound_narrow_only_there():
    def tilted(targets):
        return targets + DEGREE * (0, 2.5) * targets[..., :1]

    edge, far = (0.05, 0.5), (0.5, 0.5)
    validation = [window(n, target, target) for n, target in enumerate(LATTICE[::4])]
    misses = DEGREE * np.random.default_rng(0).normal(0, 0.3, (len(validation) + 6, 2))
    crosses = [window(40 * n, tilted(np.array(edge)), edge) for n in range(1, 7)]
    looks = [
        (t, gaze + miss, at)
        for (t, gaze, at), miss in zip(validation + crosses, misses, strict=True)
    ]
    live = blank = Calibration.identity(SCREEN)
    for number, look in enumerate(looks, 1):
        live = live.anchor(*look)
        if number == len(validation):
            fresh_deg = live.bound_deg(10, far)
            assert 1.5 * fresh_deg < live.bound_deg(240, far) < 3 * fresh_deg
    refitted = blank.hindsight(looks).forecast()
    for at_edge_deg, far_deg in (
        (live.bound_deg(245, edge), live.bound_deg(245, far)),
        refitted.deg_at(205, np.array([edge, far])),
    ):
        assert at_edge_deg < 1.3 * fresh_deg
        assert far_deg > 1.5 * fresh_deg
        assert far_deg > error_deg(SCREEN, tilted(np.array(far)), far)
    assert taught(tilted, LATTICE[::4], live, t=250).bound_deg(270, far) < 1.3 * fresh_deg


def test_misses_in_random_directions_teach_next_to_nothing():
    targets = np.random.default_rng(2).uniform(0.05, 0.95, (25, 2))
    assert errors_deg(taught(np.asarray, targets, noise_deg=0.7), np.asarray).mean() < 0.4


def test_a_look_elsewhere_is_held_back_and_a_slip_keeps_the_field(learnt):
    def slipped(targets):
        return bumpy(targets) + (4, 3) * DEGREE

    astray = taught(slipped, LATTICE[:1], learnt, t=100)
    assert not astray.last_anchor["applied"] and astray.mapper == learnt.mapper
    assert errors_deg(taught(slipped, LATTICE[9::8], astray, t=102), slipped).mean() < 0.3


def test_many_anchors_at_one_place_do_not_push_the_field_out(learnt):
    later = taught(bumpy, [np.array([0.5, 0.5])] * 75, learnt, t=100)
    assert len(later.tracks[0].anchors) == GAZE_ROOM.known
    assert errors_deg(later, bumpy).mean() < 0.2


def test_hindsight_corrects_from_the_start_and_keeps_apart_what_a_new_calibration_parts():
    targets = LATTICE[::2]
    before = [window(n, bumpy(target), target) for n, target in enumerate(targets)]
    after = [window(100 + n, target, target) for n, target in enumerate(targets[::3])]
    hindsight = Calibration.identity(SCREEN).hindsight(before + after)
    for t, gaze in ((0.0, bumpy(LATTICE)), (110.0, LATTICE)):
        corrected = hindsight.predict(np.full(len(LATTICE), t), gaze)
        assert error_deg(SCREEN, corrected, LATTICE).mean() < 0.25


def test_a_much_noisier_eye_loses_its_share():
    random, calibration = np.random.default_rng(0), Calibration.identity(SCREEN, eyes=2)
    for number, target in enumerate(LATTICE[::2]):
        gaze = target + DEGREE * random.normal(0, [[0.1], [0.7]], (2, 2))
        calibration = calibration.anchor(*window(number, gaze.ravel(), target))
    assert min(calibration.mapper.weights[0]) > 0.8


def test_it_is_stored_whole_and_one_sample_is_mapped_as_many_are(learnt):
    stored = json.loads(json.dumps(learnt.to_dict()))
    loaded = Calibration.from_dict(stored)
    assert loaded == learnt
    gaze = np.random.default_rng(0).uniform(-0.5, 1.5, (200, 2))
    each = [loaded.mapper.eyes[0].point(x, y) for x, y in gaze.tolist()]
    assert np.array(each) == pytest.approx(learnt.predict(gaze))
    stored["mapper"]["eyes"][0]["field"][0].pop()
    with pytest.raises(GazedError, match="damaged"):
        Calibration.from_dict(stored)


def test_a_field_interpolates_and_holds_its_edges():
    field = Field.of(NODES * (2, -1))
    assert field.point(0.31, 0.77) == pytest.approx((0.62, -0.77), abs=1e-4)
    assert field.point(50.0, -50.0) == pytest.approx((2 * NODES.max(), -NODES.min()), abs=1e-4)
