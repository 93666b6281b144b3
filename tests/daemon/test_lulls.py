import asyncio

import pytest

from gazed.daemon import lulls
from gazed.daemon.lulls import PASSAGE_S, Lulls


class Tracker:
    """Has been read at some times, in milliseconds."""

    def __init__(self, reads_ms):
        self.progress = asyncio.Event()
        self.lulls = Lulls(lambda: self.ms / 1000, self.progress)
        for ms in reads_ms:
            self.read(ms)

    def read(self, ms):
        self.ms = ms
        self.lulls.note_read()
        self.progress.set()

    async def start_waiting(self, ms):
        self.ms = ms
        waiting = asyncio.create_task(self.lulls.wait())
        await asyncio.sleep(0)
        return waiting


@pytest.fixture
def slept(monkeypatch):
    monkeypatch.setattr(lulls.time, "sleep", (seconds := []).append)
    return seconds


@pytest.mark.parametrize(
    ("reads_ms", "now_ms"),
    [([], 5), ([0], 1), ([0, 2], 2.3), ([0, 16], 25), ([0, 2], 50), ([0, 0.5], 0.55)],
    ids=["no read", "one read", "just read", "slow tracker", "silent tracker", "no lulls"],
)
async def test_work_begins_at_once_where_waiting_gains_nothing(reads_ms, now_ms, slept):
    waiting = await Tracker(reads_ms).start_waiting(now_ms)
    assert waiting.done() and not slept


@pytest.mark.parametrize("now_ms", [3, 4.5], ids=["due", "overdue"])
async def test_work_waits_for_a_read_that_is_near_and_lets_its_gaze_pass(now_ms, slept):
    tracker = Tracker([0, 2])
    waiting = await tracker.start_waiting(now_ms)
    assert not waiting.done()
    tracker.read(4.6)
    await waiting
    assert slept == [pytest.approx(PASSAGE_S)]


async def test_a_read_that_never_comes_holds_nothing_up(slept):
    await (await Tracker([0, 2]).start_waiting(3))
    assert not slept
