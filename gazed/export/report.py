"""One self-contained HTML page about a recording or a study. It has no scripts and loads nothing.

Each figure on it is one that a table gives, or a count or mean of a table's rows.
"""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

from gazed.analysis.measures import Measures
from gazed.analysis.methods import paragraph
from gazed.analysis.procedure import Procedure, procedure_of
from gazed.analysis.quality import qualities
from gazed.export.page import clock, degrees, row_table, share
from gazed.export.report_session import session_sections
from gazed.export.report_trials import trial_sections
from gazed.export.stimuli import Stimuli
from gazed.export.trial_view import TrialView, trial_views
from gazed.runtime.files import creating

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1b1b; background: white;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd }
h2, h3, p:has(+ table), p:has(+ img) { break-after: avoid }
tr, section, figure { break-inside: avoid }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin-bottom: 1rem }
th, td { text-align: left; vertical-align: top; padding: .15rem 1.2rem .15rem 0;
         max-width: 26rem }
th { font-weight: 600 } thead th { border-bottom: 1px solid #ddd; vertical-align: bottom }
img { max-width: 100% }
section { display: flex; gap: 0 2rem; align-items: center; margin: 1.5rem 0 }
section img { width: 45% } section th { white-space: nowrap }
figure { display: inline-block; vertical-align: top; width: 32%; margin: 0 1.3% .6rem 0 }
figure.text { width: 100%; margin-right: 0 }
figure svg { display: block; border: 1px solid #bbb }
use { opacity: .6 }
figcaption { font-size: .8em; color: #555 }
svg text { text-anchor: middle; dominant-baseline: central; paint-order: stroke;
           stroke: white; stroke-width: .2em; stroke-linejoin: round }
polygon, polyline, circle { vector-effect: non-scaling-stroke }
.areas polygon { fill: none; stroke: #888 }
.gaze polyline { fill: none; stroke: #56b4e9 }
.gaze circle { fill: #56b4e966; stroke: #56b4e9 } .gaze text { fill: #004a75 }
.warning { border-left: 4px solid #d55e00; padding: .3rem .8rem; background: #fdf1e8 }
@media print { body { font-size: 10pt; margin: 0 } th, td { padding-right: .7rem } }
"""


class ReportPart(NamedTuple):
    """What the page needs of one recording."""

    name: str
    procedure: Procedure
    trials: list[TrialView]
    session: list[str]
    """The sections on its calibrations and drift, which only a page of its own has."""
    warnings: list[str]


def report_part(measures: Measures, is_alone: bool) -> ReportPart:
    """One recording's part in a report, of which it may be the only one."""
    procedure, trials = procedure_of(measures), list(trial_views(measures))
    session = list(session_sections(measures)) if is_alone else []
    return ReportPart(measures.recording.path.name, procedure, trials, session, measures.warnings)


def write_report(
    recordings: Sequence[ReportPart], path: Path, images: Path | None = None, by: str | None = None
) -> list[str]:
    """Write the page, and return its own warnings.

    `images` is the folder of the trials' pictures, and `by` the variable that is their condition.
    """
    stimuli = Stimuli(images)
    study = [each.procedure for each in recordings]
    trials = [trial for each in recordings for trial in each.trials]
    warned: dict[str, list[str]] = {}
    for each in recordings:
        for warning in each.warnings:
            warned.setdefault(warning, []).append(each.name)

    of_trials = list(trial_sections(trials, by, stimuli)) if trials else []
    if len(recordings) == 1:
        (only,) = recordings
        title, warnings, of_session = only.name, only.warnings, only.session
    else:
        title = f"A study of {len(study)} recordings"
        warnings = [f"{', '.join(names)}: {warning}" for warning, names in warned.items()]
        of_session = ["<p>The report of a single recording shows its calibrations and drift.</p>"]
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>",
        *(f'<p class="warning">{escape(text)}</p>' for text in warnings + stimuli.warnings),
        f"<h2>For a methods section</h2><p>{escape(paragraph(study), quote=False)}</p>",
        f"<h2>Quality</h2>{_quality(study)}",
        *of_session,
        *of_trials,
        stimuli.definitions(),
    ]
    with creating(path) as file:
        file.write("\n".join(parts).encode(errors="replace"))
    return stimuli.warnings


def _quality(study: Sequence[Procedure]) -> str:
    parts = [part for procedure in study for part in procedure.parts]
    rows = [
        {
            "Participant": participant,
            "Task": task or "",
            "Length": clock(quality.duration_s),
            "Trials": quality.trials,
            "Accuracy": degrees(quality.accuracy_deg),
            "Precision, RMS": degrees(quality.precision_rms_deg),
            "Data loss": share(quality.data_loss),
            "Doubtful": share(quality.doubtful),
            "Bound": degrees(quality.bound_deg),
            "Validations failed": f"{quality.failed_validations} of {quality.validations}",
        }
        for (participant, task), quality in qualities(parts).items()
    ]
    if not rows:
        return "<p>There are no samples.</p>"
    return row_table(list(rows[0]), [list(row.values()) for row in rows])
