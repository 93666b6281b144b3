"""`gazed units`: systemd units and udev rules, with the paths of this installation."""

import getpass
import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import platformdirs

from gazed.errors import GazedError
from gazed.profiles import shipped
from gazed.runtime import system

UNIT, RULES = "gazed@.service", "70-gazed.rules"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(), help="where the configurations are (here)"
    )
    parser.add_argument("--user", action="store_true", help="for your own systemd, without root")
    parser.add_argument("--output", type=Path, metavar="FOLDER", help="write here, not to install")
    parser.add_argument("--force", action="store_true", help="replace files that differ")


def run(arguments: Namespace) -> int:
    if not system.HAS_SYSTEMD:
        raise GazedError(
            "This system has no systemd. To start gazed at log-on, see docs/how-to/service.md."
        )
    folder, output = arguments.folder.resolve(), arguments.output
    if not folder.is_dir():
        raise GazedError(f"{folder} is not a folder. Name the one that holds your configurations.")
    unit = shipped("systemd") / ("user" if arguments.user else "") / UNIT
    text = unit.read_text("utf-8").replace("/srv/gazed", _escaped(folder))
    text = text.replace("/opt/gazed/bin/python", _escaped(Path(sys.executable)))
    if arguments.user:
        files = {(output or platformdirs.user_config_path("systemd") / "user") / UNIT: text}
    else:
        user = os.environ.get("SUDO_USER") or getpass.getuser()
        rules = (shipped("devices") / RULES).read_text("utf-8")
        text = text.replace("User=gazed", f"User={user}")
        files = {
            (output or Path("/etc/systemd/system")) / UNIT: text,
            (output or Path("/etc/udev/rules.d")) / RULES: rules,
        }
    for path, content in files.items():
        if path.exists() and path.read_text("utf-8") != content and not arguments.force:
            raise GazedError(f"{path} exists and differs. Replace it with --force.")
    for path, content in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, "utf-8")
        except PermissionError as error:
            raise GazedError(f"Cannot write {path}. Use sudo, or --user.") from error
        print(f"Wrote {path}.")
    if output:
        print("Nothing is installed. Without --output, the files go where systemd and udev look.")
        return 0
    systemctl = "systemctl --user" if arguments.user else "sudo systemctl"
    print(f"For lab.toml in {folder}:\n  {systemctl} daemon-reload")
    print(f"  {systemctl} enable --now gazed@lab")
    return 0


def _escaped(path: Path) -> str:
    """A path as it stands between double quotes in a unit."""
    if not str(path).isprintable() or set(str(path)) & set("\"'\\$"):
        raise GazedError(f"systemd cannot take the quotes, \\ or $ in {str(path)!r}. Rename it.")
    return str(path).replace("%", "%%")
