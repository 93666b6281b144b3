import pytest

from gazed.sources.camera.capture import CaptureClock

# Each frame's stamp and arrival, for a camera that was opened at 100, and the time that it gets.
FRAMES = {
    "the machine falls behind": [(101, 101.1, 101), (102, 106, 102), (106.5, 106.6, 106.5)],
    "it is behind from the start": [(100.5, 104, 100.5), (100.6, 105, 100.6)],
    "the first has no stamp": [(0, 100.2, 100.2), (100.6, 105, 100.6)],
    "the first is left over": [(20, 100.2, 100.2), (100.3, 100.4, 100.3), (101, 103, 101)],
    "a stamp is wrong": [(101, 101.1, 101), (0, 101.2, None), (500, 101.3, None), (102, 104, 102)],
    "stamps count from the start": [(0.1, 100.1, 100.1), (150, 250, 250)],
    "stamps are dates": [(1.8e9, 100.1, 100.1), (1.8e9 + 1, 101.1, 101.1)],
}


@pytest.mark.parametrize("case", FRAMES)
def test_a_frame_has_its_capture_time_however_old_it_is(case):
    clock = CaptureClock(opened=100)
    for stamp, arrived, expected in FRAMES[case]:
        assert clock.date(stamp, arrived) == expected
