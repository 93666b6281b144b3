"""`gazed calibrate` and the browser example, run as a user would."""

import math
import shutil
import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

from simulation.rig import PATIENCE_S, Daemon, Jazz, gazed, until
from tests.console.desktop import Desktop
from tests.console.pages import CHROMIUM, TOKEN, Lab, button, calibrating, require, says

EXAMPLE = Path(__file__).parents[2] / "examples" / "browser.html"


def test_calibrate_opens_the_page_and_prints_both_results(lab, visit):
    with calibrating(lab, "--points", "9", "--mapper", "quadratic", "--paced") as command:
        try:
            url = next(line for line in command.stdout if line.startswith("http")).strip()
            targets = visit(url)
            button(targets, "Start").click()
            while command.poll() is None:
                targets.keyboard.press("Space")
                targets.wait_for_timeout(20)
        finally:
            command.kill()
        printed = command.stdout.read()
    assert command.returncode == 0
    assert "Calibration accepted: quadratic" in printed
    assert "Validation: accuracy 0." in printed


def test_a_refused_calibration_is_a_failure(lab):
    with calibrating(lab, "--no-browser") as command:
        command.stdout.readline()
        lab.calibrate(points=[(0.5, 0.5), (0.6, 0.5)])
        assert command.wait(PATIENCE_S) == 1
        assert "REFUSED" in command.stdout.read()


def test_what_stands_in_the_way_is_named_at_once(lab, tmp_path):
    mistyped = gazed("calibrate", "--address", lab.control, "--mapper", "qadratic")
    with Daemon(tmp_path) as plain:
        pageless = gazed("calibrate", "--address", plain.control)
    assert mistyped.returncode == pageless.returncode == 1
    assert "Did you mean 'quadratic'" in mistyped.stderr
    assert "Add [console]" in pageless.stderr


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A JAZZ-novo's daemon with a token, and the example at a listed and an unlisted origin."""
    folder = tmp_path_factory.mktemp("study")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ExitStack() as stack:
        sites = []
        for _ in range(2):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
            threading.Thread(target=server.serve_forever).start()
            stack.callback(server.shutdown)
            sites.append(f"http://127.0.0.1:{server.server_port}")
        jazz = stack.enter_context(Jazz(folder, rate_hz=200))
        console, patient = {"origins": sites[:1], "token": TOKEN}, {"window_ms": [1500, 1800]}
        lab = stack.enter_context(Lab(folder, jazz.source, console, calibration=patient))
        text = EXAMPLE.read_text().replace("http://127.0.0.1:5572", lab.url)
        (folder / "index.html").write_text(text)
        yield lab, jazz, *sites


def test_whoever_is_turned_away_is_told_why(study, visit):
    lab, _, listed, unlisted = study
    for url, words in {
        listed: "token is missing or wrong",
        f"{listed}/?token=wrong": "token is missing or wrong",
        f"{unlisted}/?token={TOKEN}": f"{unlisted} is not in its [console] origins",
    }.items():
        says(visit(url), "#message", words)
    refused = gazed("calibrate", "--address", lab.control, "--no-browser")
    assert (refused.returncode, "--token" in refused.stderr) == (1, True)


def test_the_fade_is_refused_without_a_pupils_size(study, visit):
    lab = study[0]
    refused = gazed("calibrate", "--address", lab.control, "--pupil")
    assert (refused.returncode, "gives the pupil's size" in refused.stderr) == (1, True)
    page = visit(f"{lab.url}/targets?run=pupil&token={TOKEN}")
    says(page, ".notices", "a tracker that gives its size")
    expect(button(page, "Measure pupil shift")).to_have_count(0)


def test_the_example_refuses_another_shape_and_stops_without_a_tracker(study, visit):
    lab, jazz, listed, _ = study
    wide = visit(f"{listed}/?token={TOKEN}", (640, 360))
    button(wide, "Start").click()
    says(wide, "#message", "640 × 360 pixels, but the configured screen is 1280 × 1024")

    page = visit(f"{listed}/?token={TOKEN}")
    button(page, "Start").click()
    until(lab.collecting)
    jazz.paused = True
    try:
        says(page, "#message", "The tracker is not sending samples")
    finally:
        jazz.paused = False
    assert lab.collecting() is None
    until(lambda: lab.client.status()["source"]["connected"])


def test_real_full_screen_with_an_eye_that_sees_the_display(study, tmp_path):
    lab, jazz, listed, _ = study
    for program in (CHROMIUM or "chromium", "Xvfb", "openbox", "xdotool"):
        require(shutil.which(program), program)
    with Desktop(tmp_path, jazz.look_at) as desktop:
        desktop.open(f"{listed}/?token={TOKEN}")
        desktop.shows("Start")
        desktop.run("start.click()")
        until(lab.collecting)
        desktop.press("Escape")
        desktop.shows("Escape was pressed")
        assert (lab.collecting(), lab.client.status()["mapper"]) == (None, None)

        desktop.run("start.click()")
        desktop.shows("Validated to 0.")
        desktop.stop_watching()
        jazz.look_at(0.8, 0.3)
        until(lambda: (at := desktop.target()) and math.dist(at, (0.8, 0.3)) < 0.03, "the disc")

        desktop.open(f"{lab.url}/targets?token={TOKEN}")
        desktop.shows("does not fit")
        desktop.press("f")
        desktop.shows("Keep your head still")
        desktop.press("space")
        until(lab.collecting)
        desktop.press("Escape")
        desktop.shows("Stopped")
        desktop.shows("Escape was pressed")
