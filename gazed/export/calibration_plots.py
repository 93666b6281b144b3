"""Pictures of a calibration's or a validation's errors, and of a study."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, PercentFormatter

from gazed.calibration.calibration import Calibration
from gazed.calibration.study import Summary
from gazed.geometry.angles import Floats
from gazed.geometry.pose import to_screen
from gazed.geometry.screen import Screen
from gazed.mapping.model import evenly
from gazed.mapping.rows import Rows
from gazed.protocol.results import HeldOutTarget, TargetFigures, Validation

GOOD, REDO = "#0072b2", "#d55e00"
MARGIN = 0.12
PLOTTED_SAMPLES = 5000


def draw_targets(
    axes: Axes,
    screen: Screen,
    targets: Sequence[HeldOutTarget | TargetFigures],
    label: str,
    gaze: Floats | None = None,
) -> None:
    """Draw the `targets` of a report or a validation, over the `gaze` samples if given."""
    axes.add_patch(Rectangle((0, 0), 1, 1, facecolor="0.97", edgecolor="0.7", zorder=0))
    if gaze is not None:
        axes.scatter(gaze[:, 0], gaze[:, 1], s=3, color="0.65", linewidths=0, rasterized=True)
    for at in targets:
        colour = REDO if at.redo else GOOD
        error = at.accuracy_deg if isinstance(at, TargetFigures) else at.error_deg
        axes.plot(at.x, at.y, "+", color="black", markersize=9)
        if at.gaze_x is not None:
            line = np.array([[at.x, at.gaze_x], [at.y, at.gaze_y]])
            axes.plot(*line, "o-", color=colour, markersize=4, markevery=[1])
        text = ("no data" if error is None else f"{error:.1f}°") + (" redo" if at.redo else "")
        # The label goes on the side that the line does not take.
        side = -1 if at.gaze_y is not None and at.gaze_y < at.y else 1
        axes.annotate(
            text,
            (at.x, at.y),
            (0, 11 * side),
            textcoords="offset points",
            ha="center",
            va="center",
            color=colour,
            fontsize=8,
        )
    reach = np.array([(0, 0), (1, 1), *((at.x, at.y) for at in targets)])
    (left, top), (right, bottom) = reach.min(axis=0) - MARGIN, reach.max(axis=0) + MARGIN
    axes.set(xlim=(left, right), ylim=(bottom, top), xlabel="x", ylabel="y")
    axes.set_aspect(screen.size_mm[1] / screen.size_mm[0])
    axes.set_title(label, parse_math=False)


def draw_fit(calibration: Calibration, validation: Validation | None, rows: Rows | None) -> Figure:
    """A calibration's errors, beside those of any validation and the gaze of its `rows`."""
    report, screen = calibration.fit_report(), calibration.screen
    count = 2 if validation else 1
    picture = Figure(figsize=(6 * count, 5.4), layout="constrained")
    [panels] = picture.subplots(1, count, squeeze=False)
    verdict = "accepted" if report.accepted else "refused"
    picture.suptitle(f"{report.kind}, {verdict}: targets (+) and gaze (•)")
    title = f"Calibration: cross-validated error {_degrees(report.error_deg)}"
    draw_targets(panels[0], screen, report.targets, title)
    if validation and rows:
        rows = rows[evenly(len(rows), PLOTTED_SAMPLES)]
        gaze = calibration.gaze(rows)
        if rows.poses is not None:
            gaze = to_screen(gaze, rows.poses, screen)
        title = f"Validation: accuracy {_degrees(validation.accuracy_deg)}"
        draw_targets(panels[1], screen, validation.targets, title, gaze)
    return picture


def _degrees(error_deg: float | None) -> str:
    return "unknown" if error_deg is None else f"{error_deg:.2f}°"


def draw_study(cells: Mapping[tuple[str, int], Summary]) -> Figure:
    """Error and rejections against the number of targets, from summaries by mapper and size."""
    picture = Figure(figsize=(11, 4.5), layout="constrained")
    errors, rejections = picture.subplots(1, 2)
    sizes = sorted({size for _, size in cells})
    for name in dict.fromkeys(name for name, _ in cells):
        row = [cells[name, size] for size in sizes]
        errors.plot(sizes, [cell.median_deg for cell in row], "o-", label=name)
        rejections.plot(sizes, [cell.rejected for cell in row], "o-")
    errors.set(title="Median E_deg of all models", yscale="log")
    errors.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 4, 5, 7)))
    errors.yaxis.set_major_formatter("{x:g}°")
    errors.minorticks_off()
    rejections.set(title="Models rejected (R² below 0)", ylim=(0, None))
    rejections.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in (errors, rejections):
        axes.set(xlabel="calibration targets", xticks=sizes)
        axes.grid(color="0.9")
    picture.legend(loc="outside right center", frameon=False)
    return picture
