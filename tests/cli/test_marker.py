from argparse import Namespace

import cv2
import numpy as np
import pytest

from gazed.cli import marker
from gazed.vision.apriltags import TagFinder


def test_the_printed_sheet_has_upright_tags_of_their_size(tmp_path):
    marker.run(Namespace(file=tmp_path / "tags.png", tags=8, side_mm=50))
    sheet = cv2.imread(str(tmp_path / "tags.png"), cv2.IMREAD_REDUCED_GRAYSCALE_2)
    found = TagFinder()(sheet)
    assert sorted(found) == list(range(8))
    square_px = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * 50 / 25.4 * 150
    assert all(at - at[0] == pytest.approx(square_px, abs=1) for at in found.values())
