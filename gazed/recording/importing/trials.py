"""The trials of a tracker's file as the facts that an experiment's commands would have made."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gazed.formats.tracker_file import FileTrial, TimedArea
from gazed.geometry.areas import MAX_AREAS, Area
from gazed.session import facts
from gazed.session.records import Trial


def trial_facts(trial: FileTrial, is_text: bool, notes: list[str]) -> Iterator[facts.Fact]:
    """Its beginning, each change of its areas, and its end. With `is_text` the areas get lines."""
    too_many = f"Only the first {MAX_AREAS} areas of trial {trial.id} were kept."
    for t, shown in _displays(trial):
        if len(shown) > MAX_AREAS and too_many not in notes:
            notes.append(too_many)
        areas = with_lines(shown[:MAX_AREAS]) if is_text else tuple(shown[:MAX_AREAS])
        if t == trial.start:
            yield facts.TrialBegan(Trial(trial.id, t, dict(trial.variables)), areas, t=t)
        else:
            yield facts.AreasShown(areas, t, t=t)
    if trial.end is not None:
        yield facts.TrialEnded(trial.end, {}, t=trial.end)


def _displays(trial: FileTrial) -> Iterator[tuple[float, list[Area]]]:
    """Yield the areas at a trial's start and after each change, in the order of the file."""
    end = math.inf if trial.end is None else trial.end
    changes = {t for each in trial.areas for t in (each.start, each.end) if trial.start < t < end}
    waiting = deque(sorted(enumerate(trial.areas), key=lambda numbered: numbered[1].start))
    shown: list[tuple[int, TimedArea]] = []
    before = None
    for t in (trial.start, *sorted(changes)):
        while waiting and waiting[0][1].start <= t:
            shown.append(waiting.popleft())
        shown = sorted((number, each) for number, each in shown if t < each.end)
        areas = list({each.area.name: each.area for _, each in shown}.values())
        if areas != before:
            yield t, areas
        before = areas


def with_lines(areas: Sequence[Area]) -> tuple[Area, ...]:
    """The same areas, of which each rectangle has the number of the row that it is in.

    A rectangle begins a new row if its middle is below the bottom of the row's first.
    """
    lines: dict[str, int] = {}
    line, row_bottom = 0, -math.inf
    rectangles = [(area.name, area.rect) for area in areas if area.rect]
    middles = sorted(((top + bottom) / 2, bottom, name) for name, (_, top, _, bottom) in rectangles)
    for middle, bottom, name in middles:
        if middle > row_bottom:
            line, row_bottom = line + 1, bottom
        lines[name] = line
    return tuple(replace(area, line=lines.get(area.name)) for area in areas)
