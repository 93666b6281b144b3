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
USUAL_PUPIL_MM = 4.0
PUPIL_UNREST_MM = 0.12
PUPIL_NOISE_MM = 0.03
PUPIL_SHIFT_DEG_PER_MM = 0.4
"""On each axis, as a standard deviation over people."""
CAMERA_PLACE = (0.5, 1.2)
"""The pupil looks smaller as the eye turns from here."""
MIDDLE = np.array([0.5, 0.5])


def log_uniform(random, least, most):
    return np.exp(random.uniform(np.log(least), np.log(most)))


class Tracker:
    """`offset_deg` and `gain` say how the signal has changed since the session began."""

    screen = None
    sees_pupil = True
    is_warped = False
    """Its error comes in patches, of which a fixation elsewhere says nothing."""
    eyes = ("right",)

    def __init__(self, random):
        self.offset_deg = np.zeros(2)
        self.gain = np.ones(2)
        self.pupil_mm = USUAL_PUPIL_MM
        """The size that the screen's brightness calls for."""
        self.degree = np.radians(1) * self.screen.distance_mm / np.array(self.screen.size_mm)
        """In screens, across and down."""
        self._noise_deg = log_uniform(random, *FIXATION_NOISE_DEG)
        self._drift_deg = log_uniform(random, *DRIFT_DEG)
        self._creep_deg = random.normal(0, self._drift_deg / 2, 2)
        self._shift_deg_per_mm = random.normal(0, PUPIL_SHIFT_DEG_PER_MM, 2)

    def settings(self):
        """Returns the keys of [source]."""
        return {
            "rate_hz": RATE_HZ,
            "median_samples": 5,
            "eyes": list(self.eyes),
            "pupil_unit": "mm" if self.sees_pupil else "",
        }

    def tables(self):
        """Returns the configuration's other tables."""
        keys = ("size_mm", "size_px", "distance_mm")
        return {"screen": {key: getattr(self.screen, key) for key in keys}}

    def drift(self, seconds, random):
        minutes = seconds / 60
        self.offset_deg += random.normal(0, self._drift_deg * np.sqrt(minutes), 2)
        self.offset_deg += self._creep_deg * minutes

    def start(self):
        """Forgets whatever lives in the daemon's processes."""

    def send(self, daemon, times, place, random):
        """Gives the daemon the samples of one fixation."""
        error_deg = self.offset_deg.copy()
        sizes = np.empty((len(times), 0))
        if self.sees_pupil:
            pupil_mm = random.normal(self.pupil_mm, PUPIL_UNREST_MM)
            error_deg += self._shift_deg_per_mm * (pupil_mm - USUAL_PUPIL_MM)
            turned = np.radians(self.screen.apart_deg(tuple(place), CAMERA_PLACE))
            shape = len(times), len(self.eyes)
            sizes = random.normal(pupil_mm * np.sqrt(np.cos(turned)), PUPIL_NOISE_MM, shape)
        rows = self._signal(times, place, error_deg, random)
        width = 2 * len(self.eyes)
        samples = [
            Sample(
                t,
                tuple(row[:width]),
                pupil=tuple(size),
                epoch=daemon.epoch,
                glints=tuple(row[width:]),
            )
            for t, row, size in zip(times.tolist(), rows.tolist(), sizes.tolist(), strict=True)
        ]
        self._deliver(daemon, samples, random)

    def _signal(self, times, place, error_deg, random):
        """Returns a row for each time: the eyes, and then any reflections."""
        raise NotImplementedError

    def _noise(self, count, random):
        """Returns each sample's noise in degrees. Most of it lasts for the fixation."""
        return random.normal(0, self._noise_deg, 2) + random.normal(0, SAMPLE_NOISE_DEG, (count, 2))

    def _deliver(self, daemon, samples, random):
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
        self.is_warped = kind is pursuers.glasses
        self.sees_pupil = kind is not pursuers.limbus
        if random.random() < 0.2:
            self.eyes = ("right", "left")
        self._sensors = [_Sensor(kind(random), self.degree) for _ in self.eyes]

    def _signal(self, times, place, error_deg, random):
        signals = [
            sensor.signal(place, self.gain, error_deg + self._noise(len(times), random))
            for sensor in self._sensors
        ]
        return np.hstack(signals)


class GazeTracker(Tracker):
    """It has a calibration of its own, whose error is a smooth field over the screen."""

    screen = pursuers.SCREEN
    is_warped = True
    FIELD_DEG = (0.3, 1.2)
    WAVES = 6

    def __init__(self, random):
        super().__init__(random)
        self.calibrate_itself(random)

    def settings(self):
        return super().settings() | {"gaze": {"unit": "fraction"}}

    def calibrate_itself(self, random):
        self.offset_deg = -self._shift_deg_per_mm * (self.pupil_mm - USUAL_PUPIL_MM)
        self.gain = np.ones(2)
        self._waves = random.normal(0, 3, (2, self.WAVES))
        self._phases = random.uniform(0, 2 * np.pi, self.WAVES)
        depth_deg = log_uniform(random, *self.FIELD_DEG) / np.sqrt(self.WAVES)
        self._depths_deg = random.normal(0, depth_deg, (self.WAVES, 2))

    def _signal(self, times, place, error_deg, random):
        field_deg = np.sin(place @ self._waves + self._phases) @ self._depths_deg
        errors_deg = field_deg + error_deg + self._noise(len(times), random)
        return MIDDLE + self.gain * (place - MIDDLE) + errors_deg * self.degree


class RemoteCamera(Tracker):
    """A camera under the screen, with one, two or four lamps. The head sways about `seat_mm`.

    One lamp cannot show a lean. So it comes with a forehead rest, and gazed is told of that.
    """

    screen = replace(lit_eye.SCREEN, size_mm=(400, 225), size_px=(1920, 1080))
    """Small enough that a lamp below it is still reflected when the eye looks at its top."""
    LAMP_COUNTS = (1, 2, 4)
    SWAY_MM = 2
    PIXELS_PER_DEG = 0.65
    """How far the pupil moves against the reflections."""

    def __init__(self, random):
        super().__init__(random)
        self.eye = lit_eye.LitEye(lit_eye.LAMPS[random.choice(self.LAMP_COUNTS)])
        self.can_lean = len(self.eye.lamps) > 1
        self.seat_mm = np.zeros(3)

    def settings(self):
        rest = {} if self.can_lean else {"lean_mm": 0}
        return super().settings() | {"glints": True} | rest

    def _signal(self, times, place, error_deg, random):
        self.eye.head = self.seat_mm + random.normal(0, self.SWAY_MM, 3)
        scale = self.gain * self.screen.size_mm / lit_eye.SCREEN.size_mm
        pupil, spots = self.eye.points(*(MIDDLE + scale * (place - MIDDLE)))
        errors_px = self.PIXELS_PER_DEG * (error_deg + self._noise(len(times), random))
        pupils = np.add((pupil.real, pupil.imag), errors_px)
        glints = np.array(packed_glints(spots))
        glints = glints + random.normal(0, self.eye.noise_px, (len(times), len(glints)))
        return np.hstack([pupils, glints])


class OneLamp(RemoteCamera):
    """One lamp and no rest. Its depth is unknown throughout, so none of its sessions is clean."""

    LAMP_COUNTS = (1,)

    def __init__(self, random):
        super().__init__(random)
        self.can_lean = True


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
        self.start()

    def tables(self):
        return {"scene": worn.SCENE, "screen": super().tables()["screen"] | {"tags": worn.TAGS}}

    def start(self):
        self._follow = HeadTracker(self.screen, self.FOCAL_PX)

    def _signal(self, times, place, error_deg, random):
        rays = np.array([self._head(t) @ [*worn.SIZE_MM * place, 1] for t in times])
        sines = rays[:, :2] / np.linalg.norm(rays, axis=1, keepdims=True)
        return 1000 * (self.gain * sines + np.radians(error_deg + self._noise(len(times), random)))

    def _deliver(self, daemon, samples, random):
        for first in range(0, len(samples), self.SAMPLES_PER_FRAME):
            self._film(daemon, samples[first].t, random)
            super()._deliver(daemon, samples[first : first + self.SAMPLES_PER_FRAME], random)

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


TRACKERS = {
    "headset": Headset,
    "gaze": GazeTracker,
    "lamps": RemoteCamera,
    "one lamp": OneLamp,
    "tags": TaggedHeadset,
}
