"""The fade that measures the pupil's shift, and the timing run."""

import numpy as np
import pytest
from playwright.sync_api import expect

from simulation.rig import PATIENCE_S
from tests.console.pages import DESK, button, calibrating, order, says, sent_by

GREY = 128 / 255
NOTE_THE_CANVAS = """window.drawn = [];
window.WebSocket = class extends WebSocket {
    send(text) {
        const { cmd, x, y } = JSON.parse(text);
        if (cmd === "show") {
            const canvas = document.querySelector("div").shadowRoot.querySelectorAll("canvas")[1];
            const pixel = (x, y) => [...canvas.getContext("2d").getImageData(x, y, 1, 1).data];
            const [, , , opacity] = pixel(x * canvas.width, y * canvas.height);
            drawn.push({ patch: pixel(0, 0), hasTarget: opacity > 0 });
        }
        super.send(text);
    }
}"""
CALIBRATE_WITH_PUPIL = """async () => {
    const tracker = await new (await import("/static/gazed.js")).Gazed().ready();
    const options = { pupil: true, fade: 4, points: 5, pace: "gaze", validate: false };
    const mistake = await tracker.calibrate({ pupils: true }).catch((error) => error.message);
    const calibrated = tracker.calibrate(options);
    const second = await tracker.calibrate().catch((error) => error.message);
    window.ended = calibrated.then((end) => ({ ...end, mistake, second }));
}"""


def test_an_experiment_calibrates_and_measures_the_pupils_shift(lab, visit):
    page = visit(f"{lab.url}/static/base.css", (320, 256))
    page.evaluate(CALIBRATE_WITH_PUPIL)
    says(page, ".sheet", "dark and bright")
    page.keyboard.press("Space")
    end = page.evaluate("ended")
    assert (end["result"]["accepted"], end["validation"]) == (True, None)
    assert end["pupil"]["shift_deg"] == lab.client.status()["pupil"]["shift_deg"] > 0
    assert "no option “pupils”" in end["mistake"]
    assert "already" in end["second"]


def test_the_fade_finds_the_shift_and_everyone_is_told(lab, visit):
    with calibrating(lab, "--pupil", "--no-validation", "--no-browser") as command:
        try:
            url = command.stdout.readline().split()[-1]
            assert url.endswith("?then=pupil")
            console, targets = visit(lab.url, DESK), visit(f"{url}&fade=4", (320, 256))
            shown = sent_by(targets, "show")
            expect(console.locator("#calibrate")).to_be_enabled()
            expect(console.locator("#pupil")).to_be_disabled()
            lab.collect()
            expect(button(targets, "Measure pupil shift")).to_be_visible()
            targets.keyboard.press("p")
            button(console, "Begin").click()
            says(targets, ".notices", "now taken off")
            assert command.wait(PATIENCE_S) == 0
        finally:
            command.kill()
        printed = command.stdout.read()
    found = lab.client.status()["pupil"]
    narrow_mm, wide_mm = found["eyes"][0]["sizes"]
    assert found["shift_deg"] == pytest.approx(0.3 * (wide_mm - narrow_mm), rel=0.4)
    degrees = f"{found['shift_deg']:.2f}°"
    says(targets, ".notices", degrees)
    says(console, "#result", degrees)
    assert f"Pupil shift: {degrees}" in printed

    fade = np.array([each["brightness"] for each in shown if "brightness" in each])
    assert fade.min() < 0.1 and fade.max() > 0.9 and fade.argmin() < fade.argmax()
    assert fade[-1] == pytest.approx(GREY, abs=0.01)

    before = lab.client.status()["mapper"]
    order(console, "Measure pupil shift")
    says(console, "#run", "Measuring the pupil’s shift")
    button(console, "Cancel").click()
    says(targets, "h1", "Stopped")
    assert lab.client.status()["mapper"] == before


def test_each_jump_changes_the_patch_and_is_sent(lab, visit):
    url = f"{lab.url}/targets?run=timing&seconds=3"
    targets = visit(url, (320, 256), before=lambda page: page.add_init_script(NOTE_THE_CANVAS))
    shown = sent_by(targets, "show")
    before = lab.client.now()
    button(targets, "Start").click()
    says(targets, ".notices", "gazed timing")
    says(targets, ".notices", f"Showed {len(shown)} jumps")
    black, white = [0, 0, 0, 255], [255, 255, 255, 255]
    assert [each["x"] for each in shown[:2]] == [0.25, 0.75]
    assert targets.evaluate("drawn")[:2] == [
        {"patch": white, "hasTarget": True},
        {"patch": black, "hasTarget": True},
    ]
    onsets = [before, *(each["t"] for each in shown), lab.client.now()]
    assert onsets == sorted(onsets)
