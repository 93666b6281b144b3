"""The manual's analyses, and what MNE is given."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import gazed
from gazed.analysis import mne_raw
from gazed.formats.other_streams import OtherStream
from gazed.samples import Sample

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/how-to/analyse.md").read_text("utf-8")
FIGURE, TIME_COURSE, PUPIL_SIZE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
AREAS = [{"name": "face", "rect": [0.1, 0.3, 0.4, 0.7]}]


def look(daemon, x, seconds, pupil_mm=3.0):
    for _ in range(round(seconds * 100)):
        daemon.t += 0.01
        daemon.core.hub.samples([Sample(daemon.t, (1280 * x, 512.0), 1.0, (pupil_mm,))])
    daemon.run()


@pytest.fixture(scope="module")
def folder(tracker, tmp_path_factory):
    """Half a second after each probe, gaze goes to the face, and the pupil widens by 0.5 mm."""
    folder = tmp_path_factory.mktemp("recipes")
    daemon = tracker(folder=folder, pupil_unit="mm")
    for number, (condition, seconds) in enumerate([("upright", 1.0), ("inverted", 0.6)] * 2):
        daemon.ask("trial", id=number, areas=AREAS, condition=condition)
        look(daemon, 0.6, 0.4)
        daemon.ask("mark", text="probe")
        look(daemon, 0.6, 0.15)
        look(daemon, np.nan, 0.1, np.nan)
        look(daemon, 0.6, 0.25)
        look(daemon, 0.25, seconds, 3.5)
        daemon.ask("end_trial")
        look(daemon, 0.6, 0.3)
    daemon.t += 1
    look(daemon, 0.6, 0.5)
    shutil.copy(daemon.finish(), folder / "p01.xdf")
    return folder


@pytest.fixture
def follow(folder, monkeypatch):
    def run(recipe):
        monkeypatch.chdir(folder)
        exec(recipe, names := {})
        return names

    return run


def test_the_figure_by_condition(follow, folder, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = follow(FIGURE)
    names["plt"].close()
    assert dict(names["means"].rows()) == pytest.approx({"inverted": 0.6, "upright": 1}, abs=0.04)
    assert (folder / "dwell.png").exists()


def test_the_time_course(follow):
    time_s, on_face = follow(TIME_COURSE)["course"].to_numpy().T
    assert set(on_face[time_s < 0.49]) == {0} and set(on_face[time_s > 0.51]) == {1}


def test_the_pupil_size(follow):
    names = follow(PUPIL_SIZE)
    assert len(names["epochs"]) == 4
    expected_m = np.where(names["epochs"].times > 0.505, 0.0005, 0)
    np.testing.assert_allclose(names["dilation"][0], expected_m, atol=1e-9)


def test_the_example_gives_gaze_in_pixels_with_its_gaps_and_events(folder, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", str(folder / "p01.xdf")])
    raw = runpy.run_path(str(ROOT / "examples/load_into_mne.py"))["raw"]
    assert raw.get_channel_types() == ["eyegaze", "eyegaze", "pupil"]
    assert raw.info["sfreq"] == pytest.approx(100)
    np.testing.assert_allclose(raw.get_data()[:, 200], (320, 512, 0.0035))
    assert np.isnan(raw.get_data()[0, -151:-49]).tolist() == [False, *[True] * 100, False]
    notes = list(raw.annotations)
    kinds = {note["description"] for note in notes}
    assert kinds == {"fixation", "saccade", "BAD_blink", "trial", "probe"}
    probes = [note for note in notes if note["description"] == "probe"]
    assert probes[0]["onset"] == pytest.approx(0.89)
    assert [probe["extras"]["trial"] for probe in probes] == [0, 1, 2, 3]


def test_gaze_and_markers_stay_with_the_samples_of_an_eeg_that_drifts_and_drops(
    folder, monkeypatch
):
    data = gazed.read(folder / "p01.xdf")
    t = 501 + np.delete(np.arange(1500), np.s_[400:500]) / 252
    probe_t = data.events().filter(text="probe")["t"].to_numpy()
    pulses = 50.0 * (abs(t[:, None] - probe_t).min(axis=1) <= 0.5 / 252)
    eeg = OtherStream("amp", ["EEG"], 250, ["Cz"], ["microvolts"], t, pulses[:, None])
    monkeypatch.setattr(mne_raw, "read_stream", lambda path, name: eeg)
    raw = data.to_mne(with_stream="amp")
    assert (raw.info["sfreq"], raw.get_channel_types()[-1]) == (250, "eeg")
    x_px, volts = raw.get_data(["xpos_left", "Cz"])
    onsets = raw.annotations.onset[raw.annotations.description == "probe"]
    at_probes = raw.time_as_index(onsets, use_rounding=True)
    assert at_probes.tolist() == np.flatnonzero(volts).tolist()
    assert volts.max() == pytest.approx(50e-6) and len(at_probes) == 2
    assert x_px[at_probes[0] + 122] == 768 and x_px[at_probes[0] + 130] == 320
    assert "BAD_ACQ_SKIP" in raw.annotations.description


def test_an_amplifiers_other_channels_are_not_taken_for_eeg(folder, monkeypatch):
    labels, kinds = ["Cz", "HEOG", "33", "Trigger"], ["EEG", "EEG", "ECG", "EEG"]
    t = 501 + np.arange(500) / 250
    amplifier = OtherStream("amp", kinds, 250, labels, [""] * 4, t, np.full((500, 4), 7))
    monkeypatch.setattr(mne_raw, "read_stream", lambda path, name: amplifier)
    raw = gazed.read(folder / "p01.xdf").to_mne(with_stream="amp")
    assert raw.get_channel_types(labels) == ["eeg", "eog", "ecg", "misc"]
    assert raw.get_data(labels)[:, 0] == pytest.approx([7e-6, 7e-6, 7e-6, 7])
