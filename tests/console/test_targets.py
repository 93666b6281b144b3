"""The target page, in Chromium, against the real daemon."""

import os
import signal
from urllib.parse import quote

import numpy as np
import pytest
from playwright.sync_api import expect

from gazed.calibration.layouts import layout
from gazed.calibration.paths import path
from gazed.console.topics import WINDOW
from gazed.vision.marker import find_marker
from simulation.rig import until
from simulation.scenes import write_video
from tests.console.pages import DESK, Lab, button, order, picture, says, sent_by

KEEP_SOCKET = """window.WebSocket = class extends WebSocket {
    constructor(url) { super(url); window.socket = this; }
}"""
ORDER = """async () => {
    const tracker = await new (await import("/static/gazed.js")).Gazed().ready();
    await tracker.request("relay", { topic: "page.order", data: { run: "calibrate" } });
}"""
HIDE = """() => {
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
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
CARDS_AND_ORDERS = """async (points) => {
    const { briefing, readingS, rest } = await import("/static/targets/words.js");
    const { inShowingOrder } = await import("/static/targets/order.js");
    const status = { window_ms: [700, 1800] };
    const cards = (pace) => {
        const script = { run: "calibrate", pace, plan: points, follows: ["validate"] };
        return [briefing(script, status), rest(script, status, script)]
            .map((card) => [[card.heading, ...card.advice ?? []].join(" "), readingS(card)]);
    };
    const orders = Array.from({ length: 100 }, () => inShowingOrder(points));
    return [cards("auto"), cards("gaze"), orders];
}"""
CHECK_AT_THE_TOP = """async () => {
    const tracker = await new (await import("/static/gazed.js")).Gazed().ready();
    const { present } = await import("/static/targets/overlay.js");
    const [began, shown, request] = [performance.now(), [], tracker.request.bind(tracker)];
    await document.documentElement.requestFullscreen();
    tracker.request = (cmd, keys) => {
        if (cmd === "show") shown.push(performance.now() - began);
        return request(cmd, keys);
    };
    present(tracker, { run: "check", at: [0.5, 0.1] });
    return shown;
}"""


def start(page, lab):
    """Returns once the daemon is collecting."""
    button(page, "Start").click()
    until(lab.collecting, "the run to begin")


def test_a_calibration_a_pause_and_the_long_validation(lab, visit):
    targets = visit(f"{lab.url}/targets?points=9&then=validate")
    shown = sent_by(targets, "target")
    says(targets, "main", "each of 9 targets.This takes about 3 seconds. A check follows.")
    before = lab.client.now()
    targets.keyboard.press("Space")
    says(targets, "h1", "Blink, and rest")
    assert sorted((each["x"], each["y"]) for each in shown) == sorted(layout(9))
    onsets = [before, *(each["t"] for each in shown), lab.client.now()]
    assert onsets == sorted(onsets)
    says(targets, ".notices", "Validated, with an accuracy of")
    assert len(lab.client.report()["validation"]["targets"]) == 16

    targets.keyboard.press("Space")
    assert targets.locator("h1").inner_text() == "Done, thank you"
    lab.client.participant("P02")
    says(targets, "main", "Participant: P02")
    expect(targets.locator(".notice")).to_have_count(0)


def test_cards_can_be_read_and_no_early_target_is_under_the_browsers_notice(lab, visit):
    page = visit(f"{lab.url}/static/base.css")
    usual, quick, orders = page.evaluate(CARDS_AND_ORDERS, [list(at) for at in layout(13)])
    assert all(len(words.split()) / seconds <= 4 for words, seconds in usual + quick)
    assert sum(seconds for _, seconds in quick) <= 3
    for shown in orders:
        assert sorted(map(tuple, shown)) == sorted(layout(13))
        assert shown[0] != [0.5, 0.5]
        assert not any(x == 0.5 and y < 0.2 for x, y in shown[:7])


def test_a_lone_target_waits_for_the_browsers_notice_to_go(lab, visit):
    lab.collect()
    page = visit(f"{lab.url}/static/base.css")
    page.clock.install()
    shown_ms = page.evaluate_handle(CHECK_AT_THE_TOP)

    def hurry():
        page.keyboard.press("Space")
        page.clock.fast_forward(300)
        return shown_ms.json_value()

    assert until(hurry, "the target")[0] >= 5000


def test_pursuit_sends_each_frame_of_the_path(lab, visit):
    targets = visit(f"{lab.url}/targets?procedure=pursuit&path=spiral&seconds=5", (320, 256))
    positions, finished = sent_by(targets, "target"), sent_by(targets, "finish")
    says(targets, "main", "follow the moving target with your eyes.This takes about 6 seconds")
    button(targets, "Start").click()
    expect(targets.locator(".notice")).to_be_visible()
    t, x, y = np.array([[each[key] for key in "txy"] for each in positions]).T
    drawn = path("spiral", 5, 240, 1.25)
    distances = np.hypot(x[:, None] - drawn[:, 0], y[:, None] - drawn[:, 1])
    assert finished
    assert all(each["moving"] for each in positions)
    assert distances.min(axis=1).max() < 1e-4
    # Each position is chosen as its frame begins, which is when the one before it appears.
    assert np.diff(distances.argmin(axis=1)[1:] / 240) == pytest.approx(np.diff(t[:-1]), abs=0.02)


def test_a_window_that_does_not_fit(lab, visit):
    console = visit(lab.url, DESK)
    visit(f"{lab.url}/targets", screen={"width": 1280, "height": 1024})
    says(console, "#next-step", "press F there")
    targets = visit(f"{lab.url}/targets?points=5", (640, 360))
    says(console, "#next-step", "size_px = [640, 360]")
    expect(console.locator("#calibrate")).to_be_disabled()

    button(targets, "Use it as it is").click()
    button(targets, "Start").click()
    says(console, "#log", "Calibrated")
    says(console, "#result", "may have been misplaced. The target page is 640 × 360")

    console.get_by_label("Pace").select_option("operator")
    order(console, "Calibrate")
    expect(button(console, "Next")).to_be_enabled()
    says(console, "#run", "Calibrating")
    targets.set_viewport_size({"width": 640, "height": 512})
    says(console, "#alerts", "changed size")
    expect(console.locator("#calibrate")).to_be_enabled()
    assert lab.collecting() is None


def test_whatever_ends_a_run_ends_the_collection(lab, visit):
    old = visit(f"{lab.url}/targets")
    says(old, "h1", "Calibration")
    url = f"{lab.url}/targets?pace=operator"
    page = visit(url, before=lambda page: page.add_init_script(KEEP_SOCKET))
    says(old, "h1", "taken over")
    says(page, "main", "A target stays until the experimenter moves on.")
    for interrupt, words in (
        (lab.client.cancel, "another client"),
        (lambda: page.keyboard.press("Escape"), "Escape was pressed"),
        (lambda: page.evaluate("socket.close()"), "connection to gazed"),
        (lambda: page.evaluate(HIDE), "was hidden"),
    ):
        start(page, lab)
        interrupt()
        says(page, ".notices", words)
        says(page, "h1", "Stopped")
        until(lambda: not lab.collecting(), "the collection to be cancelled")

    old.evaluate(ORDER)
    says(page, ".notices", "is hidden. Bring it to the front")
    page.reload()
    start(page, lab)
    page.close()
    until(lambda: not lab.collecting(), "closing the page to cancel")


def test_escape_during_the_fit_starts_nothing_further(lab, visit):
    lab.collect()
    targets = visit(f"{lab.url}/targets?points=5&then=validate")
    validations = sent_by(targets, "validate")
    os.kill(worker := lab.children()["worker"], signal.SIGSTOP)
    try:
        button(targets, "Start").click()
        expect(targets.get_by_text("Working out the result")).to_be_visible()
        targets.keyboard.press("Escape")
        says(targets, "main", "still working")
    finally:
        os.kill(worker, signal.SIGCONT)
    says(targets, "h1", "Stopped")
    expect(targets.locator(".notice")).to_have_count(2)
    assert not validations


def test_mistakes_in_the_address(lab, visit):
    text = '<img src=x onerror="document.title=1">'
    targets = visit(f"{lab.url}/targets")
    for query, words in {
        "points=nine": "The number of targets cannot be “nine”. Choose from: 5, 7",
        "procedure=pursuit&seconds=0.1": "seconds from 5 to 120",
        "procedure=pursuit&seconds=": "seconds from 5 to 120",
        "pace=fast": "Choose from: auto, gaze, operator",
        "background=blak": "Give a CSS colour",
        "point=9": "There is no option “point”. Choose from: background, fade",
        "path=spiral": "“path” needs procedure=pursuit",
        "run=check&mapper=cubic": "“mapper” needs run=calibrate",
        "run=redo": "The run cannot be “redo”",
        "points=9&points=5": "“points” is given twice",
        "background=#222&points=9": "Write # as %23",
        f"procedure={quote(text)}": text,
    }.items():
        targets.goto(f"{lab.url}/targets?{query}")
        says(targets, ".notices", words)
        expect(targets.locator("button, img")).to_have_count(0)


def test_a_busy_page_gets_the_newest_gaze_and_not_a_backlog(lab, visit):
    page = visit(f"{lab.url}/targets")
    # On a loaded machine the console itself can fall behind. A backlog would show every time.
    until(lambda: page.evaluate(COUNT_STALE_AFTER_A_STALL) <= WINDOW, "a stall without a backlog")


def test_the_procedures_for_a_scene_camera(tmp_path, visit):
    room = write_video(tmp_path / "scene.avi", [np.zeros((120, 160, 3), np.uint8)] * 30, 30)
    scene = {"file": room, "size_px": [160, 120], "fov_deg": 40}
    with Lab(tmp_path, screen=None, scene=scene) as lab:
        console, targets = visit(lab.url, DESK), visit(f"{lab.url}/targets", (800, 400))
        opened = sent_by(targets, "calibrate")
        says(targets, "main", "slowly turn your head: from side to side")
        order(console, "Calibrate")
        expect(button(console, "Next")).to_be_enabled()
        spot = find_marker(picture(targets))
        button(console, "Next").click()
        says(console, "#alerts", "calibration was refused")
        says(targets, ".notices", "No target arrived")

        console.get_by_text("Procedure and mapper").click()
        console.get_by_label("Procedure").select_option("pursuit-marker")
        order(console, "Calibrate")
        until(lambda: (at := find_marker(picture(targets))) and abs(at.x - 400) > 40)
        button(console, "Cancel").click()
        says(targets, ".notices", "operator ended the run")

        console.get_by_label("Procedure").select_option("vor-finger")
        console.locator("#calibrate").click()
        button(console, "Finish").click()
        says(console, "#alerts", "No target arrived")
    assert [keys["procedure"] for keys in opened] == ["vor-marker", "pursuit-marker"]
    assert (spot.x + 0.5, spot.y + 0.5) == pytest.approx((400, 200), abs=0.5)
