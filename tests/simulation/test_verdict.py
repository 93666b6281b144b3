"""The judge itself: which known fixations have shown a miss."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from simulation.pursuers import SCREEN
from simulation.world.lab import KnownFixation, Look, Reading
from simulation.world.verdict import verdict_on

HERE, THERE = (0.5, 0.5), (0.1, 0.1)


def look(t, place, off=0.1, **changes):
    """Its gaze is `off` screens to the right, which by default is about 4°."""
    live = Reading((place[0] + off, place[1]), doubtful=0, bound_deg=0.5)
    counters = {"stretch": 1, "sitting": 1, "calibration": 1, "reversals": 0}
    rest = {"uneven": False, "after": "", "trial": None, "recording": ""}
    return replace(Look(t, t + 0.4, place, live=live, **counters, **rest), **changes)


MISSES = [look(1, THERE), look(2, THERE)]
FITS = [look(3, THERE, off=0), look(4, THERE, off=0)]
LATER_MISSES = [look(11, THERE, stretch=2), look(12, THERE, stretch=2)]
CASES = {
    "two misses": ("live", MISSES, {}, True),
    "one miss": ("live", MISSES[:1], {}, False),
    "before another misfortune": ("live", MISSES, {"stretch": 2}, False),
    "far from an uneven error": ("live", MISSES, {"uneven": True}, False),
    "near an uneven error": ("live", [look(1, HERE), look(2, HERE)], {"uneven": True}, True),
    "mended": ("live", MISSES + FITS, {}, False),
    "mended and undone": ("live", MISSES + FITS, {"reversals": 1}, True),
    "fits elsewhere": ("live", [look(1, HERE), look(2, HERE), *FITS], {}, True),
    "calibrated since": ("live", MISSES, {"calibration": 2}, False),
    "an earlier calibration is back": ("live", MISSES, {"calibration": 0}, True),
    "found later, live": ("live", LATER_MISSES, {}, False),
    "found later": ("exported", LATER_MISSES, {}, True),
    "found in another sitting": ("exported", LATER_MISSES, {"sitting": 0}, False),
}


@pytest.mark.parametrize(("view", "known", "changes", "is_shown"), CASES.values(), ids=CASES)
def test_a_miss_is_held_against_gazed_once_it_was_shown(view, known, changes, is_shown):
    told = [KnownFixation(each, each.end) for each in known]
    lab = SimpleNamespace(tracker=SimpleNamespace(screen=SCREEN), known_fixations=told)
    free = look(10, HERE, **changes)
    verdict = verdict_on(lab, view, free, free.live)
    assert verdict.is_far_off
    assert verdict.ignores_evidence == is_shown
