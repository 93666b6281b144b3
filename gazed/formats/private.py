"""Files and folders that only this user can read."""

from pathlib import Path

from gazed.runtime import system


def make_private_folder(folder: Path) -> None:
    for level in (folder.parent, folder):
        system.create_private_folder(level)


def write_new(path: Path, content: bytes) -> None:
    """A file that did not exist and that only this user can read, whole or not at all."""
    system.create_private_file(path)
    try:
        path.write_bytes(content)
    except OSError:
        path.unlink()
        raise


def write_privately(path: Path, content: bytes) -> None:
    """Replace a file, whole or not at all."""
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)
    write_new(draft, content)
    draft.replace(path)
