import numpy as np
import pytest

import gazed
from simulation.reader import page, read_through

SCREEN = gazed.Screen((531, 299), (1920, 1080), 600)
DRIFTS = {
    "none": lambda x, y, share: 0 * x,
    "a line too low": lambda x, y, share: 0 * x + 0.06,
    "a line too high": lambda x, y, share: 0 * x - 0.06,
    "sloping": lambda x, y, share: 0.09 * (x - 0.2),
    "stretched": lambda x, y, share: 0.15 * (y - 0.2),
    "sinking": lambda x, y, share: 0.08 * share,
}


def reading(seed, drift="none", **layout):
    random = np.random.default_rng(seed)
    areas = page(random, **layout)
    words, places = read_through(random, areas)
    places[:, 1] += DRIFTS[drift](*places.T, np.linspace(0, 1, len(places)))
    return areas, places, np.array([areas[word]["line"] for word in words])


@pytest.mark.parametrize("drift", DRIFTS)
@pytest.mark.parametrize("live", [False, True])
def test_the_line_is_followed_through_drift(drift, live):
    for seed in range(3):
        areas, places, lines = reading(seed, drift)
        found = gazed.assign_lines(places, areas, screen=SCREEN, live=live)
        assert np.mean(found == lines) > 0.97


@pytest.mark.parametrize("layout", [{"leftwards": True}, {"spacing": 0.025, "lines": 20}])
def test_other_texts_are_followed(layout):
    areas, places, lines = reading(1, "sloping", **layout)
    assert np.mean(gazed.assign_lines(places, areas, screen=SCREEN) == lines) > 0.97


def test_live_lines_do_not_depend_on_later_fixations():
    areas, places, _ = reading(2, "sinking")
    whole = gazed.assign_lines(places, areas, screen=SCREEN, live=True)
    early = gazed.assign_lines(places[:30], areas, screen=SCREEN, live=True)
    assert list(early) == list(whole[:30])


@pytest.mark.parametrize("live", [False, True])
def test_a_look_away_has_no_line_and_the_reading_goes_on(live):
    areas, places, lines = reading(3, "sloping")
    away = [(0.9, 0.95), (0.88, 0.94), (np.nan, np.nan)]
    found = gazed.assign_lines(np.insert(places, 40, away, 0), areas, screen=SCREEN, live=live)
    assert list(found) == list(np.insert(lines, 40, [0, 0, 0]))


def test_rereading_and_starting_midway_are_no_drift():
    areas, places, lines = reading(4)
    order = np.concatenate([np.flatnonzero(lines == line) for line in (1, 2, 3, 2, 3, 4, 1, 5, 6)])
    assert list(gazed.assign_lines(places[order], areas, screen=SCREEN)) == list(lines[order])
    later = lines >= 5
    assert list(gazed.assign_lines(places[later], areas, screen=SCREEN)) == list(lines[later])


@pytest.mark.parametrize(
    ("places", "areas", "cause"),
    [
        ([0.2, 0.2], [{"rect": [0, 0, 1, 1], "line": 1}], "shape"),
        ([[400, 300]], [{"rect": [0, 0, 1, 1], "line": 1}], "not pixels"),
        ([[0.2, 0.2]], [{"rect": [0, 0, 900, 80], "line": 1}], "not pixels"),
        ([[0.2, 0.2]], [{"rect": [0, 0, 1, 1]}], "No area has a `line`"),
    ],
)
def test_bad_input_is_named(places, areas, cause):
    with pytest.raises(gazed.GazedError, match=cause):
        gazed.assign_lines(places, areas, screen=SCREEN)


def test_no_fixations_have_no_lines():
    assert not len(gazed.assign_lines([], reading(0)[0], screen=SCREEN))
