"""What goes wrong in a session on one screen. The console has a token, pasted as it is."""

import resource
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from gazed.recording.refit.recording import Refitted
from simulation.rig import Jazz, until
from tests.console.pages import FIVE, Lab, button, next_is, says

TOKEN = "c2l4dGVlbg+bGV0dGVycw/=="
SCREEN = (1000, 800)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mishaps")
    with Jazz(folder, rate_hz=200) as jazz, Lab(folder, jazz.source, {"token": TOKEN}) as lab:
        yield lab, jazz


@pytest.fixture
def lab(rig):
    """The daemon, which is recording a new person."""
    lab, _ = rig
    lab.client.participant("P01")
    lab.client.record()
    return lab


@pytest.fixture
def open_console(lab, visit):
    return lambda: visit(f"{lab.url}/?token={TOKEN}", SCREEN)


def calibrate_by_keyboard(console, lab):
    """Returns once targets are being shown."""
    next_is(console, "Calibrate")
    until(lambda: console.keyboard.press("Tab") or console.locator("#calibrate:focus").count())
    console.keyboard.press("Enter")
    says(console, ".sheet", "Keep your head still")
    console.keyboard.press("Space")
    until(lab.collecting)


@contextmanager
def full_disk(lab):
    """No file of the daemon or its worker can grow."""
    pids = lab.process.pid, lab.children()["worker"]
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    for pid in pids:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, usual[1]))
    try:
        yield
    finally:
        for pid in pids:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)


def test_a_cable_is_pulled_during_a_run(rig, lab, open_console):
    console, jazz = open_console(), rig[1]
    console.get_by_label("Pace").select_option("operator")
    calibrate_by_keyboard(console, lab)
    jazz.unplug()
    try:
        says(console, "#alerts", "Check its cable")
        says(console, "#next-step", "Connect the tracker")
        expect(console.locator(".sheet")).to_have_count(0)
        assert (lab.collecting(), lab.client.status()["mapper"]) == (None, None)
    finally:
        jazz.plug()
    next_is(console, "Calibrate")


def test_a_second_press_changes_nothing(lab, open_console):
    lab.client.record(False)
    console = open_console()
    next_is(console, "Calibrate")
    console.get_by_label("Label").fill("P02")
    # By then the label has left its field.
    console.evaluate("participant.onreset = () => setTimeout(() => person.click()); null")
    button(console, "New person").click()
    says(console, "#recording", "P02")

    console.evaluate("calibrate.click(); calibrate.click()")
    says(console, ".sheet", "Keep your head still")
    console.keyboard.press("Space")
    until(lab.collecting, seconds=10)
    assert lab.client.status()["participant"]["label"] == "P02"


def test_a_refused_calibration_is_told_once_on_each_console(lab, open_console):
    """The stand-in's eye never leaves the centre."""
    consoles = [open_console(), open_console()]
    calibrate_by_keyboard(consoles[0], lab)
    for console in consoles:
        says(console, "#alerts", "The last calibration was refused")
        expect(console.locator("#alerts .notice")).to_have_count(1)
        says(console, "#next-step", "calibrate again")
    expect(consoles[0].locator("#guide")).to_be_focused()
    assert lab.client.status()["mapper"] is None


def test_a_second_console_sees_a_run_and_may_cancel_it(lab, open_console):
    first, second = open_console(), open_console()
    first.get_by_label("Pace").select_option("operator")
    calibrate_by_keyboard(first, lab)
    says(second, "#run", "Calibrating")
    expect(second.locator("#calibrate")).to_be_disabled()
    button(second, "Cancel").click()
    says(first, "#alerts p.idle", "cancelled")
    for console in (first, second):
        next_is(console, "Calibrate")


def test_a_full_disk_is_told_and_costs_neither_the_mapper_nor_samples(rig, lab, open_console):
    console, path = open_console(), lab.client.status()["recording"]
    with full_disk(lab):
        lab.client.calibrate()
        for x, y in FIVE:
            start, end = lab.fixate(x, y, rig[1].look_at, seconds=0.1)
            lab.client.target(x, y, start=start, end=end)
        assert lab.client.finish()["accepted"]
        says(console, "#alerts", Path(path).name)
        says(console, "#alerts", "Cannot store calibrations")
        lab.client.record(False)
        says(console, "#next-step", "New person")
        expect(console.locator("#guide")).not_to_contain_text("is saved")
        expect(console.locator("#finished")).not_to_contain_text("Saved")
        expect(console.locator("#step-record.done")).to_have_count(0)
    says(console, "#finished", "Saved")
    expect(console.locator("#alerts")).not_to_contain_text(Path(path).name)
    assert len(Refitted(path).fits) == 1
