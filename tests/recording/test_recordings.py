"""`gazed.read`."""

import shutil
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from gazed import GazedError, read
from gazed.recording.refit import recording as refit

PINNED = Path(__file__).parents[1] / "formats" / "format-2"


def test_a_file_a_folder_and_a_list_are_read(tmp_path):
    for name in ("b.XDF", "a.xdf", ".draft.xdf"):
        shutil.copy(PINNED / "session.xdf", tmp_path / name)
    assert [file.path.name for file in read(tmp_path).files] == ["a.xdf", "b.XDF"]
    assert [file.path.name for file in read(str(tmp_path / "a.xdf")).files] == ["a.xdf"]
    both = read([tmp_path / "b.XDF", tmp_path])
    assert [file.path.name for file in both.files] == ["b.XDF", "a.xdf"]


def test_a_refit_is_a_new_object():
    live = read(PINNED / "session.xdf")
    refitted = live.refit("linear")
    assert list(refitted.files[0].mapper_ids.values()) == ["refit-1"]
    assert "refit-1" not in live.files[0].mapper_ids.values()


def test_a_refit_keeps_to_one_thread_and_then_leaves_the_callers_as_they_were(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info()}

    monkeypatch.setattr(refit, "Refitted", lambda file, **_: during.append(threads()) or file)
    during = []
    with threadpool_limits(2):
        before = threads()
        read(PINNED / "session.xdf").refit()
        assert (during, threads()) == ([{1}], before)


@pytest.mark.parametrize("source", [[], "absent.xdf", PINNED / "anchored.json"])
def test_what_is_no_recording_is_refused(source):
    with pytest.raises(GazedError):
        read(source)
