"""The tests are laid out as the source is, and each stands alone."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
TESTS = ROOT / "tests"


def test_each_folder_of_tests_is_named_for_what_it_tests():
    folders = {path.parent.relative_to(TESTS) for path in TESTS.rglob("test_*.py")}
    strays = [
        folder
        for folder in folders
        if not (ROOT / "gazed" / folder).is_dir() and not (ROOT / folder).is_dir()
    ]
    assert strays == []


def test_no_module_imports_a_test():
    importing = re.compile(r"^\s*(from|import) tests\b.*\btest_", re.MULTILINE)
    assert [path for path in TESTS.rglob("*.py") if importing.search(path.read_text())] == []


def test_the_tests_chosen_for_windows_exist():
    for line in (TESTS / "windows" / "chosen.txt").read_text().split():
        file, _, name = line.partition("[")[0].partition("::")
        assert f"def {name}" in (ROOT / file).read_text(), line
