import json
import struct
import tracemalloc
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from gazed import read
from gazed.formats import xdf
from gazed.formats.recording import Recording
from gazed.formats.xdf import ChunkTag
from gazed.recording.importing.request import ImportRequest
from gazed.recording.importing.xdf import open_xdf
from simulation.rig import GRID
from tests.recording.importing.command_line import configure, imported, miss

T = 100 + np.arange(950) / 50
TRUTH = np.array(GRID)[np.arange(950) // 100 % 9]
LSL = '[lsl]\nmarkers = "cues"\ncommands = {1 = {cmd = "calibrate"}, 2 = {cmd = "finish"}}\n'
OWN_GAZE = '[source.gaze]\nunit = "fraction"\n'


def stream(number, name, encoding, labels, samples, offset_s):
    info = {"name": name, "type": "", "channel_count": len(labels), "channel_format": encoding}
    described = {"channels": {"channel": [{"label": label} for label in labels]}}
    info |= {"nominal_srate": 0, "desc": described}
    chunks = [(ChunkTag.STREAM_HEADER, xdf.info_xml(info))]
    chunks += [
        (ChunkTag.CLOCK_OFFSET, struct.pack("<dd", t - offset_s, offset_s)) for t in T[::250]
    ]
    parts = (samples[first : first + 500] for first in range(0, len(samples), 500))
    chunks += [(ChunkTag.SAMPLES, xdf.varlen(len(part)) + b"".join(part)) for part in parts]
    return b"".join(xdf.chunk(tag, body, number) for tag, body in chunks)


@pytest.fixture
def recorded(tmp_path):
    """The tracker and the experiment each have a clock of their own."""
    rows = [
        struct.pack("<Bd3f", xdf.STAMPED, t - 40, n != 920, 900 * y, 500 * x)
        for n, (t, (x, y)) in enumerate(zip(T, TRUTH, strict=True))
    ]
    shown = [json.dumps({"cmd": "target", "x": x, "y": y}) for x, y in GRID]
    texts = [(100, "1"), *zip(T[:900:100], shown, strict=True), (118, "2")]
    texts += [(118.1, '{"cmd": "trial", "id": 7}'), (118.2, '{"cmd": "undo"}'), (118.5, "Bären")]
    markers = [xdf.text_sample(t + 7, text.encode()) for t, text in texts]
    eye = stream(1, "eye", "float32", ["confidence", "v", "h"], rows, 40)
    cues = stream(2, "cues", "string", [""], markers, -7)
    (path := tmp_path / "lab.xdf").write_bytes(xdf.MAGIC + eye + cues)
    return path


def test_another_trackers_stream_is_calibrated_on_its_markers(gazed, recorded):
    lab = configure(LSL, device="lsl", stream="eye", channels=["h", "v"])
    rows, said = imported(gazed, recorded, *lab)
    assert rows["t"] == pytest.approx(T, abs=1e-4)
    assert np.flatnonzero(np.isnan(rows["eye_x"])).tolist() == [920]
    assert miss(rows[1:920], TRUTH[1:920]) < 0.001
    assert "`undo` failed" in said
    recording = Recording("out.xdf")
    last = recording.about("marker")[-1]
    assert (last["text"], last["t"]) == ("Bären", pytest.approx(118.5, abs=1e-4))
    assert recording.moments[-1].session.trial
    assert "gazed export" in gazed("import", "out.xdf")[2]
    assert not Path("state").exists()


@pytest.mark.parametrize("number", [0, 400, 949])
def test_a_sample_that_is_stamped_0_is_lost_alone(gazed, tmp_path, number):
    stamps = np.where(np.arange(len(T)) == number, 0, T)
    rows = [struct.pack("<Bd2d", xdf.STAMPED, t, n, 0) for n, t in enumerate(stamps)]
    (path := tmp_path / "lab.xdf").write_bytes(
        xdf.MAGIC + stream(1, "eye", "double64", ["x", "y"], rows, 0)
    )
    found, said = imported(gazed, path, *configure(device="lsl", stream="eye"))
    assert found["t"] == pytest.approx(np.delete(T, number)) and "out of order" in said
    assert found["eye_x"].tolist() == np.delete(np.arange(len(T)), number).tolist()


def test_an_eyelinks_stream_has_each_sample_once_at_the_trackers_rate(gazed, tmp_path):
    labels = ["leftEyeX", "leftEyeY", "rightEyeX", "rightEyeY", "leftPupilArea", "rightPupilArea"]
    polled = ((100 + n / 1000, 4 * (n // 4)) for n in range(2000))
    rows = [struct.pack("<Bd7d", xdf.STAMPED, t, 640, 256, 0, 0, 900, 0, ms) for t, ms in polled]
    eye = stream(1, "EyeLink", "double64", [*labels, "eyelink_timestamp"], rows, 0)
    (path := tmp_path / "lab.xdf").write_bytes(xdf.MAGIC + eye)
    found, _ = imported(gazed, path, *configure(device="eyelink"))
    assert found["t"] == pytest.approx(100 + np.arange(500) / 250, abs=1e-4)
    assert Recording("out.xdf").setup.settings().rate_hz == 250


def test_a_streams_values_are_not_held_in_memory(gazed, tmp_path):
    count, channels = 20_000, 64
    pack = struct.Struct(f"<Bd{channels}d").pack
    rows = [pack(xdf.STAMPED, n / 1000, *range(n, n + channels)) for n in range(count)]
    eye = stream(1, "eye", "double64", [""] * channels, rows, 0)
    (path := tmp_path / "wide.xdf").write_bytes(xdf.MAGIC + eye)
    lab = Path(configure(device="lsl", stream="eye", channels=[1, channels])[1])
    tracemalloc.start()
    try:
        samples = next(open_xdf(ImportRequest((path,), lab))).samples
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < len(eye) / 4
    assert [sample.eye for sample in samples] == [(n, n + channels - 1) for n in range(count)]


def test_rows_that_the_disk_has_no_room_for_are_not_left_out(gazed, recorded, monkeypatch):
    full = Mock(write=Mock(side_effect=[OSError(28, "No space left"), 0]))
    monkeypatch.setattr("tempfile.TemporaryFile", lambda: full)
    lab = configure(LSL, device="lsl", stream="eye", channels=["h", "v"])
    status, _, errors = gazed("import", recorded, *lab)
    assert status and "No space left" in errors


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"device": "webcam"}, "'eye' (3 × float32), 'cues' (1 × string). Give a --config"),
        ({"device": "lsl", "stream": "gaze"}, "no stream 'gaze', but 'eye'"),
        ({"device": "lsl", "stream": "cues"}, "has text"),
        ({"device": "lsl", "stream": "eye", "more": '[lsl]\nmarkers = "eye"'}, "is the eye's"),
        ({"device": "lsl", "stream": "eye", "channels": [3, 4]}, "no single channel 4"),
    ],
)
def test_a_wrong_choice_is_told_what_there_is(gazed, recorded, source, cause):
    assert cause in gazed("import", recorded, *configure(**source))[2]


@pytest.mark.parametrize(("is_undone", "refitted_x"), [(False, 0.5), (True, 0.52)])
def test_only_a_refit_moves_a_trackers_own_gaze(gazed, tmp_path, is_undone, refitted_x):
    noise = np.random.default_rng(0).normal(0, 0.0005, (len(T), 2))
    gaze = noise + np.array([0.52, 0.5])
    rows = [struct.pack("<Bd2f", xdf.STAMPED, t, *xy) for t, xy in zip(T, gaze, strict=True)]
    commands = []
    for t in range(102, 116, 2):
        commands.append((t, {"cmd": "anchor", "x": 0.5, "y": 0.5, "start": t - 1, "end": t}))
        if is_undone:
            commands.append((t + 0.5, {"cmd": "undo"}))
    markers = [xdf.text_sample(t, json.dumps(keys).encode()) for t, keys in commands]
    eye = stream(1, "eye", "float32", ["h", "v"], rows, 0)
    Path("lab.xdf").write_bytes(xdf.MAGIC + eye + stream(2, "cues", "string", [""], markers, 0))
    lab = configure(LSL + OWN_GAZE, device="lsl", stream="eye", channels=["h", "v"])

    samples, said = imported(gazed, "lab.xdf", *lab)
    assert "failed" not in said
    assert miss(samples, gaze) < 1e-6
    refitted = read("out.xdf").refit().samples()
    assert refitted["x"].median() == pytest.approx(refitted_x, abs=0.005)
