"""EyeLink's ASC files as recordings."""

from itertools import chain
from pathlib import Path

import numpy as np
import pytest

from gazed import read
from gazed.formats.eyelink import lines
from simulation.rig import GRID
from simulation.tracker_files import ASC_HEAD, SIZE_PX, asc_block, asc_validation, reading

PLACES = np.array(GRID) * SIZE_PX
WORDS = "".join(
    f"0 RECTANGLE\t{n + 1}\t{100 + 100 * (n % 8)}\t{340 + 90 * (n // 8)}\t"
    f"{200 + 100 * (n % 8)}\t{430 + 90 * (n // 8)}\tword {n + 1}\n"
    for n in range(10)
)


def messages(t_ms, *texts):
    return [f"MSG\t{t_ms} {text}\n" for text in texts]


@pytest.fixture
def imported(gazed):
    """Imports these lines, and gives the recording and what the import said."""

    def run(*parts, options=(), change=lambda content: content):
        Path("p01.asc").write_bytes(change((ASC_HEAD + "".join(chain(*parts))).encode()))
        status, text, errors = gazed("import", "p01.asc", "--force", *options)
        assert status == 0, errors
        return read("p01-gazed.xdf", warn=lambda _: None), text + errors

    return run


def pixels(data):
    return data.samples().select("x_px", "y_px").to_numpy()


@pytest.mark.parametrize(
    "change",
    [
        lambda content: content,
        lambda content: content.replace(b"\n", b"\r\n"),
        lambda content: content.replace(b"\t", b" "),
        bytes.rstrip,
        lambda content: content.replace(b".", b",").replace(b",\t", b".\t"),
    ],
    ids=["as written", "Windows", "spaces", "no last line break", "decimal commas"],
)
def test_every_sample_keeps_its_time_and_place(imported, monkeypatch, change):
    monkeypatch.setattr(lines, "PIECE_BYTES", 1001)  # so that pieces end within a millisecond
    gaze = reading(600, 2000)
    gaze[300:303] = np.nan
    data, said = imported(asc_block(5000, gaze, rate_hz=2000), change=change)
    assert data.samples()["t"].to_numpy() == pytest.approx(5 + np.arange(600) / 2000, abs=1e-9)
    np.testing.assert_allclose(pixels(data), gaze, atol=1e-3)
    assert "1024 x 768 pixels and spans 28.6° x 25.2°" in said
    assert data.files[0].started.startswith("2017-03-06")


def test_eyes_rates_and_pupils_may_change_between_blocks(imported):
    left, right = reading(2000), reading(500, 250) + 20
    first = asc_block(5000, left, ["LEFT"], size=np.pi * 100)
    second = asc_block(9000, right, ["RIGHT"], 250, "DIAMETER", size=2560)
    data, _ = imported(first, second)
    np.testing.assert_allclose(pixels(data), np.vstack([left, right]), atol=1e-3)
    samples = data.samples()
    assert (samples["pupil"][0], samples["pupil2"][-1]) == pytest.approx((314.2, 314.2), abs=0.1)
    assert len(data.fixations()) == len(data.refit().fixations()) == 16
    assert data.quality()["data_loss"][0] == 0


def test_a_refit_with_nothing_to_learn_has_the_imports_events_where_a_block_ends(imported):
    ends_in_a_blink = reading(1000)
    ends_in_a_blink[-130:-100, 1] += 8 * np.arange(30)  # The closing lid drags gaze down.
    ends_in_a_blink[-100:] = np.nan
    data, _ = imported(asc_block(5000, ends_in_a_blink), asc_block(9000, reading(1000)))
    imported_blinks, refitted_blinks = (
        each.events().filter(kind="blink")["t"].to_list() for each in (data, data.refit())
    )
    assert refitted_blinks == imported_blinks == [pytest.approx(5.87, abs=0.003)]


def test_a_blink_that_a_block_cuts_off_lasts_to_its_end_and_a_long_loss_is_no_blink(imported):
    gaze = reading(4000)
    gaze[1000:2500] = gaze[-200:-110] = gaze[-100:] = np.nan
    data, _ = imported(asc_block(5000, gaze), asc_block(19000, reading(1000)))
    for each in data, data.refit():
        states = each.samples()["state"]
        assert set(states[1000:2500]) == {"lost"}
        assert set(states[3800:4000]) == {"blink"}


def test_a_refit_that_was_interrupted_still_gives_every_sample(imported):
    data, _ = imported(asc_block(5000, reading(1000)), asc_block(9000, reading(1000)))
    interruptions = [KeyboardInterrupt]

    def progress(_, blocks):
        for block in blocks:
            yield block
            if interruptions:
                raise interruptions.pop()

    refitted = read("p01-gazed.xdf", progress=progress).refit()
    with pytest.raises(KeyboardInterrupt):
        list(refitted.files[0].stream("fast"))
    assert refitted.samples().equals(data.refit().samples())


def study():
    Path("aoi").mkdir(exist_ok=True)
    Path("aoi/words.ias").write_text(WORDS)
    Path("aoi/screen.vcl").write_text("0 IMGLOAD TOP_LEFT ..\\images\\page 1.png 10 375\n")
    return chain(
        messages(1000, "!CAL CALIBRATION HV9 R RIGHT   GOOD"),
        asc_validation(3000, 0.4, PLACES),
        messages(4000, "TRIALID 7"),
        asc_block(5000, reading(2000)),
        messages(
            5010, "-16 SENTENCE", r"!V IAREA FILE aoi\words.ias", "!V DRAW_LIST aoi/screen.vcl"
        ),
        messages(7010, "!V TRIAL_VAR item 007", "!V TRIAL_VAR rt 1.5", "!V TRIAL_VAR answer ."),
        messages(7500, "TRIAL_RESULT 0", "!CAL VALIDATION R ABORTED"),
        asc_validation(9000, 0.8, PLACES),
        messages(9990, "TRIALID practice 2", "!V IAREA ELLIPSE 1 100 334 200 434 round"),
        messages(9990, "!V IAREA FREEHAND 2 200,300 300,300 250,500", "!V IAREA FILE absent.ias"),
        asc_block(10000, reading(1000)),
    )


def test_a_study_keeps_its_trials_variables_words_and_validations(imported):
    data, said = imported(study(), options=["--text"])
    trials = data.trials()
    first = trials.row(0, named=True)
    assert (first["image_left_px"], first["image_top_px"]) == (10, 375)
    told = [first[name] for name in ("participant", "item", "rt", "answer", "image", "t")]
    assert told == ["p01", "007", 1.5, None, "page 1.png", 4.0]
    assert trials["trial"].to_list() == ["7"] * 10 + ["practice 2"] * 2
    assert trials["text"].to_list() == [f"word {n}" for n in range(1, 11)] + ["round", None]
    assert trials["line"].to_list() == [1] * 8 + [2] * 2 + [None] * 2
    assert trials["fixations"].to_list() == [1] * 8 + [0, 0, 1, 1]
    assert set(trials["cut"]) == {0}
    quality = data.quality().row(0, named=True)
    assert (quality["accuracy_deg"], quality["data_loss"]) == pytest.approx((0.6, 0), abs=1e-3)
    markers = data.events().filter(kind="marker")
    assert markers.select("t", "text").rows() == [(5.026, "SENTENCE")]
    assert "such as absent.ias" in said


def test_areas_that_come_and_go(imported):
    told = chain(
        messages(5000, "TRIALID 1", "!V IAREA RECTANGLE 1 100 300 200 400 first"),
        messages(5500, "!V IAREA RECTANGLE 1 300 300 400 400 second"),
        messages(5500, "!V IAREA -250 -500 RECTANGLE 2 100 300 900 400 brief"),
    )
    data, _ = imported(told, asc_block(5000, reading(2000)))
    assert data.fixations()["area"].to_list()[:5] == ["1", None, "1 (page 2)", "2", None]


@pytest.mark.parametrize("last_ms", [19, 20], ids=["as SR Research writes it", "end to end"])
def test_an_area_that_moves_is_on_display_without_a_break(imported, last_ms):
    places = (
        f"{-t_ms} {-t_ms - last_ms} ELLIPSE 1 {t_ms // 20} 100 {800 + t_ms // 20} 700 TARGET\n"
        for t_ms in range(0, 1000, 20)
    )
    Path("moving.ias").write_text("".join(places))
    told = messages(5000, "TRIALID 1") + messages(5100, "!V IAREA File moving.ias")
    data, _ = imported(told, asc_block(5000, reading(1500)))
    (row,) = data.trials().select("area", "entries", "first_entry_s", "dwell_s").rows()
    assert row == ("1", 1, pytest.approx(0.1), pytest.approx(1, abs=0.0015))


@pytest.mark.parametrize(("miss_deg", "most_deg"), [(0.2, 1.0), (1.5, 4.0)])
def test_the_bound_follows_the_trackers_own_validation(imported, miss_deg, most_deg):
    validation = asc_validation(4000, miss_deg, PLACES, offset_px=(35 * miss_deg, 0.0))
    data, _ = imported(validation, asc_block(5000, reading(1500)))
    assert data.fixations()["bound_deg"].is_between(miss_deg, most_deg).all()


def test_only_a_refit_learns_from_the_trackers_misses(imported):
    def missed(t_ms):
        yield from asc_validation(t_ms, 1.0, PLACES, offset_px=(35.0, 0.0))
        yield from messages(
            t_ms + 500, "DRIFTCORRECT R RIGHT at 512,384  OFFSET 1.00 deg.  35.0,0.0 pix."
        )

    truth, recalibrated = reading(1000), "!CAL CALIBRATION HV9 R RIGHT   GOOD"
    told = truth + np.array([35, 0])
    data, _ = imported(
        missed(3000), asc_block(5000, told), messages(9000, recalibrated), asc_block(10000, truth)
    )
    np.testing.assert_allclose(pixels(data), np.vstack([told, truth]), atol=1e-3)
    assert data.quality()["checks"][0] == 1
    refitted = pixels(data.refit())
    np.testing.assert_allclose(refitted[:1000], truth, atol=8)
    np.testing.assert_allclose(refitted[1000:], truth, atol=1e-3)


def test_a_cut_file_gives_its_whole_lines(imported):
    def cut(content):
        return content[: content.index(b"\n5700\t") + 20]

    begun = chain(asc_validation(3000, 1.0, PLACES, (35.0, 0.0)), messages(4990, "TRIALID 1"))
    data, said = imported(begun, asc_block(5000, gaze := reading(1000)), change=cut)
    np.testing.assert_allclose(pixels(data), gaze[:700], atol=1e-3)
    assert data.trials().select("cut", "data_loss").row(0) == (1, pytest.approx(0, abs=0.01))
    assert "cut short" in said


def test_damaged_lines_cost_only_themselves(imported):
    def damage(content):
        content = content.replace(b"\n5100\t", b"\n5100\t\x00\xff").replace(
            b"\n5200\t", b"\n95200\t"
        )
        return content.replace(b"\n5300\t", b"\nMSG\t5300 caf\xe9\n5300\t")

    data, said = imported(asc_block(5000, gaze := reading(500)), change=damage)
    np.testing.assert_allclose(pixels(data), np.delete(gaze, [100, 200], axis=0), atol=1e-3)
    assert data.events().filter(kind="marker")["text"].to_list() == ["caf\\xe9"]
    assert "left out: 2" in said


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("SAMPLES\tGAZE", "SAMPLES\tHREF", "HREF data"),
        ("SAMPLES\tGAZE", "EVENTS\tGAZE", "no samples between"),
        ("_COORDS", "_", "no GAZE_COORDS"),
        ("RES", "", "--screen"),
        ("\nPRESCALER", "\n" + "x" * 3_000_000, "a line of over"),
    ],
    ids=lambda value: value[:12],
)
def test_what_cannot_be_imported_is_named(gazed, old, new, cause):
    Path("a.asc").write_text((ASC_HEAD + "".join(asc_block(5000, reading(10)))).replace(old, new))
    status, _, errors = gazed("import", "a.asc")
    assert (status, cause in errors, list(Path().glob("*.xdf"))) == (1, True, [])


@pytest.mark.parametrize(
    ("plain", "changed"), [(b" ERROR ", "\xa0ERROR\xa0".encode()), (b"MSG", b"\x1b[32mMSG\x1b[0m")]
)
def test_a_validation_is_read_through_characters_that_do_not_show(imported, plain, changed):
    lines = asc_validation(3000, 0.4, PLACES), asc_block(5000, reading(1000))
    data, _ = imported(*lines, change=lambda content: content.replace(plain, changed))
    assert data.quality()["accuracy_deg"].to_list() == [0.4]
