"""What a restart cannot know is a standing problem, until someone settles it."""

import os

import pytest

from gazed.analysis.schedule import Schedule
from gazed.formats.recording import Recording
from simulation.virtual import VirtualDaemon


@pytest.fixture
def daemon(tmp_path):
    daemon = VirtualDaemon(tmp_path, rate_hz=50)
    daemon.look(0.5, 0.5, 0.2)
    return daemon


def restart(daemon, late=False):
    daemon.crash()
    if late:
        (running,) = daemon.config.storage.directory.glob("active/*.running")
        os.utime(running, (0, 0))
    daemon.t += 2
    daemon.start()
    daemon.look(0.5, 0.5, 0.2)


def problems(daemon):
    return " ".join(daemon.ask("status")["problems"])


def warnings(path):
    return " ".join(Recording(path).warnings)


def test_the_person_is_in_question_in_every_file_until_confirmed(daemon):
    restart(daemon)
    daemon.calibrate()
    assert "p01 still sits there" in problems(daemon)
    first = daemon.ask("status")["recording"]
    daemon.ask("record", task="other")
    daemon.look(0.5, 0.5, 0.2)
    second = daemon.finish()
    assert "nobody confirmed that p01" in warnings(first)
    assert warnings(second) == warnings(first)


@pytest.mark.parametrize("keys", [{"cmd": "confirm"}, {"cmd": "participant", "label": "p01"}])
def test_confirming_clears_the_problem_back_to_the_restart(daemon, keys):
    restart(daemon)
    daemon.ask(keys["cmd"], **keys)
    assert (problems(daemon), warnings(daemon.finish())) == ("", "")


def test_confirming_keeps_the_mapper_and_the_trial(daemon):
    mapper = daemon.calibrate()["mapper"]
    daemon.ask("trial", id=1)
    restart(daemon)
    daemon.ask("confirm")
    status = daemon.ask("status")
    assert (status["mapper"], status["trial"]["id"], status["person_problem"]) == (mapper, 1, None)


def test_another_person_leaves_the_time_before_in_question(daemon):
    finish = daemon.record_across_people()
    restart(daemon)
    daemon.ask("participant", label="p02")
    daemon.look(0.5, 0.5, 0.2)
    assert problems(daemon) == ""
    assert "nobody confirmed that p01" in warnings(finish())


def test_a_trial_across_a_crash_is_cut_since_its_end_may_have_been_missed(daemon):
    finish = daemon.record_across_people()
    daemon.ask("trial", id=1)
    daemon.look(0.5, 0.5, 0.2)
    restart(daemon)
    end = daemon.ask("end_trial")["t"]
    (trial,) = Schedule(Recording(finish())).trials
    assert (trial.end, trial.cut) == (end, True)


@pytest.mark.parametrize("on", [True, False])
def test_a_recording_that_a_crash_ended_is_a_problem_until_record(daemon, on):
    restart(daemon, late=True)
    restart(daemon)
    assert "nothing is being recorded" in problems(daemon)
    for reply in (daemon.ask("trial", id=1), daemon.ask("mark", text="go")):
        assert "nothing is being recorded" in reply["warning"]
    daemon.ask("record", on=on)
    assert problems(daemon) == ""


def test_a_late_restart_is_no_problem_if_nothing_was_being_recorded(daemon):
    daemon.finish()
    restart(daemon, late=True)
    assert problems(daemon) == ""


def test_a_trial_from_before_a_reboot_is_not_taken_to_lie_ahead(daemon):
    daemon.ask("trial", id=1)
    daemon.crash()
    daemon.t = 20.0
    daemon.start()
    assert daemon.ask("report")["trial"] is None


def test_a_file_that_runs_across_a_late_restart_warns_of_its_person(daemon):
    finish = daemon.record_across_people()
    restart(daemon, late=True)
    daemon.ask("trial", id=1)
    daemon.look(0.5, 0.5, 0.2)
    assert "nobody confirmed that p01" in warnings(finish())


@pytest.mark.parametrize("late", [False, True])
def test_both_files_are_named_and_the_task_is_kept(daemon, late):
    mapper = daemon.calibrate()["mapper"]
    restart(daemon, late=late)
    if late:
        assert daemon.ask("activity")["files"] == []
        daemon.ask("use", id=mapper)
        daemon.ask("record")
    assert daemon.ask("status")["participant"] == {"label": "p01", "task": "reading"}
    second = daemon.finish()
    files = [(file["path"], file["crashed"]) for file in daemon.ask("activity")["files"]]
    assert files == [(str(daemon.path), True), (str(second), False)]
