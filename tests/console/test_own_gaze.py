"""The pages with a tracker that gives gaze."""

from playwright.sync_api import expect

from simulation.vendors import GazepointControl
from tests.console.pages import DESK, FIVE, Lab, button, next_is, says


def validate(lab, tracker):
    lab.client.request("validate")
    for x, y in FIVE[:3]:
        start, end = lab.fixate(x, y, tracker.look, seconds=0.2)
        lab.client.target(x, y, start=start, end=end)
    return lab.client.finish()


def test_it_is_validated_first_and_may_be_recalibrated(tmp_path, visit):
    tracker = GazepointControl()
    tracker.miss = (0.015, 0.0)
    with tracker, Lab(tmp_path, {"device": "gazepoint", "address": tracker.address}) as lab:
        console = visit(lab.url, DESK)
        button(console, "New person").click()
        says(console, "#result", "the tracker’s own gaze")
        says(console, ".mapper b", "own gaze")
        says(visit(f"{lab.url}/targets"), "h1", "Checking the calibration")
        next_is(console, "Validate")
        steps = ["Set-up", "Person", "Validate", "Improveoptional", "Record"]
        expect(console.locator("#steps h2")).to_have_text(steps)
        expect(button(console, "Refit")).to_be_disabled()

        figures = validate(lab, tracker)
        says(console, ".headline", f"{figures['accuracy_deg']:.2f}°")
        says(console, "#result", "Validate again")
        says(console, "#log", "Learnt from 3 known points")
        says(console, "#next-step", "Run your experiment")
        next_is(console, "Stop recording")

        start, end = lab.fixate(0.8, 0.5, tracker.look)
        lab.client.check(0.5, 0.5, start=start, end=end)
        says(console, "#log", "Drift check failed")
        says(console, "#alerts", "Check failed")
        assert lab.client.request("activity")["entries"][-1]["unasked"]
        console.reload()
        next_is(console, "Correct drift")
        expect(console.locator("#alerts")).not_to_contain_text("anchor")

        console.once("dialog", lambda box: box.accept())
        button(console, "The tracker was recalibrated").click()
        says(console, "#result", "the tracker’s own gaze")
        next_is(console, "Validate")
        assert lab.client.status()["bound_deg"] is None
