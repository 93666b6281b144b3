"""Files as released versions wrote them, which must open for good. Never remake them."""

from pathlib import Path

import numpy as np
import pytest

from gazed.calibration.fit import Calibration
from gazed.storage.calibrations import load_calibration
from gazed.storage.recording import Recording
from gazed.storage.refit import Refitted

HERE = Path(__file__).parent


@pytest.mark.parametrize("path", sorted(HERE.glob("format-*/*.json")), ids=lambda path: path.stem)
def test_a_calibration_maps_and_takes_an_anchor(path):
    stored = Calibration.from_dict(load_calibration(path)["calibration"])
    centre = np.full((20, 2), 0.5)
    for calibration in (stored, stored.anchor(40 + np.arange(20) / 20, 1000 * centre, centre)):
        assert calibration.predict([(300, 700)])[0] == pytest.approx((0.3, 0.7), abs=0.02)


@pytest.mark.parametrize("reader", [Recording, Refitted])
def test_a_recording_is_read_whole(reader):
    recording = reader(HERE / "format-1/recording.xdf")
    (block,) = recording.blocks()
    assert (len(block["t"]), recording.warnings) == (1900, [])
    assert (block["x"][-1], block["y"][-1]) == pytest.approx((0.3, 0.7), abs=0.01)
