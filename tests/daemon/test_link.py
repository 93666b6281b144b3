"""The watch over a tracker, in virtual time."""

from pathlib import Path
from unittest.mock import Mock

from gazed.config import config_from
from gazed.daemon.hub import Hub
from gazed.daemon.link import Link
from gazed.daemon.problems import Problems
from gazed.lsl import now
from gazed.samples import Sample
from gazed.signal.pipeline import Pipeline
from gazed.sources.drivers import DRIVERS
from simulation.rig import SCREEN


def watch(ticks):
    """Each tick is its time, its samples' times and their eyes. Gives its problem and gaze."""
    config = config_from({"source": {"device": "pupil-core"}, "screen": SCREEN}, Path())
    hub = Hub(Pipeline(config.source, config.screen), publisher := Mock(), now)
    link = Link(DRIVERS.find(config.source.driver)(config.source), hub, Problems())
    link._patience, start = Mock(), now()
    for t, times, eyes in ticks:
        publisher.reset_mock()
        hub.samples([Sample(start + each, (0.5,) * 4, eye_index=i) for each in times for i in eyes])
        link.tick(start + t)
        yield link.problem, [gaze for call in publisher.gaze.mock_calls for gaze in call.args[2]]


def tick(number, backlog=1, clock_s=0, eyes=(0, 1)):
    return number / 10, [number / 10 - n / 120 + clock_s for n in range(12 * backlog)][::-1], eyes


def test_a_backlog_from_two_eyes_is_not_a_wrong_rate():
    ticks = [*map(tick, range(1, 30)), tick(80, 0), tick(81, 52), *map(tick, range(82, 110))]
    assert not any("far more" in (problem or "") for problem, _ in watch(ticks))


def test_gaze_is_lost_and_not_silent_while_a_drivers_times_are_behind():
    ticks = [tick(n, clock_s=-2 * (n > 10), eyes=[0]) for n in range(1, 40)]
    seen = list(watch(ticks))
    for problem, gaze in seen[13:29]:
        assert "gone back" in problem and {each.state for each in gaze} == {"lost"}
    assert seen[-1][0] is None
