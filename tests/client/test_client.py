import asyncio
import gc
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gazed
from gazed.client import NoAnswer, Refused, blocking, wire
from simulation.rig import PATIENCE_S, Daemon, free_port, until


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("client")) as daemon:
        daemon.calibrate()
        yield daemon


def test_an_off_centre_target_is_right_in_every_unit(daemon):
    gaze = daemon.gaze_at(0.25, 0.75)
    assert daemon.client.to_px(gaze) == pytest.approx((320, 768), abs=20)
    assert daemon.client.to_deg(gaze) == pytest.approx((-10.5, 8.4), abs=0.6)
    assert daemon.client.to_px(gaze._replace(x=None, y=None)) is None


def test_any_position_converts_both_ways(daemon):
    tracker = daemon.client
    assert tracker.to_px(0.25, 0.75) == tracker.to_px({"x": 0.25, "y": 0.75}) == (320, 768)
    assert tracker.from_px(np.array([320, 768])) == (0.25, 0.75)
    assert tracker.from_deg(tracker.to_deg([0.25, 0.75])) == pytest.approx((0.25, 0.75))


async def test_both_clients_wait_for_a_fixation_and_run_a_trial(daemon):
    tracker, dot = daemon.client, {"name": "dot", "circle": np.array([0.3, 0.6, 2])}
    crossings = tracker.subscribe("event.area")
    daemon.fixate(0.8, 0.2)
    assert tracker.wait_for_fixation(0.3, 0.6, hold_s=0.05, timeout_s=0.2) is None
    tracker.trial(np.int64(3), [dot], condition="valid")
    assert crossings.get(PATIENCE_S)[1]["trial"] == 3  # The simulated eye looks around.
    tracker.show(0.3, 0.6)
    held = tracker.wait_for_fixation(0.3, 0.6, timeout_s=PATIENCE_S)
    assert tracker.check(0.3, 0.6, *held)["passed"]
    async with gazed.AsyncClient(daemon.control, None, PATIENCE_S) as other:
        assert (await other.wait_for_fixation(0.3, 0.6, 2, 0.1, PATIENCE_S)).start > held.end
        assert await other.wait_for_fixation(0.9, 0.9, timeout_s=0.1) is None
        assert (await other.end_trial(rt=float("nan")))["ok"]


def test_after_a_stall_latest_is_the_newest_and_drain_has_all(daemon):
    with gazed.Client(daemon.control, "gaze.fast") as stalled:
        since = stalled.now()
        daemon.next_gaze(since + 2)
        assert stalled.latest(PATIENCE_S).t > since + 1.5
        gaze = stalled.drain()
    assert gaze[0].t < since
    assert set(np.diff([each.seq for each in gaze])) == {1}
    assert len(gaze) > 1500


def test_a_sample_past_its_age_is_lost(daemon):
    assert daemon.client.latest(max_age_s=0)[2:5] == (None, None, "lost")


@pytest.fixture
def clock(monkeypatch):
    """The clients' clock, as on another machine."""
    true_clock, clock = wire.local_clock, SimpleNamespace(behind_s=5000)
    for module in (wire, blocking):
        monkeypatch.setattr(module, "local_clock", lambda: true_clock() - clock.behind_s)
    return clock


def test_a_client_on_another_clock_finds_the_offset(daemon, clock):
    with gazed.Client(daemon.control) as remote:
        assert remote.clock_offset_s == pytest.approx(5000, abs=0.5)
        until(lambda: remote.latest().state == "ok")


def test_latest_follows_the_other_clock_and_never_waits_for_a_paused_daemon(daemon, clock):
    with gazed.Client(daemon.control) as remote:
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            clock.behind_s -= 2 * wire.RESYNC_S  # Its offset is now both wrong and due.
            assert {remote.latest().state for _ in range(100)} == {"lost"}
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        until(lambda: remote.latest().state == "ok")
        assert remote.clock_offset_s == pytest.approx(clock.behind_s, abs=0.1)


def test_a_wrong_address_times_out_with_the_cause(daemon):
    for address in (daemon.publish, f"127.0.0.1:{free_port()}"):
        with pytest.raises(NoAnswer, match="`control` address"):
            gazed.Client(address, timeout_s=0.2)


def test_numpy_numbers_are_sent_as_numbers(daemon):
    assert daemon.client.show(np.float32(0.5), np.int64(1))["ok"]


async def test_the_asyncio_client_answers_each_task_in_its_own_time(daemon):
    async with gazed.AsyncClient(daemon.control, timeout_s=PATIENCE_S) as tracker:
        markers = await tracker.subscribe("marker")
        await tracker.show(0.5, 0.5)
        check = asyncio.create_task(
            tracker.check(0.5, 0.5, tracker.now() + 0.3, tracker.now() + 0.6)
        )
        await asyncio.gather(*(tracker.mark(str(n)) for n in range(20)))
        assert [(await markers.get())[1]["text"] for _ in range(20)] == list(map(str, range(20)))
        assert (await check)["passed"]
        assert tracker.latest(PATIENCE_S).x == pytest.approx(0.5, abs=0.02)
        assert tracker.drain()
        with pytest.raises(Refused, match="pixels"):
            await tracker.target(640, 512)
    with pytest.raises(NoAnswer):
        async with gazed.AsyncClient(daemon.publish, timeout_s=0.2):
            pass


async def test_a_closed_async_client_leaves_later_sockets_alone(daemon):
    for _ in range(20):
        async with gazed.AsyncClient(daemon.control) as old:
            news = await old.subscribe("marker")
        with gazed.Client(daemon.control) as new:
            with pytest.raises(gazed.GazedError, match="closed"):
                news.drain()
            del old, news
            gc.collect()
            assert new.status()["ok"]
            assert new.latest(PATIENCE_S).mapper


def test_the_client_needs_only_pyzmq_and_msgpack():
    code = "import gazed, sys; gazed.Client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "msgspec", "asyncio", "pylsl", "termios"} & set(loaded)
