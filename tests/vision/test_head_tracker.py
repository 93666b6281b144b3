import numpy as np
import pytest

from gazed.vision.apriltags import TagFinder
from gazed.vision.head_tracker import MISPLACED, TOO_SMALL, UNSEEN, HeadTracker
from simulation.worn import DISPLAY, LAYOUT, LENSES, directions, miss_deg, render, view

PLACES = np.array([(0.1, 0.1), (0.9, 0.1), (0.5, 0.5), (0.1, 0.9), (0.9, 0.9)])
HEAD = view(yaw=9, pitch=-4, roll=12, right=70, down=-30, back=720)


def corners(head, layout=LAYOUT):
    return {number: directions(head, at) for number, at in layout.items()}


@pytest.mark.parametrize(
    ("name", "count", "limit_deg"), [*((name, 4, 0.05) for name in LENSES), ("wide", 1, 0.4)]
)
def test_the_screen_and_the_head_are_found_in_a_frame(name, count, limit_deg):
    lens = LENSES[name]
    found = TagFinder()(render(HEAD, lens, dict(list(LAYOUT.items())[:count])))
    seen = {number: lens.directions(at) for number, at in found.items()}
    pose = HeadTracker(DISPLAY, 700)(0, seen, LAYOUT).pose
    assert pose.tags == count
    assert miss_deg(pose, HEAD, PLACES).max() < limit_deg
    assert pose.values[:3] == pytest.approx((255, 117.5, 720), abs=60 * limit_deg)


def test_any_pose_is_found_from_the_corners_even_upside_down():
    random = np.random.default_rng(0)
    for _ in range(40):
        turn, place = random.uniform(-20, 20, 2), random.uniform(-300, 300, 2)
        head = view(*turn, random.choice([0, 90, 180]), *place, random.uniform(450, 1500))
        pose = HeadTracker(DISPLAY, 700)(0, corners(head), LAYOUT).pose
        assert miss_deg(pose, head, PLACES).max() < 0.02


def test_a_tag_that_has_moved_is_outvoted_or_else_named_as_the_cause():
    moved = LAYOUT | {1: np.add(LAYOUT[1], (0, 40))}
    seen = corners(HEAD, moved)
    sighting = HeadTracker(DISPLAY, 700)(0, seen, LAYOUT)
    assert sighting.used == (0, 2, 3)
    assert miss_deg(sighting.pose, HEAD, PLACES).max() < 0.02
    assert sighting.others[1] == pytest.approx(moved[1], abs=0.5)
    two = HeadTracker(DISPLAY, 700)(0, {n: seen[n] for n in (0, 1)}, LAYOUT)
    assert (two.pose.tags, two.problem) == (0, MISPLACED)


def test_what_cannot_place_the_screen_gives_no_pose():
    tiny = {0: np.multiply(LAYOUT[0], 0.2) - 200}
    assert HeadTracker(DISPLAY, 700)(0, corners(HEAD, tiny), tiny).problem == TOO_SMALL
    assert HeadTracker(DISPLAY, 700)(0, corners(HEAD), {}).problem == UNSEEN


def test_a_tag_that_is_seen_twice_is_not_believed():
    frames = [render(HEAD, LENSES["pinhole"], layout) for layout in (LAYOUT, {2: LAYOUT[2]})]
    assert sorted(TagFinder()(np.hstack(frames))) == [0, 1, 3]
