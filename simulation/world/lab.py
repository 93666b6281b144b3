"""A participant, a tracker and a daemon, and the record of where the eye really was."""

from dataclasses import dataclass

import numpy as np

from simulation.virtual import VirtualDaemon
from simulation.world.trackers import RATE_HZ, TRACKERS

PARTICIPANT = "p01"
LOOK_S = 0.4
AIM_DEG = 0.1
"""How well someone looks at a point that they are told to look at."""


@dataclass(frozen=True)
class Reading:
    """What gazed said of one fixation."""

    place: tuple[float, float]
    doubtful: float
    """The share of its gaze."""
    bound_deg: float | None = None
    trial: int | None = None


@dataclass(frozen=True)
class Look:
    """One fixation, as it really was."""

    start: float
    end: float
    place: tuple[float, float]
    stretch: int
    """Goes up with each misfortune that changes the error."""
    sitting: int
    """Goes up with each interruption, change of person or calibration."""
    calibration: int
    """Which of the participant's calibrations is in use, from 1."""
    reversals: int
    """How often a correction may have been taken back, by `undo` or `use`."""
    uneven: bool
    """The error may differ across the screen, so that one place says little of another."""
    after: str
    """The name of the latest misfortune."""
    trial: int | None
    recording: str
    live: Reading | None


@dataclass(frozen=True)
class KnownFixation:
    """A look at a point, of which gazed was told truly."""

    look: Look
    told_t: float


class Lab:
    """The experiment has habits: where it puts its cross, and what it sends for it."""

    def __init__(self, folder, tracker, seed):
        self.random = np.random.default_rng(seed)
        self.tracker = TRACKERS[tracker](self.random)
        self.cross_is_central = self.random.random() < 0.5
        self.cross_command = "anchor" if self.random.random() < 0.8 else "check"
        self.free_looks, self.known_fixations = [], []
        self.mappers = []
        """The ids of the participant's calibrations."""
        self.stretch = self.sitting = self.calibration = self.reversals = self.trials = 0
        self.uneven = self.tracker.is_warped
        self.misfortune = "nothing"
        self.trial = None
        self.place = (0.5, 0.5)
        tables, settings = self.tracker.tables(), self.tracker.settings()
        self.daemon = VirtualDaemon(folder, PARTICIPANT, tables=tables, **settings)

    def look(self, place, seconds=LOOK_S):
        """Has the eye rest at a place. Returns the look."""
        daemon = self.daemon
        self.place = tuple(map(float, place))
        times = daemon.t + np.arange(1, round(seconds * RATE_HZ) + 1) / RATE_HZ
        daemon.gaze.clear()
        self.tracker.drift(seconds, self.random)
        self.tracker.send(daemon, times, np.array(place), self.random)
        daemon.run(daemon.core.tick)
        return Look(
            start=float(times[0]),
            end=float(times[-1]),
            place=self.place,
            stretch=self.stretch,
            sitting=self.sitting,
            calibration=self.calibration,
            reversals=self.reversals,
            uneven=self.uneven,
            after=self.misfortune,
            trial=self.trial,
            recording=daemon.ask("status")["recording"],
            live=self._live_reading(),
        )

    def _live_reading(self):
        """Returns what `gaze.fast` said. The bound comes later, with the fixation's end."""
        seen = [gaze for gaze in self.daemon.gaze if gaze.x is not None]
        if len(seen) < len(self.daemon.gaze) / 2:
            return None
        place = np.median([(gaze.x, gaze.y) for gaze in seen], axis=0)
        doubtful = sum(gaze.state == "doubtful" for gaze in seen) / len(seen)
        return Reading(tuple(place.tolist()), doubtful)

    def look_at(self, point):
        """Has the eye rest on a point, as nearly as people do. Returns the look."""
        return self.look(point + self.random.normal(0, AIM_DEG, 2) * self.tracker.degree)

    def look_freely(self, place):
        """Has the eye rest at a place that gazed is not told. Only these looks are judged."""
        self.free_looks.append(self.look(place))

    def tell(self, cmd, point, look):
        """Sends an `anchor`, `check` or `target` for a look. Returns the reply."""
        x, y = map(float, point)
        return self.send(cmd, x=x, y=y, start=look.start, end=look.end)

    def vouch(self, look):
        """Notes that gazed has now been told of this look, and truly."""
        self.known_fixations.append(KnownFixation(look, self.daemon.t))

    def send(self, cmd, **keys):
        """Sends a command, and lets time pass until it is answered. It may be refused."""
        reply = self.daemon.send(cmd, **keys)
        while not reply:
            self.look(self.place, 1 / RATE_HZ)
        assert "gazed failed" not in reply.get("error", ""), reply
        if reply.get("accepted") and cmd == "finish":
            self.mappers.append(reply["mapper"])
            self.calibration = len(self.mappers)
        if reply["ok"] and cmd in ("undo", "use"):
            self.reversals += 1
            if "id" in keys:
                self.calibration = self.mappers.index(keys["id"]) + 1
        if cmd in ("participant", "recalibrated"):
            self.calibration = 0
        return reply

    def wait(self, seconds):
        """Lets time pass with no samples, which costs nothing. The drift goes on."""
        self.tracker.drift(seconds, self.random)
        self.daemon.run(self.daemon.core.hub.silent, self.daemon.t + 1 / RATE_HZ)
        self.daemon.t += seconds

    def change_error(self, uneven=False):
        """Notes a misfortune, of which earlier known fixations say nothing."""
        self.stretch += 1
        self.uneven |= uneven

    def close(self):
        self.daemon.stop()
        self.daemon.loop.close()
