"""The target page's own tags, filmed by a camera that sees exactly what the browser shows."""

import cv2
import numpy as np
import pytest

from gazed.vision.apriltags import pattern
from simulation.rig import until
from simulation.standins import PupilCapture
from tests.console.pages import Lab, button, picture, says

MARGIN = 96


def test_a_printed_tag_is_located_from_those_that_the_page_draws(tmp_path, visit):
    screen = {"size_mm": [320, 256], "size_px": [640, 512], "distance_mm": 500}
    width, height = 640 + 2 * MARGIN, 512 + 2 * MARGIN
    with PupilCapture() as capture:
        scene = {"pupil": capture.address, "size_px": [width, height], "focal_px": [1000, 1000]}
        with Lab(tmp_path, screen=screen, scene=scene) as lab:
            targets = visit(f"{lab.url}/targets")

            def film():
                frame = np.pad(picture(targets), MARGIN, constant_values=255)
                frame[16:80, 16:80] = 255 - 255 * np.kron(pattern(7), np.ones((8, 8)))
                keys = {"format": "gray", "width": width, "height": height}
                capture.world = keys, cv2.GaussianBlur(frame, (0, 0), 0.8).tobytes()
                return (tags := lab.client.status()["tags"])["placed"] and tags

            assert until(film)["distance_mm"] == pytest.approx(500, abs=3)
            says(targets, "main", "Face the screen, and look")
            button(targets, "Locate printed tags").click()
            says(targets, "h1", "Locating the printed tags")
            says(targets, ".notices", "Located the printed tags 7.")
            (tag,) = lab.client.status()["tags"]["tags"]
            until(lambda: (picture(targets)[:20] == 128).all(), "the drawn tags to go")
    corners = np.array([(-80, -80), (-16, -80), (-16, -16), (-80, -16)])
    assert np.multiply(tag["corners"], (640, 512)) == pytest.approx(corners, abs=1.5)
