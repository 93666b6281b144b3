"""A session as a list of steps, which can be drawn at random, played, and cut down."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from simulation.world import steps
from simulation.world.lab import Lab
from simulation.world.verdict import judge

TRIALS = 12
ORDINARY_STEPS = 3
MOST_MISFORTUNES = 4
OWN_WEIGHT = 4
"""A misfortune that only a rarer tracker can have is this much likelier there than others."""
CLEAN_EVERY = 4
TRACKER_SHARES = {"headset": 0.5, "gaze": 0.2, "lamps": 0.17, "one lamp": 0.03, "tags": 0.1}


@dataclass(frozen=True)
class Step:
    """It has a seed of its own, so that it stays the same when others are taken out."""

    action: Callable[[Lab], object]
    seed: int

    def take(self, lab):
        lab.random = np.random.default_rng(self.seed)
        if self.action not in (steps.trial, *steps.ORDINARY):
            lab.misfortune = self.action.__name__
        self.action(lab)

    def __repr__(self):
        return f"{self.action.__name__}:{self.seed}"


@dataclass(frozen=True)
class Story:
    seed: int
    tracker: str
    clean: bool
    steps: tuple[Step, ...]

    @classmethod
    def drawn(cls, seed):
        """Returns a calibration and some trials, with other steps strewn among them."""
        random = np.random.default_rng([seed, 0])
        tracker = str(random.choice(list(TRACKER_SHARES), p=list(TRACKER_SHARES.values())))
        clean = seed % CLEAN_EVERY == 0 and tracker != "one lamp"
        actions = [steps.trial] * TRIALS + list(random.choice(steps.ORDINARY, ORDINARY_STEPS))
        if not clean:
            possible = steps.MISFORTUNES + OWN_WEIGHT * steps.OWN_MISFORTUNES[tracker]
            for _ in range(random.integers(1, MOST_MISFORTUNES + 1)):
                actions.append(random.choice(possible))
        first = steps.calibrate
        if tracker == "gaze":
            first = random.choice([steps.calibrate, steps.validate, steps.trial])
        actions = [first, *random.permutation(actions)]
        taken = tuple(Step(action, int(random.integers(10_000))) for action in actions)
        return cls(seed, tracker, clean, taken)

    def play(self):
        """Returns the verdict on each free look, in each view."""
        with tempfile.TemporaryDirectory() as folder:
            lab = Lab(Path(folder), self.tracker, self.seed)
            try:
                for step in self.steps:
                    step.take(lab)
            finally:
                lab.close()
            return judge(lab)

    def shrunk(self, fails):
        """Returns the story without each step that `fails(verdicts)` can do without."""
        story = self
        for step in reversed(self.steps):
            shorter = replace(story, steps=tuple(s for s in story.steps if s is not step))
            if fails(shorter.play()):
                story = shorter
        return story if story == self else story.shrunk(fails)
