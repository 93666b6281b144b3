"""The manual's links lead somewhere, its commands exist, and its snippets run."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

from gazed.cli.main import COMMANDS as SUBCOMMANDS
from gazed.cli.watch import TOPICS
from gazed.protocol.commands import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda p: p.relative_to(ROOT).as_posix())


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), name


@each_page
def test_commands_and_options_exist(page):
    for name, rest in re.findall(
        r"(?:`|^)gazed ([a-z]+)\b([^`\n]*)(?=`|$)", _code(page), re.MULTILINE
    ):
        assert name in SUBCOMMANDS
        import_module(f"gazed.cli.{name}").configure(parser := argparse.ArgumentParser())
        for option in (word for word in shlex.split(rest, comments=True) if word.startswith("--")):
            assert option in parser.format_help()


def _code(page):
    inline = re.findall(r"`gazed [^`\n]*`", page.read_text())
    return "\n".join(inline + blocks(page, "(?:sh|text)"))


@each_page
def test_snippets_run(page, tmp_path):
    for block in blocks(page, "toml"):
        assert tomllib.loads(block)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    # Those that need a daemon or recordings are run by test_examples.py and test_recipes.py.
    alone = [b for b in blocks(page, "python") if not re.search(r"Client|read_csv|gazed\.read", b)]
    scripts = [[sys.executable, "-c", b] for b in alone]
    scripts += [["sh", "-ec", b] for b in blocks(page, "sh") if not re.search("make |bench", b)]
    for script in scripts:
        done = subprocess.run(script, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, script[-1] + done.stderr


def test_the_protocol_has_every_command_and_topic():
    protocol = (ROOT / "docs/reference/protocol.md").read_text()
    assert [name for name in (*COMMANDS, *TOPICS) if f"`{name}`" not in protocol] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme] == []
