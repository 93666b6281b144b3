import pytest

from gazed import lsl
from gazed.errors import GazedError


@pytest.mark.parametrize(
    "text",
    [
        None,
        "# mine\n[lab]\n",
        "[log]\nlevel = 1\nlevel = 2\n",
        "[multicast]\nResolveScope = Machine\n",
        "[multicast]\nResolveScope = machine ; x\n",
    ],
)
def test_settings_that_liblsl_would_skip_are_refused(tmp_path, monkeypatch, text):
    if text:
        (tmp_path / "lsl.cfg").write_text(text)
    with monkeypatch.context() as patch, pytest.raises(GazedError, match="broadcast"):
        patch.setenv("LSLAPICFG", str(tmp_path / "lsl.cfg"))
        lsl.load.__wrapped__()


def test_now_is_the_lsl_clock():
    pylsl = lsl.load()
    assert lsl.now() <= pylsl.local_clock() <= lsl.now()
