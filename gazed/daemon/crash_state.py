"""What a daemon leaves on the disk for the next: its mapper's id, and what a crash needs."""

import os
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec

from gazed.profiles import DeviceFacts
from gazed.runtime.files import make_private_folder, write_whole
from gazed.session.activity import RecordedFile
from gazed.session.state import Session

CRASH_S = 60.0
"""A daemon that starts this soon after the last one's final sign of life carries on from it."""


class Interrupted(msgspec.Struct, frozen=True):
    session: Session
    recording: bool
    """A recording was running, or about to."""
    tracker: DeviceFacts
    broke_off: str | None = None
    """Why an earlier recording is not going on."""
    files: tuple[RecordedFile, ...] = ()
    """The person's recordings."""


class CrashState:
    def __init__(self, path: Path) -> None:
        """`path` has the id. The file beside it exists only while a daemon runs, or crashed."""
        self._path, self._running = path, path.with_name(f"{path.name}.running")
        self._disk = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._latest: Interrupted | None = None
        self._written: Interrupted | None = None
        self.restorable: str | None = None
        self.interrupted: Interrupted | None = None
        """What the last daemon left, if it crashed."""
        self.is_recent = False
        """Whether it crashed so shortly before that its session can go on."""
        with suppress(OSError, UnicodeDecodeError):
            self.restorable = path.read_text("utf-8")[:200] or None
        with suppress(OSError, msgspec.DecodeError):
            self.interrupted = msgspec.json.decode(self._running.read_bytes(), type=Interrupted)
            self.is_recent = abs(time.time() - self._running.stat().st_mtime) < CRASH_S

    def note(self, state: Interrupted) -> None:
        """Call it at each change, and every second as a sign of life."""
        self._latest = state
        if state.session.personal_mapper:
            self.restorable = None
        if self._writing:
            self._writing.cancel()
        self._writing = self._disk.submit(self._write)

    def close(self) -> Future[None]:
        closed = self._disk.submit(self._remove)
        self._disk.shutdown(wait=False)
        return closed

    def _write(self) -> None:
        try:
            if (state := self._latest) is None or state == self._written:
                os.utime(self._running)
                return
            make_private_folder(self._path.parent)
            active = state.session.personal_mapper
            write_whole(self._path, (active.id if active else self.restorable or "").encode())
            write_whole(self._running, msgspec.json.encode(state))
            self._written = state
        except OSError:
            # An outdated word could bring back the wrong person. The disk is reported elsewhere.
            self._written = None
            self._remove()

    def _remove(self) -> None:
        with suppress(OSError):
            self._running.unlink()
