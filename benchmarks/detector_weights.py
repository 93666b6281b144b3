"""Fit the weights of the pupil detector's confidence, and print them as source.

    python -m benchmarks.detector_weights DATA_FOLDER

Only images with an even index are used, so the rest are a fair test. Each also appears as a random
other camera might have seen it, and as a crop that leaves the pupil out. Drawn eyes are added.
"""

import argparse
import math
from itertools import chain
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from benchmarks import eyes
from gazed.vision.pupil import searched
from gazed.vision.pupil_confidence import Cues, cues
from gazed.vision.pupil_image import Ellipse, Pyramid
from gazed.vision.pupil_outline import FITTED, SHARP, trace
from tests.vision.drawn_eye import random_eye

IMAGES_PER_SET = 400
NOWHERE = complex(math.nan, math.nan)


def through_another_camera(eye, rng):
    if eye.is_open and rng.random() < 0.4:
        eye = eyes.cropped(eye, rng.uniform(1.6, 8, 4))
    elif rng.random() < 0.4:
        eye = eyes.padded(eye, rng.uniform(0, 0.8, 4) * len(eye.gray))
    if rng.random() < 0.5:
        eye = eyes.transposed(eye)
    zooms = np.log([min(4.5 / eye.radius, 1), np.clip(700 / max(eye.gray.shape), 1, 4)])
    eye = eyes.rescaled(eye, math.exp(rng.uniform(*zooms)), min(rng.uniform(0.5, 1.2), 1))
    if rng.random() < 0.3:
        eye = eyes.blurred(eye, rng.uniform(0.04, 0.14))
    eye = eyes.exposed(eye, rng.uniform(0.6, 1.4), math.exp(rng.uniform(-0.5, 0.7)))
    return eyes.noisy(eye, max(rng.uniform(-5, 5), 0), rng)


def without_pupil(eye, rng):
    """The part of the image on one side of the pupil."""
    radii = np.full(4, 1000.0)
    radii[rng.integers(4)] = -1.2
    return eyes.cropped(eye, radii)._replace(centre=NOWHERE, clip="")


def only_noise(rng):
    blank = eyes.Eye(np.full(rng.integers(60, 400, 2), 128, np.uint8), NOWHERE, 1, "")
    return eyes.blurred(eyes.noisy(blank, rng.uniform(2, 40), rng), rng.uniform(0.3, 2))


def drawn(count):
    """Drawn eyes, open and shut: the labelled sets have few closed eyes with heavy lashes."""
    for seed in range(1000, 1000 + count):
        eye = random_eye(seed)
        yield eyes.Eye(eye.draw(seed), complex(eye.x, eye.y), float(eye.major) / 2, "")
        yield eyes.Eye(eye.closed().draw(seed), NOWHERE, float(eye.major) / 2, "")


def examples(labelled, rng):
    for eye in labelled[:: 2 * math.ceil(len(labelled) / 2 / IMAGES_PER_SET)]:
        yield from (eye, through_another_camera(eye, rng), through_another_camera(eye, rng))
        if eye.is_open:
            yield without_pupil(eye, rng)
        if rng.random() < 0.1:
            yield only_noise(rng)


def candidates(eye, rng):
    """Yield (cues, whether it is the pupil). Near misses teach nothing and are left out."""
    if min(eye.gray.shape) < 24:
        return
    pyramid = Pyramid(eye.gray)
    outlines = list(searched(pyramid))
    if eye.is_open:
        # What following finds after a saccade has moved the pupil.
        jump = complex(*rng.normal(0, 0.7 * eye.radius, 2))
        outlines.append(trace(pyramid, Ellipse(eye.centre + jump, eye.radius), FITTED, SHARP))
    for outline in filter(None, outlines):
        miss = abs(outline.ellipse.centre - eye.centre)
        near = miss < 0.5 * eye.radius and 0.6 < outline.ellipse.semi_major / eye.radius < 1.5
        right = near and miss < min(5 * eye.zoom, 0.4 * eye.radius)
        found = cues(pyramid, outline)
        # Some of meye's blinks still show a pupil, which must not be taught as a mistake.
        unlabelled = eye.clip and not eye.is_open and found.arc > 0.85 and found.no_iris < 0.6
        if right or not (near or unlabelled):
            yield found, right


def fit(rows):
    scaler, model = StandardScaler(), LogisticRegression(C=0.3)
    make_pipeline(scaler, model).fit(*map(np.array, zip(*rows, strict=True)))
    weights = (model.coef_[0] / scaler.scale_).round(2)
    return Cues(*weights.tolist()), round(float(model.intercept_[0] - weights @ scaler.mean_), 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--without", choices=eyes.SETS, help="leave one camera out")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    names = [name for name in eyes.SETS if name != arguments.without]
    images = chain(*(examples(eyes.load(arguments.data, name), rng) for name in names), drawn(150))
    weights, bias = fit(row for eye in tqdm(images, unit="image") for row in candidates(eye, rng))
    print(f"WEIGHTS = {weights}\nBIAS = {bias}")


if __name__ == "__main__":
    main()
