"""A whole study's files in one import."""

from pathlib import Path

import pytest

from gazed import read
from simulation.tracker_files import ASC_HEAD, asc_block, reading


def write_asc(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(ASC_HEAD + "".join(asc_block(5000, reading(300))))
    return name


def test_each_asc_file_in_a_folder_becomes_a_recording_even_if_one_fails(gazed):
    write_asc("results/001/001.asc")
    Path("results/002.asc").write_text(ASC_HEAD)
    write_asc("results/003/003.ASC")
    status, _, errors = gazed("import", "results", "--text", "--output", "recordings")
    assert status == 1
    assert f"Of 3 files, these failed: {Path('results/002.asc')}." in errors
    assert read("recordings").quality()["participant"].to_list() == ["001", "003"]


def test_several_files_are_imported_into_the_current_folder(gazed):
    assert gazed("import", write_asc("a.asc"), write_asc("b.asc"), "a.asc")[0] == 0
    assert sorted(path.name for path in Path().glob("*.xdf")) == ["a-gazed.xdf", "b-gazed.xdf"]


@pytest.mark.parametrize(
    ("other", "options", "cause"),
    [
        ("later/a.asc", ["--force"], "recordings of one name"),
        ("b.asc", ["--output", "all.xdf"], "Give a folder"),
        ("b.asc", ["--targets", "targets.csv"], "one recording's"),
    ],
)
def test_what_would_mix_two_files_is_refused_before_any_work(gazed, other, options, cause):
    status, _, errors = gazed("import", write_asc("a.asc"), write_asc(other), *options)
    assert (status, list(Path().glob("*.xdf"))) == (1, [])
    assert cause in errors
