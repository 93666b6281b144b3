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
from simulation.drawn_eye import random_eye, rodent_eye

WEIGHTS = Path(__file__).parent.parent / "gazed/vision/pupil_weights.json"
IMAGES_PER_SET = 400
LEADS = 5
NETWORKS, UNITS = 4, 32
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


def only_noise(rng):
    """What a camera sends with its lamp off: noise, which may be blurred and compressed."""
    shade = rng.choice([rng.integers(20), 128])
    blank = eyes.Eye(np.full(rng.integers(60, 400, 2), shade, np.uint8), NOWHERE, 1, "")
    eye = eyes.blurred(eyes.noisy(blank, rng.uniform(2, 40), rng), rng.uniform(0.3, 3))
    jpeg = cv2.imencode(".jpg", eye.gray, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(20, 100))])[1]
    return eye._replace(gray=cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))


def drawn(count):
    """Drawn eyes, open and shut: the labelled sets have no rodents, and few heavy lashes."""
    for seed in range(1000, 1000 + count):
        eye = random_eye(seed)
        yield eyes.Eye(eye.draw(seed), complex(eye.x, eye.y), float(eye.major) / 2, "")
        yield eyes.Eye(eye.closed().draw(seed), NOWHERE, float(eye.major) / 2, "")
        for n in range(5):
            yield eyes.Eye(*rodent_eye([seed, n]), "")
        yield eyes.Eye(rodent_eye([seed, 5], has_pupil=False)[0], NOWHERE, 1, "")


def examples(labelled, rng):
    for eye in labelled[:: 2 * math.ceil(len(labelled) / 2 / IMAGES_PER_SET)]:
        yield eye
        yield from (through_another_camera(eye, rng) for _ in range(4))
        if eye.is_open:
            yield without_pupil(eye, rng)
        if rng.random() < 0.3:
            yield only_noise(rng)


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
    return {name: values.round(4).tolist() for name, values in weights.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--without", choices=eyes.SETS, help="leave one camera out")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    rng = np.random.default_rng(0)
    names = [name for name in eyes.SETS if name != arguments.without]
    images = chain(*(examples(eyes.load(arguments.data, name), rng) for name in names), drawn(500))
    weights = fit(row for eye in tqdm(images, unit="image") for row in candidates(eye, rng))
    WEIGHTS.write_text(json.dumps(weights) + "\n")


if __name__ == "__main__":
    main()
