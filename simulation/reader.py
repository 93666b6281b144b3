"""A page of text, and a reader whose true lines are known."""

import numpy as np


def page(random, lines=8, spacing=0.06, leftwards=False):
    """Areas for the words, in reading order. The last line is short."""
    areas = []
    for line in range(1, lines + 1):
        left, top, end = 0.15, 0.1 + spacing * line, 0.5 if line == lines else 0.8
        while left < end:
            right = left + random.uniform(0.03, 0.08)
            sides = (1 - right, 1 - left) if leftwards else (left, right)
            areas.append({"rect": [sides[0], top, sides[1], top + spacing], "line": line})
            left = right
    return areas


def read_through(random, areas):
    """The index of each fixated word and the fixation's place, with skips and regressions."""
    words = []
    for index, area in enumerate(areas):
        first = index == 0 or areas[index - 1]["line"] != area["line"]
        if first or random.random() < 0.8:
            words.append(index)
        if not first and words[-1] == index and random.random() < 0.15:
            words.append(index - 1)
    boxes = np.array([areas[index]["rect"] for index in words])
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    return np.array(words), centres + random.normal(0, 0.004, centres.shape)
