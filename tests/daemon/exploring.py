"""Runs a stateful test: the same sessions every time, or many new ones under GAZED_SEED."""

import os

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

LONG_RUN_SEED = os.environ.get("GAZED_SEED")
LONG_RUN_FACTOR = 30


def explore(machine, sessions, steps, shard=0):
    """Plays random sessions, and shrinks the first that fails to its fewest steps."""
    chosen = settings(
        max_examples=sessions * LONG_RUN_FACTOR if LONG_RUN_SEED else sessions,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(f"{LONG_RUN_SEED} {shard}")(machine), settings=chosen)
