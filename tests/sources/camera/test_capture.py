import cv2
import numpy as np
import pytest

from gazed.errors import GazedError
from gazed.sources.camera import capture
from gazed.sources.camera.capture import CaptureClock, open_video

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


def test_a_bare_stream_plays_at_the_given_rate_or_not_at_all(tmp_path, monkeypatch):
    jpeg = cv2.imencode(".jpg", np.zeros((32, 32), np.uint8))[1].tobytes()
    (path := tmp_path / "eye.mjpeg").write_bytes(jpeg * 4)
    with pytest.raises(GazedError, match="have no times"):
        open_video(path, "gray")
    times = []
    monkeypatch.setattr(capture, "Newest", lambda _, play: play(lambda _, t: times.append(t)))
    open_video(path, "gray", 120)
    assert np.diff(times) == pytest.approx([1 / 120] * 3)
