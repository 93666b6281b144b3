"""What the files of a study learn from each other."""

import pytest

from gazed import read
from simulation.virtual import VirtualDaemon

pytestmark = pytest.mark.filterwarnings("ignore:.*(has no trials|was restarted)")

SLIP = 0.15


@pytest.fixture
def daemon(tmp_path):
    daemon = VirtualDaemon(tmp_path, gaze={"unit": "px"}, rate_hz=50)
    yield daemon
    daemon.stop()


def trial(daemon, name, at_end=None, **keys):
    daemon.ask("trial", id=name, **keys)
    daemon.look(0.4, 0.4, 0.3)
    daemon.ask("end_trial", **at_end or {})


def slip_unseen(daemon):
    daemon.fixate("check")
    trial(daemon, "good")
    daemon.fixate("check")
    daemon.shift[0] = SLIP
    trial(daemon, "off")


def miss_twice(daemon):
    daemon.fixate("anchor", 0.5, 0.5)
    daemon.fixate("anchor", 0.3, 0.3)


def doubted(data):
    return [row["trial"] for row in data.trials().iter_rows(named=True) if row["doubtful"]]


def next_task(daemon):
    daemon.ask("record", task="search")


def same_person_again(daemon):
    daemon.ask("participant", label="p01", task="search")


def crash(daemon):
    daemon.crash()
    daemon.t += 1
    daemon.start()


def two_tasks_on(daemon):
    daemon.ask("record", task="rest")
    daemon.look(0.5, 0.5, 0.3)
    next_task(daemon)


@pytest.mark.parametrize("between", [next_task, same_person_again, crash, two_tasks_on])
def test_a_miss_counts_back_into_an_earlier_file(daemon, between):
    slip_unseen(daemon)
    between(daemon)
    miss_twice(daemon)
    folder = daemon.finish().parent
    assert doubted(read(sorted(folder.iterdir(), reverse=True))) == ["off"]
    assert doubted(read(daemon.path)) == []


def test_it_does_so_in_a_refit_and_for_a_failed_validation(daemon):
    slip_unseen(daemon)
    next_task(daemon)
    assert not daemon.validate()["passed"]
    (member, _) = read([daemon.path, daemon.finish()]).refit().members
    measures = member.measures()
    good, off = (measures.doubtful(each.start, each.end) for each in measures.design.trials)
    assert (measures.recording.is_refitted, good, off) == (True, 0, 1)


def test_one_miss_in_each_file_is_a_miss_that_was_seen_twice(daemon):
    slip_unseen(daemon)
    daemon.ask("freeze")
    daemon.fixate("check")
    next_task(daemon)
    trial(daemon, "between")
    daemon.fixate("check")
    assert doubted(read([daemon.path, daemon.finish()])) == ["off", "between"]


def other_person(daemon):
    daemon.ask("participant", label="p02")


def recalibrated(daemon):
    next_task(daemon)
    daemon.ask("recalibrated")


def reboot(daemon):
    daemon.crash()
    daemon.t = 20.0
    daemon.start()
    daemon.t = 600.0


@pytest.mark.parametrize("between", [other_person, recalibrated, reboot])
def test_a_miss_says_nothing_of_another_sitting(daemon, between):
    slip_unseen(daemon)
    between(daemon)
    miss_twice(daemon)
    assert doubted(read(daemon.finish().parent)) == []


def test_a_column_means_the_same_in_every_file(daemon):
    areas = [{"name": "a", "circle": [0.4, 0.4, 2], "colour": "of area"}]
    trial(daemon, 1, {"side": "end"}, side="start", colour="of trial", line="line")
    next_task(daemon)
    trial(daemon, 2, {"side": "end"}, areas=areas, my_line="my_line")
    table = read([daemon.path, daemon.finish()], warn=lambda _: None).trials()
    names = "side", "side_end", "colour", "area_colour", "my_line", "my_my_line"
    assert table.select(names).rows() == [
        ("start", "end", "of trial", None, None, "line"),
        (None, "end", None, "of area", "my_line", None),
    ]
