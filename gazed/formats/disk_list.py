"""What grows with a recording's length, kept out of memory."""

import tempfile
from collections.abc import Iterator


class DiskList:
    """A list of byte strings in a file without a name, which no kind of exit leaves behind."""

    def __init__(self) -> None:
        self._file, self._ends = tempfile.TemporaryFile(), [0]  # noqa: SIM115

    def append(self, part: bytes) -> None:
        self._file.seek(self._ends[-1])
        self._ends.append(self._ends[-1] + self._file.write(part))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def parts(self, first: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """The parts from number `first`, and before `stop`."""
        for number in range(len(self))[first:stop]:
            self._file.seek(start := self._ends[number])
            yield self._file.read(self._ends[number + 1] - start)
