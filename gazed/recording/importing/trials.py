"""The trials of a tracker's file as the facts that an experiment's commands would have made."""

import math
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gazed.formats.tracker_file import FileTrial
from gazed.geometry.areas import MAX_AREAS, Area
from gazed.session import facts
from gazed.session.records import Trial


def trial_facts(trial: FileTrial, is_text: bool, notes: list[str]) -> Iterator[facts.Fact]:
    """Its beginning, each change of its areas, and its end. With `is_text` the areas get lines."""
    end = math.inf if trial.end is None else trial.end

    def areas_at(t: float) -> tuple[Area, ...]:
        named = {each.area.name: each.area for each in trial.areas if each.start <= t < each.end}
        areas = list(named.values())
        if len(areas) > MAX_AREAS:
            notes.append(f"Only the first {MAX_AREAS} areas of trial {trial.id} were kept.")
            del areas[MAX_AREAS:]
        return with_lines(areas) if is_text else tuple(areas)

    began = Trial(trial.id, trial.start, dict(trial.variables))
    yield facts.TrialBegan(began, areas_at(trial.start), t=trial.start)
    changes = {t for each in trial.areas for t in (each.start, each.end) if trial.start < t < end}
    for t in sorted(changes):
        yield facts.AreasShown(areas_at(t), t, t=t)
    if trial.end is not None:
        yield facts.TrialEnded(trial.end, {}, t=trial.end)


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
