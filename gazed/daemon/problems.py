"""What is wrong right now: shown in `status`, and logged without flooding the journal."""

import logging
import math

from gazed.lsl import now

QUIET_S = 60.0
LINES_PER_QUIET = 5

log = logging.getLogger("gazed")


class Problems:
    """At most one sentence for each part of the daemon."""

    def __init__(self) -> None:
        self._current: dict[str, str] = {}

    def set(self, part: str, sentence: str | None) -> None:
        if sentence == self._current.get(part):
            return
        if sentence is None:
            del self._current[part]
            log.info("The %s is back to normal.", part, extra={"part": part})
        else:
            self._current[part] = sentence
            log.warning("%s", sentence, extra={"part": part})

    def get(self, part: str) -> str | None:
        return self._current.get(part)

    def by_part(self) -> dict[str, str]:
        return dict(self._current)


class Throttle(logging.Filter):
    """Passes a few lines a minute from each place in the code, and counts the rest."""

    def __init__(self) -> None:
        super().__init__()
        self._bursts: dict[object, tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = (record.pathname, record.lineno, getattr(record, "part", None))
        began, count = self._bursts.get(place, (-math.inf, 0))
        if now() - began > QUIET_S:
            if count > LINES_PER_QUIET:
                record.msg = f"{record.msg} ({count - LINES_PER_QUIET} like it were not logged.)"
            began, count = now(), 0
        self._bursts[place] = (began, count + 1)
        return count < LINES_PER_QUIET
