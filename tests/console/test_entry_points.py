"""`gazed calibrate` and the browser example, run as a user would."""

import os
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.console.pages import Lab, button
from tests.rig import GAZED, PATIENCE_S, Daemon, gazed

EXAMPLE = Path(__file__).parents[2] / "examples" / "browser.html"


def calibrating(lab, *options):
    """The command, with `echo` for a browser."""
    command = [GAZED, "calibrate", "--address", lab.control, *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, text=True, env=os.environ | {"BROWSER": "echo"}, **pipes)


def test_calibrate_opens_the_page_and_prints_both_results(lab, visit):
    with calibrating(lab, "--points", "9", "--mapper", "quadratic", "--paced") as command:
        try:
            url = next(line for line in command.stdout if line.startswith("http")).strip()
            targets = visit(url)
            button(targets, "Start").click()
            while command.poll() is None:
                if targets.locator("body.running").count():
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


@pytest.fixture
def site(tmp_path):
    """The origin of a web server for the test's folder."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_browser_example(tmp_path, site, visit):
    patient = {"window_ms": [350, 450]}
    with Lab(tmp_path, console={"origins": [site]}, calibration=patient) as lab:
        text = EXAMPLE.read_text().replace("http://127.0.0.1:5572", lab.url)
        (tmp_path / "index.html").write_text(text)
        page = visit(site)
        button(page, "Start").click()
        expect(page.locator("#message")).to_contain_text("Calibrated to")
        lab.gaze_at(0.8, 0.3)
        off = "Math.hypot(parseFloat(disc.style.left) - 80, parseFloat(disc.style.top) - 30)"
        page.wait_for_function(f"() => {off} < 5")
