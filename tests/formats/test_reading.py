import struct

import numpy as np
import pytest

from gazed.errors import GazedError
from gazed.formats import xdf
from gazed.formats.recording import Recording
from gazed.formats.xdf import ChunkTag
from gazed.formats.xdf_reader import XdfFile
from simulation.recordings import load_streams
from simulation.virtual import VirtualDaemon

RAW_STREAM = 3


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    daemon = VirtualDaemon(tmp_path_factory.mktemp("whole"))
    daemon.calibrate()
    daemon.look(0.3, 0.6, 13.9)
    return daemon.finish().read_bytes()


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (path := tmp_path / "file.xdf").write_bytes(data)
        return path

    return save


def table(recording):
    rows = [np.column_stack([b["t"], b["eye_x"], b["x"], b["state"]]) for b in recording.blocks()]
    return np.vstack(rows)


def test_a_file_cut_anywhere_gives_the_samples_before_the_cut_with_their_gaze(whole, saved):
    expected = table(Recording(saved(whole)))
    for size in np.random.default_rng(0).integers(30_000, len(whole) - 2000, 40):
        recording = Recording(saved(whole[:size]))
        found = table(recording)
        np.testing.assert_array_equal(found, expected[: len(found)])
        assert len(found) > len(expected) * (size - 30_000) / len(whole) - 100
        assert "cut off" in recording.warnings[0]


def test_reading_goes_on_after_a_hole_and_reports_it(whole, saved):
    recording = Recording(saved(whole[:50_000] + bytes(8192) + whole[58_192:]))
    t = table(recording)[:, 0]
    assert t[-1] == pytest.approx(532)
    assert 0.2 < np.diff(t).max() < 10
    assert "Unreadable data" in recording.warnings[0]


def test_stamps_that_labrecorder_leaves_out_are_deduced_as_pyxdf_does(saved):
    info = {"name": "a", "channel_count": 1, "nominal_srate": 250, "channel_format": "double64"}
    data = xdf.MAGIC + xdf.chunk(ChunkTag.FILE_HEADER, xdf.info_xml({"version": 1.0}))
    data += xdf.chunk(ChunkTag.STREAM_HEADER, xdf.info_xml(info), 9)
    for stamps in ([7.0, None, None, 7.5], [None, None], [8.0, 8.1]):
        samples = [
            struct.pack("<Bd", 0, 1.5) if t is None else struct.pack("<Bdd", 8, t, 2.5)
            for t in stamps
        ]
        data += xdf.chunk(ChunkTag.SAMPLES, xdf.varlen(len(samples)) + b"".join(samples), 9)
    file = XdfFile(saved(data))
    rows = np.vstack(list(file.numbers(file.streams[9], 3)))
    np.testing.assert_allclose(rows[:, 0], [7, 7.004, 7.008, 7.5, 7.504, 7.508, 8, 8.1])
    assert rows[:, 1].tolist() == [2.5, 1.5, 1.5, 2.5, 1.5, 1.5, 2.5, 2.5]


def with_offsets(whole, t, offsets_s):
    def chunk(*pair):
        return xdf.chunk(ChunkTag.CLOCK_OFFSET, struct.pack("<dd", *pair), RAW_STREAM)

    return whole.replace(chunk(0, 0), b"") + b"".join(map(chunk, t, offsets_s))


def test_clock_offsets_give_pyxdfs_times_despite_skew_and_a_delayed_measurement(whole, saved):
    t = np.arange(480.0, 560, 5)
    offsets_s = -300 + 2e-4 * (t - 500) + np.random.default_rng(0).normal(0, 2e-5, len(t))
    offsets_s[3] += 0.02
    path = saved(with_offsets(whole, t, offsets_s))
    recording = Recording(path)
    own = table(recording)[:, 0]
    found = recording.file_time(own)
    np.testing.assert_allclose(found, own - 300 + 2e-4 * (own - 500), atol=5e-5, rtol=0)
    np.testing.assert_allclose(found, load_streams(path)["raw"]["time_stamps"], atol=2e-5, rtol=0)


def test_failed_or_last_wild_offsets_are_ignored_but_a_clock_that_jumps_is_refused(whole, saved):
    t = [500, 505, 510, 515]
    assert Recording(saved(with_offsets(whole, t, [2, 2, 2, 9e5]))).file_time(1.0) == pytest.approx(
        3
    )
    outage = saved(with_offsets(whole, [500, 0, 0, 515], [70, 0, 0, 70]))
    assert Recording(outage).file_time(1.0) == pytest.approx(71)
    with pytest.raises(GazedError, match="clock jumps"):
        Recording(saved(with_offsets(whole, t, [2, 2, 900, 900]))).file_time(1.0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"", "not an XDF file"),
        (lambda data: b"t,eye_x\n1,2\n", "not an XDF file"),
        (lambda data: data[:100], "no stream of gazed; it has nothing"),
        (lambda data: data.replace(b"gazed>", b"other>"), "it has gazed.fast, gazed.smooth"),
        (lambda data: data.replace(b"<format>3", b"<format>4"), "format 4.*Upgrade gazed"),
        (lambda data: data.replace(b'"window_ms"', b'"wXndow_ms"'), "header .* is damaged"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(whole, saved, change, message):
    with pytest.raises(GazedError, match=message):
        Recording(saved(change(whole)))


def test_one_of_two_daemons_is_chosen_by_name(whole, saved):
    header = XdfFile(saved(whole)).streams[RAW_STREAM].info
    other = xdf.ElementTree.tostring(header).replace(b"gazed.raw", b"booth.raw")
    path = saved(whole + xdf.chunk(ChunkTag.STREAM_HEADER, other, 77))
    with pytest.raises(GazedError, match=r"gazed@.*booth@.*Name one"):
        Recording(path)
    assert Recording(path, "gazed").sample_count == 3200
    with pytest.raises(GazedError, match="no raw eye samples"):
        Recording(path, "booth")
