import math
import random

import numpy as np
import pytest

from gazed.calibration.collection import MAX_TARGETS, Collection
from gazed.errors import GazedError
from gazed.samples import Sample
from gazed.signal.history import History

TARGETS = [(0.1 * n, 0.9 - 0.1 * n, 2.0 * n) for n in range(6)]


def collection(eye=lambda t: (t // 2, 0.0), epoch=lambda t: 0, purpose="calibration"):
    """Over 20 s at 100 Hz in which, by default, the eye's x is the number of the target."""
    history = History(eyes=1)
    history.extend([Sample(t, eye(t), epoch=epoch(t)) for t in (np.arange(2000) + 0.5) / 100])
    return Collection(purpose, (700, 1800), history, 100)


def shown(under, targets=TARGETS):
    for target in targets:
        under.show(*target)
    return [under.feedback(window) for window in under.cut(math.inf)]


def test_a_window_is_cut_only_once_it_has_closed():
    under = collection()
    under.show(0.2, 0.3, 2.0)
    assert under.cut(3.79) == []
    (window,) = under.cut(3.8)
    assert window.samples.t[[0, -1]] == pytest.approx([2.705, 3.795])
    assert under.feedback(window).state == "good"
    assert under.cut(9) == []


@pytest.mark.parametrize("seed", range(10))
def test_markers_late_out_of_order_and_doubled_give_the_same_samples(seed):
    targets = [(x, y, t * 0.6) for x, y, t in TARGETS]
    orderly, jumbled = collection(), collection()
    shown(orderly, targets)
    for target in random.Random(seed).sample(targets * 2, 12):
        jumbled.show(*target)
        jumbled.cut(math.inf)
    np.testing.assert_equal(vars(jumbled.gather().rows), vars(orderly.gather().rows))


def test_the_next_target_cuts_a_window_short_and_that_is_said():
    short, empty, whole = shown(collection(), [(0.1, 0.1, 0.0), (0.5, 0.5, 1.0), (0.9, 0.9, 1.5)])
    assert (short.samples, short.cut_short, short.state) == (30, True, "good")
    assert "300 ms" in short.problem
    assert (empty.state, empty.samples, whole.samples) == ("poor", 0, 110)


def test_samples_that_two_targets_claim_are_left_out_and_that_is_said():
    under = collection(purpose="validation")
    for window in [(0.1, 0.1, 1, 2.2), (0.9, 0.9, 2, 3), (0.9, 0.9, 2.5, 3.5)]:
        under.fixate(*window)
    under.cut(19)
    gathered = under.gather()
    assert gathered.rows.target[:, 0].tolist() == [0.1] * 100 + [0.9] * 130
    assert (np.diff(gathered.rows.t) > 0).all()
    assert "(0.1, 0.1) and (0.9, 0.9), so 20 samples" in gathered.notes[0]


def test_targets_that_all_have_one_interval_are_refused():
    under = collection()
    for x, y, _ in TARGETS:
        under.fixate(x, y, 1, 2)
    under.cut(19)
    with pytest.raises(GazedError, match="overlap in time"):
        under.gather()


def test_a_past_interval_is_used_as_given():
    under = collection()
    under.fixate(0.5, 0.5, 4.0, 4.5)
    assert under.fixate(0.5, 0.5, 4.0, 4.5) is None
    under.cut(19)
    assert under.gather().rows.eye[:, 0].tolist() == [2] * 50


@pytest.mark.parametrize(
    ("spoil", "word"), [(lambda t: (math.nan,) * 2, "lost"), (lambda t: (9 * t, 0.0), "steady")]
)
def test_a_spoilt_target_is_named_and_can_be_redone_alone(spoil, word):
    under = collection(lambda t: spoil(t) if 8 < t < 10 else (t // 2, 0.0))
    (poor,) = [each for each in shown(under) if each.state == "poor"]
    assert (poor.x, word in poor.problem) == (0.4, True)
    under.discard(poor.x, poor.y)
    shown(under, [(poor.x, poor.y, 14.0)])
    assert set(under.gather().rows.eye[:, 0]) == {0, 1, 2, 3, 5, 7}


def test_a_calibration_never_mixes_samples_from_before_and_after_a_shift():
    under = collection(epoch=lambda t: t > 3)
    assert "shifted" in shown(under)[1].problem
    gathered = under.gather()
    assert (gathered.rows.t.min() > 3, gathered.epoch) == (True, 1)
    assert "left out" in gathered.notes[0]


def test_a_validation_leaves_nothing_out():
    shown(under := collection(epoch=lambda t: t > 3, purpose="validation"))
    assert len(under.gather().rows.t) == 6 * 110


def test_a_path_is_interpolated_but_not_across_its_gaps():
    under = collection()
    for t in [*np.arange(1, 3, 1 / 60), *np.arange(5, 6, 1 / 60)]:
        under.move(t / 10, 0.5, t)
    rows = under.gather().rows
    t, target = rows.t, rows.target
    assert target[:, 0] == pytest.approx(t / 10)
    assert not ((t > 3) & (t < 5)).any()
    assert len(t) > 290


def test_what_cannot_be_done_is_refused_with_the_cause():
    under = collection()
    with pytest.raises(GazedError, match="No target arrived"):
        under.gather()
    with pytest.raises(GazedError, match="no target at"):
        under.discard(0.5, 0.5)
    shown(under, [(0.5, 0.5, 100.0 + 2 * n) for n in range(MAX_TARGETS)])
    with pytest.raises(GazedError, match="gave no samples"):
        under.gather()
    with pytest.raises(GazedError, match=f"{MAX_TARGETS} targets"):
        under.show(0.1, 0.1, 0.0)
