"""What a child process promises. The daemon's tests kill them, and it."""

import os
import platform
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gazed.errors import GazedError
from gazed.runtime.processes import Child, ChildDied
from gazed.runtime.system import IDLE
from simulation.rig import GAZED, Daemon, until


def echo():
    told = None
    while told != "stop":
        told = yield told


def long_and_short():
    yield from (bytes(size) for size in (1, 1 << 20, 0, 2))


async def test_calls_errors_and_a_death():
    async with Child("test", IDLE, computes=True) as child:
        assert await child.call("builtins:bytes", big := os.urandom(3 << 20)) == big
        assert await child.call("os:nice", 0) == IDLE
        with pytest.raises(GazedError, match="test process failed: ValueError"):
            await child.call("builtins:int", "one")
        for number in (signal.SIGINT, signal.SIGHUP):
            await child.call("signal:raise_signal", number)
        with pytest.raises(ChildDied):
            await child.call("os:_exit", 1)
        await child.ended()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux is told")
async def test_idle_work_keeps_to_one_core():
    async with Child("test", IDLE) as idle, Child("test", 5) as other:
        assert len(await idle.call("os:sched_getaffinity", 0)) == 1
        assert await other.call("os:sched_getaffinity", 0) == os.sched_getaffinity(0)


def slice_ns(pid):
    return int(re.search(r"se\.slice *: *(\d+)", Path(f"/proc/{pid}/sched").read_text())[1])


def has_own_slices():
    release = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    is_known = platform.machine() in ("x86_64", "aarch64")
    return is_known and release >= (6, 12) and Path("/proc/self/sched").exists()


@pytest.mark.skipif(not has_own_slices(), reason="it takes Linux 6.12")
async def test_work_that_can_wait_has_the_longest_time_slice():
    async with Child("test", 5) as child:
        assert slice_ns(await child.call("os:getpid")) == 100_000_000


async def test_a_generator_hears_what_it_is_told():
    async with Child("test") as child:
        child_said = child.iterate("tests.runtime.test_processes:echo")
        assert await anext(child_said) is None
        child.tell("this")
        child.tell("stop")
        assert [word async for word in child_said if word] == ["this"]


async def test_a_feed_passes_on_each_item_and_the_takers_failure():
    async with Child("test") as child:
        items = []
        await child.feed(items.append, "tests.runtime.test_processes:long_and_short")
        assert items == list(long_and_short())
        with pytest.raises(TypeError):
            await child.feed(abs, "tests.runtime.test_processes:echo")


@pytest.mark.parametrize("command", [[GAZED], [sys.executable, "-m", "gazed"]])
def test_nothing_is_imported_from_the_working_directory(tmp_path, command):
    (tmp_path / "multiprocessing.py").write_text("open('imported', 'w').close()")
    daemon = Daemon(tmp_path)
    environment = os.environ | {"PYTHONSAFEPATH": ""}
    with subprocess.Popen([*command, "run", "lab.toml"], cwd=tmp_path, env=environment) as process:
        daemon.process = process
        try:
            until(lambda: "worker" in daemon.children())
        finally:
            process.terminate()
    assert not (tmp_path / "imported").exists()
