"""The operator's page, in Chromium, against the real daemon."""

import base64
import os
import re
import signal
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from gazed.recording.refit.recording import Refitted
from simulation.rig import GRID, Stimulus, until
from simulation.scenes import write_video
from simulation.virtual import VirtualDaemon
from tests.console.pages import DESK, FIVE, TOKEN, Lab, button, next_is, order, says, sent_by

RED = re.compile(r"\bbad\b")

LAST_RECT_IS_AS_WIDE = """(share) => {
    const width = (part) =>
        [...document.querySelectorAll(part)].at(-1).getBoundingClientRect().width;
    return Math.abs(width("#areas rect") / width("#screen") - share) < 0.02;
}"""
GAZE_IS_NEAR = """([x, y]) => {
    const [dot, screen] = ["gaze", "screen"].map((id) => document.getElementById(id));
    const [at, whole] = [dot.getBoundingClientRect(), screen.getBoundingClientRect()];
    const across = (at.x + at.width / 2 - whole.x) / whole.width;
    return Math.hypot(across - x, (at.y + at.height / 2 - whole.y) / whole.height - y) < 0.03;
}"""


def headline_is(console, figure_deg, verdict):
    says(console, ".headline", f"{figure_deg:.2f}°")
    says(console, ".headline .verdict", verdict)


@pytest.fixture
def unhurried_lab(tmp_path):
    """The eye hears of a target through the page, which a busy machine can hold up."""
    with Lab(tmp_path, calibration={"window_ms": [450, 600]}) as lab:
        yield lab


def test_the_keyboard_alone_follows_the_obvious_buttons(unhurried_lab, visit):
    lab = unhurried_lab
    console = visit(lab.url, DESK)

    def press(name):
        next_is(console, name)
        for _ in range(60):
            if console.locator("#steps .primary:focus").count():
                return console.keyboard.press("Enter")
            console.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {name}")

    says(console, "#health", "Eye seen well")
    for key in ("Tab", "a", "Tab", "Tab"):  # "Another screen", and on to the label
        console.keyboard.press(key)
    console.keyboard.type("P01\n")
    says(console, "#whose", "P01")
    next_is(console, "Open the target page")
    visit(f"{lab.url}/targets")
    for name, trust in (("Calibrate", "Not validated"), ("Validate", "Gaze is trusted")):
        press(name)
        expect(button(console, "Begin")).to_be_focused()
        console.keyboard.press("Enter")
        says(console, "#trust", trust)
    figures = lab.client.report()["validation"]
    headline_is(console, figures["accuracy_deg"], "Passed")
    expect(console.locator("#vectors line")).to_have_count(16)
    says(console, "#recording", "P01")

    lab.gaze_at(0.8, 0.3)
    console.wait_for_function(GAZE_IS_NEAR, arg=[0.8, 0.3])
    path = lab.client.status()["recording"]
    press("Stop recording")
    next_is(console, "New person")
    expect(console.locator("#steps .done")).to_have_count(5)
    assert len(Refitted(path).fits) == 1

    console.get_by_label("Task", exact=True).fill("search")
    console.keyboard.press("Enter")
    says(console, "#recording", "P01_search")
    says(console, "#trust", "Gaze is trusted")
    lab.client.participant("P02")
    says(console, "#whose", "P02")
    expect(console.locator("body")).not_to_contain_text("P01")


def test_nothing_is_filed_under_another_person(lab, visit):
    lab.client.participant("P01")
    first = lab.collect()["mapper"]
    console, other = visit(lab.url, DESK), visit(lab.url, (700, 500))
    visit(f"{lab.url}/targets")
    console.get_by_label("Label").fill("P02")
    for name in ("#calibrate", "#record"):
        asked = []
        console.once("dialog", lambda box, asked=asked: (asked.append(box.message), box.dismiss()))
        console.locator(name).click()
        assert "P02" in asked[0]
    status = lab.client.status()
    assert (status["mapper"], status["collecting"], status["recording"]) == (first, None, None)

    console.once("dialog", lambda box: box.accept())
    console.locator("#record").click()
    for page in (console, other):
        says(page, "#whose", "P02")
        says(page, "#recording", "P02")
        expect(page.locator(".mapper, .headline")).to_have_count(0)
        expect(page.locator("#log")).not_to_contain_text("Calibrated")
    expect(button(console, "Refit")).to_be_disabled()

    lab.client.use(id=first)
    says(console, "#result", "another person’s")
    says(console, "#alerts", "made for another person")
    expect(button(console, "Validate now")).to_be_visible()
    expect(button(console, "Refit")).to_be_disabled()


def test_the_figures_are_the_active_mappers_and_failures_are_red(lab, visit):
    good, passed = lab.collect(), lab.collect("validate", FIVE[:3])
    other = lab.collect()
    failed = lab.collect("validate", FIVE[:3], lambda x, y: (x + 0.15, y))
    console = visit(lab.url, DESK)
    visit(f"{lab.url}/targets")
    headline_is(console, failed["accuracy_deg"], "Failed")
    says(console, "#log", "Validation failed")
    expect(console.locator("#trust")).to_have_class(RED)
    next_is(console, "Calibrate")

    for size in ((768, 1024), (1024, 768), DESK):
        console.set_viewport_size({"width": size[0], "height": size[1]})
        for part in ("header", "#steps", "#alerts", ".headline"):
            expect(console.locator(part)).to_be_in_viewport(ratio=0.99)

    button(console, f"Use {good['mapper']}").click()
    headline_is(console, passed["accuracy_deg"], "Passed")
    says(console, "#result", f"{good['error_deg']:.2f}°")
    expect(console.locator(f".mapper:has([title='{other['mapper']}'])")).to_contain_text("failed")

    console.get_by_label("Kind of mapper").select_option("cubic")
    button(console, "Refit").click()
    says(console, "#alerts", "cubic fit was refused")
    expect(console.locator("#alerts")).not_to_contain_text("Send")
    headline_is(console, passed["accuracy_deg"], "Passed")
    button(console, "Dismiss").click()
    expect(console.locator("#alerts")).not_to_contain_text("cubic")
    os.kill(worker := lab.children()["worker"], signal.SIGSTOP)
    try:
        button(console, "Refit").click()
        says(console, "#run", "Refitting as cubic")
    finally:
        os.kill(worker, signal.SIGCONT)
    button(console, "Use it anyway").click()
    says(console, ".headline", "Refused")


@pytest.fixture(scope="module", autouse=True)
def unseen(shared_lab):
    """A mapper validated with the eye shut. It is made before Playwright's loop runs."""
    earlier = VirtualDaemon(shared_lab.folder / "state", "P03", record=False)
    mapper, earlier.shut = earlier.calibrate(points=FIVE)["mapper"], (0,)
    earlier.validate()
    earlier.stop()
    return mapper


def test_a_validation_without_data_is_red(lab, unseen, visit):
    lab.client.participant("P03")
    lab.client.use(id=unseen)
    console = visit(lab.url, DESK)
    says(console, ".headline", "No data×Failed")
    says(console, "#alerts", "press Validate")
    expect(console.locator("#alerts .notice")).to_have_count(1)
    expect(console.locator("#trust")).to_have_class(RED)


def test_a_redo_a_failed_check_and_its_mending(lab, visit):
    lab.collect(points=GRID, looks_at=lambda *at: (0.6, 0.4) if at == GRID[0] else at)
    console, targets = visit(lab.url, DESK), visit(f"{lab.url}/targets")
    shown, first = sent_by(targets, "target"), lab.client.status()["mapper"]
    expect(console.locator(".target.warn")).to_have_accessible_name(re.compile("10% across, 10%"))
    console.get_by_label("Pace").select_option("operator")
    order(console, "Redo the marked target")
    button(console, "Next").click()
    expect(console.locator(".target.good")).to_have_count(9)
    assert [(each["x"], each["y"]) for each in shown] == [GRID[0]]
    redone = until(lambda: (mapper := lab.client.status()["mapper"]) != first and mapper)

    lab.client.check(0.5, 0.5, *lab.fixate(0.7, 0.5))
    says(console, "#trust", "Check failed")
    expect(console.locator("#trust")).to_have_class(RED)
    order(console, "Correct drift now")
    button(console, "Next").click()
    says(console, "#trust", "Not validated")
    console.reload()
    says(console, "#log", "Drift corrected")
    expect(console.locator("#history circle")).to_have_count(2)
    expect(console.locator("#history .band")).to_be_visible()
    button(console, "Undo anchor").click()
    says(console, "#log", "undone")
    assert lab.client.status()["mapper"] == redone


def test_the_pupil_step_a_refused_anchor_and_a_refit(lab, visit):
    lab.collect()
    console = visit(lab.url, (1280, 1024))
    next_is(console, "Validate")
    console.get_by_label("Each time").check()
    next_is(console, "Measure pupil shift")
    start, end = lab.fixate(0.5, 0.5)
    fade = lab.client.request("anchor", x=0.5, y=0.5, start=start, end=end, for_pupil=True)
    says(console, "#alerts", "The pupil changed too little")
    next_is(console, "Validate")
    says(console, "#log", "Pupil shift")
    expect(console.locator("#log")).not_to_contain_text("Drift corrected")

    again = lab.client.anchor(0.5, 0.5, start, end)
    says(console, "#alerts", f"An anchor was refused. {again['reason']}")
    button(console, "Dismiss").click()
    expect(console.locator("#alerts")).not_to_contain_text("refused")

    console.get_by_label("Kind of mapper").select_option("linear")
    button(console, "Refit").click()
    says(console, "#log", "Refitted")
    rows = console.locator(".mapper")
    expect(rows.filter(has_text="with drift corrections")).to_have_count(2)
    button(console, f"Use {fade['mapper']}").click()
    until(lambda: lab.client.status()["mapper"] == fade["mapper"])
    console.locator("#undo").click()
    next_is(console, "Measure pupil shift")


def test_what_widened_the_bound_is_mended_at_its_place(lab, visit):
    lab.collect(points=GRID)
    lab.client.check(0.1, 0.9, *lab.fixate(0.16, 0.9))
    lab.client.check(0.5, 0.5, *lab.fixate(0.5, 0.5))
    console, targets = visit(lab.url, DESK), visit(f"{lab.url}/targets")
    checks = sent_by(targets, "check")
    says(console, "#alerts", lab.client.status()["widened"]["why"])
    says(console, "#trust", "Bound: 90% of fixations within")
    order(console, "Check drift now")
    says(console, "#trust", "Not validated")
    assert [(each["x"], each["y"]) for each in checks] == [(0.1, 0.9)]


def test_a_search_is_shown_while_it_runs_and_a_tick_is_within_the_limit(lab, visit):
    lab.calibrate(mapper="symbolic", seconds=600)
    console = visit(lab.url, DESK)
    says(console, "#search", "Searching")
    lab.client.request("freeze")
    lab.client.use(mapper="linear")
    expect(console.locator("#search")).to_be_hidden()
    says(console, "#log", "The search ended")

    targets = lab.client.report()["result"]["targets"]
    limit_deg = float(np.median([each["error_deg"] for each in targets]))
    lab.configure(calibration={"limit_deg": limit_deg})
    try:
        lab.client.request("reload")
        ticks = sum(each["error_deg"] <= limit_deg and not each["redo"] for each in targets)
        expect(console.locator(".target.good")).to_have_count(ticks)
    finally:
        del lab.sections["calibration"]["limit_deg"]
        lab.configure()
        lab.client.request("reload")


def test_recording_markers_and_the_report(lab, visit):
    text = '<img src=x onerror="document.title=1"><b>&amp;'
    console = visit(lab.url, DESK)
    console.get_by_label("Label").fill(text)
    button(console, "New person").click()
    says(console, "#whose", text)
    button(console, "Stop recording").click()
    says(console, "#recording", "Not recording")
    console.get_by_label("Marker text").fill(text)
    button(console, "Mark").click()
    says(console, "#alerts", "not recording")
    says(console, "#log", f"not recorded by gazed: {text}")
    assert console.locator("img").count() == 1

    console.get_by_label("Freeze").check()
    console.locator("#record").dblclick(delay=100)
    says(console, "#recording", ".xdf")
    status = lab.client.status()
    assert status["frozen"]
    assert Path(status["recording"]).exists()
    lab.fixate(0.5, 0.5)
    button(console, "Stop recording").click()
    says(console, "#finished", status["recording"])
    with console.expect_popup() as opened:
        console.get_by_role("link", name="Open its report").first.click()
    says(opened.value, "h1", Path(status["recording"]).name)
    assert console.request.get(f"{lab.url}/report?recording={lab.config}").status == 404


def test_a_trial_after_the_stop_is_no_finished_session(lab, visit):
    console = visit(lab.url, DESK)
    lab.client.record()
    lab.client.trial(1)
    lab.fixate(0.5, 0.5, seconds=0)
    lab.client.record(False)
    next_is(console, "New person")
    lab.client.trial(2)
    says(console, "#next-step", "Trial 2 began after the recording was stopped")
    next_is(console, "Record")
    expect(console.locator("#step-record.done")).to_have_count(0)


def test_advice_on_the_screen_allows_for_a_refused_reload_and_for_zoom(lab, visit):
    advise = """async ([pixels, problems_by_part]) => {
        const { displayObstacle, otherPixels } = await import("/static/operator/display.js");
        const status = { screen: { size_px: [1280, 1024] }, problems_by_part };
        const now = { choices: { display: "here" }, monitor: { pixels }, status };
        return (displayObstacle(now) ?? otherPixels(now)).words;
    }"""
    page = visit(f"{lab.url}/static/base.css")
    assert "gazed reload" in page.evaluate(advise, [[1366, 768], {}])
    assert "restart gazed" in page.evaluate(advise, [[1366, 768], {"configuration": "Restart"}])
    assert "zoom" in page.evaluate(advise, [[1408, 1126], {}])


def test_a_trials_areas_and_bad_fields(lab, visit):
    console = visit(lab.url, DESK)
    visit(f"{lab.url}/targets")
    areas = [
        {"name": "<b>face", "rect": [0.1, 0.2, 0.4, 0.7]},
        {"name": "dot", "circle": [0.5, 0.5, 5]},
        {"name": "roof", "polygon": [[0.6, 0.4], [0.75, 0.2], [0.9, 0.4]]},
    ]
    lab.client.request("trial", id=3, areas=areas, condition="valid", cue={"side": 1})
    says(console, "#stage-hint", 'Trial 3 · condition: valid · cue: {"side":1}')
    expect(console.locator("#areas text")).to_have_text([area["name"] for area in areas])
    across = 2 * 500 * np.tan(np.radians(5)) / 370
    console.wait_for_function(LAST_RECT_IS_AS_WIDE, arg=across)
    lab.client.request("end_trial")
    expect(console.locator("#areas text")).to_have_count(0)
    says(console, "#stage-hint", "No trial is under way")

    console.get_by_label("Label").fill("x" * 201)
    button(console, "New person").click()
    says(console, "#alerts", "The label is too long")
    console.get_by_label("Label").clear()
    console.get_by_text("Procedure and mapper").click()
    console.get_by_label("Procedure").select_option("pursuit")
    for seconds in ("", "soon", "0.1"):
        console.get_by_label("Seconds").fill(seconds)
        button(console, "Dismiss").click()
        console.locator("#calibrate").click()
        says(console, "#alerts", "seconds from 5 to 120")


@pytest.mark.parametrize(("used", "words"), [(3, "3 of 4 tags in view"), (0, "Screen not found")])
def test_the_set_up_counts_the_tags(lab, visit, used, words):
    tags = {"placed": used > 0, "tags": [{"used": number < used} for number in range(4)]}
    now = {"status": lab.client.status() | {"tags": tags}, "eyes": [], "glints": 0}
    script = "async (now) => (await import('/static/operator/guide.js')).signalLights(now)"
    lights = visit(f"{lab.url}/static/gazed.js").evaluate(script, now)
    lights = str(lights)
    assert words in lights and "head still" not in lights


def test_gaze_is_not_trusted_while_its_reflections_are_missing(lab, visit):
    lab.collect()
    lab.collect("validate")
    page = visit(f"{lab.url}/static/gazed.js")
    script = "async (now) => (await import('/static/operator/guide.js')).trust(now)[1]"
    now = {"report": lab.client.report(), "activity": {"entries": []}, "eyes": []}
    for lacks, title in ((False, "Gaze is trusted"), (True, "Gaze is doubtful")):
        status = lab.client.status() | {"lacks_reflections": lacks}
        assert page.evaluate(script, now | {"status": status}) == title


def test_a_calibration_over_lsl_a_restart_and_the_token(tmp_path, visit):
    stimulus = Stimulus()
    lab = Lab(tmp_path, console={"token": TOKEN}, lsl={"markers": stimulus.name})
    with lab:
        console = visit(f"{lab.url}/?token={TOKEN}", DESK)
        says(console, "#health", "LSL markers from")
        assert console.locator("#open").get_attribute("href").endswith(TOKEN)
        stimulus.wait().mark("participant", label="P01")
        stimulus.mark("calibrate")
        for x, y in FIVE:
            start, end = lab.fixate(x, y, seconds=0.1)
            stimulus.mark("target", x=x, y=y, start=start, end=end)
        says(console, "#run", "Calibrating")
        expect(console.locator(".target.good")).to_have_count(5)
        stimulus.mark("finish")
        result = until(lambda: lab.client.report()["result"])
        headline_is(console, result["error_deg"], "Not validated")
        stimulus.mark("undo")
        says(console, "#alerts", "A command failed. The active mapper has no anchor")
        os.kill(lab.process.pid, signal.SIGSTOP)
        try:
            says(console, "#alerts", "stopped answering")
        finally:
            os.kill(lab.process.pid, signal.SIGCONT)
    says(console, "#alerts", "not running")
    says(console, "#trust", "No connection")
    expect(console.locator("#gaze-state")).to_be_empty()
    with lab:
        day = time.strftime("%Y-%m-%d", time.strptime(result["mapper"][:8], "%Y%m%d"))
        console.on("dialog", lambda box: box.accept())
        for label, offers in (("P02", 0), ("P01", 1)):
            console.get_by_label("Label").fill(label)
            button(console, "New person").click()
            says(console, "#whose", label)
            says(console, "#recording", label)
            expect(button(console, "Restore it")).to_have_count(offers)
        says(console, "#alerts", f"P01, from {day}")
        button(console, "Restore it").click()
        headline_is(console, result["error_deg"], "Not validated")
        says(console, "#alerts", "before gazed was started")


def test_the_eye_image_is_shown_with_its_ellipse(tmp_path, visit):
    eye = np.full((240, 320, 3), 150, np.uint8)
    cv2.ellipse(eye, (200, 100), (36, 24), 30, 0, 360, (20, 20, 20), -1, cv2.LINE_AA)
    cv2.circle(eye, (205, 138), 3, (255, 255, 255), -1, cv2.LINE_AA)
    write_video(tmp_path / "eye.avi", [eye] * 300, 5)
    with Lab(tmp_path, {"device": "webcam", "file": "eye.avi"}) as lab:
        console = visit(lab.url, DESK)
        says(console, "#health", "1 reflection in view")
        canvas = console.locator("#eyes canvas")
        encoded = canvas.evaluate("canvas => canvas.toDataURL().split(',')[1]")
    drawn = cv2.imdecode(np.frombuffer(base64.b64decode(encoded), np.uint8), cv2.IMREAD_COLOR)
    rows, columns = np.nonzero((drawn == (0x97, 0xDC, 0x3D)).all(axis=2))
    outline = np.column_stack([columns, rows])[np.hypot(columns - 200, rows - 100) > 10]
    centre, axes, minor_angle = cv2.fitEllipse(outline)
    assert (*centre, *axes, minor_angle) == pytest.approx((200, 100, 48, 72, 120), abs=3)
    rows, columns = np.nonzero((drawn == (0xE1, 0x5C, 0xFF)).all(axis=2))
    assert (columns.mean(), rows.mean()) == pytest.approx((205, 138), abs=2)
