import numpy as np
import pytest

from gazed.errors import GazedError
from gazed.formats.table import read_table, write_table
from gazed.mapping.rows import Rows

PLAIN = """\
t,eye_x,eye_y,target_x,target_y,phase
0.0,,,0.5,0.5,calibration
0.5,1.25,-0.5,0.5,0.5,calibration
1.0,1.5,0.25,,,
1.5,2.0,0.75,0.05,0.95,validation
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "samples.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "samples.csv")

    return read


SAME = {
    "plain": PLAIN,
    "byte order mark and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "tabs": PLAIN.replace(",", "\t"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "title and empty rows": "sep=,\nSession 4,,\n\n" + PLAIN.replace("\n1.0", "\n,,,,,\n\n1.0"),
    "typed by hand": PLAIN.replace(",", ", ").replace("eye_x", "Eye X").replace("val", "Val"),
    "named gaps": PLAIN.replace("0.0,,,", "0.0,NA,#N/A,"),
    "half a sample": PLAIN.replace("0.0,,,", "0.0,3,inf,"),
    "other columns": "".join(f'"a, b",{line},\n' for line in PLAIN.splitlines()),
    "typographic minus": PLAIN.replace("-", "−"),
}


@pytest.mark.parametrize("form", SAME)
def test_spreadsheet_forms_give_the_same_samples(read, form):
    table = read(SAME[form])
    np.testing.assert_equal(table.t, [0, 0.5, 1, 1.5])
    np.testing.assert_equal(table.eye, [[np.nan] * 2, [1.25, -0.5], [1.5, 0.25], [2, 0.75]])
    np.testing.assert_equal(table.target, [[0.5, 0.5], [0.5, 0.5], [np.nan] * 2, [0.05, 0.95]])
    assert table.phase.tolist() == ["calibration", "calibration", "", "validation"]
    assert table.confidence.tolist() == [[1]] * 4
    assert table.in_window is None


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("eye_y", "pupil_y", "no column named eye_y"),
        ("phase", "eye_x", "2 columns named eye_x"),
        ("1.25", '"1,250"', "both points .* and commas .'1,250' on line 3"),
        ("1.25", "1,25", "line 3 has 7 cells"),
        ("0.95,validation\n", "0.9", "line 5 has 5 cells"),
        ("0.05", "5%", "line 5: target_x is '5%'"),
        ("0.05", "", "line 5: give both"),
        ("validation", "valdation", "Did you mean 'validation'"),
        ("validation", "", "line 5: the phase is empty"),
        ("\n1.0", "\n", "line 4: t is missing"),
        ("\n1.0", "\n0.1", "line 4: t goes back"),
        ("1.25", '"1.25', "stray quote"),
        (PLAIN, "", "no column named t"),
        (PLAIN, PLAIN.splitlines()[0], "no rows"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, old, new, cause):
    with pytest.raises(GazedError, match=cause):
        read(PLAIN.replace(old, new))


def test_another_encoding_is_refused(read):
    with pytest.raises(GazedError, match="CSV UTF-8"):
        read(PLAIN, "utf-16")


@pytest.mark.parametrize("columns", [2, 4])
def test_written_samples_read_back_exactly(tmp_path, columns):
    random = np.random.default_rng(0)
    t, target = random.uniform(0, 1e6, 5000), random.random((5000, 2))
    eye = random.normal(size=(5000, columns))
    eye[::7, -2:] = np.nan
    write_table(tmp_path / "kept.csv", Rows.of(t, eye, target, pupil=t), "calibration")
    table = read_table(tmp_path / "kept.csv")
    np.testing.assert_equal((table.t, table.eye, table.target), (t, eye, target))
    assert (t == table.pupil.T).all()
    assert set(table.phase) == {"calibration"}
    assert table.in_window.all()


def test_a_file_that_names_no_phase_is_all_calibration(read):
    table = read(PLAIN.replace("calibration", "").replace("validation", ""))
    assert table.phase.tolist() == ["calibration", "calibration", "", "calibration"]


@pytest.mark.parametrize(
    ("columns", "cells", "seen"),
    [
        ("confidence,confidence2", "0.59,0.6", [False, True]),
        ("confidence,confidence2", ",0", [True, False]),
        ("confidence", "0.2", [False, False]),
        ("note", "0", [True, True]),
    ],
)
def test_an_eye_of_low_confidence_is_lost(read, columns, cells, seen):
    table = read(f"t,eye_x,eye_y,eye2_x,eye2_y,target_x,target_y,{columns}\n0,1,2,3,4,0,0,{cells}")
    assert np.isfinite(table.eye[0]).tolist() == np.repeat(seen, 2).tolist()


@pytest.mark.parametrize("before", ["", PLAIN])
def test_an_endless_line_is_refused_without_being_read(tmp_path, before):
    with (tmp_path / "line.csv").open("w") as file:
        file.write(before)
        file.truncate(10**9)
    with pytest.raises(GazedError, match=f"line {before.count(chr(10)) + 1} has 100000 characters"):
        read_table(tmp_path / "line.csv")
