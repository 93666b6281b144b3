"""A recording, played again on another day's clock."""

from unittest.mock import Mock

import pytest

from gazed.lsl import now
from gazed.sources.replay.pacing import Playback
from gazed.sources.replay.recording import RecordingReplay, RecordingSettings
from simulation.virtual import VirtualDaemon


def bounds_deg(daemon):
    return [each["bound_deg"] for each in daemon.about("event.fixation") if each["phase"] == "end"]


def test_a_replay_has_the_live_bound_also_after_a_missed_check(tmp_path):
    daemon = VirtualDaemon(tmp_path, rate_hz=50)
    daemon.calibrate()
    for slip in (0, 0.05):
        daemon.shift[0] = slip
        daemon.fixate("check")
        for x in (0.3, 0.7, 0.3):
            daemon.look(x, 0.6, 0.3)
    live = bounds_deg(daemon)
    settings = RecordingSettings(
        device="replay", driver="recording", rate_hz=50, file=daemon.finish(), speed=1000
    )
    again, driver = VirtualDaemon(tmp_path / "again", None, rate_hz=50), RecordingReplay(settings)
    driver.playback = Playback(again.dispatcher.command, again.core.restore)
    again.t = now()
    again.loop.run_until_complete(driver.run(Mock(samples=again.core.hub.samples)))
    assert live[-1] > 2 * live[-5]
    assert bounds_deg(again) == pytest.approx(live, abs=0.01)
