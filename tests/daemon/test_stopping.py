"""`gazed reload` and `gazed stop`, and who may send them."""

import aiohttp
import pytest
import pyxdf

from gazed.client import Refused
from gazed.config import LslSettings
from gazed.errors import GazedError
from simulation.rig import PATIENCE_S, Daemon, Stimulus, free_port, gazed, is_served, until


def test_reload_says_what_became_of_the_file_and_a_stop_is_no_crash(tmp_path):
    with Daemon(tmp_path) as daemon:
        daemon.configure(calibration={"window_ms": [100, 200]}, source={"rate_hz": 500})
        said = gazed("reload", "--address", daemon.control).stdout
        assert said.strip() == "Reloaded. Restart gazed to apply the change to [source] rate_hz."
        daemon.configure(calibration={"window_ms": "soon"})
        with pytest.raises(Refused, match="old configuration stays"):
            daemon.client.request("reload")
        with pytest.raises(Refused, match="takes no keys"):
            daemon.client.request("stop", t=daemon.client.now() + 60)
        assert daemon.client.status()["window_ms"] == [100, 200]

        daemon.client.participant("ann")
        daemon.client.record()
        assert gazed("stop", "--address", daemon.control).returncode == 0
        (recording,) = tmp_path.glob("state/recordings/*")
        assert all("footer" in stream for stream in pyxdf.load_xdf(recording)[0])
        assert not list(tmp_path.glob("state/active/*.running"))
        assert daemon.process.wait(PATIENCE_S) == 0


async def test_with_keys_only_their_holders_can_stop_it_and_never_a_marker_or_a_page(tmp_path):
    assert gazed("keys", tmp_path / "keys").returncode == 0
    keys, stimulus, port = tmp_path / "keys/for-client", Stimulus(), free_port()
    console = f"127.0.0.1:{port}"
    sections = {"zmq": {"keys": "keys"}, "console": {"address": console}}
    with Daemon(tmp_path, keys=keys, lsl={"markers": stimulus.name}, **sections) as daemon:
        errors = daemon.client.subscribe("command.error")
        assert "ask for keys" in gazed("stop", "--address", daemon.control).stderr
        until(lambda: is_served(port))
        async with aiohttp.ClientSession() as web, web.ws_connect(f"ws://{console}/ws") as page:
            for cmd in ("stop", "reload"):
                stimulus.wait().mark(cmd)
                assert f"Run `gazed {cmd}`" in errors.get(PATIENCE_S)[1]["error"]
                await page.send_json({"cmd": cmd})
                assert f"Run `gazed {cmd}`" in (await page.receive_json())["error"]
            await page.send_json({"cmd": "subscribe", "topics": ["gaze.smooth"]})
            while (await page.receive_json(timeout=PATIENCE_S)).get("topic") != "gaze.smooth":
                pass
        assert daemon.client.request("stop") == {"ok": True, "problem": None}
        assert daemon.process.wait(PATIENCE_S) == 0
    assert "Reloaded" not in daemon.log


def test_no_marker_can_be_mapped_to_a_stop():
    with pytest.raises(GazedError, match="not taken from a marker"):
        LslSettings(commands={"end": {"cmd": "stop"}})
