"""A real daemon, with PyGaze's own client and with badly behaved ones."""

import csv
from contextlib import closing, suppress

import pytest

from gazed.config import config_from
from gazed.errors import GazedError
from gazed.opengaze.dialogue import PSYCHOPY_SLIP_S
from simulation.rig import GRID, PATIENCE_S, SCREEN, Daemon, free_port, is_served, until
from tests.opengaze.clients import Bare, pygaze_tracker


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("lab")
    opengaze = {"address": f"127.0.0.1:{port}"}
    with Daemon(folder, opengaze=opengaze, env={"DISPLAY": ""}) as lab:
        lab.port = port
        until(lambda: is_served(port), "Open Gaze")
        yield lab


@pytest.fixture
def lab(shared_lab):
    shared_lab.client.participant()
    return shared_lab


def test_pygaze_calibrates_reads_gaze_and_logs(lab, tmp_path):
    markers, text = lab.client.subscribe("marker "), 'trial 7: "a<b" & c\nd'
    with closing(pygaze_tracker(lab.port, tmp_path / "log.tsv")) as tracker:
        tracker.start_recording()
        assert max(until(lambda: tracker.sample()[0] and tracker.sample())) < 0
        tracker.calibrate_delay(0.1)
        tracker.calibrate_timeout(0.3)
        tracker.calibrate_clear()
        for x, y in GRID:
            tracker.calibrate_addpoint(x, y)
        assert tracker.get_calibration_points() == GRID
        tracker.calibrate_start(True)
        result = until(tracker.get_calibration_result)
        assert [(at["CALX"], at["CALY"]) for at in result] == GRID
        for at in result:
            assert at["LV"] and at["RV"]
            assert (at["LX"], at["RY"]) == pytest.approx((at["CALX"], at["CALY"]), abs=0.05)
        error_px, valid = tracker.calibrate_result_summary()
        assert 0 < float(error_px) < 30 and valid == "9"

        start, end = lab.fixate(0.3, 0.6)
        before, _, after = lab.client.now(), tracker.log(text), lab.client.now()
        tracker.stop_recording()
        assert tracker.get_screen_size()[2:] == ["1280", "1024"]

    marker = markers.get(PATIENCE_S)[1]
    assert marker["text"] == text and before < marker["t"] < after
    with (tmp_path / "log.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    (index,) = (n for n, row in enumerate(rows) if row["USER"].startswith("trial 7"))
    assert float(rows[index - 1]["TIME"]) <= round(marker["t"], 6) <= float(rows[index]["TIME"])
    rest = [row for row in rows if start < float(row["TIME"]) < end]
    assert any(row["FPOGV"] == "1" for row in rest)
    for row in rest:
        assert row["BPOGV"] == "1"
        assert (float(row["FPOGX"]), float(row["BPOGY"])) == pytest.approx((0.3, 0.6), abs=0.03)
        tick_s = int(row["TIME_TICK"]) / 1e9
        assert tick_s == pytest.approx(float(row["TIME"]), abs=0.01)
        assert tick_s < lab.client.now()


def test_pygaze_hears_of_a_refusal_and_can_start_again(lab, tmp_path):
    with closing(pygaze_tracker(lab.port, tmp_path / "log.tsv")) as tracker:
        tracker.calibrate_delay(0)
        tracker.calibrate_timeout(0.2)
        tracker.calibrate_clear()
        tracker.calibrate_addpoint(0.2, 0.2)
        tracker.calibrate_addpoint(0.8, 0.8)
        for _ in range(2):
            assert [(at["LV"], at["RV"]) for at in tracker.calibrate()] == [(False, False)] * 2
        assert tracker.calibrate_result_summary()[1] == "0"
    assert not lab.client.report()["result"]["accepted"]
    assert "cannot be shown" in lab.log


@pytest.mark.parametrize(("off", "valid"), [(0, "1"), (0.2, "0")], ids=["own", "another's"])
def test_after_a_refusal_the_earlier_mapper_gives_gaze_only_if_it_fits(lab, off, valid):
    lab.client.calibrate()
    for x, y in GRID[::2]:
        start, end = lab.fixate(x + off, y, seconds=0.1)
        lab.client.target(x, y, start=start, end=end)
    assert lab.client.finish()["accepted"]
    with Bare(lab.port) as client:
        client.ask("SET", "CALIBRATE_TIMEOUT", VALUE=0.2)
        client.ask("SET", "CALIBRATE_CLEAR")
        for place in (0.2, 0.8):
            client.ask("SET", "CALIBRATE_ADDPOINT", X=place, Y=place)
        client.ask("SET", "CALIBRATE_START", STATE=1)
        assert client.next("CALIB_RESULT")["LV1"] == "0"
        now = lab.client.now()
        client.enable("TIME", "POG_BEST", "DATA")
        record = until(lambda: float((each := client.next("REC"))["TIME"]) > now and each)
    assert record["BPOGV"] == valid
    assert lab.client.status()["doubtful"] == bool(off)


@pytest.mark.parametrize("how", ["stops", "leaves"])
def test_a_run_that_its_client_gives_up_is_cancelled(lab, how):
    with Bare(lab.port) as client:
        client.ask("SET", "CALIBRATE_DELAY", VALUE=30)
        client.ask("SET", "CALIBRATE_START", STATE=1)
        assert client.next("CALIB_START_PT")["CALX"] == "0.500000"
        assert lab.client.status()["collecting"] == "calibration"
        if how == "stops":
            assert client.ask("SET", "CALIBRATE_START", STATE=0)["STATE"] == "0"
            assert not lab.client.status()["collecting"]
    until(lambda: not lab.client.status()["collecting"])


def test_a_run_that_another_client_takes_over_is_invalid_and_leaves_theirs_alone(lab):
    with Bare(lab.port) as client:
        client.ask("SET", "CALIBRATE_TIMEOUT", VALUE=0.1)
        client.ask("SET", "CALIBRATE_START", STATE=1)
        until(lambda: lab.client.status()["collecting"] and lab.client.report()["targets"])
        lab.client.calibrate()
        assert client.next("CALIB_RESULT")["LV1"] == "0"
    assert lab.client.status()["collecting"] == "calibration"
    assert not lab.client.report()["targets"]


def test_psychopy_is_allowed_the_frames_that_it_loses_and_gets_its_result(lab):
    """It sends these without waiting for the answers, and never looks at CALIB_START_PT."""
    with Bare(lab.port) as client:
        client.enable("POG_LEFT", "POG_RIGHT", "PUPIL_LEFT", "PUPIL_RIGHT", "DIAL", "HR_PULSE")
        targets = lab.client.subscribe("calibration.target ")
        client.sendall(
            b'<SET ID="CALIBRATE_TIMEOUT"  VALUE="0.25" />\r\n'
            b'<SET ID="CALIBRATE_DELAY"  VALUE="0.1" />\r\n'
            b'<SET ID="CALIBRATE_START"  STATE="0" />\r\n'
            b'<SET ID="SCREEN_SIZE"  X="0" Y="0" WIDTH="1280" HEIGHT="1024" />\r\n'
            b'<SET ID="CALIBRATE_RESET"  />\r\n'
        )
        before = lab.client.now()
        client.ask("SET", "CALIBRATE_START", STATE=1)
        assert client.next("CALIB_RESULT")["LV5"] == "1"
        client.ask("SET", "CALIBRATE_START", STATE=0)
        assert client.ask("GET", "CALIBRATE_RESULT_SUMMARY")["VALID_POINTS"] == "5"
    assert targets.drain()[-1][1]["t"] > before + 5 * (0.35 + PSYCHOPY_SLIP_S)


def test_bad_values_are_refused_and_change_nothing(lab):
    with Bare(lab.port) as client:
        for name, values in [
            ("CALIBRATE_ADDPOINT", {"X": 640, "Y": 512}),
            ("CALIBRATE_ADDPOINT", {"X": "nan", "Y": 0}),
            ("CALIBRATE_ADDPOINT", {"X": 0}),
            ("CALIBRATE_TIMEOUT", {"VALUE": 0}),
            ("ENABLE_SEND_DATA", {"STATE": "yes"}),
            ("ENABLE_SEND_THOUGHTS", {"STATE": 1}),
        ]:
            assert client.ask("SET", name, **values)["tag"] == "NACK"
        client.sendall(b"\xff<rubbish\r\n\r\n")
        assert client.next("NACK")["ID"] == "UNKNOWN"
        assert client.ask("GET", "CALIBRATE_ADDPOINT")["PTS"] == "5"


def test_every_group_of_gazepoints_manual_is_acknowledged(lab):
    with Bare(lab.port) as client:
        client.enable("BLINK", "PUPILMM", "POG_AAC", "TTL", "KB", "PIX", "DATA")
        record = client.next("REC")
    assert {"BKID", "BKDUR", "BKPMIN", "KB"} < set(record)
    assert {record[valid] for valid in ("LPMMV", "APOGV", "TTLV", "PIXV")} == {"0"}


def test_a_marker_is_in_the_records_of_every_connection(lab):
    with Bare(lab.port) as logger, Bare(lab.port) as marker:
        logger.enable("USER_DATA", "DATA")
        marker.ask("SET", "USER_DATA", VALUE="go")
        until(lambda: logger.next("REC")["USER"] == "go")
        assert logger.ask("GET", "USER_DATA")["VALUE"] == "go"


@pytest.mark.parametrize("between", ["\r\n", ""], ids=["on lines", "run together"])
def test_markers_that_are_sent_just_before_a_close_are_all_recorded(lab, between):
    markers, texts = lab.client.subscribe("marker "), [f"word {n}" for n in range(20)]
    with Bare(lab.port) as client:
        lines = (f'<SET ID="USER_DATA" VALUE="{text}" DUR="10" />' for text in texts)
        client.sendall(between.join(lines).encode() + between.encode())
    assert [markers.get(PATIENCE_S)[1]["text"] for _ in texts] == texts


def test_a_web_page_cannot_command_it(lab):
    markers = lab.client.subscribe("marker ")
    with Bare(lab.port) as page, Bare(lab.port) as client:
        page.sendall(b'POST / HTTP/1.1\r\nHost: a\r\n\r\n<SET ID="USER_DATA" VALUE="page" />\r\n')
        assert page.is_turned_away()
        client.ask("SET", "USER_DATA", VALUE="experiment")
    assert markers.get(PATIENCE_S)[1]["text"] == "experiment"


def test_clients_that_never_read_or_never_end_a_line_harm_nobody_else(lab):
    with Bare(lab.port) as good, Bare(lab.port) as deaf, Bare(lab.port) as endless:
        good.enable("COUNTER", "DATA")
        deaf.enable("USER_DATA", "DATA")
        # Each of its records is then 60 kB, which soon fills every buffer.
        deaf.ask("SET", "USER_DATA", VALUE="&" * 12_000)
        endless.ask("GET", "API_ID")
        with suppress(ConnectionError):
            endless.sendall(b'<SET ID="USER_DATA" VALUE="' + b"x" * 100_000)
        assert endless.is_turned_away()
        good.ask("GET", "API_ID")
        counts = [int(good.next("REC")["CNT"]) for _ in range(250)]
        assert counts == list(range(counts[0], counts[0] + 250))


def test_it_is_off_by_default_and_only_for_this_machine_and_a_screen(tmp_path):
    tables = {"source": {"device": "simulated"}, "screen": SCREEN}
    assert not config_from(tables, tmp_path).servers
    assert config_from(tables | {"opengaze": {}}, tmp_path).opengaze.address == "127.0.0.1:4242"
    for address in ("0.0.0.0:4242", "[::]:4242", "192.0.2.1:4242", "lab.example:4242"):
        with pytest.raises(GazedError, match="loopback"):
            config_from(tables | {"opengaze": {"address": address}}, tmp_path)
    with pytest.raises(GazedError, match=r"Add \[screen\]"):
        config_from({"source": tables["source"], "scene": {}, "opengaze": {}}, tmp_path)
