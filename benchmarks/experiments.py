"""What an experiment does to the daemon. Each has its own process, so as to delay no receiver."""

import itertools
import time

import gazed

FIXATION_S = 0.2
SACCADE_S = 0.03
LINES, WORDS_A_LINE = 15, 20


def text():
    """The areas of a page of 300 words, in the order of reading."""
    width, height = 0.8 / WORDS_A_LINE, 0.8 / LINES
    words = []
    for line, word in itertools.product(range(LINES), range(WORDS_A_LINE)):
        left, top = 0.1 + word * width, 0.1 + line * height
        rect = [left, top, left + width, top + height]
        words.append({"name": f"word {len(words)}", "rect": rect, "line": line + 1})
    return words


def reading():
    """The middle of every third word of `text`."""
    rects = (word["rect"] for word in text()[::3])
    return [((left + right) / 2, (top + bottom) / 2) for left, top, right, bottom in rects]


def glance(eye, places, every_s):
    for place in itertools.cycle(places):
        eye.look_at(*place)
        time.sleep(every_s)


def anchor(control, eye, places, applied):
    """Rests on each place in turn, and anchors there. Counts the anchors in `applied`."""
    with gazed.Client(control, topic=None) as tracker:
        for place in itertools.cycle(places):
            eye.look_at(*place)
            start = tracker.now()
            time.sleep(FIXATION_S)
            outcome = tracker.anchor(*place, start + SACCADE_S, tracker.now() - SACCADE_S)
            applied.value += outcome["applied"]


def swap(control):
    """Goes back and forth between the last two mappers."""
    with gazed.Client(control, topic=None) as tracker:
        for mapper in itertools.cycle(tracker.request("mappers")["mappers"][-2:]):
            time.sleep(FIXATION_S)
            tracker.use(id=mapper["id"])
