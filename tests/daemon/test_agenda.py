"""A command that is dated ahead applies at its time."""

import pytest

from gazed import read
from simulation.rig import GRID
from simulation.virtual import VirtualDaemon


@pytest.fixture
def daemon(tmp_path):
    daemon = VirtualDaemon(tmp_path, gaze={"unit": "px"}, rate_hz=50)
    yield daemon
    daemon.stop()


def test_anchors_before_a_recalibration_that_was_announced_go_with_it(daemon):
    daemon.shift[0] = 0.03
    t = daemon.t + 3
    assert daemon.ask("recalibrated", t=t) == {"ok": True, "t": t}
    for point in GRID[:4]:
        assert daemon.fixate("anchor", *point)["applied"]
    daemon.look(0.5, 0.5, 1.1)
    daemon.shift[0] = 0
    daemon.look(0.3, 0.5, 0.2)
    assert daemon.gaze[-1].x == pytest.approx(0.3, abs=0.005)


@pytest.mark.parametrize(
    ("cmd", "keys", "field"),
    [("undo", {}, "mapper"), ("freeze", {}, "frozen"), ("record", {"task": "b"}, "recording")],
)
def test_nothing_changes_until_its_time(daemon, cmd, keys, field):
    daemon.fixate("anchor")
    before = daemon.ask("status")[field]
    daemon.ask(cmd, t=daemon.t + 0.5, **keys)
    daemon.look(0.5, 0.5, 0.4)
    assert daemon.ask("status")[field] == before
    daemon.look(0.5, 0.5, 0.2)
    assert daemon.ask("status")[field] != before


def test_each_person_gets_what_is_dated_in_their_time(daemon):
    t = daemon.t + 1
    daemon.ask("participant", label="p02", t=t)
    daemon.ask("trial", id="theirs", t=t + 0.5)
    daemon.ask("mark", text="theirs", t=t + 0.5)
    daemon.ask("trial", id="mine")
    daemon.ask("mark", text="mine")
    daemon.look(0.5, 0.5, 2)
    events = read(daemon.finish().parent).events().iter_rows(named=True)
    own = [(e["participant"], e["text"]) for e in events if e["kind"] in ("trial", "marker")]
    assert own == [("p01", "mine")] * 2 + [("p02", "theirs")] * 2
