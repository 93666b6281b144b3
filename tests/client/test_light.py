"""The light client's files stand alone, on Python 3.10 with pyzmq and msgpack."""

import ast
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WHOLE, LIGHT = (
    tomllib.loads((folder / "pyproject.toml").read_text()) for folder in (ROOT, ROOT / "client")
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """What the wheel holds."""
    site = tmp_path_factory.mktemp("site")
    for source, name in LIGHT["tool"]["hatch"]["build"]["targets"]["wheel"][
        "force-include"
    ].items():
        source = ROOT / "client" / source
        (site / name).parent.mkdir(exist_ok=True)
        (shutil.copytree if source.is_dir() else shutil.copy)(source, site / name)
    return site


def test_it_declares_what_the_whole_does():
    assert set(LIGHT["project"]["dependencies"]) < set(WHOLE["project"]["dependencies"])
    assert LIGHT["project"]["entry-points"] == WHOLE["project"]["entry-points"]


def test_it_imports_only_itself_the_standard_library_pyzmq_and_msgpack(site):
    for path in set(site.rglob("*.py")) - {site / "gazed/__init__.py"}:
        allowed = {"zmq", "msgpack", *sys.stdlib_module_names}
        if path.is_relative_to(site / "gazed/psychopy"):
            allowed |= {"psychopy", "numpy"}
        for node in ast.walk(ast.parse(path.read_text("utf-8"), feature_version=(3, 10))):
            names = [node.module] if isinstance(node, ast.ImportFrom) else []
            names += [each.name for each in node.names] if isinstance(node, ast.Import) else []
            for name in names:
                own = site.joinpath(*name.split("."))
                is_own = own.is_dir() or own.with_suffix(".py").exists()
                assert is_own or name.split(".")[0] in allowed, f"{path.name} imports {name}"


def test_it_uses_nothing_that_python_3_10_lacks(site):
    options = ["--python-version=3.10", "--no-site-packages", "--ignore-missing-imports"]
    command = [sys.executable, "-m", "mypy", *options, "gazed/client"]
    (site / "mypy.ini").write_text("[mypy]\n[mypy-gazed]\nignore_errors = true\n")
    done = subprocess.run(command, cwd=site, env={}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_what_it_lacks_is_named(site):
    code = "import gazed; gazed.Client, gazed.AsyncClient; gazed.calibrate"
    env = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run(
        [sys.executable, "-P", "-c", code], env=env, capture_output=True, text=True
    )
    assert "gazed.calibrate needs the whole of gazed" in done.stderr
