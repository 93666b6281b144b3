"""The report's part on the course of one recording: calibrations, drift, losses and marks."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from operator import itemgetter
from statistics import median
from typing import TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazed.analysis.measures import Measures
from gazed.analysis.offsets import Offset, offsets
from gazed.analysis.states import KINDS, StateTimes
from gazed.analysis.timeline import is_command, misses_deg, results, swaps, validations
from gazed.export.calibration_plots import draw_targets
from gazed.export.page import NONE, degrees, fact_table, image, row_table, share, when
from gazed.formats.recording import Recording
from gazed.geometry.angles import Floats
from gazed.protocol.results import Result, Validation
from gazed.session.facts import Anchored, Collected, Inferred

MAX_PLOTS = 12
MAX_ROWS = 50
MAX_BARS = 240
_COLOURS = ("#cfe3f1", "#e69f00", "#d55e00", "#0072b2", "#bbbbbb", "#222222")
_MARKERS = {"validation": ("o", "#999999"), "anchor": ("^", "#0072b2"), "check": ("s", "#d55e00")}
_PURSUIT = (
    "{0.kept_share:.0%} of the samples kept, lag {0.lag_ms:.0f} ms, coverage {0.coverage:.0%}"
)
_DRIFT_UNKNOWN = "<p>Drift is unknown: the recording has no anchor or check.</p>"
_Told = TypeVar("_Told", Result, Validation)


def session_sections(measures: Measures) -> Iterator[str]:
    """Yield the page's parts. Their figures are in the table of events."""
    recording, states = measures.recording, measures.states
    drift = _drift(offsets(measures), states) + _misses(recording)
    sections = {
        "Calibration": _with_pictures(measures, results(recording), _fit),
        "Validation": _with_pictures(measures, validations(recording), _validation),
        "Drift": drift or _DRIFT_UNKNOWN,
        "Data loss": _loss(states),
        "Marks": _marks(recording, states),
        "Mappers and failed commands": _log(recording, states),
    }
    for heading, content in sections.items():
        yield f"<h2>{heading}</h2>{content}"


def _with_pictures(
    measures: Measures,
    messages: list[_Told],
    describe: Callable[[_Told], dict[str, str]],
) -> str:
    """The latest calibrations or validations, each as a picture beside its figures."""
    if not messages:
        return NONE
    recording, states, design = measures.recording, measures.states, measures.design
    parts = (
        [f"<p>The last {MAX_PLOTS} of {len(messages)}.</p>"] if len(messages) > MAX_PLOTS else []
    )
    for message in messages[-MAX_PLOTS:]:
        about = {
            "Participant": design.participant(design.part_at(message.t)),
            "Time": when(message.t, states.start),
            "Mapper": message.mapper or "none",
        }
        picture = ""
        path = _path_of(recording, message)
        if message.targets or len(path):
            figure = Figure((5, 4.2), layout="constrained")
            draw_targets(axes := figure.add_subplot(), recording.screen, message.targets, "")
            axes.plot(path[:, 1], path[:, 2], color="black", linewidth=1)
            described = "Each target, with a line to the gaze that was measured"
            picture = image(figure, "The moving target's path" if len(path) else described)
        parts.append(f"<section>{picture}{fact_table(about | describe(message))}</section>")
    return "\n".join(parts)


def _path_of(recording: Recording, result: Result | Validation) -> Floats:
    """Rows of t, x and y: where the target of a pursuit calibration went."""
    paths: dict[str | None, Sequence[Sequence[float]]] = {}
    if not (isinstance(result, Result) and result.pursuit):
        return np.empty((0, 3))
    for fact, session in recording.moments:
        if isinstance(fact, Collected) and fact.id:
            paths[fact.id] = paths[None] = fact.path
        elif session.result == result:
            samples = session.active.samples if session.active and not session.refusal else None
            return np.reshape(paths.get(samples, ()), (-1, 3))
    return np.empty((0, 3))


def _fit(result: Result) -> dict[str, str]:
    pursuit = result.pursuit
    facts = {
        "Outcome": "accepted" if result.accepted else f"refused. {' '.join(result.reasons)}",
        "Kind": result.kind,
        "Cross-validated error": degrees(result.error_deg),
        "Pursuit": _PURSUIT.format(pursuit) if pursuit else None,
        "Notes": " ".join(result.notes),
    }
    return {name: value for name, value in facts.items() if value}


def _validation(validation: Validation) -> dict[str, str]:
    verdict = "passed" if validation.passed else "failed"
    return {
        "Outcome": " ".join([f"{verdict}.", *validation.reasons]),
        "Limit": degrees(validation.limit_deg),
        "Accuracy": degrees(validation.accuracy_deg),
        "Precision, RMS": degrees(validation.precision_rms_deg),
        "Precision, SD": degrees(validation.precision_sd_deg),
        "Data loss": share(validation.data_loss),
    } | ({"Notes": " ".join(validation.notes)} if validation.notes else {})


def _drift(found: list[Offset], states: StateTimes) -> str:
    if not found:
        return ""
    figure = Figure((10, 4.2), layout="constrained")
    rows = figure.subplots(2, sharex=True, sharey=True)
    unit_s = _time_axis(rows[1], states)
    for axes, key, label in zip(rows, ("x_deg", "y_deg"), ("right", "below"), strict=True):
        axes.axhline(0, color="0.8", linewidth=1)
        axes.set_ylabel(f"gaze {label} (°)")
        for purpose, (shape, colour) in _MARKERS.items():
            if own := [offset for offset in found if offset.purpose == purpose]:
                t = [(offset.t - states.start) / unit_s for offset in own]
                values = [getattr(offset, key) for offset in own]
                axes.plot(t, values, shape, color=colour, markersize=4, label=purpose)
    figure.legend(*rows[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return (
        "<p>The median gaze in each window that counted, less its target. Cancelled and "
        "discarded targets, and anchors that were held back or undone, are left out. Live gaze "
        "had not yet learnt from an anchor when it was measured there. Refitted gaze has, so "
        "judge that by the checks.</p>" + image(figure, "Offset from each known target over time")
    )


def _misses(recording: Recording) -> str:
    misses = misses_deg(recording)
    rows = []
    for purpose in ("anchor", "check"):
        own_deg = [miss_deg for (kind, _), miss_deg in misses.items() if kind == purpose]
        if own_deg:
            rows.append((purpose, len(own_deg), degrees(median(own_deg)), degrees(max(own_deg))))
    return (
        row_table(("Known target", "Number", "Median miss", "Largest miss"), rows) if rows else ""
    )


def _loss(states: StateTimes) -> str:
    figure = Figure((10, 2.8), layout="constrained")
    axes = figure.add_subplot()
    unit_s = _time_axis(axes, states)
    edges = np.linspace(states.start, states.end, MAX_BARS + 1)
    bars = np.array([states.seconds_by_kind(start, end) for start, end in pairwise(edges)])
    tops = 100 * np.cumsum(bars[:, ::-1], axis=1) / np.maximum(bars.sum(axis=1), 1e-9)[:, None]
    for kind, colour, top in zip(KINDS, _COLOURS, tops.T[::-1], strict=True):
        axes.stairs(top, (edges - states.start) / unit_s, fill=True, color=colour, label=kind)
    axes.set(ylim=(0, 100), ylabel="share of the time (%)")
    figure.legend(loc="outside upper right", ncols=len(KINDS))
    return image(figure, "The state of the gaze over time")


def _log(recording: Recording, states: StateTimes) -> str:
    """The changes of mapper that no anchor made, and the commands that failed."""
    by_anchors = {fact.t for fact, _ in recording.moments if isinstance(fact, Anchored | Inferred)}
    log = [
        (t, mapper or "no mapper", why)
        for t, mapper, why in swaps(recording)
        if t not in by_anchors
    ]
    log += [(m["t"], "failed", str(m.get("error"))) for m in recording.about("command.error")]
    rows = [(when(t, states.start), what, why) for t, what, why in sorted(log, key=itemgetter(0))]
    return _last_rows(("Time", "What", "Why"), rows) if rows else NONE


def _marks(recording: Recording, states: StateTimes) -> str:
    """A row for each text, in the order in which they first came."""
    alike = defaultdict(list)
    for mark in recording.about("marker"):
        if not is_command(str(mark["text"])):
            alike[str(mark["text"])].append(mark)
    rows = []
    for text, (first, *others) in alike.items():
        keys = json.dumps(first["keys"], ensure_ascii=False) if first.get("keys") else ""
        rows.append((text[:200], 1 + len(others), when(first["t"], states.start), keys[:200]))
    return _last_rows(("Text", "Number", "First at", "Its keys"), rows) if rows else NONE


def _last_rows(names: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    note = f"<p>The last {MAX_ROWS} of {len(rows)}.</p>" if len(rows) > MAX_ROWS else ""
    return note + row_table(names, rows[-MAX_ROWS:])


def _time_axis(axes: Axes, states: StateTimes) -> float:
    """Span the recording, and return the seconds in one unit of the axis."""
    unit_s, unit = (60, "minutes") if states.duration_s > 300 else (1, "seconds")
    axes.set(xlim=(0, max(states.duration_s, 1) / unit_s), xlabel=unit)
    return unit_s
