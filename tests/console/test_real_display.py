"""Chromium with a window, and a participant who looks at where each target is drawn."""

import math

import numpy as np
import pytest

from simulation.rig import GRID, PATIENCE_S, SCREEN, until
from tests.console.desktop import Desktop
from tests.console.pages import TOKEN

CORNER = (0.1, 0.1)
CHECK_AT = """import("/static/gazed.js")
    .then(({ Gazed }) => new Gazed({ token: "%s" }).ready())
    .then((line) => line.request("relay", { topic: "page.order", data: { run: "check", at: %s } }))
"""
ON_DISPLAY = """(x, y) => {
    const border = (outerWidth - innerWidth) / 2;
    const top = screenY + outerHeight - innerHeight - border;
    return [screenX + border + x * innerWidth, top + y * innerHeight];
}"""
AN_UNRULY_EXPERIMENT = """(async () => {
    const { Gazed } = await import("%s/static/gazed.js");
    window.tracker = await new Gazed({ token: "%s" }).ready();
    document.body.innerHTML = `<style>
        html { overflow: scroll; }
        body { height: 300vh; margin: 30px; transform: scale(0.9); }
        div { margin: 20px !important; max-width: 500px; }
    </style><button id="go">Go</button>`;
    window.ends = [];
    go.onclick = () => tracker.calibrate({ run: "check", pace: "operator" })
        .catch((error) => error.message).then((end) => ends.push(end));
})()"""


@pytest.fixture(scope="module")
def desktop(study, tmp_path_factory):
    with Desktop(tmp_path_factory.mktemp("desktop"), study[1].look_at) as desktop:
        yield desktop


@pytest.fixture
def tab(desktop):
    """The desktop's tab, in an ordinary window."""
    desktop.tab.open("about:blank")
    window = desktop.tab.send("Browser.getWindowForTarget")["windowId"]
    desktop.tab.send("Browser.setWindowBounds", windowId=window, bounds={"windowState": "normal"})
    until(lambda: desktop.tab.run("innerHeight < screen.height"), "a window")
    return desktop.tab


def degrees_between(one, other):
    rays = [
        np.append((np.array(place) - 0.5) * SCREEN["size_mm"], SCREEN["distance_mm"])
        for place in (one, other)
    ]
    return math.degrees(math.acos(np.dot(*rays) / np.prod(np.linalg.norm(rays, axis=1))))


@pytest.fixture
def calibrated(study):
    """The daemon, with a mapper that no page had a part in."""
    lab, jazz, *_ = study
    lab.client.participant()
    lab.client.calibrate()
    for x, y in GRID:
        start, end = lab.fixate(x, y, jazz.look_at, seconds=0.1)
        lab.client.target(x, y, start=start, end=end)
    assert lab.client.finish()["accepted"]
    return lab


def test_a_misplaced_target_shows_as_error(calibrated, desktop, tab):
    checks = calibrated.client.subscribe("calibration.check")

    def error_at_the_corner_deg():
        tab.run(CHECK_AT % (TOKEN, list(CORNER)))
        tab.shows("A quick check")
        desktop.press("space")
        return checks.get(PATIENCE_S)[1]["median_offset_deg"]

    tab.open(f"{calibrated.url}/targets?token={TOKEN}")
    tab.shows("not full screen")
    tab.run("document.querySelector('div').shadowRoot.querySelector('button + button').click()")
    drawn = np.divide(tab.run(f"({ON_DISPLAY})(...{list(CORNER)})"), desktop.size)
    misplaced_deg = degrees_between(drawn, CORNER)
    assert misplaced_deg > 3
    assert error_at_the_corner_deg() == pytest.approx(misplaced_deg, abs=0.3)

    # The browser's zoom also changes the device pixel ratio, and neither may move a target.
    desktop.press("F11", "ctrl+plus")
    until(lambda: tab.run("devicePixelRatio > 1"), "the zoom")
    until(lambda: tab.run("outerHeight === screen.height"), "full screen")
    assert error_at_the_corner_deg() < 0.3
    desktop.press("ctrl+0")


def test_a_pinched_or_hidden_page_shows_no_targets(study, desktop, tab):
    lab = study[0]
    tab.open(f"{lab.url}/targets?pace=operator&token={TOKEN}")
    tab.shows("does not fit")
    desktop.press("F11")
    tab.shows("Keep your head still")
    tab.send("Emulation.setPageScaleFactor", pageScaleFactor=1.08)
    tab.shows("is magnified")
    assert "Use it as it is" not in tab.text()
    desktop.press("ctrl+0")
    window = desktop.xdotool("getactivewindow")

    def minimise():
        desktop.xdotool("windowminimize", window)
        until(lambda: not lab.collecting(), "the run to be cancelled")
        desktop.xdotool("windowactivate", "--sync", window)

    def hide_the_tab():
        other = desktop.new_tab("about:blank")
        until(lambda: not lab.collecting(), "the run to be cancelled")
        other.close()

    def magnify():
        tab.send("Emulation.setPageScaleFactor", pageScaleFactor=1.08)

    for interrupt, words in (
        (minimise, "was hidden"),
        (hide_the_tab, "was hidden"),
        (magnify, "is magnified"),
    ):
        tab.shows("Start")
        until(lambda: tab.run("document.hasFocus()"), "the focus")
        desktop.press("space", "r")
        until(lab.collecting)
        interrupt()
        tab.shows(words)
        assert lab.collecting() is None


def test_no_style_or_button_of_an_experiment_gets_in_the_way(study, calibrated, desktop, tab):
    lab, _, listed, _ = study
    tab.open(f"{listed}/?token={TOKEN}")
    tab.shows("Start")
    tab.run(AN_UNRULY_EXPERIMENT % (lab.url, TOKEN))
    assert "not full screen" in tab.run("try { tracker.areaOf(go) } catch (no) { no.message }")
    tab.click("#go")
    tab.shows("A quick check")
    desktop.press("space")
    drawn = until(desktop.target, "the target")
    assert np.multiply(drawn, desktop.size) == pytest.approx((400, 320), abs=1)
    until(lambda: desktop.press("space") or not desktop.target(), "Space to move on")
    (end,) = until(lambda: tab.run("ends"), "the check")
    assert end["result"]["passed"]
    assert tab.run("document.activeElement !== go && document.body.clientWidth < 740")


def test_the_example_stops_at_escape_and_then_follows_the_gaze(study, desktop, tab):
    lab, jazz, listed, _ = study
    lab.client.participant()
    tab.open(f"{listed}/?token={TOKEN}")
    tab.shows("Start")
    tab.click("#start")
    until(lab.collecting)
    desktop.press("Escape")
    tab.shows("Escape was pressed")
    assert (lab.collecting(), lab.client.status()["mapper"]) == (None, None)

    tab.run("start.click()")
    tab.shows("Validated to 0.")
    desktop.stop_watching()  # or the eye would chase the disc
    gaze = lab.gaze_at(0.8, 0.3, jazz.look_at)
    assert degrees_between((gaze.x, gaze.y), (0.8, 0.3)) < 0.3
    until(lambda: (at := desktop.target()) and math.dist(at, (0.8, 0.3)) < 0.03, "the disc")
