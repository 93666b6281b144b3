"""The names that an experiment gave its own values.

What a column is called depends on the other names, so a study decides that once for all its files.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class OwnNames:
    variables: frozenset[str] = frozenset()
    twice: frozenset[str] = frozenset()
    """The variables that some trial has at its start and at its end."""
    area_keys: frozenset[str] = frozenset()

    def __or__(self, other: "OwnNames") -> "OwnNames":
        return OwnNames(
            self.variables | other.variables,
            self.twice | other.twice,
            self.area_keys | other.area_keys,
        )

    def at_end(self) -> dict[str, str]:
        """What each of `twice` is called where it ends a trial: NAME_end."""
        renamed: dict[str, str] = {}
        for name in sorted(self.twice):
            free = name
            while free in self.variables or free in renamed.values():
                free += "_end"
            renamed[name] = free
        return renamed

    def all_variables(self) -> frozenset[str]:
        """The variables, with those that `at_end` adds."""
        return self.variables.union(self.at_end().values())
