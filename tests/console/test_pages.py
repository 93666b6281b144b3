"""The operator's page and the target page, in Chromium, against the real daemon."""

import base64
import os
import re
import signal
from pathlib import Path
from urllib.parse import quote

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from gazed.calibration.layouts import layout
from gazed.calibration.paths import path
from gazed.console.outbox import WINDOW
from gazed.vision.marker import find_marker
from tests.console.pages import Lab, button, sent_by
from tests.rig import GRID, until
from tests.scenes import write_video

DESK = (1280, 800)

GAZE_IS_NEAR = """([x, y]) => {
    const [dot, screen] = ["gaze", "screen"].map((id) => document.getElementById(id));
    const [at, whole] = [dot.getBoundingClientRect(), screen.getBoundingClientRect()];
    const across = (at.x + at.width / 2 - whole.x) / whole.width;
    return Math.hypot(across - x, (at.y + at.height / 2 - whole.y) / whole.height - y) < 0.03;
}"""

COUNT_STALE_AFTER_A_STALL = """async () => {
    const tracker = await new (await import("/static/gazed.js")).Gazed().ready();
    let stalledUntil, stale = 0;
    return new Promise((resolve) => tracker.on("gaze.fast", ({ t }) => {
        if (!stalledUntil) {
            stalledUntil = tracker.time() + 1;
            while (tracker.time() < stalledUntil);
        } else if (t > stalledUntil) resolve(stale);
        else if (t < stalledUntil - 0.5) stale++;
    }));
}"""


def picture(page):
    return cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)


def test_calibration_redo_and_validation(lab, visit):
    console, targets = visit(lab.url, DESK), visit(f"{lab.url}/targets")
    shown = sent_by(targets, "target")
    console.locator("[name=points]").select_option("9")
    before = lab.client.now()
    button(console, "Calibrate").click()
    expect(console.locator(".headline")).to_be_visible()
    assert sorted((each["x"], each["y"]) for each in shown) == sorted(layout(9))
    onsets = [before, *(each["t"] for each in shown), lab.client.now()]
    assert onsets == sorted(onsets)

    first = lab.client.report()["result"]
    # On a loaded machine, the simulated participant can hear of a target too late to look at it.
    console.get_by_label("Pace").select_option("operator")
    for x, y in first["redo"] or [(0.95, 0.05)]:
        fits = console.locator(".mapper").count()
        button(console, f"Target {x:.0%} across, {y:.0%} down").press("Enter")
        button(console, "Next").click()
        expect(console.locator(".mapper")).to_have_count(fits + 1)
        assert (shown[-1]["x"], shown[-1]["y"]) == (x, y)
    result = lab.client.report()["result"]
    assert result["accepted"]
    assert (len(result["targets"]), len(shown)) == (9, 9 + max(1, len(first["redo"])))
    expect(console.locator(".headline")).to_contain_text(f"{result['error_deg']:.2f}°")

    console.get_by_label("Pace").select_option("auto")
    button(console, "Validate").click()
    expect(console.locator("#result")).to_contain_text("accuracy over 16 targets")
    figures = lab.client.report()["validation"]
    assert figures["mapper"] == result["mapper"]
    assert np.median([target["accuracy_deg"] for target in figures["targets"]]) < 1
    expect(console.locator(".headline")).to_contain_text(f"{figures['accuracy_deg']:.2f}°")
    expect(console.locator("#vectors line")).to_have_count(16)


def test_a_spoilt_target_is_marked_and_mappers_can_be_swapped(lab, visit):
    lab.client.calibrate()
    for x, y in GRID:
        start, end = lab.fixate(*((0.6, 0.4) if (x, y) == GRID[0] else (x, y)), seconds=0.05)
        lab.client.target(x, y, start=start, end=end)
    lab.client.finish()
    console, targets = visit(lab.url, DESK), visit(f"{lab.url}/targets")
    expect(console.locator(".target.warn")).to_have_accessible_name(re.compile("10% across, 10%"))
    console.get_by_label("Pace").select_option("operator")
    button(console, "Redo the marked target").click()

    expect(button(console, "Next")).to_be_enabled()
    rows, columns = np.nonzero(picture(targets) != 128)
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx((64, 51.2), abs=0.5)
    targets.keyboard.press("Space")
    expect(console.locator(".target.good")).to_have_count(9)
    redone = lab.client.status()["mapper"]

    lab.gaze_at(0.8, 0.3)
    console.wait_for_function(GAZE_IS_NEAR, arg=[0.8, 0.3])

    console.get_by_label("Kind of mapper").select_option("quadratic")
    button(console, "Refit").click()
    expect(console.locator(".mapper.active")).to_contain_text("quadratic")
    button(console, f"Use {redone}").click()
    expect(console.locator(".mapper.active")).to_contain_text("auto")
    assert lab.client.status()["mapper"] == redone

    for name, outcome in (("Check drift", "Drift check passed"), ("Correct drift", "corrected")):
        button(console, name).click()
        button(console, "Next").click()
        expect(console.locator("#log")).to_contain_text(outcome)
    button(console, "Undo anchor").click()
    expect(console.locator("#log")).to_contain_text("undone")
    assert lab.client.status()["mapper"] == redone


def test_pursuit_sends_each_frame_of_the_path(lab, visit):
    targets = visit(f"{lab.url}/targets?procedure=pursuit&path=spiral&seconds=1.5")
    positions, finished = sent_by(targets, "target"), sent_by(targets, "finish")
    button(targets, "Start").click()
    expect(targets.locator(".notice")).to_be_visible()
    t, x, y = np.array([[each[key] for key in "txy"] for each in positions]).T
    drawn = path("spiral", 1.5, 240, 1.25)
    distances = np.hypot(x[:, None] - drawn[:, 0], y[:, None] - drawn[:, 1])
    assert finished
    assert all(each["moving"] for each in positions)
    assert distances.min(axis=1).max() < 1e-4
    # Each position is chosen as its frame begins, which is when the one before it appears.
    assert np.diff(distances.argmin(axis=1)[1:] / 240) == pytest.approx(np.diff(t[:-1]), abs=0.02)


def test_a_window_that_does_not_fit_is_noticed_and_a_change_cancels(lab, visit):
    console = visit(lab.url, DESK)
    visit(f"{lab.url}/targets", screen={"width": 1280, "height": 1024})
    expect(console.get_by_role("alert")).to_contain_text("not full screen")
    targets = visit(f"{lab.url}/targets?pace=operator", (640, 360))
    expect(console.get_by_role("alert")).to_contain_text("640 × 360 pixels")
    expect(button(console, "Calibrate")).to_be_disabled()

    button(targets, "Use it as it is").click()
    button(targets, "Start").click()
    expect(button(console, "Next")).to_be_enabled()
    targets.set_viewport_size({"width": 640, "height": 512})
    expect(console.locator("#run-hint")).to_contain_text("changed size")
    expect(button(console, "Calibrate")).to_be_enabled()
    assert lab.client.status()["collecting"] is None


def test_the_newest_target_page_obeys_until_it_is_cancelled_or_closed(lab, visit):
    old = visit(f"{lab.url}/targets")
    expect(old.locator("h1")).to_have_text("Ready")
    new = visit(f"{lab.url}/targets?pace=operator")
    expect(old.locator("h1")).to_contain_text("taken over")
    shows = sent_by(new, "show")

    def start():
        shows.clear()
        button(new, "Start").click()
        until(lambda: new.wait_for_timeout(20) or shows, "a target to be shown")

    start()
    lab.client.cancel()
    expect(new.locator(".notice")).to_contain_text("ended by another client")

    start()
    new.close(run_before_unload=True)
    until(lambda: not lab.client.status()["collecting"], "closing the page to cancel")


def test_text_stays_text(lab, visit):
    text = '<img src=x onerror="document.title=1"><b>&amp;'
    console = visit(lab.url, DESK)
    console.get_by_label("Label").fill(text)
    button(console, "New person").click()
    expect(console.locator("#participant-now")).to_have_text(text)
    console.get_by_label("Marker text").fill(text)
    button(console, "Mark").click()
    expect(console.locator("#log")).to_contain_text(f"Marker: {text}")
    targets = visit(f"{lab.url}/targets?procedure={quote(text)}")
    button(targets, "Start").click()
    expect(console.locator("#run-hint")).to_contain_text(text)
    assert console.locator("img").count() == targets.locator("img").count() == 1


def test_record_and_freeze(lab, visit):
    console = visit(lab.url, DESK)
    console.get_by_label("Freeze").check()
    button(console, "Record").click()
    expect(console.locator("#health")).to_contain_text(".xdf")
    status = lab.client.status()
    assert status["frozen"]
    assert Path(status["recording"]).exists()
    button(console, "Stop recording").click()
    expect(console.locator("#health")).not_to_contain_text(".xdf")


def test_a_busy_page_gets_the_newest_gaze_and_not_a_backlog(lab, visit):
    page = visit(f"{lab.url}/targets")
    # On a loaded machine the console itself can fall behind. A backlog would show every time.
    until(lambda: page.evaluate(COUNT_STALE_AFTER_A_STALL) <= WINDOW, "a stall without a backlog")


def test_the_console_says_when_the_daemon_is_gone_and_reconnects(tmp_path, visit):
    lab = Lab(tmp_path, console={"token": "0123456789abcdef"})
    with lab:
        console = visit(f"{lab.url}/?token=0123456789abcdef", DESK)
        expect(console.locator("#gaze-state")).to_contain_text("Uncalibrated")
        assert console.get_by_role("link").get_attribute("href").endswith("token=0123456789abcdef")
        os.kill(lab.process.pid, signal.SIGSTOP)
        try:
            expect(console.get_by_role("alert")).to_contain_text("stopped answering")
        finally:
            os.kill(lab.process.pid, signal.SIGCONT)
    expect(console.get_by_role("alert")).to_contain_text("not running")
    expect(console.locator("#gaze-state")).to_be_empty()
    with lab:
        expect(console.locator("#gaze-state")).to_contain_text("Uncalibrated")
        expect(console.get_by_role("alert")).to_be_hidden()


def test_the_eye_image_is_shown_with_its_ellipse(tmp_path, visit):
    eye = np.full((240, 320, 3), 150, np.uint8)
    cv2.ellipse(eye, (200, 100), (36, 24), 30, 0, 360, (20, 20, 20), -1, cv2.LINE_AA)
    write_video(tmp_path / "eye.avi", [eye] * 250, 25)
    with Lab(tmp_path, {"device": "webcam", "file": "eye.avi"}) as lab:
        canvas = visit(lab.url, DESK).locator("#eyes canvas")
        encoded = canvas.evaluate("canvas => canvas.toDataURL().split(',')[1]")
    drawn = cv2.imdecode(np.frombuffer(base64.b64decode(encoded), np.uint8), cv2.IMREAD_COLOR)
    rows, columns = np.nonzero((drawn == (0x97, 0xDC, 0x3D)).all(axis=2))
    outline = np.column_stack([columns, rows])[np.hypot(columns - 200, rows - 100) > 10]
    centre, axes, minor_angle = cv2.fitEllipse(outline)
    assert (*centre, *axes, minor_angle) == pytest.approx((200, 100, 48, 72, 120), abs=3)


def test_the_marker_for_a_scene_camera(tmp_path, visit):
    room = write_video(tmp_path / "scene.avi", [np.zeros((120, 160, 3), np.uint8)] * 30, 30)
    scene = {"file": room, "size_px": [160, 120], "fov_deg": 40}
    with Lab(tmp_path, screen=None, scene=scene) as lab:
        console, targets = visit(lab.url, DESK), visit(f"{lab.url}/targets", (800, 400))
        opened = sent_by(targets, "calibrate")
        button(console, "Calibrate").click()
        expect(button(console, "Next")).to_be_enabled()
        spot = find_marker(picture(targets))
        button(console, "Next").click()
        expect(console.locator(".headline")).to_contain_text("Refused")
    assert opened[0]["procedure"] == "vor-marker"
    assert (spot.x + 0.5, spot.y + 0.5) == pytest.approx((400, 200), abs=0.5)
