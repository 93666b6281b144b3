"""Simulated people who follow a moving target, seen through five kinds of tracker.

None of these trackers is exactly the eyeball formula that the symbolic mapper may start from.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from gazed.calibration.paths import path
from gazed.geometry.angles import Floats, error_deg
from gazed.geometry.screen import Screen

Tracker = Callable[[Floats], Floats]

SCREEN = Screen(size_mm=(480, 300), size_px=(1920, 1200), distance_mm=650)
LATTICE = np.array(list(product(np.linspace(0.1, 0.9, 9), np.linspace(0.1, 0.9, 6))))
SCREEN_DEG = np.array([40.0, 26.0])
_TICK_HZ = 1000


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _optical_axis(rng: np.random.Generator) -> Tracker:
    """The eye is neither where the screen's geometry says, nor looking along its optical axis."""
    seat_mm = rng.normal(0, 30, 3) - (0, 0, SCREEN.distance_mm)
    kappa = Rotation.from_rotvec(rng.normal(0, 3, 3), degrees=True)

    def axis(gaze: Floats) -> Floats:
        on_screen = np.column_stack([(gaze - 0.5) * SCREEN.size_mm, np.zeros(len(gaze))])
        return kappa.apply(_unit(on_screen - seat_mm))

    return axis


def head_camera(rng: np.random.Generator) -> Tracker:
    """The pupil's centre, refracted by the cornea, in a near camera with a distorting lens."""
    axis, lens = _optical_axis(rng), rng.uniform(-0.6, 0.2)
    turn = Rotation.from_euler("xyz", rng.uniform((15, -30, -20), (40, 30, 20)), degrees=True)
    camera = np.array([*rng.normal(0, 3, 2), rng.uniform(30, 45)])

    def features(gaze: Floats) -> Floats:
        forward = turn.apply(axis(gaze))
        cornea, pupil = 5.5 * forward, 9.7 * forward
        normal = forward
        for _ in range(40):  # Snell's law, by iteration on the point where the ray leaves the eye
            surface = cornea + 7.8 * normal
            bend = _unit(camera - surface) - 1.336 * _unit(surface - pupil)
            normal = _unit(normal + 0.25 * (bend - normal * (bend * normal).sum(axis=1)[:, None]))
        image = (surface - camera)[:, :2] / (camera - surface)[:, 2:]
        return 200 + 500 * image * (1 + lens * (image**2).sum(axis=1, keepdims=True))

    return features


def glasses(rng: np.random.Generator) -> Tracker:
    """A head camera that looks through a progressive lens: a smooth warp of about a degree."""
    camera, waves, phases = head_camera(rng), rng.normal(0, 4, (2, 4)), rng.uniform(0, 7, 4)
    depths = rng.normal(0, 0.012, (4, 2))
    return lambda gaze: camera(gaze + np.sin(gaze @ waves + phases) @ depths)


def glint(rng: np.random.Generator) -> Tracker:
    """Pupil minus corneal reflection from below the screen; the cornea flattens off its apex."""
    axis, flattening = _optical_axis(rng), rng.uniform(0.2, 0.6)
    turn = Rotation.from_euler("x", rng.uniform(15, 25), degrees=True)

    def features(gaze: Floats) -> Floats:
        offset = turn.apply(axis(gaze))[:, :2]
        return 40 * offset * (1 - flattening * (offset**2).sum(axis=1, keepdims=True))

    return features


def limbus(rng: np.random.Generator) -> Tracker:
    """Photodiodes that saturate off their centre, with crosstalk between the axes."""
    axis, centre, gain = _optical_axis(rng), rng.normal(0, 0.05, 2), rng.uniform(1.5, 2.5, 2)
    mixing, shading = np.eye(2) + rng.normal(0, 0.1, (2, 2)), rng.normal(0, 0.15, 2)

    def features(gaze: Floats) -> Floats:
        sensed = np.tanh(gain * (axis(gaze)[:, :2] - centre))
        return 2048 + 1000 * (sensed * (1 + shading * sensed[:, ::-1])) @ mixing

    return features


def irregular(rng: np.random.Generator) -> Tracker:
    """No real device: a sensor with a sensitive band and an exponential response, which neither an
    eyeball nor a quartic describes, so that a search has something to find.
    """
    steepness, band, growth = rng.uniform((6, 0.35, 1), (10, 0.65, 2.5))

    def features(gaze: Floats) -> Floats:
        x, y = gaze.T
        across = 0.12 * np.tanh(steepness * (x - band)) + 0.6 * x + 0.05 * y
        return np.column_stack([across, np.exp(growth * y) * (1 + 0.2 * x)])

    return features


TRACKERS = {
    "head camera": head_camera,
    "glasses": glasses,
    "glint": glint,
    "limbus": limbus,
    "irregular": irregular,
}


@dataclass(frozen=True)
class Session:
    """A recording and its truth. `astray` marks the samples taken in a lapse."""

    t: Floats
    eye: Floats
    target: Floats
    tracker: Tracker
    lag_s: float
    astray: Floats

    @property
    def samples(self) -> tuple[Floats, Floats, Floats]:
        return self.t, self.eye, self.target

    def error_deg(self, predict: Tracker) -> float:
        """The mean error over the 9 × 6 lattice of Hassoumi et al.; 90° where there is no gaze."""
        with np.errstate(all="ignore"):
            misses = error_deg(SCREEN, predict(self.tracker(LATTICE)), LATTICE)
        return float(np.nan_to_num(misses, nan=90).mean())


def _smooth_noise(rng: np.random.Generator, ticks: int, width_s: float) -> Floats:
    noise = gaussian_filter1d(rng.normal(size=(ticks // 20 + 1, 2)), width_s * 50, axis=0)
    return _at(np.arange(ticks) / 20, np.arange(len(noise)), noise / noise.std(axis=0))


def _at(times: Floats, known: Floats, signal: Floats) -> Floats:
    return np.column_stack([np.interp(times, known, axis) for axis in signal.T])


def _pursued(rng: np.random.Generator, goal: Floats, gain: float) -> Floats:
    """The eye falls behind, and a saccade catches up once or twice a second."""
    saccades = np.r_[0, np.cumsum(rng.integers(400, 1000, len(goal) // 400 + 1))]
    latest = saccades[np.searchsorted(saccades, np.arange(len(goal)), side="right") - 1]
    return goal - gaussian_filter1d((1 - gain) * (goal - goal[latest]), 6, axis=0)


def session(
    seed: int,
    tracker: str = "head camera",
    shape: str = "lissajous",
    seconds: float = 20,
    rate_hz: float = 120,
    lapses: int = 2,
    gain: float = 0.92,
) -> Session:
    """`shape` is one of gazed's paths, or "vor": a head that turns at will, at full gain, with
    the target found in 30 Hz video, with jitter, missed frames and false detections.
    """
    rng = np.random.default_rng(seed)
    features = TRACKERS[tracker](rng)
    ticks = np.arange(round(seconds * _TICK_HZ)) / _TICK_HZ
    t = np.arange(0, seconds, 1 / rate_hz)
    if shape == "vor":
        true_path = 0.5 + 0.45 * np.tanh(0.8 * _smooth_noise(rng, len(ticks), 0.5))
        lag_s, gain = rng.uniform(-0.05, 0.05), 1
        frames = np.arange(0, seconds, 1 / 30)
        found = _at(frames, ticks, true_path) + rng.normal(0, 0.002, (len(frames), 2))
        false = rng.random(len(frames)) < 0.02
        found[false] = rng.random((false.sum(), 2))
        seen = rng.random(len(frames)) > 0.1
        target = _at(t, frames[seen], found[seen])
        for start in rng.uniform(0, seconds, 3):
            target[abs(t - start) < 0.3] = np.nan
    else:
        true_path = path(shape, seconds, _TICK_HZ, SCREEN.size_mm[0] / SCREEN.size_mm[1])
        lag_s, target = rng.uniform(0.02, 0.12), _at(t, ticks, true_path)

    gaze = _pursued(rng, _at(ticks - lag_s, ticks, true_path), gain)
    gaze = _at(t, ticks, gaze + 0.2 / SCREEN_DEG * _smooth_noise(rng, len(ticks), 0.15))
    astray = np.zeros(len(t), bool)
    for start in rng.uniform(0, seconds - 1, lapses):
        lapse = (t >= start) & (t < start + rng.uniform(0.4, 1.2))
        gaze[lapse] = gaze[lapse][0] if rng.random() < 0.5 else rng.random(2)
        astray |= lapse
    gaze += rng.normal(0, 0.1, gaze.shape) / SCREEN_DEG
    blinks = np.abs(t[:, None] - rng.uniform(0, seconds, round(seconds / 5))).min(axis=1)
    gaze[:, 1] += np.interp(blinks, (0.06, 0.13), (0.15, 0))
    eye = np.where(blinks[:, None] < 0.06, np.nan, features(gaze))
    return Session(t, eye, target, features, lag_s, astray)
