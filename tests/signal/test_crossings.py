import numpy as np
import pytest

from gazed.geometry.angles import error_deg
from gazed.geometry.areas import Area
from gazed.geometry.screen import Screen
from gazed.signal.crossings import AreaGrid, Crossings

SCREEN = Screen((520, 320), (1920, 1200), 600)
BOX = Area("box", rect=(0.5, 0.2, 0.8, 0.8))
DEGREE = SCREEN.from_deg(1, 0)[0] - 0.5


def crossed(xs, rate_hz=1000, areas=(BOX,)):
    crossings = Crossings(SCREEN)
    crossings.show(0, areas, 1, 1)
    found = [c for n, x in enumerate(xs) for c in crossings.push(n / rate_hz, x, x and 0.5)]
    return [(round(c.t * rate_hz), c.phase, c.name) for c in found]


def test_each_shape_holds_what_plain_geometry_says():
    corner = Area("circle", circle=(0.95, 0.05, 12))
    notched = ((0.1, 0.1), (0.6, 0.1), (0.6, 0.3), (0.3, 0.3), (0.3, 0.9), (0.1, 0.9), (0.1, 0.1))
    slanted = Area("triangle", polygon=((0, 1), (1, 1), (1, 0)))
    grid = AreaGrid([BOX, corner, Area("L", polygon=notched), slanted], SCREEN)
    for x, y in np.random.default_rng(0).uniform(-0.5, 1.5, (4000, 2)).tolist():
        truth = {
            "box": 0.5 < x < 0.8 and 0.2 < y < 0.8,
            "circle": error_deg(SCREEN, (x, y), (0.95, 0.05)) < 12,
            "L": x > 0.1 and y > 0.1 and ((x < 0.6 and y < 0.3) or (x < 0.3 and y < 0.9)),
            "triangle": x < 1 and y < 1 and x + y > 1,
        }
        holding = [area.name for area, depth in grid.near(x, y) if depth(x, y) >= 0]
        assert holding == [name for name in truth if truth[name]]


def test_an_area_knows_its_centre_and_size():
    uneven = Area("a", polygon=((0, 0), (0.1, 0), (0.2, 0), (0.4, 0), (0.4, 0.2), (0, 0.2)))
    assert uneven.centre == pytest.approx((0.2, 0.1))
    assert BOX.centre == pytest.approx((0.65, 0.5))
    assert BOX.size_deg(SCREEN) == pytest.approx((14.57, 18.18), abs=0.01)
    assert Area("b", circle=(0.1, 0.2, 1.5)).size_deg(SCREEN) == (3, 3)


def test_a_movement_is_reported_with_the_very_samples_that_cross():
    xs = np.linspace(0.4001, 0.9001, 501)
    assert crossed(xs.tolist()) == [(100, "enter", "box"), (400, "leave", "box")]


@pytest.mark.parametrize(("rate_hz", "noise_deg"), [(1000, 0.02), (1000, 0.2), (120, 0.3), (30, 1)])
@pytest.mark.parametrize("offset_noises", [-3, -1, 0, 1, 3])
def test_noise_along_an_edge_does_not_chatter(rate_hz, noise_deg, offset_noises):
    places = np.r_[np.full(40, 0.1), np.full(4 * rate_hz, 0.5 + offset_noises * noise_deg * DEGREE)]
    noise = np.random.default_rng(1).normal(0, noise_deg * DEGREE, (len(places), 2))
    crossings = Crossings(SCREEN)
    crossings.show(0, [BOX], 1, 1)
    rows = enumerate((np.c_[places, np.full_like(places, 0.5)] + noise).tolist())
    found = [c for n, (x, y) in rows for c in crossings.push(n / rate_hz, x, y)]
    assert len(found) <= 2 and (offset_noises < 1 or found[-1].phase == "enter")


def test_gaze_that_stays_just_across_an_edge_has_crossed_it():
    xs = [0.1] * 50 + [0.5 + 0.1 * DEGREE] * 50 + [0.5 - 0.1 * DEGREE] * 200
    assert crossed(xs) == [(50, "enter", "box"), (200, "leave", "box")]


def test_a_blink_leaves_no_area_but_a_long_loss_does():
    xs = [0.6] * 10 + [None] * 30 + [0.6] * 10 + [None] * 150 + [0.6]
    assert crossed(xs, 100) == [(0, "enter", "box"), (150, "leave", "box"), (200, "enter", "box")]


def test_among_a_thousand_areas_each_fixation_is_in_its_own():
    words = [
        Area(f"{i} {j}", rect=(i / 40, j / 25, (i + 1) / 40, (j + 1) / 25))
        for i in range(40)
        for j in range(25)
    ]
    crossings, inside, t = Crossings(SCREEN), set(), 0.0
    crossings.show(0, words, 1, 1)
    for x, y in np.random.default_rng(2).random((200, 2)).tolist():
        for _ in range(15):
            for crossing in crossings.push(t := t + 0.01, x, y):
                (inside.add if crossing.phase == "enter" else inside.remove)(crossing.name)
        assert inside == {f"{int(x * 40)} {int(y * 25)}"}
