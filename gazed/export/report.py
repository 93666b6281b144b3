"""One self-contained HTML page about a recording's quality. It has no scripts and loads nothing."""

import json
from collections.abc import Callable, Sequence
from html import escape
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazed.analysis.measures import Measures
from gazed.analysis.methods import paragraph, tracker_name
from gazed.analysis.offsets import Offset, offsets
from gazed.analysis.people import people
from gazed.analysis.states import KINDS, StateTimes
from gazed.analysis.timeline import results, swaps, validations
from gazed.calibration.plots import draw_targets
from gazed.export.page import NONE, clock, degrees, fact_table, image, row_table, when
from gazed.export.report_trials import heat_maps, loss_in_trials, scanpaths
from gazed.formats.recording import Recording
from gazed.geometry.angles import Floats
from gazed.protocol.results import Result, Validation
from gazed.runtime.files import creating
from gazed.session.facts import Collected

MAX_PLOTS = 12
MAX_ROWS = 200
MAX_BARS = 240
_COLOURS = ("#cfe3f1", "#e69f00", "#d55e00", "#0072b2", "#bbbbbb", "#222222")
_MARKERS = {"validation": ("o", "#999999"), "anchor": ("^", "#0072b2"), "check": ("s", "#d55e00")}
_PURSUIT = (
    "{0.kept_share:.0%} of the samples kept, lag {0.lag_ms:.0f} ms, coverage {0.coverage:.0%}"
)
_Told = TypeVar("_Told", Result, Validation)
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1b1b; background: white;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .15rem 1.2rem .15rem 0 }
th { font-weight: 600; white-space: nowrap }
img { max-width: 100% }
section { display: flex; flex-wrap: wrap; gap: 0 2rem; align-items: center; margin: 1.5rem 0 }
section img { width: 29rem } section table { max-width: 30rem }
.warning { border-left: 4px solid #d55e00; padding: .3rem .8rem; background: #fdf1e8 }
"""


def write_report(measures: Measures, path: Path) -> None:
    """Write the page for one recording."""
    recording, states = measures.recording, measures.states
    title = escape(recording.path.name)
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>",
        *(f'<p class="warning">{escape(warning)}</p>' for warning in measures.warnings),
        fact_table(_summary(recording, states)),
        "<h2>For a methods section</h2>",
        f"<p>{escape(paragraph(measures))}</p>",
        "<h2>Calibration</h2>",
        _passes(recording, states, results(recording), _fit),
        "<h2>Validation</h2>",
        _passes(recording, states, validations(recording), _validation),
        "<h2>Drift</h2>",
        _drift(offsets(measures), states),
        "<h2>Data loss</h2>",
        _loss(states),
        "<h2>Trials</h2>",
        loss_in_trials(measures) + heat_maps(measures) + scanpaths(measures)
        if measures.design.trials
        else NONE,
        "<h2>Marks</h2>",
        _marks(recording, states),
        "<h2>Mappers and failed commands</h2>",
        _log(recording, states),
    ]
    with creating(path) as file:
        file.write("\n".join(parts).encode(errors="replace"))


def _summary(recording: Recording, states: StateTimes) -> dict[str, str]:
    device, screen = recording.device, recording.screen_as_seen()
    named = ([each.person.label, *sorted(each.tasks)] for each in people(recording))
    everyone = filter(None, (", ".join(filter(None, names)) for names in named))
    display = "{:g} × {:g} mm, {} × {} px, at {:.0f} mm".format(
        *screen.size_mm, *screen.size_px, screen.distance_mm
    )
    if recording.setup.follows_head:
        display += " (the median that its tags gave)"
    camera = "none: gaze is in a scene camera's image of {} × {} px".format(*screen.size_px)
    return {
        "Participant, task": "; ".join(everyone) or "not given",
        "Started": recording.started or "not recorded",
        "Length": f"{clock(states.duration_s)}, {recording.sample_count:,} samples",
        "Tracker": f"{tracker_name(device)}, {device['rate_hz']:g} Hz",
        "Screen": camera if recording.setup.scene else display,
        "Gaze": recording.origin,
    }


def _passes(
    recording: Recording,
    states: StateTimes,
    messages: list[_Told],
    describe: Callable[[_Told], dict[str, str]],
) -> str:
    """The latest calibrations or validations, each as a picture beside its figures."""
    if not messages:
        return NONE
    parts = (
        [f"<p>The last {MAX_PLOTS} of {len(messages)}.</p>"] if len(messages) > MAX_PLOTS else []
    )
    for message in messages[-MAX_PLOTS:]:
        about = {"Time": when(message.t, states.start), "Mapper": message.mapper or "none"}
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
    for fact, session in recording.moments if isinstance(result, Result) and result.pursuit else ():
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
    loss = validation.data_loss
    verdict = "passed" if validation.passed else "failed"
    return {
        "Outcome": " ".join([f"{verdict}.", *validation.reasons]),
        "Limit": degrees(validation.limit_deg),
        "Accuracy": degrees(validation.accuracy_deg),
        "Precision, RMS": degrees(validation.precision_rms_deg),
        "Precision, SD": degrees(validation.precision_sd_deg),
        "Data loss": "unknown" if loss is None else f"{loss:.1%}",
    } | ({"Notes": " ".join(validation.notes)} if validation.notes else {})


def _drift(found: list[Offset], states: StateTimes) -> str:
    if not found:
        return "<p>Drift is unknown: the recording has no validation, anchor or check.</p>"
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
    table = [
        (purpose, len(errors), degrees(float(np.median(errors))), degrees(max(errors)))
        for purpose in _MARKERS
        if (errors := [o.error_deg for o in found if o.purpose == purpose])
    ]
    return (
        "<p>The median gaze in each window that counted, less its target. Cancelled and "
        "discarded targets, and anchors that were held back or undone, are left out. Live gaze "
        "had not yet learnt from an anchor when it was measured there. Refitted gaze has, so "
        "judge that by the checks.</p>"
        + image(figure, "Offset from each known target over time")
        + row_table(("Windows", "Number", "Median error", "Largest error"), table)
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
    totals_s = states.seconds_by_kind(states.start, states.end)
    rows = [
        (kind, f"{seconds:.1f} s", f"{seconds / sum(totals_s):.1%}")
        for kind, seconds in zip(KINDS, totals_s, strict=True)
        if seconds
    ]
    return (
        image(figure, "The state of the gaze over time")
        + row_table(("State", "Time", "Share"), rows)
        + f"<p>Gaps in the samples: {states.gaps}.</p>"
    )


def _log(recording: Recording, states: StateTimes) -> str:
    log = [(t, mapper or "no mapper", why) for t, mapper, why in swaps(recording)]
    log += [(m["t"], "failed", str(m.get("error"))) for m in recording.about("command.error")]
    rows = [(when(t, states.start), *rest) for t, *rest in sorted(log, key=lambda row: row[0])]
    return _last_rows(("Time", "What", "Why"), rows)


def _marks(recording: Recording, states: StateTimes) -> str:
    marks = [m for m in recording.about("marker") if '"cmd"' not in str(m["text"])]
    rows = [
        (
            when(m["t"], states.start),
            str(m["text"])[:200],
            json.dumps(m.get("keys", {}), ensure_ascii=False)[1:-1][:200],
        )
        for m in marks
    ]
    return _last_rows(("Time", "Text", "Keys"), rows) if rows else NONE


def _last_rows(names: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    note = f"<p>The last {MAX_ROWS} of {len(rows)}.</p>" if len(rows) > MAX_ROWS else ""
    return note + row_table(names, rows[-MAX_ROWS:])


def _time_axis(axes: Axes, states: StateTimes) -> float:
    """Span the recording, and return the seconds in one unit of the axis."""
    unit_s, unit = (60, "minutes") if states.duration_s > 300 else (1, "seconds")
    axes.set(xlim=(0, max(states.duration_s, 1) / unit_s), xlabel=unit)
    return unit_s
