"""Every part of the daemon goes by a configuration that was reloaded."""

import dataclasses

import numpy as np
import pytest

from simulation.virtual import VirtualDaemon, make_config
from tests.daemon.test_hazards import LampDaemon


def test_a_lean_is_judged_on_the_screen_that_was_reloaded(tmp_path):
    def hazard_deg(scale):
        daemon = LampDaemon(tmp_path / str(scale), lamps=1, record=False)
        screen = daemon.config.screen
        screen = dataclasses.replace(screen, size_mm=np.multiply(scale, screen.size_mm).tolist())
        daemon.run(daemon.core.reload, dataclasses.replace(daemon.config, screen=screen))
        assert daemon.calibrate()["accepted"]
        for share in np.linspace(0, 1, 6):
            daemon.eye.head = share * np.array((0, 0, -40))
            daemon.look(0.5, 0.5, 0.1)
        [hazard] = daemon.core.live.session.hazards
        daemon.stop()
        return hazard.deg

    assert hazard_deg(1.5) == pytest.approx(1.5 * hazard_deg(1), rel=0.1)


def test_a_trackers_own_gaze_starts_from_the_prior_that_was_reloaded(tmp_path):
    def forecast(first, then):
        settings = {"gaze": {"unit": "px"}}
        daemon = VirtualDaemon(tmp_path, record=False, prior=first, **settings)
        daemon.run(daemon.core.reload, make_config(tmp_path, prior=then, **settings))
        daemon.ask("participant", label="p02")
        daemon.stop()
        return daemon.core.live.session.active.forecast

    noisy = {"noise": [0.1, 0.1]}
    assert forecast({}, noisy) == forecast(noisy, noisy) != forecast({}, {})
