import pytest

from gazed.config import load_config
from gazed.daemon.reload import merge
from gazed.errors import GazedError
from gazed.profiles import profile_names, shipped

GOOD = """
[source]
device = "jazz-novo"
[screen]
size_mm = [370, 295]
size_px = [1280, 1024]
distance_mm = 500
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "lab.toml").write_text(text, encoding)
        return load_config(tmp_path / "lab.toml")

    return load


def test_the_defaults_open_nothing_to_the_network(load):
    config = load(GOOD, "utf-8-sig")
    assert (config.zmq.control, config.console) == ("tcp://127.0.0.1:5570", None)
    assert (config.lsl.outlets, config.lsl.markers, config.lsl.scope) == (False, None, "machine")
    assert (config.calibration.window_ms, config.source.median_samples) == ((700, 1800), 20)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (GOOD.replace("distance_mm", "distanse_mm"), "'distanse_mm'. Did you mean 'distance_mm'"),
        (GOOD.replace("distance_mm = 500", ""), r"\[screen\].*distance_mm"),
        (GOOD.replace("500", "57"), "millimetres"),
        (GOOD.replace("500", "nan"), "distance_mm must be positive"),
        (GOOD.replace("500", '"far"'), "distance_mm = 'far'"),
        (GOOD.replace("jazz-novo", "jazz"), "jazz-novo"),
        (GOOD.replace("[screen]", "prot = 1\n[screen]"), "Did you mean 'port'"),
        (GOOD.replace("[screen]", 'driver = "pacing"\n[screen]'), "no driver"),
        (GOOD.replace("[screen]", 'gaze = {unit = "cm"}\n[screen]'), "gaze"),
        (
            GOOD.replace("[screen]", 'gaze = {unit = "px"}\nglints = true\n[screen]'),
            "Remove `gaze`",
        ),
        (GOOD + "[Console]", "Did you mean 'console'"),
        (GOOD + "[calibration]\nwindow_ms = [0.7, 1.8]", "milliseconds"),
        (GOOD + '[calibration]\nmapper = "quad"', "quadratic"),
        (GOOD + '[zmq]\npublish = "tcp://*:5571"', "CURVE"),
        (GOOD + '[zmq]\ncontrol = "tcp://0.0.0.0:5570"', "CURVE"),
        (GOOD + '[console]\naddress = "0.0.0.0:5572"', "token"),
        (GOOD + '[lsl.commands]\n5 = {cmd = "target"}', "marker '5'"),
        (GOOD + "size_px = 3", "not valid TOML"),
        (GOOD + '[storage]\ndirectory = "~nobody-here/x"', "no home folder"),
        ("", "screen"),
    ],
    ids=lambda value: value[-25:],
)
def test_an_error_names_the_file_and_the_cause(load, text, words):
    with pytest.raises(GazedError, match=rf"lab\.toml.*{words}"):
        load(text)


def test_a_profile_of_ones_own_and_paths_are_relative_to_the_file(load, tmp_path):
    (tmp_path / "mine.toml").write_text('driver = "simulated"\nrate_hz = 60\nseed = 1')
    config = load(
        GOOD.replace('"jazz-novo"', '"mine.toml"\nseed = 2') + '[storage]\ndirectory = "s"'
    )
    assert (config.source.rate_hz, config.source.seed) == (60, 2)
    assert config.storage.directory == tmp_path / "s"


def test_the_token_stays_out_of_recordings(load):
    assert "0123456789abcdef" not in str(
        load(GOOD + '[console]\ntoken = "0123456789abcdef"').to_dict()
    )


@pytest.mark.parametrize("device", sorted(set(profile_names()) - {"replay"}))
def test_each_device_has_a_ready_file_that_loads(device):
    assert load_config(shipped("config") / f"{device}.toml").source.device == device


@pytest.mark.parametrize("device", sorted(set(profile_names()) - {"replay", "table"}))
def test_a_ready_file_waits_for_markers_only_once_one_line_asks_for_them(load, device):
    ready = (shipped("config") / f"{device}.toml").read_text(encoding="utf-8")
    assert load(ready).lsl.markers is None
    assert load(ready.replace("# markers =", "markers =")).lsl.markers == "stimulus"


@pytest.mark.parametrize(("streams_open", "cutoff_hz"), [(False, 9), (True, 2)])
def test_a_reload_never_makes_a_streams_header_wrong(load, streams_open, cutoff_hz):
    old = load(GOOD.replace("[screen]", "min_cutoff_hz = 2\n[screen]"))
    new = load(GOOD.replace("[screen]", "min_cutoff_hz = 9\nbaud = 9600\n[screen]"))
    config, left = merge(old, new, streams_open)
    assert (config.source.min_cutoff_hz, config.source.baud) == (cutoff_hz, 300_000)
    assert set(left) == {"[source] baud", *["[source] min_cutoff_hz"] * streams_open}
