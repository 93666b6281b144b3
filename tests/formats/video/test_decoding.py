import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter

from gazed.formats.video.decoding import Video, _pixels

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")

FRAMES, RATE_HZ, KEY_EVERY = 24, 50, 8
INDEPENDENT = ["mjpeg.avi", "mjpeg.mkv", "mjpeg.mp4"]
PREDICTED = ["mpeg4.avi", "mpeg4.mp4", "libx264.mp4", "libx264.avi"]


def write(path, rotation_deg=0):
    """A video whose dot is at 20 + 3 n in frame n. Gives where in the file each frame is."""
    with av.open(path, "w") as file:
        stream = file.add_stream(path.stem, RATE_HZ, {"g": str(KEY_EVERY), "sc_threshold": "0"})
        stream.codec_context.width, stream.codec_context.height = 128, 96
        stream.codec_context.pix_fmt = "yuvj420p" if path.stem == "mjpeg" else "yuv420p"
        if rotation_deg:
            stream.set_display_rotation(rotation_deg)
        for n in range(FRAMES):
            image = np.random.default_rng(n).integers(160, 200, (96, 128), np.uint8)
            cv2.circle(image, (20 + 3 * n, 40), 12, 20, -1)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "gray")))
        file.mux(stream.encode())
    with av.open(path) as file:
        return [(packet.pos, packet.size) for packet in file.demux() if packet.size]


def damaged_frames(path):
    """Check that every frame is there, at its time, and shows its own dot if it shows anything."""
    frames = list(Video(path, "gray"))
    assert [t * RATE_HZ for t, _ in frames] == pytest.approx(range(FRAMES))
    for n, (_, image) in enumerate(frames):
        if image is not None:
            assert np.nonzero(image < 90)[1].mean() == pytest.approx(20 + 3 * n, abs=0.5)
    return [n for n, (_, image) in enumerate(frames) if image is None]


def wipe(path, start, end):
    data = bytearray(path.read_bytes())
    data[start:end] = bytes(end - start)
    path.write_bytes(data)


@pytest.mark.parametrize("name", [*INDEPENDENT, *PREDICTED, "libx264.h264", "mjpeg.mov"])
def test_a_whole_video_gives_every_frame_at_its_time(tmp_path, name):
    write(tmp_path / name)
    assert damaged_frames(tmp_path / name) == []


@pytest.mark.parametrize("name", INDEPENDENT)
@pytest.mark.parametrize(
    ("first", "last", "start", "end"),
    [
        pytest.param(10, 10, 0, 0.3, id="its header"),
        pytest.param(10, 10, 0.5, 0.9, id="its middle"),
        pytest.param(10, 10, -0.004, 0.3, id="the container's header too"),
        pytest.param(10, 12, 0.5, 0.5, id="three in a row"),
        pytest.param(0, 0, 0, 0.3, id="the first"),
        pytest.param(23, 23, 0.5, 0.9, id="the last"),
    ],
)
def test_damage_costs_only_its_frames(tmp_path, name, first, last, start, end):
    places = write(path := tmp_path / name)
    wipe(path, *(int(np.dot(places[n], (1, at))) for n, at in ((first, start), (last, end))))
    lost = damaged_frames(path)
    # Matroska has no index of frames, and is read on from its next cluster.
    assert (lost[: last + 1 - first] if "mkv" in name else lost) == list(range(first, last + 1))


@pytest.mark.parametrize("name", PREDICTED)
def test_frames_that_are_built_on_a_damaged_one_are_lost_until_the_next_key_frame(tmp_path, name):
    start, size = write(path := tmp_path / name)[11]
    wipe(path, start, start + size)
    lost = damaged_frames(path)
    assert lost and set(lost) <= set(range(KEY_EVERY, 2 * KEY_EVERY + 3))


def test_the_end_that_a_matroska_file_has_lost_is_damage(tmp_path):
    start, _ = write(path := tmp_path / "mjpeg.mkv")[20]
    path.write_bytes(path.read_bytes()[: start + 100])
    assert damaged_frames(path) == [20, 21, 22, 23]


def test_a_video_is_turned_as_a_player_would(tmp_path):
    write(path := tmp_path / "mpeg4.mp4", rotation_deg=90)
    _, image = next(iter(Video(path, "gray")))
    assert np.mean(np.nonzero(image < 90), axis=1) == pytest.approx((127 - 20, 40), abs=0.5)


@pytest.mark.parametrize("color_range", [0, 1, 2])
def test_the_quick_way_to_grey_gives_what_ffmpeg_does(color_range):
    levels = np.random.default_rng(0).integers(0, 256, (90, 50), np.uint8)
    frame = av.VideoFrame.from_ndarray(levels, "yuv420p").reformat(100, 60)
    frame.color_range = color_range
    expected = frame.reformat(format="gray").to_ndarray()
    assert np.array_equal(_pixels(VideoReformatter(), frame, "gray"), expected)
