"""The shift with the pupil's size: what teaches it, and what must stay out of gaze."""

import json

import numpy as np
import pytest

from gazed import Calibration, GazedError, Screen, calibrate
from gazed.calibration.layouts import layout
from gazed.drift.memory import RAW_ROOM
from gazed.geometry.angles import error_deg
from gazed.mapping.pupil import Unshifter
from gazed.mapping.rows import Rows
from gazed.samples import Sample

SCREEN = Screen((520, 300), (1920, 1080), 650)
DEGREE = np.radians(1) * 650 / np.array(SCREEN.size_mm)
PLACES = np.array(layout(13))
MIDDLE = np.array([0.5, 0.5])
PER_MM = np.array([0.3, -0.5])


def look(t, places, mm, per_mm=PER_MM, turning=0.0, seconds=1.0):
    """The arguments for a look at each place in turn, and the pupil's apparent size."""
    target = np.repeat(np.reshape(places, (-1, 2)), round(50 * seconds), axis=0)
    random = np.random.default_rng(round(t))
    mm = np.resize(mm, len(target))
    gaze = target + DEGREE * (np.outer(mm - 4, per_mm) + random.normal(0, 0.05, target.shape))
    eye = 1000 * gaze + 60 * gaze[:, ::-1] ** 2
    size = mm * (1 - turning * ((target - (0.5, 1.0)) ** 2).sum(axis=1))
    return (t + np.arange(len(target)) / 50, eye, target), size


def calibrated(power=1, mapper="auto", device=None, **eye):
    arrays, size = look(0, PLACES, 4.0, **eye)
    return calibrate(
        *arrays, screen=SCREEN, pupil=size**power, mapper=mapper, device=device, seconds=0
    )


def faded(calibration, power=1, **eye):
    """After one long anchor in which the pupil widens and narrows."""
    mm = 4.5 + 2 * np.sin(np.linspace(0, 2 * np.pi, 500))
    arrays, size = look(20, MIDDLE, mm, seconds=10, **eye)
    return calibration.anchor(*arrays, pupil=size**power)


def error_at(calibration, mm, power=1, **eye):
    (_, signal, target), size = look(40, PLACES, mm, **eye)
    gaze = calibration.predict(signal, pupil=size**power)
    return error_deg(SCREEN, gaze[25::50], target[25::50]).mean()


@pytest.fixture(scope="module")
def learnt():
    return faded(calibrated())


@pytest.mark.parametrize("mapper", ["auto", "quadratic", "symbolic"])
def test_one_long_anchor_teaches_it_to_each_kind(mapper):
    plain = calibrated(mapper=mapper)
    taught = faded(plain)
    assert max(error_at(taught, 2.6), error_at(taught, 6.4)) < 0.2 < 1 < error_at(plain, 6.4)
    assert plain.report()["pupil"]["shift_deg"] is None
    found = taught.report()["pupil"]
    assert found["eyes"][0]["sizes"] == pytest.approx((2.5, 6.5), abs=0.2)
    assert found["shift_deg"] == pytest.approx(3.9 * np.hypot(*PER_MM), abs=0.2)


@pytest.mark.parametrize("mapper", ["auto", "cubic"])
def test_targets_at_different_sizes_teach_it(mapper):
    arrays, size = look(0, np.tile(PLACES, (2, 1)), np.repeat([3.0, 6.0], 50))
    fitted = calibrate(*arrays, screen=SCREEN, pupil=size, mapper=mapper)
    assert fitted.report()["error_deg"] < 0.2
    assert max(error_at(fitted, 3.0), error_at(fitted, 6.0)) < 0.15


def test_an_area_serves_as_a_diameter_does(learnt):
    by_area = faded(calibrated(2, device={"pupil_unit": "area"}), 2)
    assert error_at(by_area, 3.0, 2) == pytest.approx(error_at(learnt, 3.0), abs=0.005)


def test_foreshortening_is_no_shift_and_does_not_spoil_one():
    steady = calibrated(per_mm=(0, 0), turning=0.3)
    assert steady.report()["pupil"]["shift_deg"] is None
    assert error_at(steady, 6.5, per_mm=(0, 0), turning=0.3) < 0.12
    assert error_at(faded(calibrated(turning=0.3), turning=0.3), 6.4, turning=0.3) < 0.2


def test_without_a_shift_it_does_no_harm():
    assert error_at(faded(calibrated(per_mm=(0, 0)), per_mm=(0, 0)), 6.4, per_mm=(0, 0)) < 0.12


@pytest.mark.parametrize("sizes", [[0.0], [np.inf], [-4.0], np.exp(np.sin(np.arange(97) ** 2) * 5)])
def test_a_channel_that_is_no_size_changes_nothing(sizes):
    (t, eye, target), _ = look(20, MIDDLE, np.linspace(3, 6, 500), seconds=10)
    pupil, plain = np.resize(sizes, len(t)), calibrated()
    taught = plain.anchor(t, eye, target, pupil=pupil)
    assert taught.predict(eye, pupil=pupil) == pytest.approx(
        plain.anchor(t, eye, target).predict(eye)
    )


def test_a_long_look_elsewhere_teaches_nothing():
    (t, eye, target), size = look(20, (0.8, 0.2), np.linspace(3, 6, 500), seconds=10)
    after = calibrated().anchor(t, eye, np.full_like(target, 0.5), pupil=size)
    assert not after.last_anchor["applied"] and after.report()["pupil"]["shift_deg"] is None


@pytest.mark.parametrize("step_s", [2.5, 5.0, 8.0])
@pytest.mark.parametrize("own_gaze", [False, True])
def test_a_step_within_a_long_anchor_is_no_shift_and_the_bound_covers_a_return(step_s, own_gaze):
    def seen(t, places, mm, slipped, seconds=1.0):
        (t, _, target), size = look(t, places, mm, seconds=seconds)
        off_deg = np.outer(size - 4, PER_MM) + np.outer(slipped, (1.7, 0))
        off_deg += np.random.default_rng(0).normal(0, 0.05, target.shape)
        return (t, target + DEGREE * off_deg, target), size

    if own_gaze:
        before = Calibration.identity(SCREEN)
        for number, place in enumerate(PLACES):
            arrays, size = seen(number, place, 4.0, False)
            before = before.anchor(*arrays, pupil=size)
    else:
        arrays, size = seen(0, PLACES, 4.0, False)
        before = calibrate(*arrays, screen=SCREEN, pupil=size)
    t = np.arange(500) / 50
    arrays, size = seen(20, MIDDLE, 4 + 1.5 * np.sin(t * np.pi / 5), t >= step_s, seconds=10)
    after = before.anchor(*arrays, pupil=size)
    for mm in 2.6, 4.0, 5.4:
        errors_deg = []
        for slipped in True, False:
            (_, eye, target), size = seen(31, MIDDLE, mm, slipped)
            errors_deg.append(error_deg(SCREEN, after.predict(eye, pupil=size), target).mean())
        assert errors_deg[0] < 0.3
        assert errors_deg[1] < after.bound_deg(31, (0.5, 0.5), pupil=mm)


def test_a_glance_away_at_the_end_of_a_long_anchor_is_no_step():
    mm = 4.5 + 2 * np.sin(np.linspace(0, 2 * np.pi, 500))
    (t, eye, target), size = look(20, MIDDLE, mm, seconds=10)
    eye[-50:] += 1000 * DEGREE * (1.7, 0)
    assert error_at(calibrated().anchor(t, eye, target, pupil=size), 6.4) < 0.3


def test_it_outlasts_many_anchors_at_one_size_and_is_stored(learnt):
    later = learnt
    for number in range(RAW_ROOM.known + 8):
        arrays, size = look(100 + 5 * number, MIDDLE, 4.0)
        later = later.anchor(*arrays, pupil=size)
    loaded = Calibration.from_dict(json.loads(json.dumps(later.to_dict())))
    assert loaded == later and error_at(loaded, 6.4) < 0.2


def test_a_size_that_was_not_seen_widens_the_bound(learnt):
    plain = calibrated()
    assert plain.bound_deg(30, pupil=4.2) == plain.bound_deg(30)
    assert plain.bound_deg(30, pupil=6.4) > max(error_at(plain, 6.4), plain.bound_deg(30) + 1)
    assert learnt.bound_deg(30, pupil=6.4) == learnt.bound_deg(30) < learnt.bound_deg(30, pupil=9)


def blinking_rows():
    """A steady eye at 500 Hz whose size is noisy, and collapses on both sides of each blink."""
    t = np.arange(2000) / 500
    (_, eye, _), _ = look(0, MIDDLE, 6.0)
    open_share = np.clip(abs(t % 1 - 0.5) / 0.06 - 1, 0, 1)
    size = open_share * np.random.default_rng(0).normal(6.0, 0.12, len(t))
    eye = np.where(open_share[:, None] > 0, eye.mean(axis=0), np.nan)
    return Rows.of(t, eye, pupil=size)


def test_noise_and_a_closing_lid_stay_out_of_gaze(learnt):
    rows = blinking_rows()
    errors_deg = error_deg(SCREEN, learnt.predict(rows.eye, pupil=rows.pupil, t=rows.t), MIDDLE)
    unfiltered_deg = 0.12 * np.hypot(*PER_MM)
    assert np.nanmax(errors_deg) < 0.25 and np.nanstd(errors_deg) < unfiltered_deg / 2


def test_they_do_so_too_where_the_samples_have_no_times(learnt):
    rows = blinking_rows()
    quiet = np.where(rows.pupil > 5.5, 6.0, rows.pupil)
    assert np.nanmax(error_deg(SCREEN, learnt.predict(rows.eye, pupil=quiet), MIDDLE)) < 0.25


def test_a_very_noisy_size_is_not_taken_for_a_lid(learnt):
    rows = blinking_rows()
    sizes = 6 * np.exp(np.random.default_rng(0).normal(0, 0.15, len(rows)))
    gaze = learnt.gaze(Rows.of(rows.t, rows.eye, pupil=sizes))
    assert error_deg(SCREEN, np.nanmean(gaze[500:], axis=0), MIDDLE) < 0.15


def test_samples_one_by_one_give_what_blocks_give(learnt):
    rows, shifts = blinking_rows(), learnt.mapper.pupil_shifts
    one_by_one, in_blocks = Unshifter(shifts), Unshifter(shifts)
    samples = zip(rows.t.tolist(), rows.eye.tolist(), rows.pupil.tolist(), strict=True)
    each = [one_by_one.sample(Sample(t, eye, pupil=size)).eye for t, eye, size in samples]
    blocks = [in_blocks.rows(rows[first : first + 333]) for first in range(0, len(rows), 333)]
    np.testing.assert_allclose(each, np.vstack(blocks))


def test_unrelated_rows_each_go_by_their_own_size_and_a_lost_one_by_the_usual(learnt):
    mm = np.random.default_rng(0).uniform(2.6, 6.4, 50)
    (_, eye, target), size = look(0, MIDDLE, mm)
    assert error_deg(SCREEN, learnt.predict(eye, pupil=size), target).max() < 0.25
    assert learnt.predict(eye[:2], pupil=[0, np.nan]) == pytest.approx(learnt.predict(eye[:2]))
    with pytest.raises(GazedError, match="pupil must have the shape"):
        learnt.predict(eye, pupil=size[:3])
