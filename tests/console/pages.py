"""What the console's tests share."""

import json
import os
import shutil
import subprocess

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from simulation.rig import GAZED, GRID, QUICK_PARTICIPANT, Daemon, free_port, is_served, until

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HEADLESS = shutil.which("chromium-headless-shell") or CHROMIUM
"""The shell builds no browser window around each page, and so takes far less CPU time."""
DESK = (1280, 800)
TOKEN = "0123456789abcdef"
FIVE = GRID[::2]


class Lab(Daemon):
    """A daemon whose console is listening at `url`."""

    def __init__(self, folder, source=None, console=None, **sections):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        console = {"address": f"127.0.0.1:{self.port}"} | (console or {})
        source = source or QUICK_PARTICIPANT | {"rate_hz": 100, "median_samples": 10}
        super().__init__(folder, source, console=console, **sections)

    def __enter__(self):
        super().__enter__()
        until(lambda: is_served(self.port), "the console")
        return self

    def collect(self, cmd="calibrate", points=FIVE, looks_at=lambda x, y: (x, y)):
        """A run by another program, in which the eye may be elsewhere. Returns its result."""
        self.client.request(cmd)
        for x, y in points:
            start, end = self.fixate(*looks_at(x, y), seconds=0.1)
            self.client.target(x, y, start=start, end=end)
        return self.client.finish()

    def collecting(self):
        return self.client.status()["collecting"]


def sent_by(page, cmd):
    """A list that grows with each such command that the page sends from its next connection on."""
    sent = []

    def note(text):
        if (keys := json.loads(text))["cmd"] == cmd:
            sent.append(keys)

    page.on("websocket", lambda socket: socket.on("framesent", note))
    page.reload()
    return sent


def button(page, name):
    return page.get_by_role("button", name=name)


def order(console, name):
    """Starts a run from the console, and cuts the participant's reading short."""
    console.get_by_role("button", name=name).first.click()
    button(console, "Begin").click()


def says(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text)


def next_is(console, name):
    expect(console.locator("#steps .primary")).to_have_text(name)


def calibrating(lab, *options):
    """The command, with `echo` for a browser."""
    command = [GAZED, "calibrate", "--address", lab.control, *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, text=True, env=os.environ | {"BROWSER": "echo"}, **pipes)


def require(found, name):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")


def picture(page):
    return cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
