"""The line and the word of each fixation on a text, however gaze has drifted."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gazed.analysis.design import Design, Placement
from gazed.analysis.eye_events import RecordedEvent
from gazed.analysis.schedule import ScheduledTrial
from gazed.geometry.screen import Screen
from gazed.geometry.text import NO_LINE, Text, text_of
from gazed.signal.lines import follow_lines


class Word(NamedTuple):
    """What a fixation on a text is taken to be on. It may be on no word, or even on no line."""

    line: int | None
    name: str | None
    start: float
    end: float
    """The times of its trial. It says nothing about the words of another."""


class _OnText(NamedTuple):
    fixation: RecordedEvent
    x: float
    y: float
    text: Text


def words_of(
    events: Sequence[RecordedEvent], design: Design, screen: Screen
) -> dict[RecordedEvent, Word]:
    """The word of each fixation that had a text on display.

    Each trial is followed as a whole, so that a period changes no fixation's word.
    """
    placements: defaultdict[ScheduledTrial | None, list[Placement]] = defaultdict(list)
    for placement in design.whole_placements:
        if placement.area.line is not None:
            placements[placement.trial].append(placement)
    fixations: defaultdict[ScheduledTrial | None, list[RecordedEvent]] = defaultdict(list)
    for event in events if placements else ():
        if event.kind == "fixation":
            fixations[design.whole_trial_with_most_of(event.start, event.end)].append(event)

    words = {}
    for trial, own in placements.items():
        start, end = (trial.start, trial.end) if trial else (-math.inf, math.inf)
        for page in _pages(_on_text(fixations[trial], own, trial, screen)):
            lines = follow_lines(page[0].text, [(each.x, each.y) for each in page]).tolist()
            for each, line in zip(page, lines, strict=True):
                area = each.text.word_at(line, each.x)
                name = area.name if area else None
                words[each.fixation] = Word(None if line == NO_LINE else line, name, start, end)
    return words


def _on_text(
    fixations: list[RecordedEvent],
    placements: list[Placement],
    trial: ScheduledTrial | None,
    screen: Screen,
) -> Iterator[_OnText]:
    """Yield each fixation that saw a text, with the text as it was in the middle of that time."""
    order = {name: place for place, name in enumerate(trial.areas if trial else ())}
    placements = sorted(placements, key=lambda placement: order.get(placement.area.name, 0))
    starts = np.array([placement.start for placement in placements])
    ends = np.array([placement.end for placement in placements])
    shown: list[int] = []
    text = None
    for fixation in fixations:
        during = (starts < fixation.end) & (ends > fixation.start)
        if not during.any() or fixation.x is None or fixation.y is None:
            continue
        since = max(fixation.start, starts[during].min())
        until = min(fixation.end, ends[during].max())
        middle = (since + until) / 2
        before, shown = shown, np.flatnonzero((starts <= middle) & (middle < ends)).tolist()
        if shown != before:
            text = text_of([placements[number].area for number in shown], screen)
        if text:
            yield _OnText(fixation, fixation.x, fixation.y, text)


def _pages(fixations: Iterator[_OnText]) -> list[list[_OnText]]:
    """The fixations of each page in turn. A word that changes makes no new page."""
    pages: list[list[_OnText]] = []
    last = None
    for each in fixations:
        if last is None or not (each.text is last or each.text.continues(last)):
            pages.append([])
        pages[-1].append(each)
        last = each.text
    return pages
