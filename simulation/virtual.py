"""A participant and an experiment for the daemon's real core, in virtual time."""

import asyncio
import json
from pathlib import Path

import numpy as np

from gazed.config import config_from
from gazed.daemon.virtual import Audience, InlineWorker, VirtualCore
from gazed.outputs.recorder import Recorder
from gazed.samples import Sample
from simulation.rig import GRID, SCREEN

CROSS = [*GRID[1::2], GRID[4]]


def make_config(folder, lsl=None, calibration=None, tables=None, **source):
    source = {"device": "simulated", "rate_hz": 100, "median_samples": 2, "pupil_unit": ""} | source
    tables = {"source": source, "screen": SCREEN, "storage": {"directory": "."}} | (tables or {})
    return config_from(tables | {"lsl": lsl or {}, "calibration": calibration or {}}, folder)


class Subscriber(Audience):
    """Keeps what is published."""

    def __init__(self):
        self.fast, self.smooth, self.messages = [], [], []

    def gaze(self, topic, start, messages):
        getattr(self, topic.removeprefix("gaze.")).extend(messages)

    def message(self, topic, body):
        self.messages.append(body | {"topic": topic})

    def clear(self):
        for kept in (self.fast, self.smooth, self.messages):
            kept.clear()


class _InlineWorker(InlineWorker):
    """A job waits while `free` is clear, as it would for a worker that is busy."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.free = asyncio.Event()
        self.free.set()

    async def do(self, job):
        await self.free.wait()
        return await super().do(job)


class VirtualDaemon(VirtualCore):
    """It records from the start, unless `record` is false.

    The signal is 1000 times the screen position, scaled by `gain` about the centre and moved by
    `shift`. `shut` has the eyes that are closed. With `apart`, two eyes are read in turn.
    With the setting `gaze`, the signal is in the screen's pixels.
    """

    def __init__(
        self, folder, label="p01", task="reading", apart=False, record=True, noise=1.0, **settings
    ):
        self.shift, self.gain, self.shut = np.zeros(2), 1.0, ()
        self._apart, self._noise, self._random = apart, noise, np.random.default_rng(0)
        self._listener = None
        super().__init__(make_config(folder, **settings), Subscriber(), 500.0, _InlineWorker)
        self.gaze = self.published.fast
        if label:
            self.ask("participant", label=label, task=task)
        self.path = Path(self.ask("record")["recording"]) if record else None

    def start(self):
        self.epoch = 0
        super().start()
        if self._listener:
            self.listen(self._listener)

    def crash(self):
        """What was on its way to the disk gets there, and nothing else happens."""
        for task in asyncio.all_tasks(self.loop):
            task.cancel()
        self.run()
        self.core._crash_state._disk.shutdown()
        for recorder in set(self.core.hub.sinks) - {self._listener}:
            recorder.close()
            recorder.wait(60)

    def send(self, cmd, /, **keys):
        """The reply, which stays empty while the command waits."""
        reply = {}
        self.run(self.dispatcher.request, json.dumps({"cmd": cmd, **keys}).encode(), reply.update)
        return reply

    def ask(self, cmd, /, **keys):
        reply = self.send(cmd, **keys)
        assert reply.get("ok"), reply
        return reply

    def marker(self, *channels):
        self.run(self.dispatcher.marker, list(channels), self.t)

    def about(self, topic):
        return [message for message in self.published.messages if message["topic"] == topic]

    def look(self, x, y, seconds):
        """Returns the times and the signal."""
        source, rows = self.config.source, []
        eyes = range(len(source.eyes))
        place = 0.5 + self.gain * (np.array([x, y]) - 0.5) + self.shift
        signal = np.hstack(
            [np.full(2, np.nan) if n in self.shut else 1000 * (place + n) for n in eyes]
        )
        if source.gaze:
            signal = np.where(
                np.isnan(signal), np.nan, np.tile(place * SCREEN["size_px"], len(eyes))
            )
        pupil = (3.0, 4.0)[: len(eyes)] if source.pupil_unit else ()
        noise = self._random.normal(0, self._noise, (round(seconds * source.rate_hz), len(signal)))
        for eye in (signal + noise).tolist():
            self.t += 1 / source.rate_hz
            # The second eye's reading is the older, and so comes late.
            for age_s, index in [(0, 0), (0.002, 1)] if self._apart else [(0, -1)]:
                sample = Sample(self.t - age_s, tuple(eye), 1.0, pupil, index, self.epoch)
                self.core.hub.samples([sample])
            if len(rows) % 10 == 9:
                self.run(self.core.tick)
            rows.append((self.t, *eye))
        self.run()
        return np.array(rows)

    def state(self, x=0.5, y=0.5):
        self.look(x, y, 0.1)
        return self.gaze[-1].state

    def collect(self, cmd="calibrate", points=GRID, latency_s=0.0, **keys):
        """Targets of two seconds each. Until `latency_s`, the eye is elsewhere."""
        self.look(0.5, 0.5, 0.1)
        self.ask(cmd, **keys)
        for x, y in points:
            self.ask("target", x=x, y=y)
            self.look(*self._random.random(2), latency_s)
            self.look(x, y, 2 - latency_s)
        return self.ask("finish", wait=True)

    def calibrate(self, **options):
        return self.collect("calibrate", **options)

    def validate(self, points=CROSS):
        return self.collect("validate", points)

    def fixate(self, cmd, x=0.5, y=0.5, instead=None, seconds=0.5, **keys):
        """Sends `target`, `anchor` or `check` for a fixation that has just happened."""
        start = self.t + 1e-6
        self.look(*instead or (x, y), seconds)
        return self.send(cmd, x=x, y=y, start=start, end=self.t, **keys)

    def record_across_people(self):
        """One file for all that the outlets send, as LabRecorder makes. Returns what ends it."""
        self._listener = recorder = Recorder(self.config.setup(), "gazed")
        recorder.open(self.config.storage.directory / "lab", None, None, None, insist=False)
        self.listen(recorder)

        def finish():
            recorder.close()
            recorder.wait(60)
            return recorder.path

        return finish

    def finish(self):
        """Ends the recording, and returns its path."""
        return Path(self.ask("record", on=False)["recording"])
