"""How each kind of tracker sees the eye, with its noise, curvature and drift."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import RectBivariateSpline

from gazed.samples import Sample, packed_glints
from gazed.vision.head_tracker import HeadTracker
from simulation import lit_eye, pursuers, worn

RATE_HZ = 25
SAMPLE_NOISE_DEG = 0.05
FIXATION_NOISE_DEG = (0.1, 0.4)
DRIFT_DEG = (0.15, 0.9)
"""A random walk's step in a minute. Both ranges lie about what the real webcam recordings show."""
MIDDLE = np.array([0.5, 0.5])


def log_uniform(random, least, most):
    return np.exp(random.uniform(np.log(least), np.log(most)))


class Tracker:
    """`offset_deg` and `gain` say how the signal has changed since the session began."""

    screen = None

    def __init__(self, random):
        self.offset_deg = np.zeros(2)
        self.gain = np.ones(2)
        self.degree = np.radians(1) * self.screen.distance_mm / np.array(self.screen.size_mm)
        """In screens, across and down."""
        self._noise_deg = log_uniform(random, *FIXATION_NOISE_DEG)
        self._drift_deg = log_uniform(random, *DRIFT_DEG)
        self._creep_deg = random.normal(0, self._drift_deg / 2, 2)
        self.source = {}
        """Keys of [source]."""
        self.tables = {}
        """Further tables of the configuration."""

    def drift(self, seconds, random):
        minutes = seconds / 60
        self.offset_deg += random.normal(0, self._drift_deg * np.sqrt(minutes), 2)
        self.offset_deg += self._creep_deg * minutes

    def start(self):
        """Forgets whatever lives in the daemon's processes."""

    def send(self, daemon, times, place, random):
        """Gives the daemon the samples of one fixation."""
        raise NotImplementedError

    def _errors_deg(self, count, random):
        """Returns each sample's error. Most of it lasts for the fixation."""
        lasting = self.offset_deg + random.normal(0, self._noise_deg, 2)
        return lasting + random.normal(0, SAMPLE_NOISE_DEG, (count, 2))


def _deliver(daemon, samples):
    daemon.t = samples[-1].t
    daemon.core.hub.samples(samples)


class _Sensor:
    """A curved response. A slip moves its signal, which is no even shift on the screen."""

    def __init__(self, response, degree):
        # A table of it is far quicker than tracing rays for each fixation.
        lines = np.linspace(-0.5, 1.5, 25)
        places = np.dstack(np.meshgrid(lines, lines, indexing="ij"))
        table = response(places.reshape(-1, 2)).reshape(places.shape)
        self._channels = [RectBivariateSpline(lines, lines, table[..., n]) for n in range(2)]
        self._middle = self._response(MIDDLE)
        beside = [self._response(place) for place in MIDDLE + np.diag(degree)]
        self._per_deg = np.array(beside) - self._middle

    def _response(self, place):
        return np.array([channel.ev(*place) for channel in self._channels])

    def signal(self, place, gain, errors_deg):
        usual = self._response(place) - self._middle
        return self._middle + gain * usual + errors_deg @ self._per_deg


class Headset(Tracker):
    """Cameras or photodiodes on one eye or both, with the head on a rest."""

    screen = pursuers.SCREEN

    def __init__(self, random):
        super().__init__(random)
        kind = random.choice([pursuers.head_camera, pursuers.glasses, pursuers.limbus])
        eyes = ["right", "left"] if random.random() < 0.2 else ["right"]
        self._sensors = [_Sensor(kind(random), self.degree) for _ in eyes]
        self.source = {"eyes": eyes}

    def send(self, daemon, times, place, random):
        signals = [
            sensor.signal(place, self.gain, self._errors_deg(len(times), random))
            for sensor in self._sensors
        ]
        rows = zip(times.tolist(), np.hstack(signals).tolist(), strict=True)
        _deliver(daemon, [Sample(t, tuple(eye), epoch=daemon.epoch) for t, eye in rows])


class RemoteCamera(Tracker):
    """A camera under the screen, with one, two or four lamps. The head sways about `seat_mm`."""

    screen = replace(lit_eye.SCREEN, size_mm=(400, 225), size_px=(1920, 1080))
    """Small enough that a lamp below it is still reflected when the eye looks at its top."""
    SWAY_MM = 2
    PIXELS_PER_DEG = 0.65
    """How far the pupil moves against the reflections."""

    def __init__(self, random):
        super().__init__(random)
        self.eye = lit_eye.LitEye(lit_eye.LAMPS[random.choice([1, 2, 4])])
        self.seat_mm = np.zeros(3)
        self.source = {"glints": True}

    def send(self, daemon, times, place, random):
        self.eye.head = self.seat_mm + random.normal(0, self.SWAY_MM, 3)
        scale = self.gain * self.screen.size_mm / lit_eye.SCREEN.size_mm
        pupil, spots = self.eye.points(*(MIDDLE + scale * (place - MIDDLE)))
        errors_px = self.PIXELS_PER_DEG * self._errors_deg(len(times), random)
        pupils = np.add((pupil.real, pupil.imag), errors_px)
        glints = np.array(packed_glints(spots))
        glints = glints + random.normal(0, self.eye.noise_px, (len(times), len(glints)))
        rows = zip(times.tolist(), pupils.tolist(), glints.tolist(), strict=True)
        samples = [
            Sample(t, tuple(eye), epoch=daemon.epoch, glints=tuple(seen)) for t, eye, seen in rows
        ]
        _deliver(daemon, samples)


class TaggedHeadset(Tracker):
    """A headset whose scene camera follows four tags, as the head slowly turns and sways."""

    screen = worn.DISPLAY
    SAMPLES_PER_FRAME = 4
    FOCAL_PX = 700
    CORNER_NOISE_PX = 0.1

    def __init__(self, random):
        super().__init__(random)
        self.tags = dict(worn.LAYOUT)
        """Where they really are."""
        self.hidden = set()
        self.tables = {"scene": worn.SCENE, "screen": {"tags": worn.TAGS}}
        self.start()

    def start(self):
        self._follow = HeadTracker(self.screen, self.FOCAL_PX)

    def send(self, daemon, times, place, random):
        errors = np.radians(self._errors_deg(len(times), random))
        samples = []
        for t, error in zip(times.tolist(), errors, strict=True):
            ray = self._head(t) @ [*worn.SIZE_MM * place, 1]
            eye = 1000 * (self.gain * ray[:2] / np.linalg.norm(ray) + error)
            samples.append(Sample(t, tuple(eye.tolist()), epoch=daemon.epoch))
        for first in range(0, len(samples), self.SAMPLES_PER_FRAME):
            self._film(daemon, samples[first].t, random)
            _deliver(daemon, samples[first : first + self.SAMPLES_PER_FRAME])

    @staticmethod
    def _head(t):
        return worn.restless(t / 10)

    def _film(self, daemon, t, random):
        head, noise = self._head(t), self.CORNER_NOISE_PX / self.FOCAL_PX
        seen = {
            number: worn.directions(head, corners) + random.normal(0, noise, (4, 2))
            for number, corners in self.tags.items()
            if number not in self.hidden
        }
        tags = daemon.core.tags
        tags.take(self._follow(t, seen, tags.layout))


TRACKERS = {"headset": Headset, "lamps": RemoteCamera, "tags": TaggedHeadset}
