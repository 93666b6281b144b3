import tracemalloc

import numpy as np
import pytest

import gazed
from gazed.analysis.visits import holds
from gazed.geometry.areas import Area

SCREEN = gazed.Screen((370, 295), (1280, 1024), 500)
MIDDLE = {"name": "middle", "rect": [0.4, 0.3, 0.6, 0.7]}


def glide(daemon, start_x, end_x, seconds, each_step=lambda x: None):
    for x in np.linspace(start_x, end_x, round(seconds * daemon.config.source.rate_hz)).tolist():
        each_step(x)
        daemon.look(x, 0.5, 1 / daemon.config.source.rate_hz)


def only_row(daemon):
    daemon.ask("end_trial")
    (row,) = gazed.read(daemon.finish()).trials().filter(area="middle").to_dicts()
    return row


@pytest.mark.parametrize("seed", range(3))
def test_many_positions_are_inside_an_area_as_each_is_live(seed):
    random = np.random.default_rng(seed)
    x, y = random.random((2, 500))
    x[0] = y[0] = np.nan
    corners = tuple(map(tuple, random.random((7, 2)).tolist()))
    for shape in ({"rect": (0.2, 0.1, 0.7, 0.5)}, {"circle": (0.8, 0.3, 7)}, {"polygon": corners}):
        area = Area("a", **shape)
        live = [area.depth(SCREEN)(*place) >= 0 for place in zip(x[1:], y[1:], strict=True)]
        assert holds(area, SCREEN, x, y).tolist() == [False, *live] and any(live)


def test_a_saccade_that_passes_over_an_area_does_not_enter_it(tracker):
    daemon = tracker(rate_hz=500)
    daemon.look(0.2, 0.5, 0.3)
    daemon.ask("trial", id=1, areas=[MIDDLE])
    daemon.look(0.2, 0.5, 0.2)
    glide(daemon, 0.2, 0.8, 0.06)
    daemon.look(0.8, 0.5, 0.3)
    row = only_row(daemon)
    assert [message["phase"] for message in daemon.about("event.area")] == ["enter", "leave"]
    assert (row["entries"], row["dwell_s"], row["first_entry_s"]) == (0, 0, None)


def test_a_fixation_beside_an_edge_is_wholly_on_its_own_side(tracker):
    daemon = tracker(noise=2)
    daemon.ask("trial", id=1, areas=[MIDDLE])
    for x in (0.398, 0.1, 0.402, 0.1):
        daemon.look(x, 0.5, 0.4)
    row = only_row(daemon)
    assert (row["entries"], row["fixations"]) == (1, 1)
    assert [row["dwell_s"], row["first_entry_s"]] == pytest.approx([0.4, 0.8], abs=0.04)


def test_a_saccade_within_an_area_is_dwell_and_no_new_entry(tracker):
    daemon = tracker()
    daemon.ask("trial", id=1, areas=[MIDDLE])
    for x in (0.42, 0.58, 0.42, 0.9):
        daemon.look(x, 0.5, 0.3)
    row = only_row(daemon)
    assert (row["entries"], row["fixations"]) == (1, 3)
    assert row["fixation_s"] < row["dwell_s"] == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("seconds", [2, 12], ids=["a pursuit", "one too slow to be detected"])
def test_gaze_that_glides_through_an_area_dwells_while_it_is_inside(tracker, seconds):
    daemon = tracker()
    daemon.look(0.3, 0.5, 0.3)
    daemon.ask("trial", id=1, areas=[MIDDLE])
    glide(daemon, 0.3, 0.7, seconds)
    daemon.look(0.1, 0.1, 0.3)
    row = only_row(daemon)
    assert row["entries"] == 1
    assert [row["first_entry_s"], row["dwell_s"]] == pytest.approx([seconds / 4, seconds / 2], 0.04)


def test_an_area_that_moves_holds_the_gaze_that_follows_it(tracker):
    daemon = tracker()

    def move(x):
        daemon.ask("areas", areas=[{"name": "middle", "circle": [x, 0.5, 1]}])

    daemon.look(0.2, 0.5, 0.3)
    daemon.ask("trial", id=1)
    glide(daemon, 0.2, 0.8, 2, move)
    row = only_row(daemon)
    assert (row["entries"], row["dwell_s"]) == (1, pytest.approx(2, abs=0.05))


def test_an_area_that_vanishes_under_a_fixation_has_no_dwell_meanwhile(tracker):
    daemon = tracker()
    daemon.look(0.5, 0.5, 0.3)
    daemon.ask("trial", id=1)
    for areas in ([MIDDLE], [], [MIDDLE]):
        daemon.ask("areas", areas=areas)
        daemon.look(0.5, 0.5, 0.2)
    row = only_row(daemon)
    assert (row["entries"], row["dwell_s"]) == (2, pytest.approx(0.4, abs=0.02))


def test_areas_that_stay_in_place_take_no_memory_when_another_moves(tracker):
    daemon = tracker()
    still = [{"name": f"still {n}", "rect": [n / 100, 0, n / 100 + 0.01, 0.1]} for n in range(99)]
    daemon.ask("trial", id=1)
    glide(
        daemon, 0.2, 0.8, 3, lambda x: daemon.ask("areas", areas=[*still, {"circle": [x, 0.5, 1]}])
    )
    data = gazed.read(daemon.finish())
    tracemalloc.start()
    try:
        assert len(data.areas()) == 99 + 300
        kept_bytes, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept_bytes / (300 * 100) < 60
