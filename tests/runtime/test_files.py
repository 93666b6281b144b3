import pytest

from gazed.runtime.files import creating, write_whole


def test_a_file_is_absent_until_it_is_whole(tmp_path):
    path = tmp_path / "samples.csv"
    with creating(path) as file:
        file.write(b"a part")
        file.flush()
        assert not path.exists()
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"a part")


def test_an_interruption_leaves_the_old_file(tmp_path):
    def interrupted():
        with creating(path) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    write_whole(path := tmp_path / "a", b"old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    with pytest.raises(FileExistsError):
        write_whole(path, b"new", overwrite=False)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
