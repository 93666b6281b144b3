"""What a display needs of the session, so that it keeps nothing itself."""

import pytest

from simulation.virtual import CROSS, VirtualDaemon


def test_activity_is_the_present_persons_and_markers_push_nothing_out(tmp_path):
    daemon = VirtualDaemon(tmp_path, record=False)
    daemon.calibrate(points=CROSS)
    daemon.ask("record")
    for number in range(150):
        daemon.ask("mark", text=f"{number}")
    path = str(daemon.finish())
    daemon.ask("mark", text="late")
    entries = daemon.ask("activity")["entries"]
    assert "calibration.result" in [entry["topic"] for entry in entries]
    marks = [(e["text"], e["recorded"]) for e in entries if e["topic"] == "marker"]
    assert (len(marks), marks[-2:]) == (100, [("149", True), ("late", False)])
    assert daemon.ask("status")["activity"] == entries[-1]["n"]
    daemon.ask("participant", label="p02")
    after = daemon.ask("activity")
    assert [entry["why"] for entry in after["entries"]] == ["a new participant"]
    assert after["recordings"] == [path]


def test_activity_has_the_bound_on_either_side_of_an_anchor(tmp_path):
    daemon = VirtualDaemon(tmp_path, record=False)
    daemon.calibrate(points=CROSS)
    daemon.t += 120
    daemon.fixate("anchor")
    (_, uncalibrated), _, (t, before_deg), (same_t, after_deg) = daemon.ask("activity")["bounds"]
    assert (uncalibrated, same_t) == (None, t)
    assert before_deg > after_deg == pytest.approx(daemon.ask("status")["bound_deg"])
    daemon.fixate("anchor")
    daemon.ask("participant", label="p02")
    assert daemon.ask("activity")["bounds"] == []


def test_whose_mapper_can_be_restored_and_why_it_is_doubted(tmp_path):
    daemon = VirtualDaemon(tmp_path, record=False)
    mapper = daemon.calibrate(points=CROSS)["mapper"]
    daemon.stop()
    daemon.start()
    for label, own in (("p02", False), ("p01", True)):
        daemon.ask("participant", label=label)
        assert daemon.ask("status")["restorable_for"] == {"label": "p01", "own": own}
    daemon.ask("use", id=mapper)
    assert daemon.ask("status")["doubt"]["cause"] == "restart"


def test_only_what_is_shown_can_be_redone(tmp_path):
    daemon = VirtualDaemon(tmp_path, record=False)
    first = daemon.calibrate(points=CROSS)["mapper"]
    daemon.calibrate(points=CROSS)
    assert daemon.ask("report")["redoable"] == "calibration"
    daemon.validate()
    assert daemon.ask("report")["redoable"] == "validation"
    daemon.ask("use", id=first)
    assert daemon.ask("report")["redoable"] is None


def test_the_files_are_the_persons_own_and_say_whether_they_are_empty(tmp_path):
    daemon = VirtualDaemon(tmp_path)
    empty = str(daemon.finish())
    daemon.ask("record")
    daemon.look(0.5, 0.5, 0.1)
    full = str(daemon.finish())
    files = daemon.ask("activity")["files"]
    assert [(file["path"], file["has_samples"]) for file in files] == [(empty, False), (full, True)]
    daemon.ask("record")
    daemon.ask("participant", label="p02")
    assert daemon.ask("activity")["files"] == []


def test_each_fit_is_listed_as_it_was_last_used(tmp_path):
    daemon = VirtualDaemon(tmp_path, record=False)
    daemon.calibrate()
    corrected = daemon.fixate("anchor", for_pupil=True)
    assert daemon.ask("activity")["entries"][-1]["for_pupil"]
    assert not daemon.fixate("anchor")["for_pupil"]
    daemon.ask("undo")
    refit = daemon.ask("use", mapper="linear")
    rows = [row for row in daemon.ask("mappers")["mappers"] if row["last_used"]]
    assert [row["id"] for row in rows] == [corrected["mapper"], refit["mapper"]]
    assert all(row["corrected"] for row in rows)


def test_a_miss_is_to_be_mended_at_its_place(tmp_path):
    daemon = VirtualDaemon(tmp_path, record=False)
    daemon.calibrate()
    daemon.fixate("check", 0.2, 0.8, instead=(0.25, 0.8))
    widened = daemon.ask("status")["widened"]
    assert (widened["cause"], widened["mend"], widened["place"]) == ("miss", "check", (0.2, 0.8))
