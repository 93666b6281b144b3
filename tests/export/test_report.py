"""The report and its methods paragraph say what the tables say, of the data that trials used."""

import base64
import io
import re
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gazed import read
from gazed.analysis.methods import paragraph
from gazed.analysis.offsets import offsets
from gazed.analysis.procedure import procedure_of
from simulation.recordings import write_calibration_table
from simulation.rig import GRID
from simulation.tracker_files import ASC_HEAD, asc_block, reading
from simulation.virtual import VirtualDaemon

OWN_GAZE = {"gaze": {"unit": "px"}, "noise": 0.5}
LONG = "the picture on the left, which shows a "
AREAS = [
    {"name": f"{LONG}cat", "rect": [0.1, 0.4, 0.3, 0.6]},
    {"name": f"{LONG}dog", "rect": [0.7, 0.4, 0.9, 0.6]},
    {"name": "<顔>", "rect": [0.4, 0.0, 0.6, 0.2]},
]


def methods(data):
    return paragraph([procedure_of(measures) for measures in data.each()])


def trial(daemon, number=1, **keys):
    daemon.ask("trial", id=number, **keys)
    daemon.look(0.3, 0.5, 0.5)
    daemon.ask("end_trial")


@pytest.fixture
def report(gazed):
    def make(*words):
        status, _, errors = gazed("export", *words, "--report", "report.html", "--force")
        assert status == 0, errors
        return Path("report.html").read_text("utf-8")

    return make


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Two people, and two conditions in turn. A long look at a cross reaches into each trial."""
    folder = tmp_path_factory.mktemp("study")
    daemon = VirtualDaemon(folder, None, record=False, **OWN_GAZE)
    for label, shut_s in (("p01", 0.1), ("p02", 0.3)):
        daemon.ask("participant", label=label, task="reading")
        daemon.ask("record")
        for number, (side, x) in enumerate([("left", 0.2), ("right", 0.8)] * 2):
            daemon.look(0.5, 0.5, 1.5)
            daemon.ask("trial", id=number, areas=AREAS, side=side, image=f"stimuli\\{side}.PNG")
            daemon.look(0.5, 0.5, 0.2)
            daemon.look(x, 0.5, 0.6)
            daemon.shut = (0,)
            daemon.look(x, 0.5, shut_s)
            daemon.shut = ()
            daemon.ask("end_trial")
        daemon.finish()
    return folder / "recordings"


def test_a_studys_figures_are_those_of_its_tables(study, report):
    page, data = report(study), read(study)
    least, most = data.quality()["data_loss"]
    assert "of 2 participants" in page and "Within 8 trials" in page
    assert f"{(least + most) / 2:.1%} on average ({least:.1%} to {most:.1%})" in page
    dwell_s = data.trials().filter(side="left", area=f"{LONG}cat")["dwell_s"].mean()
    assert f"<td>side = left<td>{LONG}cat<td>{dwell_s:.3f}" in page


def test_each_condition_has_its_own_pictures_with_heat_from_within_its_trials(study, report):
    page = report(study)
    for side, x in (("left", 0.2), ("right", 0.8)):
        heat, paths = re.findall(f"<h3>[^<]*: side = {side}</h3>\n(.*)", page)
        (encoded,) = re.findall('base64,(.*?)"', heat)
        opacity = np.array(Image.open(io.BytesIO(base64.b64decode(encoded))).getchannel("A"))
        assert opacity.max(axis=0).argmax() / len(opacity) == pytest.approx(x, abs=0.02)
        assert paths.count("<figure") == paths.count(">2</text>") == 3


def test_areas_keep_their_names(study, report):
    page = report(study)
    assert f"[1] {LONG}cat [2] {LONG}dog" in page
    y, size = re.search('y="([^"]*)" font-size="([^"]*)">&lt;顔&gt;', page).groups()
    assert float(y) >= float(size)


def test_each_picture_is_held_once_and_a_missing_one_is_named(study, report):
    Path("images").mkdir()
    Image.new("RGB", (200, 100)).save("images/left.png")
    page = report(study, "--images", "images")
    assert (page.count("data:image/webp"), page.count("<use ")) == (1, 4)
    assert "translate(540 462) scale(200 100)" in page
    assert re.search('class="warning">1 of the pictures.*right.PNG', page)


def test_white_letters_on_nothing_get_a_dark_ground(study, report):
    Path("images").mkdir()
    letters = Image.new("RGBA", (200, 100), (255, 255, 255, 0))
    letters.paste("white", (90, 40, 110, 60))
    letters.save("images/left.png")
    (encoded,) = re.findall('webp;base64,(.*?)"', report(study, "--images", "images"))
    drawn = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("L")
    assert drawn.getpixel((0, 0)) < 100 < 200 < drawn.getpixel((100, 50))


def test_the_condition_can_be_named(study, report, gazed):
    assert "Heat maps: task = reading" in report(study, "--by", "task")
    status, _, errors = gazed("export", study, "--report", "other.html", "--by", "sid")
    assert status == 1 and "such as side" in errors


def test_many_anchors_are_summed_up_and_only_commands_are_no_marks(tmp_path, report):
    daemon = VirtualDaemon(tmp_path, **OWN_GAZE)
    for _ in range(30):
        daemon.fixate("anchor")
    daemon.ask("mark", text='pressed "cmd"')
    path = daemon.finish()
    page = report(path)
    keys = read(path).events().filter(kind="anchor")["keys"]
    largest_deg = keys.str.json_path_match("$.miss_deg").cast(float).max()
    assert re.search(f"<td>anchor<td>30<td>[^<]*<td>{largest_deg:.2f}°", page)
    assert page.count("<tr>") < 10 and page.count("<table>") == page.count("<thead>")
    assert 'pressed "cmd"' in unescape(page)


def test_an_eyelinks_drift_checks_are_drawn_although_they_have_no_samples(gazed, report):
    check = "MSG\t4500 DRIFTCORRECT R RIGHT at 512,384  OFFSET 1.00 deg.  35.0,0.0 pix.\n"
    Path("p.asc").write_text(ASC_HEAD + check + "".join(asc_block(5000, reading(500))))
    assert gazed("import", "p.asc")[0] == 0
    (offset,) = offsets(next(read("p-gazed.xdf").each()))
    assert (offset.x_deg, offset.y_deg) == pytest.approx((1, 0), abs=0.01)
    assert "Offset from each known target" in report("p-gazed.xdf")


def test_methods_say_whose_data_loss_is_for_want_of_any_gaze(study, tmp_path):
    daemon = VirtualDaemon(tmp_path, "p03", rate_hz=30, manufacturer="Tobii", model="Tobii Pro")
    trial(daemon)
    text = methods(read([study, daemon.finish()]))
    assert "That includes 1 participant for whom a whole task had no gaze." in text
    assert "(Tobii Pro)" in text
    assert text.rindex("ran at a nominal") < text.index("he screen measured")
    assert "no gaze" not in methods(read(study))


def test_methods_have_only_the_calibration_and_validation_that_trials_used(tmp_path):
    daemon = VirtualDaemon(tmp_path, eyes=["right", "left"], pupil_unit="mm")
    daemon.shut = (0,)
    daemon.calibrate(points=GRID[::2], mapper="linear")
    daemon.shift = np.array([0.12, 0])
    assert not daemon.validate()["passed"]
    error_deg = daemon.calibrate()["error_deg"]
    accuracy_deg = daemon.validate()["accuracy_deg"]
    trial(daemon)
    data = read(daemon.finish())
    text = methods(data)
    assert f"9 targets (mapper: auto), with a cross-validated error of {error_deg:.2f}°." in text
    assert f"accuracy was {accuracy_deg:.2f}°," in text and "from the left eye" in text
    assert not re.search("linear|failed|pupil|own gaze|Drift|lines", text)
    assert data.quality()["calibration_error_deg"][0] == pytest.approx(error_deg, abs=1e-5)


def test_methods_tell_of_trials_without_a_validation_that_passed(tmp_path):
    daemon = VirtualDaemon(tmp_path)
    daemon.calibrate()
    trial(daemon)
    daemon.shift = np.array([0.12, 0])
    daemon.validate()
    trial(daemon, 2)
    text = methods(read(daemon.finish()))
    assert "It had failed for 1 trial. There was no validation for 1 of the 2 trials." in text


def test_methods_say_of_how_many_recordings_a_thing_is_true(tmp_path, tmp_path_factory):
    plain = VirtualDaemon(tmp_path, "p01", **OWN_GAZE)
    plain.look(0.5, 0.5, 0.2)
    trial(plain, areas=[{"text": "word", "line": 1, "rect": [0.2, 0.45, 0.4, 0.55]}])
    plain.fixate("anchor")
    anchored = VirtualDaemon(tmp_path_factory.mktemp("p02"), "p02", delay_ms=8, **OWN_GAZE)
    anchored.fixate("anchor", instead=(0.51, 0.5), seconds=1)
    anchored.look(0.5, 0.5, 0.5)
    trial(anchored)
    data = read([plain.finish(), anchored.finish()])
    text = methods(data)
    for sentence in (
        "the tracker's own gaze was used, without correction.",
        "the tracker's own gaze was used, corrected from",
        "fixations on text were assigned to lines",
        "a delay of 8 ms was taken off",
        "no delay of the tracker",
    ):
        assert f"In 1 of the 2 recordings, {sentence}" in text
    text = methods(data.delay(12).period(0.1, "end"))
    assert "a further delay of 12 ms" in text and "no delay" not in text
    assert "Each trial was analysed from 0.1 s to its end." in text


def test_a_recording_without_trials_is_no_part_of_a_studys_methods(study, tmp_path):
    rehearsal = VirtualDaemon(tmp_path, "pilot")
    rehearsal.calibrate(points=GRID[::2])
    rehearsal.validate()
    assert methods(read([rehearsal.finish(), study])) == methods(read(study))


def test_an_import_that_has_no_date_is_given_none(gazed):
    table = write_calibration_table(Path("lab/session.csv"))
    assert gazed("import", table, "--screen", "lab/screen.json", "--output", "a.xdf")[0] == 0
    assert "of 1 participant were recorded. " in methods(read("a.xdf"))


def test_a_screen_that_a_file_gives_only_in_degrees_has_no_millimetres(gazed):
    Path("a.asc").write_text(ASC_HEAD + "".join(asc_block(5000, reading(600))))
    assert gazed("import", "a.asc", "--output", "a.xdf")[0] == 0
    text = methods(read("a.xdf").refit())
    assert "28.6° wide and 25.2° high" in text and not re.search(" mm|refitted", text)
