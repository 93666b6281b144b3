import numpy as np
import pytest

from gazed import SimulatedParticipant

T = np.arange(3000) / 1000


def true_gaze(participant):
    return np.array([(participant.sample(t), participant.gaze)[1] for t in T])


def test_it_waits_then_makes_a_saccade():
    participant = SimulatedParticipant(latency_s=0.2)
    participant.show(0.9, 0.5, t=1.0)
    x = true_gaze(participant)[:, 0]
    moving = T[(x > 0.5) & (x < 0.9)]
    assert 1.16 < moving[0] < 1.24
    assert 0.04 < np.ptp(moving) < 0.07
    assert x[-1] == 0.9


def test_it_pursues_with_a_lag():
    participant = SimulatedParticipant(pursuit_lag_s=0.1)
    for t in T[::16]:
        participant.show(0.5 + 0.1 * t, 0.5, t, moving=True)
    assert true_gaze(participant)[2000, 0] == pytest.approx(0.5 + 0.1 * 1.9)


def test_it_blinks_and_drifts_and_repeats_from_its_seed():
    first, second = (
        np.array([each.sample(t / 100) for t in range(30_000)])
        for each in (SimulatedParticipant(4, drift_deg_per_minute=2) for _ in "ab")
    )
    np.testing.assert_array_equal(first, second)
    assert 30 < (np.diff(np.isnan(first[:, 0]).astype(int)) == 1).sum() < 70
    assert abs(np.nanmedian(first[:500], axis=0) - np.nanmedian(first[-500:], axis=0)).max() > 20
