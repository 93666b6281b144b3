"""What the user has asked to be imported."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gazed.config import Config, load_config
from gazed.errors import GazedError
from gazed.recording.fit_setup import FitSetup, read_screen


@dataclass(frozen=True)
class ImportRequest:
    """The arguments of `gazed import`."""

    paths: tuple[Path, ...]
    """One file or folder, or the videos of two eyes."""
    config: Path | None = None
    screen: Path | None = None
    targets: Path | None = None
    timestamps: tuple[Path, ...] = ()
    pupils: str | None = None
    text: bool = False
    """Each trial's areas are the words of a text."""

    @property
    def path(self) -> Path:
        return self.paths[0]

    @cached_property
    def lab(self) -> Config | None:
        """The configuration, or one that has only the screen, if either was given."""
        if self.screen:
            return FitSetup(read_screen(self.screen)).config()
        lab = load_config(self.config) if self.config else None
        if lab and lab.source.follows_head:
            raise GazedError(
                "Tags are followed only live. Remove [scene] and the tags for a head that rested, "
                "or [screen] for gaze in the scene camera's image."
            )
        return lab

    def require_lab(self, device: str) -> Config:
        """The configuration, for data that does not describe its screen."""
        if self.lab is None:
            raise GazedError(
                f"{self.path} does not say what the screen was like. Give a configuration as "
                f"--config. `gazed init {device}` writes one to fill in."
            )
        return self.lab
