"""The bound, held to a world that knows where the eye really is.

`python -m benchmarks.bound` measures the same over thousands of sessions.
"""

import sys
import tempfile
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from simulation.world import steps
from simulation.world.lab import Lab
from simulation.world.stories import CLEAN_EVERY, Step, Story
from simulation.world.trackers import TRACKERS
from simulation.world.verdict import VIEWS, Figures, judge
from tests.daemon.exploring import explore

STORIES = [Story.drawn(seed) for seed in sorted({*range(24), *range(0, 80, CLEAN_EVERY)})]
"""About as many clean as unlucky, since the bound's width varies much between sessions."""
SEEDS = st.integers(0, 9999)


class Misfortunes(RuleBasedStateMachine):
    """Steps in any order, with fewer quiet trials between them than a real session has."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.lab = None

    @initialize(tracker=st.sampled_from(list(TRACKERS)), seed=SEEDS)
    def sit_down(self, tracker, seed):
        self.lab = Lab(Path(self.folder.name), tracker, seed)
        self.actions = steps.ORDINARY + steps.MISFORTUNES + steps.OWN_MISFORTUNES[tracker]
        Step(steps.calibrate, seed).take(self.lab)

    @rule(seed=SEEDS)
    def trial(self, seed):
        Step(steps.trial, seed).take(self.lab)

    @rule(data=st.data(), seed=SEEDS)
    def happen(self, data, seed):
        Step(data.draw(st.sampled_from(self.actions)), seed).take(self.lab)

    def teardown(self):
        with self.folder:
            if self.lab:
                self.lab.close()
            if self.lab and sys.exception() is None:
                verdicts = judge(self.lab)
                assert [each for each in verdicts if each.ignores_evidence or each.misfiled] == []


def test_no_order_of_misfortunes_makes_gaze_ignore_the_evidence():
    explore(Misfortunes, sessions=10, steps=12)


def test_a_refit_that_takes_a_small_slip_for_curvature_covers_the_time_before_it():
    verdicts = Story.drawn(3018).play()
    assert verdicts and not any(each.ignores_evidence for each in verdicts)


def test_the_bound_holds_and_is_no_wider_than_it_must_be():
    played = [(story, verdict) for story in STORIES for verdict in story.play()]
    for view in VIEWS:
        every = Figures.of([each for _, each in played if each.view == view])
        unlucky = Figures.of([each for s, each in played if each.view == view and not s.clean])
        clean = Figures.of([each for s, each in played if each.view == view and s.clean])
        assert every.fixations > 35 * len(STORIES), view
        assert every.unbounded < 0.01 * every.fixations, view
        assert every.ignoring_evidence == every.misfiled == 0, view
        assert min(clean.held, unlucky.held) >= 0.9, view
        assert clean.ok > 0.99, view
        assert clean.width <= 3.2, view
