import numpy as np
import pytest

from gazed.drift.bound import Bound
from gazed.drift.evidence import MAX_KNOWN, Evidence, KnownFixation
from gazed.drift.forecast import Forecast, Knot, Lattice
from gazed.drift.hazards import Hazard
from gazed.drift.looks import Look

USUAL_DEG = 0.4
FORECAST = Forecast((Knot(0.0, USUAL_DEG**2, 0.0, 0.0),))
CENTRE, CORNER, OPPOSITE = (0.5, 0.5), (0.1, 0.1), (0.9, 0.9)


def after(*misses, evidence=None):
    """The evidence of fixations a second apart, each given as a place and its miss."""
    known = (
        KnownFixation(Look(*place, t, t + 0.5), miss_deg, miss_deg)
        for t, (place, miss_deg) in enumerate(misses, 1)
    )
    return (evidence or Evidence()).adding(known)


def bound_deg(evidence, place=None):
    return Bound(FORECAST, evidence).deg(0, place)


def test_two_misses_are_covered_everywhere_until_a_fixation_fits():
    missed = [(CENTRE, 0.1), (CENTRE, 5), (CENTRE, 5.2)]
    for place in (None, CENTRE, CORNER):
        assert 5.2 < bound_deg(after(*missed), place) < 6.5
    assert bound_deg(after(*missed, (CENTRE, 0.1))) == pytest.approx(USUAL_DEG)


def test_no_number_of_fits_at_the_centre_wipes_out_a_miss_in_a_corner():
    evidence = after((CORNER, 4), *[(CENTRE, 0.1)] * 200)
    assert bound_deg(evidence, CORNER) > 4
    assert bound_deg(evidence, CENTRE) == pytest.approx(USUAL_DEG)
    assert bound_deg(evidence, OPPOSITE) < 1.5


def test_a_fit_before_the_last_miss_vouches_for_nothing():
    assert bound_deg(after((CORNER, 0.1), (CENTRE, 6)), CORNER) > 6


def test_two_missed_corners_speak_for_the_others():
    evidence = after((CORNER, 4), (CENTRE, 0.1), ((0.1, 0.9), 4), (CENTRE, 0.1))
    assert bound_deg(evidence, OPPOSITE) > 4
    assert bound_deg(evidence, CENTRE) < 1
    widening = Bound(FORECAST, evidence).widening(0)
    assert (widening.cause, widening.mend, widening.serious) == ("misses", "calibrate", True)


def test_a_spoilt_target_counts_near_its_corner_until_an_edge_beside_it_fits():
    spoilt = Evidence(fixations=(KnownFixation(Look(*CORNER, -9, -9), 6, 6, fitted=True),))
    anchored = after((CENTRE, 0.1), evidence=spoilt)
    assert bound_deg(anchored, CORNER) > 6 and bound_deg(anchored, CENTRE) < 0.5
    assert bound_deg(after(((0.1, 0.5), 0.2), evidence=spoilt), CORNER) < 0.5


def test_two_odd_misses_among_many_fits_count_only_where_they_were():
    fits = [((x, y), 0.1) for x in (0.3, 0.5, 0.7, 0.9) for y in (0.3, 0.5, 0.7)]
    evidence = after((CORNER, 3), ((0.1, 0.9), 3), *fits)
    assert bound_deg(evidence) < 1 and bound_deg(evidence, CORNER) > 3
    assert not Bound(FORECAST, evidence).widening(0).serious


def test_one_fixation_counts_once_and_at_its_own_time():
    miss = KnownFixation(Look(*CENTRE, 0.0, 0.5), 5, 5)
    assert len(Evidence().adding([miss, miss]).fixations) == 1
    assert bound_deg(after((CENTRE, 0.1)).adding([miss])) == pytest.approx(USUAL_DEG)


def test_an_unknown_gain_is_pinned_only_between_the_places_that_fitted():
    unknown = Evidence().remounted(0.5)
    one = after((CENTRE, 0.1), (CENTRE, 0.1), evidence=unknown)
    assert bound_deg(one, CENTRE) == pytest.approx(USUAL_DEG) and bound_deg(one, CORNER) > 5
    row = after(((0.1, 0.5), 0.1), ((0.9, 0.5), 0.1), evidence=unknown)
    assert bound_deg(row, (0.3, 0.5)) < 0.6 and bound_deg(row, (0.5, 0.1)) > 3
    spread = after((CORNER, 0.1), (OPPOSITE, 0.1), ((0.1, 0.9), 0.1), evidence=unknown)
    assert bound_deg(spread) < 0.6


def test_hazards_add_to_it_and_are_named():
    lamp = Hazard("lamp", 0.0, 2.0, "a lamp is out", "Mend it.")
    bound = Bound(FORECAST, Evidence(), (lamp,))
    assert bound.deg(0) == bound.deg(0, CORNER) == pytest.approx(USUAL_DEG + 2)
    assert bound.widening(0).cause == "lamp"


@pytest.mark.parametrize("seed", range(5))
def test_evidence_never_narrows_it_covers_the_last_miss_and_has_bounded_room(seed):
    random, evidence = np.random.default_rng(seed), Evidence()
    for t in range(120):
        place, miss_deg = tuple(random.random(2).tolist()), float(random.exponential(1))
        evidence = evidence.adding([KnownFixation(Look(*place, t, t + 0.5), miss_deg, miss_deg)])
        assert bound_deg(evidence, place) >= miss_deg
        assert Bound(FORECAST, evidence).deg_at(0, random.random((20, 2))).min() >= USUAL_DEG
        assert len(evidence.fixations) <= MAX_KNOWN


def test_a_lattice_gives_its_values_at_its_places_and_a_plane_between():
    lattice = Lattice.over(np.array([(0.2, 0.3), (0.8, 0.9)]))
    values = tuple(lattice.places @ (1, 2))
    places = np.vstack([lattice.places, np.random.default_rng(0).random((20, 2))])
    np.testing.assert_allclose(lattice.interpolate(values, places), places @ (1, 2))
