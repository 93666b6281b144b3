import json
import math
from xml.etree import ElementTree

import pytest

from gazed import lsl
from gazed.outputs.lsl import REPEAT_STATE_S, Outlets
from gazed.samples import Gaze, Sample
from simulation.rig import PATIENCE_S, until
from simulation.virtual import make_config


@pytest.fixture(scope="module")
def outlets(tmp_path_factory):
    source = {"eyes": ["right", "left"], "pupil_unit": "mm"}
    setup = make_config(tmp_path_factory.mktemp("lsl"), **source).setup()
    opened = Outlets(setup, "booth", lambda: [("first", {"t": 2.0}), ("second", {"t": 3.0})])
    yield opened
    opened.close()


def subscribe(role, name="booth"):
    (info,) = lsl.load().resolve_byprop("name", f"{name}.{role}", 1, PATIENCE_S)
    inlet = lsl.load().StreamInlet(info)
    inlet.open_stream(PATIENCE_S)
    return inlet


def test_gaze_is_described_and_arrives_without_waiting_for_a_tick(outlets):
    inlet = subscribe("fast")
    info = ElementTree.fromstring(inlet.info(PATIENCE_S).as_xml())
    channels = [
        tuple(channel.findtext(key) for key in ("label", "eye", "type", "unit"))
        for channel in info.iter("channel")
    ]
    assert info.findtext("type") == "Gaze"
    assert channels[0] == ("x", "both", "ScreenX", "normalized")
    assert channels[-3] == ("gaze2_y", "left", "ScreenY", "normalized")
    assert channels[-1] == ("pupil2", "left", "Diameter", "mm")
    assert info.findtext("desc/screen/distance_mm") == "500.0"

    outlets.tick(1.0)
    seen = Gaze(5.0, 7, 0.25, 0.75, "ok", 0.9, "m", eyes=((0.2, 0.7), None), pupil=(3.0, None))
    lost = Gaze(5.01, 8, None, None, "lost", 0.0, "m")
    outlets.data([Sample(5.0, (1, 2, 3, 4))], [seen, lost], [])
    (first, t), (second, _) = inlet.pull_sample(PATIENCE_S), inlet.pull_sample(PATIENCE_S)
    assert t == 5.0
    assert first[:5] + first[6:] == pytest.approx(
        [0.25, 0.75, 0.9, 0, 0, 7, 0.2, 0.7, math.nan, math.nan, 3, math.nan], nan_ok=True
    )
    assert second[:4] == pytest.approx([math.nan, math.nan, 0, 2], nan_ok=True)


def test_a_late_consumer_is_told_the_state_even_if_it_is_not_the_first(outlets):
    inlets = []
    for now in (10.0, 10.0 + REPEAT_STATE_S):
        inlets.append(subscribe("state"))
        outlets.tick(now)
        until(lambda: inlets[-1].samples_available() >= 2)
        messages = [json.loads(text) for (text,) in inlets[-1].pull_chunk()[0]]
        assert [message["t"] for message in messages] == [2.0, 3.0]


def test_the_last_samples_reach_a_reader_though_the_outlets_close_at_once(tmp_path):
    outlets = Outlets(make_config(tmp_path).setup(), "closing", list)
    inlet = subscribe("fast", name="closing")
    outlets.tick(1.0)
    last = [Gaze(5 + n / 1000, n, 0.25, 0.75, "ok", 0.9, "m") for n in range(5000)]
    outlets.data([], last, [])
    outlets.close()
    until(lambda: inlet.samples_available() == len(last))
