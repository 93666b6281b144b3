"""A real daemon with a console, and Chromium to look at it with."""

import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from simulation.rig import OFFLINE, PATIENCE_S, Jazz
from tests.console.pages import HEADLESS, TOKEN, Lab, require

EXAMPLE = Path(__file__).parents[2] / "examples" / "browser.html"

expect.set_options(timeout=1000 * PATIENCE_S)


@pytest.fixture(scope="module")
def browser():
    require(HEADLESS, "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=HEADLESS, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Opens an address as a display of its own. A script's error fails the test."""
    pages, errors = [], []

    def open_page(url, size=(640, 512), before=bool, **options):
        page = browser.new_page(viewport={"width": size[0], "height": size[1]}, **options)
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("pageerror", lambda error: errors.append(error))
        before(page)
        page.goto(url)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not errors


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture
def lab(shared_lab):
    """The module's daemon, with a new participant."""
    shared_lab.client.record(False)
    shared_lab.client.participant()
    return shared_lab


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
