"""Files as released versions wrote them, which must open for good. Never remake them."""

from pathlib import Path

import numpy as np
import pytest

from gazed.analysis.timeline import results, swaps, validations, windows
from gazed.calibration.fit import Calibration
from gazed.formats.calibrations import load_calibration, origin_of
from gazed.formats.recording import Recording
from gazed.recording.refit.recording import Refitted

HERE = Path(__file__).parent


@pytest.mark.parametrize("path", sorted(HERE.glob("format-1/*.json")), ids=lambda path: path.stem)
def test_a_calibration_maps_and_takes_an_anchor(path):
    stored = Calibration.from_dict(load_calibration(path)["calibration"])
    centre = np.full((20, 2), 0.5)
    for calibration in (stored, stored.anchor(40 + np.arange(20) / 20, 1000 * centre, centre)):
        assert calibration.predict([(300, 700)])[0] == pytest.approx((0.3, 0.7), abs=0.02)
        assert 0 < calibration.bound_deg(41) < calibration.bound_deg(600) < 2


@pytest.mark.parametrize("reader", [Recording, Refitted])
def test_a_recording_is_read_whole(reader):
    recording = reader(HERE / "format-1/recording.xdf")
    (block,) = recording.blocks()
    assert (len(block["t"]), recording.warnings) == (1900, [])
    assert (block["x"][-1], block["y"][-1]) == pytest.approx((0.3, 0.7), abs=0.01)


def test_a_recording_opens_though_damage_took_the_messages_of_its_mappers(tmp_path):
    whole = (HERE / "format-1/session.xdf").read_bytes()
    (path := tmp_path / "a.xdf").write_bytes(whole.replace(b"ion.mapper", b"ion.mXpper"))
    recording = Recording(path)
    assert sum(shown.purpose == "calibration" for shown in windows(recording)) == 10
    assert "Unreadable data" in recording.warnings[0]


def test_a_calibration_has_an_origin():
    path = HERE / "format-1/auto.json"
    assert origin_of(path, load_calibration(path))[0].id == "auto"


def test_what_became_of_each_command_of_a_session():
    """Refused commands, a redo, a cancelled validation, anchors, a refit and a way back."""
    live, refit = (reader(HERE / "format-1/session.xdf") for reader in (Recording, Refitted))
    assert [(shown.purpose, shown.fate) for shown in windows(live)] == [
        *[("calibration", None)] * 8,
        ("calibration", "discarded"),
        ("calibration", None),
        *[("validation", "cancelled")] * 2,
        *[("validation", None)] * 3,
        *(("anchor", fate) for fate in ("undone", "held back", None)),
        ("check", None),
    ]
    assert [result.kind for result in results(live)] == ["auto", "auto", "linear"]
    assert [mapper for _, mapper, _ in swaps(refit)] == ["refit-1", "refit-2", "refit-1"]
    for recording in (live, refit):
        (validation,) = validations(recording)
        assert (validation.passed, validation.accuracy_deg < 0.1) == (True, True)
        session = recording.moments[-1].session
        assert (session.person.label, session.task, session.doubtful) == ("p01", "reading", False)
        assert session.result.error_deg == pytest.approx(0.07, abs=0.02)
