"""The operator's page after a real `kill -9`."""

from playwright.sync_api import expect

from simulation.rig import until
from tests.console.pages import DESK, Lab, button, says


def test_the_operator_confirms_the_person(tmp_path, visit):
    with Lab(tmp_path) as lab:
        lab.client.participant("P01")
        console = visit(lab.url, DESK)
        until(lambda: any(b"P01" in path.read_bytes() for path in tmp_path.rglob("*.running")))
        lab.process.kill()
        lab.stop()
        lab.start()
        says(console, "#alerts", "Is P01 still there?")
        button(console, "It is P01").click()
        expect(button(console, "It is P01")).to_have_count(0)
        assert lab.client.status()["problems"] == []
