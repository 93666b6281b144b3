"""Calibration data from simulated trackers, whose truth is known."""

import numpy as np

from gazed import calibrate
from gazed.geometry.angles import error_deg
from gazed.geometry.screen import Screen

SCREEN = Screen(size_mm=(370, 295), size_px=(1280, 1024), distance_mm=500)
DEGREE = np.radians(1) * SCREEN.distance_mm / np.array(SCREEN.size_mm)


def grid(columns, rows, edge=0.1):
    lines = np.linspace(edge, 1 - edge, columns), np.linspace(edge, 1 - edge, rows)
    return np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, 2)


NINE = grid(3, 3)
MIDDLE = (0.5, 0.5)
FIVE = NINE[::2]
THIRTEEN = np.vstack([NINE, grid(2, 2, 0.3)])
UNSEEN = grid(6, 5, 0.15)


def curved(gaze):
    x, y = np.asarray(gaze).T
    return np.column_stack([1048 + 2000 * x + 150 * y * y, 1248 + 1600 * y + 100 * x * y])


def flat(gaze):
    return np.asarray(gaze) @ [[-0.3, 0.05], [0.02, 0.2]] + 5


def exactly_quadratic(gaze):
    """The tracker for which a quadratic mapper is the truth."""
    eye = goal = np.asarray(gaze) - 0.5
    for _ in range(30):
        u, v = eye.T
        eye = goal - np.column_stack([0.12 * v * v + 0.08 * u * v, 0.15 * u * u - 0.1 * v * v])
    return eye


def eyeball(gaze):
    """The pupil's centre in a camera 35 mm away and 30° below the line of sight."""
    ray = np.column_stack([(gaze - 0.5) * SCREEN.size_mm, np.full(len(gaze), SCREEN.distance_mm)])
    x, y, z = 10.5 * ray.T / np.linalg.norm(ray, axis=1)
    cos, sin = np.cos(np.radians(30)), np.sin(np.radians(30))
    return 600 * np.column_stack([x, y * cos - z * sin]) / (35 - y * sin - z * cos)[:, None]


def both(gaze):
    return np.hstack([curved(gaze), flat(gaze)])


def fixate(targets, tracker=curved, *, looks=None, start=0.0, miss_deg=0.05, rows=30, seed=0):
    """(t, eye, target): a window of 1 s every 2 s, with the eye at `looks` if they are given."""
    rng, targets = np.random.default_rng(seed), np.atleast_2d(targets)
    looks = np.atleast_2d(targets if looks is None else looks)
    looks = looks + rng.normal(0, miss_deg, targets.shape) * DEGREE
    gaze = np.repeat(looks, rows, axis=0) + rng.normal(0, 0.05, (rows * len(looks), 2)) * DEGREE
    t = start + (2 * np.arange(len(targets))[:, None] + np.arange(rows) / rows).ravel()
    return t, tracker(gaze), np.repeat(targets, rows, axis=0)


def error_of(calibration, tracker=curved):
    return error_deg(SCREEN, calibration.predict(tracker(UNSEEN)), UNSEEN).mean()


def moved(by):
    """The tracker after a slip; 50 counts are about a degree."""
    return lambda gaze: curved(gaze) + by


def fit(kind="auto", tracker=curved):
    return calibrate(*fixate(THIRTEEN, tracker), screen=SCREEN, mapper=kind, seconds=0)
