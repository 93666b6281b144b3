from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest

from gazed.errors import GazedError
from gazed.formats.video.film import read_timestamps
from gazed.recording.importing import detection
from simulation.drawn_eye import DrawnEye
from simulation.rig import GRID
from simulation.scenes import write_video
from tests.recording.importing.command_line import configure, imported, miss, write_targets

IMAGES = [DrawnEye(40 + 30 * x, 30 + 20 * y, 22, 20, size=(112, 80)).draw() for x, y in GRID]
SHOWN = np.repeat(range(len(GRID)), 10)
TRUTH = np.array(GRID)[SHOWN]


@pytest.fixture
def threads(monkeypatch):
    """Processes take a second to start, so only one test has them."""
    monkeypatch.setattr(detection, "pool", lambda _, size: ThreadPoolExecutor(size))
    monkeypatch.setattr(detection, "RUN_BYTES", 0)


def video(name="eye.avi"):
    frames = [cv2.cvtColor(IMAGES[n], cv2.COLOR_GRAY2BGR) for n in SHOWN]
    return write_video(Path(name), frames, 10)


def folder(name="frames"):
    Path(name).mkdir()
    for frame, n in enumerate(SHOWN):
        cv2.imwrite(f"{name}/{frame}.png", IMAGES[n])
    return name


def test_a_video_becomes_gaze_and_nothing_else_is_left(gazed, tmp_path):
    lab = configure(device="webcam", delay_ms=30)
    rows, _ = imported(gazed, video(), *lab, *write_targets())
    assert rows["frame"].tolist() == list(range(90))
    assert rows["t"] == pytest.approx(np.arange(90) / 10)
    assert set(rows["state"]) == {"ok"}
    assert miss(rows, TRUTH) < 0.02
    left = {path.name for path in tmp_path.iterdir()}
    assert left == {"eye.avi", "lab.toml", "targets.csv", "out.xdf", "out.csv"}


@pytest.mark.parametrize("first_t", [-4.25, 1.7e9])
def test_frames_keep_their_own_times_and_a_damaged_one_its_row(gazed, threads, first_t):
    np.save("t.npy", t := first_t + np.arange(90) / 10)
    frames = folder()
    Path("frames/35.png").write_bytes(b"no image")
    options = *configure(device="webcam"), *write_targets(first_t - 0.02), "--timestamps", "t.npy"
    rows, said = imported(gazed, frames, *options)
    assert rows["t"].tolist() == t.tolist()
    assert rows["frame"][np.isnan(rows["eye_x"])].tolist() == [35]
    assert "starting with frame 35" in said
    assert miss(rows[:35], TRUTH[:35]) < 0.02
    assert miss(rows[40:], TRUTH[40:]) < 0.02


@pytest.mark.parametrize("refit", [(), ("--refit",)])
@pytest.mark.parametrize(("damaged", "blinks"), [(True, 0), (False, 1)])
def test_damaged_frames_are_no_blink(gazed, threads, refit, damaged, blinks):
    frames = folder()
    for number in range(90, 130):
        cv2.imwrite(f"frames/{number}.png", IMAGES[-1])
    for number in range(115, 118):
        cv2.imwrite(f"frames/{number}.png", np.full_like(IMAGES[0], 150))
        if damaged:
            Path(f"frames/{number}.png").write_bytes(b"no image")
    imported(gazed, frames, *configure(device="webcam", rate_hz=10), *write_targets())
    assert gazed("export", "out.xdf", *refit, "--events", "events.csv")[0] == 0
    assert Path("events.csv").read_text("utf-8").count("blink") == blinks


@pytest.mark.parametrize("apart_s", [0, 0.01])
def test_two_eyes(gazed, threads, apart_s):
    np.savetxt("right.txt", np.arange(90) / 10)
    np.savetxt("left.txt", np.arange(90) / 10 + apart_s)
    stamps = "--timestamps", "right.txt", "--timestamps", "left.txt"
    imported(gazed, video(), folder(), *stamps, *configure(device="webcam"), *write_targets())
    rows = np.genfromtxt("out.csv", delimiter=",", names=True)
    assert len(rows) == (180 if apart_s else 90)
    for frame, prefix in (("frame", "gaze1_"), ("frame2", "gaze2_")):
        own = rows[np.isfinite(rows[frame])]
        assert own[frame].tolist() == list(range(90))
        assert miss({axis: own[prefix + axis] for axis in "xy"}, TRUTH) < 0.02


def test_a_pupil_folders_videos_are_detected_in_pupils_units(gazed, threads):
    Path("rec").mkdir()
    Path("rec/info.player.json").write_text("{}")
    for part, first_t in (("eye1", 50), ("eye1_001", 70)):
        video(f"rec/{part}.avi")
        np.save(f"rec/{part}_timestamps.npy", first_t + np.arange(90) / 10)
    rows, _ = imported(gazed, "rec")
    assert rows["frame2"].tolist() == list(range(180))
    expected = (TRUTH * (30, 20) + (40, 30)) / (112, 80) * (1, -1) + (0, 1)
    assert miss({axis: rows[f"eye2_{axis}"][90:] for axis in "xy"}, expected) < 0.005


@pytest.mark.parametrize(
    ("times", "first_target_t", "cause"),
    [
        (np.arange(89) / 10, 0, "has 90 frames, but its timestamps have 89 times"),
        (np.arange(91) / 10, 0, "has 90 frames, but its timestamps have 91 times"),
        (np.arange(90) * 100, 0, "in seconds"),
        (np.arange(90) % 60 / 10, 0, "line 61: the time goes back"),
        (np.arange(90) / 10, 5000, "which run from 0.000 to 8.900 s"),
        (np.arange(90) / 10, -5000, "which run from 0.000 to 8.900 s"),
    ],
)
def test_wrong_times_leave_no_file(gazed, threads, tmp_path, times, first_target_t, cause):
    np.savetxt("t.txt", times)
    options = *configure(device="webcam"), *write_targets(first_target_t), "--timestamps", "t.txt"
    status, _, errors = gazed("import", video(), *options)
    assert status == 1
    assert cause in errors
    assert len(list(tmp_path.iterdir())) == 4


def test_a_bare_stream_takes_the_configured_rate_or_asks_for_times(gazed, threads):
    Path("eye.mjpeg").write_bytes(b"".join(cv2.imencode(".jpg", IMAGES[n])[1] for n in SHOWN[:20]))
    assert "have no times" in gazed("import", "eye.mjpeg", *configure(device="webcam"))[2]
    rows, _ = imported(gazed, "eye.mjpeg", *configure(device="webcam", rate_hz=120))
    assert rows["t"] == pytest.approx(np.arange(20) / 120)


@pytest.mark.parametrize("has_timestamps", [False, True])
def test_frames_keep_their_times_where_earlier_ones_are_missing(gazed, threads, has_timestamps):
    frames, options = folder(), configure(device="webcam", rate_hz=10)
    for number in range(30, 38):
        Path(f"frames/{number}.png").unlink()
    if has_timestamps:
        np.savetxt("t.txt", np.arange(90) / 10)
        options += ("--timestamps", "t.txt")
    rows, said = imported(gazed, frames, *options)
    assert rows["t"] == pytest.approx(np.arange(90) / 10)
    assert rows["frame"][np.isnan(rows["eye_x"])].tolist() == list(range(30, 38))
    assert "cost 8 of the frames" in said


def stray(t):
    return np.where(np.arange(len(t)) == 40, t - 5, t)


def reset(t):
    return np.where(np.arange(len(t)) < 40, t + 900, t)


@pytest.mark.parametrize(
    ("stated", "count", "warning"),
    [
        (lambda t: t[:-1], 89, "90 frames, but 89 times"),
        (lambda t: np.append(t, t[-1] + 0.1), 90, "90 frames, but 91 times"),
        (stray, 90, "out of order"),
        (reset, 90, "clock was set back"),
    ],
)
def test_a_pupil_folders_odd_timestamps_cost_only_a_warning(gazed, threads, stated, count, warning):
    Path("rec").mkdir()
    Path("rec/info.player.json").write_text("{}")
    video("rec/eye0.avi")
    np.save("rec/eye0_timestamps.npy", stated(t := 50 + np.arange(90) / 10))
    Path("rec/eye0_001.avi").touch()
    np.save("rec/eye0_001_timestamps.npy", [])
    rows, said = imported(gazed, "rec")
    assert rows["t"] == pytest.approx(t[:count])
    assert warning in said
    assert "eye0_001.avi has no timestamps" in said


def test_a_folders_rate_is_never_guessed(gazed, threads):
    frames = folder()
    assert "have no times" in gazed("import", frames, *configure(device="webcam"))[2]
    rows, _ = imported(gazed, frames, *configure(device="webcam", rate_hz=200))
    assert rows["t"][-1] == 89 / 200


@pytest.mark.parametrize(
    "text", ["0.5\n1.5\n", "\n0,5\r\n1,5", "Time\n0,5\n1,5", "frame,timestamp\n0,.5\n1,1.5\n"]
)
def test_timestamps_as_people_save_them(tmp_path, text):
    (path := tmp_path / "t.csv").write_text(text)
    assert read_timestamps(path).tolist() == [0.5, 1.5]


@pytest.mark.parametrize("text", ["0,0.5\n1,1.5\n", "#REF!\n1.5\n", "frame\n0\n1\n"])
def test_numbers_that_may_not_be_the_times_are_refused(tmp_path, text):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(GazedError, match="no column named t"):
        read_timestamps(path)
