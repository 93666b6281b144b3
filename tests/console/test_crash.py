"""The operator's page after a real `kill -9`."""

from playwright.sync_api import expect

from simulation.rig import Jazz, until
from tests.console.pages import DESK, Lab, button, says


def test_the_operator_confirms_the_person_and_is_told_of_every_file(tmp_path, visit):
    jazz = Jazz(tmp_path, rate_hz=200)
    with Lab(tmp_path) as lab:
        lab.client.participant("P01")
        first = lab.client.record()["recording"]
        console = visit(lab.url, DESK)
        noted = b'"has_samples":true'
        until(lambda: any(noted in path.read_bytes() for path in tmp_path.rglob("*.running")))
        lab.process.kill()
        lab.stop()
        lab.sections["source"] = jazz.source  # It is not plugged in.
        lab.configure()
        lab.start()
        says(console, "#alerts", "Is P01 still there?")
        expect(console.locator(".primary")).to_have_text("It is P01")
        button(console, "It is P01").click()
        expect(button(console, "It is P01")).to_have_count(0)
        assert lab.client.status()["person_problem"] is None

        says(console, "#next-step", "Connect the tracker")
        says(console, "#recording", "No samples")
        second = lab.client.status()["recording"]
        button(console, "Stop recording").click()
        files = [
            f"Empty: the tracker sent no samples{second}",
            f"Cut short by a crash · Open its report{first}",
        ]
        expect(console.locator("#finished li")).to_have_text(files)
        expect(console.locator("#steps .done h2")).to_have_text(["Person"])
        with console.expect_popup() as opened:
            console.get_by_role("link", name="Open its report").click()
        says(opened.value, "h1", "P01")
