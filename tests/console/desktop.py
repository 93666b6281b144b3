"""An X display with Chromium and a keyboard, and an eye that sees only its pixels."""

import asyncio
import json
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.request import urlopen

import aiohttp
import numpy as np

from simulation.rig import free_port, is_served, until
from tests.console.pages import CHROMIUM, OFFLINE

WIDTH, HEIGHT = 800, 640
GLANCE_S = 0.05
TEXT = """new Promise((resolve) => setTimeout(resolve, 200)).then(() =>
    document.body.innerText + document.body.lastElementChild.shadowRoot?.lastChild.innerText)"""


class Desktop(ExitStack):
    """`look_at` is called again and again with the place of whatever is pure black."""

    def __init__(self, folder, look_at):
        super().__init__()
        self._folder, self._look_at = folder, look_at
        self._eye, self._tired = threading.Thread(target=self._watch), threading.Event()

    def __enter__(self):
        screen = ["-screen", "0", f"{WIDTH}x{HEIGHT}x24", "-fbdir", self._folder]
        server = self._start("Xvfb", "-displayfd", "1", "-nocursor", "-nolisten", "tcp", *screen)
        self.env = os.environ | {"DISPLAY": f":{int(server.stdout.readline())}"}
        self._start("openbox", "--sm-disable", "--startup", "echo", env=self.env).stdout.readline()
        self._start_browser()
        pixels = np.memmap(self._folder / "Xvfb_screen0", np.uint8, "r")[-4 * WIDTH * HEIGHT :]
        self._pixels = np.asarray(pixels).view(np.uint32).reshape(HEIGHT, WIDTH)
        self._eye.start()
        self.callback(self.stop_watching)
        return self

    def stop_watching(self):
        self._tired.set()
        self._eye.join()

    def open(self, url):
        self.run(f"location = {json.dumps(url)}")

    def run(self, script):
        """As if from a click. Playwright cannot do this: it keeps full screen inside the tab."""
        # A thread, since Playwright's loop may be running in this one.
        with ThreadPoolExecutor() as thread:
            return thread.submit(asyncio.run, self._evaluate(script)).result()

    def shows(self, words):
        until(lambda: words in (self.run(TEXT) or ""), f"the page to say {words!r}")

    async def _evaluate(self, script):
        keys = {"expression": script, "userGesture": True, "awaitPromise": True}
        async with aiohttp.ClientSession() as web, web.ws_connect(self._tab) as line:
            await line.send_json({"id": 1, "method": "Runtime.evaluate", "params": keys})
            return (await line.receive_json()).get("result", {}).get("result", {}).get("value")

    def press(self, key):
        """On the keyboard, so that the browser has its own use of it. A click gives the focus."""
        click = ["mousemove", "40", str(HEIGHT - 60), "click", "1"]
        subprocess.run(["xdotool", *click, "key", key], env=self.env, check=True)

    def target(self):
        rows, columns = np.divmod(np.flatnonzero(self._pixels & 0xFFFFFF == 0), WIDTH)
        if len(rows):
            return (columns.mean() + 0.5) / WIDTH, (rows.mean() + 0.5) / HEIGHT
        return None

    def _start(self, *command, **options):
        quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        process = self.enter_context(subprocess.Popen(command, **quiet, **options))
        self.callback(process.terminate)
        return process

    def _start_browser(self):
        profile, port = f"--user-data-dir={self._folder / 'profile'}", free_port()
        options = [*OFFLINE, "--no-sandbox", "--test-type", f"--remote-debugging-port={port}"]
        self._start(CHROMIUM, *options, profile, "about:blank", env=self.env)

        def tabs():
            with urlopen(f"http://127.0.0.1:{port}/json") as listed:
                return [tab for tab in json.load(listed) if tab["type"] == "page"]

        self._tab = until(lambda: is_served(port) and tabs(), "Chromium")[0]["webSocketDebuggerUrl"]

    def _watch(self):
        while not self._tired.wait(GLANCE_S):
            if place := self.target():
                self._look_at(*place)
