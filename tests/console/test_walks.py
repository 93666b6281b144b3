"""Whole sessions in a real window, by the next step alone. Each leaves a picture of every state."""

import json
import re
import tomllib
from pathlib import Path

from simulation.rig import Jazz, gazed, until
from tests.console.desktop import Desktop
from tests.console.pages import Lab

LAPTOP = (1366, 768)
BLUE = """[...document.querySelectorAll(".primary:not(:disabled)")]
    .filter((each) => each.checkVisibility()).map((each) => each.innerText)"""


class Newcomer:
    """Reads the next step, and knows no button but the blue one."""

    def __init__(self, desktop, folder):
        self._desktop, self._folder, self.tab = desktop, folder, desktop.tab
        self._seen = 0

    def text(self, selector):
        return self.tab.run(f"document.querySelector({json.dumps(selector)})?.innerText") or ""

    def reads(self, words, blue=None):
        """Returns the whole of the next step."""

        def is_next():
            is_shown = self.tab.run("document.getElementById('next-step')?.checkVisibility()")
            return is_shown and words in self.text("#next-step")

        until(is_next, f"the next step to be {words!r}")
        assert self.tab.run(BLUE) == ([blue] if blue else [])
        self.looks()
        return self.text("#next-step")

    def follows(self, words, blue):
        self.reads(words, blue)
        self.tab.click(".primary")

    def enters(self, words, label):
        self.reads(words, "New person")
        self.tab.click("[name=label]")
        self._desktop.xdotool("type", label)
        self.tab.click(".primary")
        until(lambda: label in self.text("#recording"), "their recording")

    def chooses(self, selector, key):
        self.tab.run(f"document.querySelector({json.dumps(selector)}).focus()")
        self._desktop.press(key)

    def looks(self):
        self.tab.run("new Promise((done) => requestAnimationFrame(() => setTimeout(done, 50)))")
        self._seen += 1
        self._desktop.picture(self._folder / f"state-{self._seen:02}.png")

    def finishes(self, lab):
        """From the experiment to the next person."""
        self.reads("Run your experiment", "Stop recording")
        assert "Gaze is trusted" in self.text("#trust")
        path = lab.client.status()["recording"]
        lab.client.trial(7, [{"name": "face", "rect": [0.1, 0.3, 0.4, 0.7]}])
        self.follows("has reached trial 7", "Stop recording")
        self.reads("The recording is saved", "New person")
        assert path in self.text("#finished")
        self.enters("next person’s label", "p02")
        self.reads("press Calibrate", "Calibrate")
        assert "p01" not in self.text("body")


def as_gazed_init_writes(folder):
    """A lab with that file's settings, but for its ports."""
    assert gazed("init", "simulated", cwd=folder).returncode == 0
    written = tomllib.loads((folder / "lab.toml").read_text())
    lab = Lab(folder)
    lab.sections = written | {name: lab.sections[name] for name in ("zmq", "console")}
    lab.configure()
    return lab


def reload_with(lab, **screen):
    lab.configure(screen=screen)
    assert lab.client.request("reload")["problem"] is None


def test_one_laptop_from_the_untouched_file(tmp_path):
    with as_gazed_init_writes(tmp_path) as lab, Desktop(tmp_path, max, LAPTOP) as desktop:
        desktop.stop_watching()  # The simulated participant is told where to look.
        operator = Newcomer(desktop, tmp_path)
        desktop.tab.open(f"{lab.url}/targets")
        desktop.tab.shows("full screen")
        forgotten, operator.tab = desktop.tab, desktop.new_tab(lab.url)
        until(lambda: forgotten.run("document.hidden"), "the target page to be hidden")

        advice = operator.reads("This screen has 1366 × 768 pixels")
        assert operator.text("#alerts") == ""
        assert Path(re.search(r"Open (\S+),", advice)[1]) == lab.config
        assert "gazed reload" in advice
        reload_with(lab, **tomllib.loads(re.search(r"size_px = \[.*?\]", advice)[0]))
        operator.reads("370 × 295 mm is not the shape")
        reload_with(lab, size_mm=[344, 194])
        operator.enters("Enter a label", "p01")

        operator.follows("press Calibrate", "Calibrate")
        operator.tab.shows("Keep your head still")
        desktop.press("Escape")
        operator.reads("press Calibrate", "Calibrate")
        assert operator.text("#alerts .idle").endswith("The last run was cancelled.")

        operator.chooses("[name=pace]", "q")
        operator.tab.open(lab.url)
        operator.follows("press Calibrate", "Calibrate")
        until(lab.collecting)
        assert operator.tab.run("[innerWidth, innerHeight]") == list(LAPTOP)
        operator.looks()
        operator.finishes(lab)
        assert not operator.tab.run("Boolean(document.fullscreenElement)")


def test_two_screens_with_an_eye_that_sees_only_its_own(tmp_path):
    """Chromium finds one screen on each X server, so there are two servers."""
    (far := tmp_path / "participant").mkdir()
    with (
        Jazz(tmp_path, rate_hz=200) as jazz,
        Lab(tmp_path, jazz.source, calibration={"window_ms": [450, 600]}) as lab,
        Desktop(tmp_path, max, LAPTOP) as desktop,
        Desktop(far, jazz.look_at) as participants,
    ):
        desktop.stop_watching()
        operator = Newcomer(desktop, tmp_path)
        desktop.tab.open(lab.url)
        operator.reads("choose “Another screen”")
        desktop.tab.run("Object.defineProperty(screen, 'isExtended', { value: true }); null")
        operator.follows("Open the target page", "Open the target page")
        operator.reads("press F there")
        assert not desktop.tab.run("document.hidden")
        desktop.xdotool("search", "--name", "gazed targets", "windowactivate", "--sync")
        desktop.press("ctrl+w")
        participants.tab.open(f"{lab.url}/targets")
        participants.tab.shows("full screen")
        participants.tab.click("body > div")
        participants.press("f")

        assert "size_px = [800, 640]" in operator.reads("Enter a label", "New person")
        operator.enters("Enter a label", "p01")
        operator.chooses("[name=pace]", "q")
        operator.follows("press Calibrate", "Calibrate")
        until(lab.collecting)
        operator.looks()
        operator.finishes(lab)
