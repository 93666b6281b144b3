"""The figures of docs/methods/accuracy.md: `auto` and anchors against a plain quadratic.

    python -m benchmarks.accuracy [DATA_FOLDER]

Without a folder only the simulation runs. A recording's error is the mean, over its test targets,
of the angle from the median gaze to the target; recordings are summed up by geometric mean. Each
recording is fitted with a prior that was learned from the others only.
"""

import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np
from scipy.stats import gmean, spearmanr

from benchmarks.priors import Recording, Window, joined, learn, read_recordings
from gazed.calibration.device import read_device
from gazed.calibration.fit import Calibration, calibrate
from gazed.calibration.layouts import layout
from gazed.geometry.angles import Floats, error_deg
from gazed.geometry.screen import Screen
from simulation.pursuers import LATTICE, SCREEN, TRACKERS, Tracker

PROFILES = {"vog": "webcam", "jazz": "jazz-novo", "vive": None}
NEVER = sys.maxsize


def miss_deg(screen: Screen, gaze: Floats, window: Window) -> float:
    return float(error_deg(screen, np.median(gaze, axis=0), window.target[0]))


def anchored(calibration: Calibration, windows: list[Window], every: int, astray=False) -> float:
    """Each target is scored before it becomes an anchor. If `astray`, every fourth anchor has the
    samples of another target, as if the participant had looked there.
    """
    misses = []
    for count, window in enumerate(windows, 1):
        misses.append(miss_deg(calibration.screen, calibration.predict(window.eye), window))
        if astray and count % (4 * every) == 2 * every:
            elsewhere = np.resize(windows[count - 2].eye, window.eye.shape)
            calibration = calibration.anchor(window.t, elsewhere, window.target)
        elif count % every == 0:
            calibration = calibration.anchor(*window)
    return float(np.mean(misses))


def offset(calibration: Calibration, windows: list[Window], every: int, astray=False) -> float:
    """One-point correction: each anchor's whole error is taken off from then on."""
    misses, shift = [], 0.0
    for count, window in enumerate(windows, 1):
        gaze = calibration.predict(window.eye)
        misses.append(miss_deg(calibration.screen, gaze + shift, window))
        if astray and count % (4 * every) == 2 * every:
            gaze = calibration.predict(windows[count - 2].eye)
        if count % every == 0:
            shift = window.target[0] - np.median(gaze, axis=0)
    return float(np.mean(misses))


def hindsight(calibration: Calibration, windows: list[Window]) -> float:
    """Every fourth target is an anchor; each is scored with itself left out of the anchors."""
    anchors, misses = windows[3::4], []
    whole = calibration.hindsight(anchors)
    for window in windows:
        others = [anchor for anchor in anchors if anchor is not window]
        model = whole if len(others) == len(anchors) else calibration.hindsight(others)
        misses.append(miss_deg(calibration.screen, model.predict(window.t, window.eye), window))
    return float(np.mean(misses))


def displayed(screen: Screen, target: Floats, among: bool, rng: np.random.Generator) -> Floats:
    """Six places, at least 6° from each other and from the target, which may be one of them."""
    places = target[None]
    while len(places) < 7 - among:
        if error_deg(screen, places, place := rng.uniform(0.05, 0.95, 2)).min() > 6:
            places = np.vstack([places, place])
    return places[1 - among :]


def walk(
    calibration: Calibration,
    windows: list[Window],
    learn: Callable[[Calibration, Window], Calibration],
) -> Floats:
    """Each target's miss and bound, from before it is learnt from."""
    rows = []
    for window in windows:
        miss = miss_deg(calibration.screen, calibration.predict(window.eye), window)
        rows.append((miss, calibration.bound_deg(window.t.mean())))
        calibration = learn(calibration, window)
    return np.array(rows)


def looking(calibration: Calibration, windows: list[Window], seed: int) -> dict[str, Floats]:
    rng = np.random.default_rng(seed)

    def among(share: float, known: bool = False) -> Floats:
        def learn(now: Calibration, window: Window) -> Calibration:
            places = displayed(now.screen, window.target[0], shown := rng.random() < share, rng)
            if known:
                return now.anchor(*window) if shown else now
            return now.anchor_among(window.t, window.eye, places)

        return walk(calibration, windows, learn)

    return {
        "no anchors": among(0, known=True),
        "3 in 4 known": among(0.75, known=True),
        "3 in 4 on an area": among(0.75),
        "none on an area": among(0),
    }


def measure(recording: Recording, device: dict | None) -> tuple[dict[str, float], Calibration]:
    samples, tests = joined(recording.calibration), recording.validation
    plain = calibrate(*samples, screen=recording.screen, mapper="quadratic")
    auto = calibrate(*samples, screen=recording.screen, device=device)
    errors = {"quadratic": anchored(plain, tests, NEVER), "auto": anchored(auto, tests, NEVER)}
    if not device:
        errors["auto, anchors, every 4th"] = anchored(auto, tests, 4)
        errors["auto, anchors, each"] = anchored(auto, tests, 1)
    else:
        bare = calibrate(*samples, screen=recording.screen)
        errors["auto, no prior"] = anchored(bare, tests, NEVER)
        cases = {"every 4th": (4,), "each": (1,), "each, a quarter astray": (1, True)}
        for case, arguments in cases.items():
            for name, calibration in ("quadratic", plain), ("auto", auto):
                errors[f"{name}, offset, {case}"] = offset(calibration, tests, *arguments)
                errors[f"{name}, anchors, {case}"] = anchored(calibration, tests, *arguments)
        errors["auto, hindsight, every 4th"] = hindsight(auto, tests)
    return errors, auto


def real(folder: Path, profile: str | None) -> None:
    recordings, results = read_recordings(folder), []
    for number, recording in enumerate(recordings):
        device = profile and {
            "error_limit_deg": read_device(profile).error_limit_deg,
            "prior": msgspec.to_builtins(learn(recordings[:number] + recordings[number + 1 :])),
        }
        results.append(measure(recording, device))
    errors = {name: np.array([row[name] for row, _ in results]) for name in results[0][0]}
    print(f"\n{folder.name}: {len(recordings)} recordings")
    for name, column in errors.items():
        ratios = column / errors["quadratic"]
        print(f"  {name:46} {gmean(column):5.2f}° {gmean(ratios):.2f}x, worst {ratios.max():.2f}x")
    claimed = np.array([auto.report()["error_deg"] for _, auto in results])
    passed = np.array([auto.accepted for _, auto in results])
    print(
        f"  gate: {passed.sum()} pass; refused had {errors['auto'][~passed].round(1)}°, "
        f"passed at most {errors['auto'][passed].max():.1f}°; cross-validated "
        f"{gmean(claimed):.2f}°, rank correlation {spearmanr(claimed, errors['auto'])[0]:.2f}"
    )
    walks = [looking(auto, recordings[n].validation, n) for n, (_, auto) in enumerate(results)]
    for name in walks[0]:
        miss, bound = np.vstack([w[name] for w, ok in zip(walks, passed, strict=True) if ok]).T
        print(
            f"  {name:20} {gmean([w[name][:, 0].mean() for w in walks]):5.2f}°; the bound holds "
            f"for {np.mean(miss <= bound):.0%}, at {gmean(bound) / gmean(miss):.1f}x the miss"
        )


def fixate(tracker: Tracker, count: int, rng: np.random.Generator, rate_hz: int = 60) -> Window:
    """A precise tracker: 0.1° of error per fixation and axis, 0.05° per sample, and no drift."""
    if count < 25:
        targets = np.array(layout(count))
    else:
        lines = [np.linspace(0.05, 0.95, n) for n in (count // 5, 5)]
        targets = np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, 2)
    target = np.repeat(rng.permutation(targets), rate_hz, axis=0)
    errors = np.repeat(rng.normal(0, 0.1, targets.shape), rate_hz, axis=0)
    errors += rng.normal(0, 0.05, target.shape)
    t = (2 * np.arange(len(targets))[:, None] + np.arange(rate_hz) / rate_hz).ravel()
    gaze = target + np.radians(errors) * SCREEN.distance_mm / SCREEN.size_mm
    return Window(t, tracker(gaze), target)


def quadratic(rng: np.random.Generator) -> Tracker:
    """The hardest case for `auto`: a signal for which the quadratic mapper is exactly right."""
    bends = rng.normal(0, 0.08, (3, 2))

    def features(gaze: Floats) -> Floats:
        eye = gaze - 0.5
        for _ in range(30):
            eye = gaze - 0.5 - np.column_stack([eye**2, eye.prod(axis=1)]) @ bends
        return eye

    return features


def precise(runs: int = 12) -> None:
    print("\nprecise tracker: quadratic; auto's ratio to it with no prior, webcam's, jazz-novo's")
    fits = [{"mapper": "quadratic"}, {}, {"device": "webcam"}, {"device": "jazz-novo"}]
    for name, make in (TRACKERS | {"quadratic": quadratic}).items():
        cells = []
        for count in (5, 9, 13, 25, 50):
            rng, errors = np.random.default_rng(count), []
            for tracker in (make(rng) for _ in range(runs)):
                samples, eye = fixate(tracker, count, rng), tracker(LATTICE)
                gazes = [calibrate(*samples, screen=SCREEN, **fit).predict(eye) for fit in fits]
                errors.append(error_deg(SCREEN, gazes, LATTICE).mean(axis=1))
            plain, *autos = gmean(errors)
            cells.append(f"{count}: {plain:.2f}° " + " ".join(f"{e / plain:.2f}" for e in autos))
        print(f"  {name:12}", " | ".join(cells))


def false_accepts(runs: int = 300, limit_deg: float = 4.0) -> None:
    """Five targets, and a participant who looks where `looks` says, given the right places."""
    rng = np.random.default_rng(0)

    def one() -> Floats:
        return np.arange(5)[:, None] == rng.integers(5)

    cases = {
        "follows": lambda places: places,
        "stares": lambda places: 0 * places + 0.5,
        "wanders": lambda places: rng.random((5, 2)),
        "once at the target before": lambda places: np.where(one(), np.roll(places, 1, 0), places),
        "once anywhere": lambda places: np.where(one(), rng.random(2), places),
        "always about 5° off": lambda places: places + rng.normal(0, 0.12, (5, 2)),
    }
    print(f"\nfive targets, {runs} runs: accepted; accepted though over the {limit_deg:g}° limit")
    for name, looks in cases.items():
        accepted = []
        for run in range(runs):
            tracker = TRACKERS[("head camera", "glint", "limbus")[run % 3]](rng)
            t, gaze, target = fixate(lambda gaze: gaze, 5, rng)
            astray = np.repeat(looks(target[::60]) - target[::60], 60, axis=0)
            device = {"error_limit_deg": limit_deg}
            fitted = calibrate(t, tracker(gaze + astray), target, screen=SCREEN, device=device)
            if fitted.accepted:
                accepted.append(error_deg(SCREEN, fitted.predict(tracker(LATTICE)), LATTICE).mean())
        over = np.greater(accepted, limit_deg).sum()
        print(f"  {name:26} {len(accepted) / runs:6.1%} {over / runs:6.1%}")


def cost_ms(work: Callable[[], object], number: int = 1) -> float:
    return 1000 * min(timeit.repeat(work, timer=time.process_time, number=number)) / number


def costs() -> None:
    print("\nprocessor time, 1 s windows at 1000 Hz")
    rng = np.random.default_rng(0)
    tracker = TRACKERS["glint"](rng)
    for count in (13, 50):
        samples = fixate(tracker, count, rng, rate_hz=1000)
        fit_ms = cost_ms(lambda samples=samples: calibrate(*samples, screen=SCREEN))
        full, last = calibrate(*samples, screen=SCREEN), [column[-1000:] for column in samples]
        for _ in range(30):
            full = full.anchor(*last)
        # Each at another time, since the fit to an anchor is remembered.
        anchor_ms = cost_ms(lambda c=full, w=last: c.anchor(w[0] + rng.random(), *w[1:]))
        print(f"  {count} targets: fit {fit_ms:.0f} ms, anchor {anchor_ms:.0f} ms")
    point, (x, y) = full.mapper.eyes[0].point, samples.eye[0].tolist()
    print(f"  one sample: {1000 * cost_ms(lambda: point(x, y), 20_000):.1f} µs")


if __name__ == "__main__":
    for data in map(Path, sys.argv[1:]):
        for name, profile in PROFILES.items():
            real(data / "calibration" / name, profile)
    precise()
    false_accepts()
    costs()
