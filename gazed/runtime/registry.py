"""Parts that are chosen by name, imported on first use, and can be added by other packages."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

from gazed.errors import GazedError, suggest


@dataclass
class Registry:
    noun: str
    entry_point_group: str
    built_in: dict[str, str]
    """Each name, with its "module:attribute"."""
    is_one: Callable[[object], bool]

    @cached_property
    def _homes(self) -> dict[str, str]:
        from importlib.metadata import entry_points

        added = {entry.name: entry.value for entry in entry_points(group=self.entry_point_group)}
        return self.built_in | {k: home for k, home in added.items() if k not in self.built_in}

    def names(self) -> list[str]:
        return list(self._homes)

    def home(self, name: str) -> str:
        """The "module:attribute" of a name, which this checks without importing anything."""
        # Listing the installed packages takes milliseconds, so the built-in parts do without.
        if home := self.built_in.get(name) or self._homes.get(name):
            return home
        raise GazedError(f"There is no {self.noun} {name[:100]!r}. {suggest(name, self._homes)}")

    def find(self, name: str) -> Any:
        """The part of this name, imported."""
        home = self.home(name)
        try:
            found = resolve_name(home)
        except (ImportError, AttributeError, ValueError) as error:
            raise GazedError(f"Cannot load the {self.noun} {name!r}: {error}.") from error
        if not self.is_one(found):
            raise GazedError(f"{home}, offered as {name!r}, is not a {self.noun} for gazed.")
        return found
