import pytest

from gazed.client import GazeSample
from gazed.client.holding import Hold
from gazed.errors import GazedError
from gazed.geometry.screen import Screen

SCREEN = Screen((370, 295), (1280, 1024), 500)
ON, OFF = [0.52], [0.6]


@pytest.mark.parametrize(
    ("xs", "wanted"),
    [
        pytest.param(OFF * 10 + ON * 40, (10, 40), id="steady"),
        pytest.param((ON * 9 + OFF) * 5, (0, 30), id="stray samples"),
        pytest.param(ON * 20 + OFF * 5 + ON * 40, (25, 55), id="a glance away"),
        pytest.param(ON * 20 + [None] * 15 + ON * 40, (35, 65), id="a blink"),
        pytest.param((ON + OFF) * 100, None, id="half off"),
        pytest.param(ON * 25 + OFF * 100, None, id="too short"),
    ],
)
def test_a_hold(xs, wanted):
    hold = Hold(SCREEN, 0.5, 0.5, 2, 0.295)
    samples = (GazeSample(n / 100, n, x, 0.5, "doubtful", 1, "m") for n, x in enumerate(xs))
    held = next(filter(None, map(hold.push, samples)), None)
    assert (held and (round(100 * held.start), round(100 * held.end))) == wanted


def test_pixels_are_refused():
    with pytest.raises(GazedError, match="not pixels"):
        Hold(SCREEN, 640, 512, 2, 0.3)
