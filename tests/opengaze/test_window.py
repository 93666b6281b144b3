"""The server's own target window, as a screenshot of a virtual display shows it."""

import json
import shutil
import subprocess
import sys

import pytest

pytest.importorskip("tkinter")
pytestmark = pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs xvfb-run")

LOOK = """
import asyncio, json
from PIL import Image, ImageChops, ImageGrab
from gazed.opengaze.window import show
from gazed.geometry.screen import Screen

async def look(size_px):
    showing = asyncio.create_task(show(Screen((400, 300), size_px, 600), lambda: (0.85, 0.25)))
    grey, box = Image.new("L", (800, 600), 128), None
    while not box or box[3] - box[1] > 100:
        await asyncio.sleep(0.05)
        box = ImageChops.difference(ImageGrab.grab().convert("L"), grey).getbbox()
    showing.cancel()
    await asyncio.wait([showing])
    return [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2, box[2] - box[0]]

print(json.dumps([asyncio.run(look(size)) for size in [(1600, 1200), (1920, 1080)]]))
"""


def test_a_target_is_in_its_place_and_only_on_a_display_of_the_right_shape():
    display = ["xvfb-run", "--auto-servernum", "--server-args=-noreset -screen 0 800x600x24"]
    seen = subprocess.check_output([*display, sys.executable, "-c", LOOK], timeout=60)
    target, notice = json.loads(seen)
    assert target == pytest.approx([680, 150, 21], abs=1.5)  # one degree across
    assert notice[:2] == pytest.approx([400, 300], abs=5) and notice[2] > 200
