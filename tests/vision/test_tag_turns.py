"""The official images of the tags, which are OpenCV's turned by 180°."""

import numpy as np
import pytest

from gazed.geometry.tags import TagFaults
from gazed.vision.apriltags import TagFinder
from gazed.vision.head_tracker import MISPLACED, HeadTracker
from gazed.vision.tag_trust import TagTrust
from gazed.vision.tag_turns import half_turned
from simulation import worn
from simulation.worn import DISPLAY, LAYOUT, LENSES, directions, miss_deg, view

PLACES = np.array([(0.1, 0.1), (0.9, 0.1), (0.5, 0.5), (0.1, 0.9), (0.9, 0.9)])
OFFICIAL_CODES = [0xD5D628584, 0xD97F18B49, 0xDD280910E, 0xE479E9C98]
"""Of the first tags: 36 cells in rows from the top left, with 1 for white."""


def official(number):
    white = np.array(list(f"{OFFICIAL_CODES[number]:036b}"), int).reshape(6, 6)
    return 1 - np.pad(white, 1)


def corners(head, turned=(), layout=LAYOUT):
    seen = {number: directions(head, at) for number, at in layout.items()}
    return seen | {number: half_turned(seen[number]) for number in turned}


@pytest.mark.parametrize(("count", "limit_deg"), [(4, 0.05), (2, 0.15), (1, 0.4)])
def test_the_official_images_place_the_screen(monkeypatch, count, limit_deg):
    monkeypatch.setattr(worn, "pattern", official)
    head, lens = view(yaw=9, pitch=-4, roll=12, right=70, down=-30, back=720), LENSES["wide"]
    found = TagFinder()(worn.render(head, lens, dict(list(LAYOUT.items())[:count])))
    seen = {number: lens.directions(at) for number, at in found.items()}
    pose = HeadTracker(DISPLAY, 700)(0, seen, LAYOUT).pose
    assert pose.tags == count
    assert miss_deg(pose, head, PLACES).max() < limit_deg


@pytest.mark.parametrize(
    ("roll", "turned"), [(0, (1, 2)), (90, (0, 1, 2, 3)), (-90, (0,)), (90, ()), (180, ())]
)
def test_either_kind_is_right_together_and_then_alone(roll, turned):
    track, head = HeadTracker(DISPLAY, 700), view(yaw=15, pitch=10, roll=roll)
    seen = corners(head, turned)
    for in_view in (seen, *({number: seen[number]} for number in seen)):
        pose = track(0, in_view, LAYOUT).pose
        assert pose.tags == len(in_view)
        assert miss_deg(pose, head, PLACES).max() < 0.1


def test_a_located_tag_is_taken_as_it_is_by_a_camera_that_is_upside_down():
    located, head = {0: np.add(LAYOUT[0], [(0, 0.01), (0, 0), (0, 0), (0, 0)])}, view(roll=180)
    pose = HeadTracker(DISPLAY, 700)(0, corners(head, layout=located), located).pose
    assert miss_deg(pose, head, PLACES).max() < 0.4


def test_two_swapped_tags_do_not_pass_for_turned_ones():
    seen = corners(view(), layout={0: LAYOUT[1], 1: LAYOUT[0]})
    assert HeadTracker(DISPLAY, 700)(0, seen, LAYOUT).problem == MISPLACED


def test_an_official_tag_that_moved_is_used_again_once_it_is_back():
    track, trust = HeadTracker(DISPLAY, 700), TagTrust(TagFaults())
    for off_mm, moved_mm in ((40, {1: 40}), (0, {})):
        seen = corners(view(), LAYOUT, LAYOUT | {1: np.add(LAYOUT[1], (0, off_mm))})
        for _ in range(5):
            trust.take(track(0, seen, trust.expect(LAYOUT)))
        assert trust.moved_mm == pytest.approx(moved_mm, abs=1)
