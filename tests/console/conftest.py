"""A real daemon with a console, and Chromium to look at it with."""

import pytest
from playwright.sync_api import expect, sync_playwright

from simulation.rig import PATIENCE_S
from tests.console.pages import CHROMIUM, OFFLINE, Lab, require

expect.set_options(timeout=1000 * PATIENCE_S)


@pytest.fixture(scope="module")
def browser():
    require(CHROMIUM, "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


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
