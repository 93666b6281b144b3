"""Fit the weights of the pupil detector's confidence, and write them into the package.

    python -m benchmarks.detector_weights DATA_FOLDER

Only images with an even index are used, so the rest are a fair test. Each also appears as a random
other camera might have seen it, and as a crop that leaves the pupil out. Drawn eyes are added.
"""

import argparse
import json
import math
from itertools import chain, islice
from pathlib import Path

import cv2
import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from benchmarks import eyes
from gazed.vision.pupil_confidence import cues
from gazed.vision.pupil_image import Ellipse, Pyramid
from gazed.vision.pupil_outline import FITTED, SHARP, trace
from gazed.vision.pupil_search import leads, second_view
from simulation.drawn_eye import in_shadow, only_noise, random_eye, rodent_eye

WEIGHTS = Path(__file__).parent.parent / "gazed/vision/pupil_weights.json"
IMAGES_PER_SET = 400
LEADS = 5
NETWORKS, UNITS = 8, 32
NOWHERE = complex(math.nan, math.nan)


def through_another_camera(eye, rng):
    if eye.is_open and rng.random() < 0.4:
        eye = eyes.cropped(eye, rng.uniform(1.1, rng.choice([2.5, 8, 8]), 4))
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


def beside_hollows(eye, rng):
    """The eye, with a shadow at one side that leaves any pupil in the light."""
    height, width = eye.gray.shape
    lit = eye.centre if eye.is_open else complex(width, height) / 2
    least_px = 2.5 * eye.radius if eye.is_open else 0
    return eye._replace(gray=in_shadow(eye.gray, lit, least_px, rng), clip="")


def drawn(count, rng):
    """Drawn eyes, open and shut: the labelled sets have no rodents, and few heavy lashes."""
    for seed in range(1000, 1000 + count):
        eye = random_eye(seed)
        yield eyes.Eye(eye.draw(seed), complex(eye.x, eye.y), float(eye.major) / 2, "")
        shut = eyes.Eye(eye.closed().draw(seed), NOWHERE, float(eye.major) / 2, "")
        yield shut
        yield beside_hollows(shut, rng)
        # Only the rare clump of lashes looks like a pupil, so it takes many to learn from.
        for other in range(seed + count, seed + 7 * count, count):
            yield shut._replace(gray=random_eye(other).closed().draw(other))
        for n in range(5):
            yield eyes.Eye(*rodent_eye([seed, n]), "")
        yield eyes.Eye(rodent_eye([seed, 5], has_pupil=False)[0], NOWHERE, 1, "")


def examples(labelled, rng):
    for eye in labelled[:: 2 * math.ceil(len(labelled) / 2 / IMAGES_PER_SET)]:
        yield eye
        yield from (through_another_camera(eye, rng) for _ in range(4))
        if eye.is_open:
            yield without_pupil(eye, rng)
            yield beside_hollows(eye, rng)
        yield eyes.Eye(only_noise(rng.integers(60, 300, 2), rng), NOWHERE, 1, "")


def candidates(eye, rng):
    """Yield (cues, whether it is the pupil). Near misses teach nothing and are left out."""
    if min(eye.gray.shape) < 24:
        return
    pyramid = Pyramid(eye.gray)
    outlines = []
    for lead in islice(chain(*leads(pyramid)), LEADS):
        while lead and (looks := list(lead)):
            outlines += looks
            lead = second_view(pyramid, looks[-1])
    if eye.is_open:
        # What following finds after a saccade has moved the pupil.
        jump = complex(*rng.normal(0, 0.7 * eye.radius, 2))
        outlines += trace(pyramid, Ellipse(eye.centre + jump, eye.radius), FITTED, SHARP)
    for outline in outlines:
        miss = abs(outline.ellipse.centre - eye.centre)
        near = miss < min(7 * eye.zoom, 0.5 * eye.radius)
        near &= 0.6 < outline.ellipse.semi_major / eye.radius < 1.5
        right = near and miss < min(5 * eye.zoom, 0.4 * eye.radius)
        found = cues(pyramid, outline)
        # Some of meye's blinks still show a pupil, which must not be taught as a mistake.
        unlabelled = eye.clip and not eye.is_open and found.arc > 0.85 and found.no_iris < 0.6
        if right or not (near or unlabelled):
            yield found, right


def fit(rows):
    """Several small networks side by side: their mean is steadier on a strange image than any."""
    found, right = map(np.array, zip(*rows, strict=True))
    found = found.astype(np.float32)
    scaler = StandardScaler().fit(found)
    networks = [
        MLPClassifier(
            (UNITS,),
            alpha=0.005,
            batch_size=512,
            learning_rate_init=0.004,
            tol=5e-4,
            n_iter_no_change=5,
            random_state=n,
        ).fit(scaler.transform(found), right)
        for n in range(NETWORKS)
    ]
    hidden = np.hstack([network.coefs_[0] for network in networks]).T / scaler.scale_
    biases = np.hstack([network.intercepts_[0] for network in networks]) - hidden @ scaler.mean_
    output = np.vstack([network.coefs_[1] for network in networks])[:, 0] / NETWORKS
    bias = np.mean([network.intercepts_[1] for network in networks])
    weights = {"hidden": hidden, "biases": biases, "output": output, "bias": bias}
    return {name: values.astype(float).round(4).tolist() for name, values in weights.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--without", choices=eyes.SETS, help="leave one camera out")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    rng = np.random.default_rng(0)
    names = [name for name in eyes.SETS if name != arguments.without]
    images = chain(
        *(examples(eyes.load(arguments.data, name), rng) for name in names), drawn(500, rng)
    )
    weights = fit(row for eye in tqdm(images, unit="image") for row in candidates(eye, rng))
    WEIGHTS.write_text(json.dumps(weights) + "\n")


if __name__ == "__main__":
    main()
