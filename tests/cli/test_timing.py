import json
from pathlib import Path

import numpy as np
import pytest

from gazed.formats import xdf
from gazed.formats.other_streams import read_stream
from simulation.virtual import VirtualDaemon

RATE_HZ = 500


def add_amplifier(path, t, channels):
    """As LabRecorder would have recorded it beside gazed's streams."""
    labels = {"channels": {"channel": [{"label": label} for label in channels]}}
    header = {"name": "amp", "type": "EEG", "channel_count": len(channels), "desc": labels}
    header |= {"nominal_srate": RATE_HZ, "channel_format": "double64"}
    pack = xdf.number_sample(len(channels)).pack
    rows = b"".join(pack(xdf.STAMPED, *row) for row in zip(t, *channels.values(), strict=True))
    with path.open("ab") as file:
        file.write(xdf.chunk(xdf.ChunkTag.STREAM_HEADER, xdf.info_xml(header), 99))
        file.write(xdf.chunk(xdf.ChunkTag.SAMPLES, xdf.varlen(len(t)) + rows, 99))


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    """A tracker that is 25 ms late, of which 10 are allowed for, and a display 31 ms late."""
    daemon = VirtualDaemon(tmp_path_factory.mktemp("lab"), rate_hz=250, delay_ms=10)
    random, seen, shown_t, x = np.random.default_rng(0), [], [], 0.5
    daemon.calibrate()
    for number in range(24):
        shown_t.append(daemon.t)
        daemon.ask("show", x=(goal := 0.2 + 0.6 * (number % 2)), y=0.5)
        seen.append(daemon.look(x, 0.5, random.normal(0.17, 0.008)))  # a very steady eye
        seen += [daemon.look(step, 0.5, 0.004) for step in np.linspace(x, goal, 10)]
        x = goal
        seen.append(daemon.look(x, 0.5, random.uniform(0.5, 0.9)))
    path, (seen_t, eye_x, _) = daemon.finish(), np.vstack(seen).T
    t = np.arange(seen_t[0], seen_t[-1], 1 / RATE_HZ)
    t = t[(t < shown_t[5]) | (t > shown_t[5] + 0.2)]
    channels = {
        "Cz": random.normal(0, 8, len(t)),
        "HEOG": -np.interp(t + 0.025, seen_t, eye_x) + random.normal(0, 8, len(t)),
        "PHOTO": np.searchsorted(shown_t, t - 0.031) % 2 + random.normal(0, 0.01, len(t)),
    }
    add_amplifier(path, t, channels)
    return path, t


def test_the_trackers_delay_is_added_to_what_was_allowed_for(gazed, session):
    status, out, _ = gazed("timing", session[0], "--eog", "amp:HEOG", "--json")
    found = json.loads(out)
    assert status == 0
    assert found["delay_ms"] == pytest.approx(15, abs=0.5)
    assert found["configuration"]["source"]["delay_ms"] == pytest.approx(25, abs=0.5)
    assert Path(found["plot"]).read_bytes().startswith(b"\x89PNG")


def test_the_displays_delay_is_printed_for_the_configuration(gazed, session):
    status, out, _ = gazed("timing", session[0], "--light", "amp:3")
    assert status == 0
    assert float(out.partition("[screen]\ndelay_ms = ")[2]) == pytest.approx(31, abs=0.5)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--eog", "amp:Cz"), "amp:Cz does not follow the eye"),
        (("--light", "amp:Cz"), "amp:Cz does not follow the markers"),
        (("--light", "amp:HEOG"), "as an electrode does"),
        (("--eog", "amp:PHOTO"), "as a photodiode does"),
        (("--light", "amp:PHOTO", "--marker", "go"), "0 markers"),
        (("--eog", "amp:VEOG"), "has no channel 'VEOG'"),
        (("--eog", "apm:HEOG"), "Did you mean 'amp'?"),
        (("--eog", "HEOG"), "STREAM:CHANNEL"),
        (("--eog", "gazed.results:1"), "has text"),
    ],
)
def test_a_wrong_channel_gives_no_figure(gazed, session, words, cause):
    status, out, errors = gazed("timing", session[0], *words)
    assert (status, out) == (1, "")
    assert cause in errors


def test_a_dropout_does_not_move_the_amplifiers_times(session):
    path, t = session
    assert read_stream(path, "amp").t == pytest.approx(t, abs=1e-6)
