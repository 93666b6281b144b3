"""Every part of the daemon goes by a configuration that was reloaded."""

from simulation.virtual import VirtualDaemon, make_config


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
