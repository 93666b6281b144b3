"""A limit on how fast commands and markers may come."""

from gazed.lsl import now

PER_SECOND = 2000
BURST = 10_000


class RateLimit:
    def __init__(self) -> None:
        self._credit, self._at = float(BURST), now()

    def allows(self) -> bool:
        before, self._at = self._at, now()
        self._credit = min(BURST, self._credit + PER_SECOND * (self._at - before))
        if self._credit < 1:
            return False
        self._credit -= 1
        return True
