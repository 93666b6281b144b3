"""An X display with Chromium, a mouse and a keyboard, and an eye that sees only its pixels."""

import asyncio
import json
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.request import urlopen

import aiohttp
import cv2
import numpy as np

from simulation.rig import OFFLINE, free_port, is_served, until
from tests.console.pages import CHROMIUM, require

GLANCE_S = 0.04
TARGET_WIDTHS_PX = range(7, 80)
CROSS_HAIR = np.ones((9, 9), np.uint8)
"""Wide enough to bridge the white cross between a target's black quarters."""
TEXT = """new Promise((resolve) => setTimeout(resolve, 100)).then(() => [
    document.body,
    ...[...document.querySelectorAll("div")].map((div) => div.shadowRoot?.querySelector("main")),
].filter((part) => part && !part.hidden).map((part) => part.innerText).join())"""
PLACE = """(() => {
    const element = document.querySelector(%s);
    element.scrollIntoView({ block: "nearest" });
    const { x, y, width, height } = element.getBoundingClientRect();
    const border = (outerWidth - innerWidth) / 2;
    const top = screenY + outerHeight - innerHeight - border;
    return [screenX + border + x + width / 2, top + y + height / 2];
})()"""


def find_target(pixels):
    """The centre of a round, pure black thing, in fractions of the display, or None."""
    black = (pixels & 0xFFFFFF == 0).view(np.uint8)
    if not black.any():
        return None
    joined = cv2.dilate(black, CROSS_HAIR)
    outlines, _ = cv2.findContours(joined, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for left, top, width, height in map(cv2.boundingRect, outlines):
        if width - len(CROSS_HAIR) + 1 not in TARGET_WIDTHS_PX:
            continue
        ys, xs = np.nonzero(black[top : top + height, left : left + width])
        if not len(xs):
            continue
        across, down = np.ptp(xs) + 1, np.ptp(ys) + 1
        reach = np.hypot(xs - xs.mean(), ys - ys.mean()).max()
        if abs(across - down) <= 2 and reach < 0.6 * across:
            x, y = left + xs.mean() + 0.5, top + ys.mean() + 0.5
            return x / pixels.shape[1], y / pixels.shape[0]
    return None


class Tab:
    """Playwright cannot stand in: it keeps full screen inside the tab, and no tab is hidden."""

    def __init__(self, desktop, address):
        self._desktop, self._address = desktop, address

    def open(self, url):
        """Returns once the last page has gone, and the keyboard has left the address bar."""
        self.send("Page.navigate", url=url)
        self.front()

    def run(self, script):
        """As if from a click."""
        reply = self.send(
            "Runtime.evaluate",
            expression=script,
            userGesture=True,
            awaitPromise=True,
            returnByValue=True,
        )
        return reply.get("result", {}).get("value")

    def text(self):
        return self.run(TEXT) or ""

    def shows(self, words):
        until(lambda: words in self.text(), f"the page to say {words!r}")

    def click(self, selector):
        """With the mouse, so whatever lies over the element takes the click."""
        x, y = until(lambda: self.run(PLACE % json.dumps(selector)), selector)
        self._desktop.xdotool("mousemove", round(x), round(y), "click", 1)

    def front(self):
        self.send("Page.bringToFront")

    def close(self):
        self.send("Page.close")

    def send(self, method, **keys):
        """A command of the DevTools protocol."""
        # A thread, since Playwright's loop may be running in this one.
        with ThreadPoolExecutor() as thread:
            return thread.submit(asyncio.run, self._send(method, keys)).result()

    async def _send(self, method, keys):
        async with aiohttp.ClientSession() as web, web.ws_connect(self._address) as line:
            await line.send_json({"id": 1, "method": method, "params": keys})
            return (await line.receive_json()).get("result", {})


class Desktop(ExitStack):
    """`look_at` is called again and again with the place where a target is drawn."""

    def __init__(self, folder, look_at, size=(800, 640)):
        super().__init__()
        self._folder, self._look_at, self.size = folder, look_at, size
        self._eye, self._tired = threading.Thread(target=self._watch), threading.Event()

    def __enter__(self):
        for program in (CHROMIUM or "chromium", "Xvfb", "openbox", "xdotool"):
            require(shutil.which(program), program)
        try:
            self._start_display()
            self._start_browser()
        except BaseException:
            self.close()
            raise
        self._eye.start()
        self.callback(self.stop_watching)
        return self

    def stop_watching(self):
        self._tired.set()
        self._eye.join()

    def new_tab(self, url, window=False):
        """Opens it in front, in the same window or in a new one."""
        name = self.tab.send("Target.createTarget", url=url, newWindow=window)["targetId"]
        return Tab(self, f"ws://127.0.0.1:{self._port}/devtools/page/{name}")

    def press(self, *keys):
        """On the keyboard, so that the browser has its own use of them."""
        self.xdotool("key", *keys)

    def xdotool(self, *words):
        command = ["xdotool", *map(str, words)]
        return subprocess.check_output(command, env=self.env, text=True).strip()

    def target(self):
        return find_target(self._pixels.copy())

    def picture(self, path):
        cv2.imwrite(str(path), self._pixels[..., None].view(np.uint8)[..., :3])

    def _start(self, *command, **options):
        quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        process = self.enter_context(subprocess.Popen(command, **quiet, **options))
        self.callback(process.terminate)
        return process

    def _start_display(self):
        width, height = self.size
        screen = ["-screen", "0", f"{width}x{height}x24", "-fbdir", self._folder]
        server = self._start("Xvfb", "-displayfd", "1", "-nocursor", "-nolisten", "tcp", *screen)
        self.env = os.environ | {"DISPLAY": f":{int(server.stdout.readline())}"}
        self._start("openbox", "--sm-disable", "--startup", "echo", env=self.env).stdout.readline()
        pixels = np.memmap(self._folder / "Xvfb_screen0", np.uint8, "r")[-4 * width * height :]
        self._pixels = np.asarray(pixels).view(np.uint32).reshape(height, width)

    def _start_browser(self):
        profile, port = f"--user-data-dir={self._folder / 'profile'}", free_port()
        options = [*OFFLINE, "--no-sandbox", "--test-type", f"--remote-debugging-port={port}"]
        self._start(CHROMIUM, *options, "--start-maximized", profile, "about:blank", env=self.env)

        def tabs():
            with urlopen(f"http://127.0.0.1:{port}/json") as listed:
                return [tab for tab in json.load(listed) if tab["type"] == "page"]

        first, *_ = until(lambda: is_served(port) and tabs(), "Chromium")
        self._port, self.tab = port, Tab(self, first["webSocketDebuggerUrl"])

    def _watch(self):
        while not self._tired.wait(GLANCE_S):
            if place := self.target():
                self._look_at(*place)
