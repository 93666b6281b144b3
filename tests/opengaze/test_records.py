import math

import numpy as np
import pytest

from gazed.geometry.screen import Screen
from gazed.opengaze.calibration import result_fields, summary_fields
from gazed.opengaze.dialogue import Dialogue, Markers
from gazed.opengaze.records import GROUPS, Records
from gazed.protocol.open_gaze import Request

SCREEN = Screen((520, 320), (1920, 1080), 600)


def push(records, t, x=0.2, state="ok", mapper="a", **more):
    gaze = {"t": t, "x": x, "y": x and 0.7, "state": state, "mapper": mapper} | more
    return records.push("gaze.fast", gaze, SCREEN.size_px, offset_s=100)


def fixation(records, phase, t):
    records.push("event.fixation", {"phase": phase, "t": t}, SCREEN.size_px, 0)


def fields(*arguments, **more):
    record = push(*arguments, **more)
    return {name: value for group in GROUPS for name, value in record.group(group).items()}


def pick(record, names):
    return tuple(record[name] for name in names.split())


@pytest.mark.parametrize("state", ["doubtful", "lost", "blink", "uncalibrated"])
def test_gaze_that_is_not_ok_is_invalid_and_off_the_screen(state):
    records = Records(["right", "left"])
    fixation(records, "start", 0)
    push(records, 1)
    there = {"eyes": [(0.2, 0.7)] * 2} if state == "doubtful" else {"x": None}
    record = fields(records, 1.000001, state=state, **there)
    for each in "FLRB":
        assert not record[f"{each}POGV"]
        assert float(record[f"{each}POGX"]) < 0 and float(record[f"{each}POGY"]) < 0
    assert (float(record["BPOGX"]) * 1920, float(record["BPOGY"]) * 1080) == (-1, -1)


def test_fields_are_in_the_order_of_gazepoints_manual():
    assert " ".join(fields(Records(["both"]), 1)) == (
        "CNT TIME TIME_TICK FPOGX FPOGY FPOGS FPOGD FPOGID FPOGV LPOGX LPOGY LPOGV RPOGX RPOGY "
        "RPOGV BPOGX BPOGY BPOGV APOGX APOGY APOGV LPCX LPCY LPD LPS LPV RPCX RPCY RPD RPS RPV "
        "LEYEX LEYEY LEYEZ LPUPILD LPUPILV REYEX REYEY REYEZ RPUPILD RPUPILV CX CY CS KB KBS "
        "BKID BKDUR BKPMIN LPMM LPMMV RPMM RPMMV DIAL DIALV GSR GSRV HR HRV HRP HRIBI "
        "TTL0 TTL1 TTLV PIXX PIXY PIXS PIXV USER"
    )


def test_blinks_are_numbered_timed_and_counted_for_a_minute():
    records = Records(["both"])
    for number, t in enumerate((10, 20), 1):
        records.push("event.blink", {"phase": "start", "t": t}, SCREEN.size_px, 0)
        assert pick(fields(records, t + 0.1, None, "blink"), "BKID BKPMIN") == (number, number)
        records.push("event.blink", {"phase": "end", "duration_s": t / 100}, SCREEN.size_px, 0)
    assert pick(fields(records, 75), "BKID BKDUR BKPMIN") == (0, 0.2, 1)


@pytest.mark.parametrize(("unit", "expected"), [("mm", (3.5, True)), ("pixels", (0, False))])
def test_a_pupil_is_in_millimetres_only_if_the_tracker_measures_those(unit, expected):
    assert pick(fields(Records(["left"], unit), 1, pupil=[3.5]), "LPMM LPMMV") == expected


def test_each_eye_goes_by_its_name():
    more = {"eyes": [(0.1, 0.6), None], "pupil": [31.0, None]}
    record = fields(Records(["right", "left"]), 1, **more)
    assert pick(record, "RPOGX RPOGY RPOGV RPD RPV") == (0.1, 0.6, True, 31, True)
    assert pick(record, "LPOGV LPV BPOGX BPOGY BPOGV") == (False, False, 0.2, 0.7, True)
    assert pick(fields(Records(["left"]), 1), "LPOGX LPOGV RPOGV LPV") == (0.2, True, False, False)
    assert pick(fields(Records(["both"]), 1), "LPOGX RPOGX") == (0.2, 0.2)


@pytest.mark.parametrize(("rate_hz", "sent_hz"), [(30, 30), (150, 150), (500, 125), (1000, 143)])
def test_records_are_samples_at_their_own_times(rate_hz, sent_hz):
    records, times = Records(["both"]), (500 + np.arange(rate_hz) / rate_hz).tolist()
    sent = [(t, record.group) for t in times if (record := push(records, t, x=t))]
    assert [group("COUNTER")["CNT"] for _, group in sent] == list(range(1, sent_hz + 1))
    for t, group in sent:
        assert group("TIME")["TIME"] == group("POG_BEST")["BPOGX"] == t
        assert group("TIME_TICK")["TIME_TICK"] / 1e9 == pytest.approx(t - 100, abs=1e-8)


def test_a_fixation_has_its_true_start_and_its_mean_so_far():
    records, names = Records(["both"]), "FPOGX FPOGS FPOGD FPOGID FPOGV"
    push(records, 0.5, x=0.9)
    fixation(records, "start", 0.75)
    push(records, 1, x=0.25)
    assert pick(fields(records, 2, x=0.75), names) == (0.5, 0.75, 1.25, 1, True)
    assert pick(fields(records, 3, x=0.3, mapper="b"), names) == (0.3, 0.75, 2.25, 1, True)
    fixation(records, "end", 3)
    assert pick(fields(records, 4, x=0.6), "FPOGX FPOGV") == (0.6, False)
    fixation(records, "start", 4.5)
    assert pick(fields(records, 5, x=0.1), names) == (0.1, 4.5, 0.5, 2, True)


def test_steady_looks_at_targets_count_as_fixations_until_there_are_events():
    records = Records(["both"])
    for t, mapper in enumerate([None, "a"]):
        push(records, t, x=None, state="lost", mapper=mapper)
        for state in ("collecting", "good", "collecting", "poor"):
            records.push("calibration.target", {"state": state}, SCREEN.size_px, 0)
    assert pick(fields(records, 2), "FPOGID FPOGV") == (1, False)


def test_no_position_outlasts_a_daemon_that_stalls():
    push(records := Records(["both"]), 1)
    (message,) = records.silence()
    assert not records.push(*message, SCREEN.size_px, 0).group("POG_BEST")["BPOGV"]
    assert not records.silence()


async def test_a_marker_goes_with_the_first_sample_after_it():
    class Daemon:
        async def mark(self, text, t): ...

    markers, records = Markers(), Records(["both"])
    dialogue = Dialogue(Daemon(), ["both"], markers, lambda *_: None)
    for name in ("ENABLE_SEND_USER_DATA", "ENABLE_SEND_DATA"):
        await dialogue.answer(Request(True, name, {"STATE": "1"}), 0)
    for t, text, once in [(1.5, "a", "1"), (1.6, "b", "1"), (4.5, "lasting", "0")]:
        await dialogue.answer(Request(True, "USER_DATA", {"VALUE": text, "DUR": once}), t)
    users = [dialogue.fields(markers.stamped(push(records, t)))["USER"] for t in range(1, 7)]
    assert users == ["0", "a", "b", "0", "lasting", "lasting"]


def test_a_result_is_valid_only_where_it_was_accepted_and_the_eye_seen():
    targets = [
        {"x": 0.9, "y": 0.1, "gaze_x": None, "gaze_y": None},
        {"x": 0.5, "y": 0.5, "gaze_x": 0.5, "gaze_y": 0.6},
    ]
    places, result = [(0.5, 0.5), (0.9, 0.1)], {"accepted": True, "targets": targets}
    told = result_fields(result, places, ["right"])
    assert len(told) == 16
    assert pick(told, "CALY1 RY1 RV1 LV1 CALX2 RV2") == (0.5, 0.6, True, False, 0.9, False)
    assert summary_fields(result, SCREEN) == {"AVE_ERROR": pytest.approx(108), "VALID_POINTS": 1}
    for refusal in (result | {"accepted": False}, None):
        assert not any(pick(result_fields(refusal, places, ["both"]), "LV1 RV1 LV2 RV2"))
        expected = {"AVE_ERROR": math.hypot(1920, 1080), "VALID_POINTS": 0}
        assert summary_fields(refusal, SCREEN) == expected
