"""The report's part on trials: by condition, their measures, heat maps and scanpaths."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from html import escape

import polars as pl

from gazed.errors import GazedError
from gazed.export.gaze_pictures import heat_map, scanpath
from gazed.export.page import degrees, number, row_table, share
from gazed.export.stimuli import Stimuli
from gazed.export.trial_view import TrialView

WORST_TRIALS = 10
HEAT_MAPS, SCANPATHS = 3, 3
"""For each condition. Without conditions there are twice as many."""
LIKELY_CONDITIONS, MAX_CONDITIONS = 6, 24
MAX_AREA_NAMES = 12


def trial_sections(trials: Sequence[TrialView], by: str | None, stimuli: Stimuli) -> Iterator[str]:
    """Yield the page's parts. `by` is the variable that holds the condition, if it was named."""
    conditions = _conditions(trials, by or _likely_condition(trials))
    yield "<h2>Trials</h2>"
    yield _summary(conditions)
    yield _worst(trials)
    yield (
        "<h2>Gaze</h2><p>A heat map is the time in fixations within trials that showed the same. "
        "A scanpath numbers one trial's fixations in their order, and draws longer ones larger.</p>"
    )
    factor = 1 if len(conditions) > 1 else 2
    for name, own in conditions.items():
        yield f"<h3>Heat maps: {escape(name)}</h3>"
        yield f"<div>{''.join(_heat_maps(own, factor * HEAT_MAPS, stimuli))}</div>"
        yield f"<h3>Scanpaths: {escape(name)}</h3>"
        yield f"<div>{''.join(_scanpaths(own, factor * SCANPATHS, stimuli))}</div>"


def _variables(trials: Sequence[TrialView]) -> list[str]:
    return list(dict.fromkeys(name for trial in trials for name in trial.variables))


def _likely_condition(trials: Sequence[TrialView]) -> str | None:
    """The variable named `condition`, or else the first with a few values, which recur."""
    counts = {name: len({trial.value(name) for trial in trials}) for name in _variables(trials)}
    named = [n for n in counts if n.lower() == "condition" and counts[n] <= MAX_CONDITIONS]
    most = min(LIKELY_CONDITIONS, len(trials) // 2)
    few = [name for name, count in counts.items() if 2 <= count <= most]
    return next((name for name in named + few if not name.startswith("image")), None)


def _conditions(trials: Sequence[TrialView], by: str | None) -> dict[str, list[TrialView]]:
    if by is None:
        return {"all trials": list(trials)}
    known = _variables(trials)
    if by not in known:
        offer = " or ".join(get_close_matches(by, known) or known[:10])
        raise GazedError(f"No trial has a variable {by!r}. Give --by one such as {offer}.")
    found = defaultdict(list)
    for trial in trials:
        value = trial.value(by)
        found[f"no {by}" if value is None else f"{by} = {value}"].append(trial)
    if len(found) > MAX_CONDITIONS:
        raise GazedError(
            f"{by!r} has {len(found)} values. Give --by a variable with up to {MAX_CONDITIONS}."
        )
    return dict(sorted(found.items()))


def _summary(conditions: dict[str, list[TrialView]]) -> str:
    """The means of the table of trials: of the words of a text, and of each other area."""
    counts, words, areas = [], [], []
    for name, trials in conditions.items():
        losses = pl.Series([trial.quality.data_loss for trial in trials], dtype=pl.Float64)
        people = len({trial.participant for trial in trials})
        counts.append((name, people, len(trials), share(_mean(losses))))
        rows = pl.concat(trial.rows for trial in trials).drop_nulls("area")
        on_text = rows.drop_nulls("line")
        if len(on_text):
            times = (number(_mean(on_text[key]), 3) for key in ("first_pass_s", "go_past_s"))
            words.append((name, len(on_text), share(_mean(on_text["skipped"])), *times))
        by_area = rows.filter(pl.col("line").is_null()).partition_by("area")
        for own in by_area if len(by_area) <= MAX_AREA_NAMES else ():
            means = number(_mean(own["dwell_s"]), 3), number(_mean(own["fixations"]), 1)
            areas.append((name, own["area"].item(0), *means))
    parts = [
        "<p>Each measure is a mean over the rows of <code>--trials</code>, with none left out.</p>",
        row_table(("Condition", "Participants", "Trials", "Data loss"), counts),
    ]
    if words:
        names = ("Condition", "Words", "Skipped", "First pass (s)", "Go-past (s)")
        parts.append(row_table(names, words))
    if areas:
        parts.append(row_table(("Condition", "Area", "Dwell (s)", "Fixations"), areas))
    return "".join(parts)


def _mean(series: pl.Series) -> float | None:
    known = series.drop_nulls().to_numpy()
    return float(known.mean()) if len(known) else None


def _worst(trials: Sequence[TrialView]) -> str:
    lossy = [trial for trial in trials if trial.quality.data_loss]
    if not lossy:
        return ""
    by_loss = sorted(lossy, key=lambda trial: trial.quality.data_loss or 0, reverse=True)
    rows = []
    for trial in by_loss[:WORST_TRIALS]:
        quality = trial.quality
        figures = share(quality.data_loss), share(quality.doubtful), degrees(quality.bound_deg)
        rows.append((trial.participant, trial.id, *figures))
    names = ("Participant", "Trial", "Data loss", "Doubtful", "Bound")
    return "<p>These lost the most data, blinks included:</p>" + row_table(names, rows)


def _heat_maps(trials: list[TrialView], most: int, stimuli: Stimuli) -> Iterator[str]:
    """Yield the maps of the commonest displays."""
    alike = defaultdict(list)
    for trial in trials:
        alike[trial.value("image"), trial.areas, trial.screen.size_px].append(trial)
    for own in sorted(alike.values(), key=len, reverse=True)[:most]:
        many = f"{len(own)} trials, such as " if len(own) > 1 else ""
        yield heat_map(own, many + _caption(own[0]), stimuli)
    if len(alike) > most:
        yield f"<p>These are the commonest {most} of {len(alike)} displays.</p>"


def _scanpaths(trials: list[TrialView], most: int, stimuli: Stimuli) -> Iterator[str]:
    """Yield those of trials that are evenly spread."""
    count = min(most, len(trials))
    for place in range(count):
        trial = trials[(2 * place + 1) * len(trials) // (2 * count)]
        yield scanpath(trial, _caption(trial), stimuli)


def _caption(trial: TrialView) -> str:
    return f"trial {trial.id!s:.60} of {trial.participant}"
