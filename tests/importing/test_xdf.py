import json
import struct
from pathlib import Path

import numpy as np
import pytest

from gazed.storage import xdf
from gazed.storage.recording import Recording
from gazed.storage.xdf import Tag
from tests.imports import configure, imported, miss
from tests.rig import GRID

T = 100 + np.arange(950) / 50
TRUTH = np.array(GRID)[np.arange(950) // 100 % 9]
LSL = '[lsl]\nmarkers = "cues"\ncommands = {1 = {cmd = "calibrate"}, 2 = {cmd = "finish"}}\n'


def stream(number, name, encoding, labels, samples, offset_s):
    info = {"name": name, "type": "", "channel_count": len(labels), "channel_format": encoding}
    described = {"channels": {"channel": [{"label": label} for label in labels]}}
    info |= {"nominal_srate": 0, "desc": described}
    chunks = [(Tag.STREAM_HEADER, xdf.info_xml(info))]
    chunks += [(Tag.CLOCK_OFFSET, struct.pack("<dd", t - offset_s, offset_s)) for t in T[::250]]
    chunks += [(Tag.SAMPLES, xdf.varlen(len(samples)) + b"".join(samples))]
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


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"device": "webcam"}, "'eye' (3 × float32), 'cues' (1 × string). Give a --config"),
        ({"device": "lsl", "stream": "gaze"}, "no stream 'gaze', but 'eye'"),
        ({"device": "lsl", "stream": "cues"}, "has text"),
        ({"device": "lsl", "stream": "eye", "channels": [3, 4]}, "no single channel 4"),
    ],
)
def test_a_wrong_choice_is_told_what_there_is(gazed, recorded, source, cause):
    assert cause in gazed("import", recorded, *configure(**source))[2]
