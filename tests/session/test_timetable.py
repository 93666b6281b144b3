import random

import pytest

from gazed.geometry.areas import Area
from gazed.session.records import Trial
from gazed.session.state import Session
from gazed.session.timetable import KEPT_BOUNDARIES, DisplayChange, from_then_on, showings


def areas(name):
    return (Area(name, rect=(0, 0, 1, 1)),)


def experiment(chance, trials):
    """Commands in order of time. Some trials have no end, and some end as the next begins."""
    changes, t = [], 1.0
    for number in range(trials):
        changes.append(DisplayChange(t, "trial", areas(f"first {number}"), Trial(number, t)))
        for _ in range(chance.randrange(3)):
            t += chance.random()
            changes.append(DisplayChange(t, "areas", areas(f"at {t}")))
        t += chance.random()
        if chance.random() < 0.8:
            changes.append(DisplayChange(t, "end_trial", variables={"answer": number}))
            t += chance.choice([0, 0.5])
    return changes


@pytest.mark.parametrize("seed", range(30))
def test_neither_order_nor_doubling_changes_what_is_shown(seed):
    chance = random.Random(seed)
    changes = experiment(chance, 6)
    doubles = [each for each in changes if each.command != "areas" and chance.random() < 0.3]
    arrived = changes + doubles
    chance.shuffle(arrived)
    assert [showing.change for showing in showings(arrived)] == changes


@pytest.mark.parametrize("seed", range(30))
def test_the_session_keeps_little_and_yet_shows_what_all_the_commands_give(seed):
    chance = random.Random(seed)
    arrivals = [(each.t + chance.uniform(-1.5, 1.5), each) for each in experiment(chance, 30)]
    session, arrived = Session.new(0.0), []
    for t, change in sorted(arrivals, key=lambda arrival: arrival[0]):
        session = session.with_change(change, t)
        arrived.append(change)
        kept, whole = session.showings_from(t), from_then_on(showings(arrived), t)
        assert [(s.trial, s.areas) for s in kept] == [(s.trial, s.areas) for s in whole]
        assert sum(each.t <= t for each in session.changes) <= KEPT_BOUNDARIES + 1


def test_a_trial_may_end_at_the_time_that_it_begins():
    begin, end = DisplayChange(1, "trial", trial=Trial(1, 1)), DisplayChange(1, "end_trial")
    assert [showing.trial for showing in showings([begin, end])] == [begin.trial, None]
