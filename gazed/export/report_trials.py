"""The report's part on trials: their data loss, heat maps and scanpaths."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

from gazed.analysis.measures import Measures
from gazed.analysis.quality import part_qualities, quality_of
from gazed.export.page import degrees, image, row_table, when
from gazed.geometry.areas import Area, flat_deg
from gazed.geometry.screen import Pair, Screen

WORST_TRIALS = 10
HEAT_MAPS, SCANPATHS, PER_ROW = 6, 12, 3
MAX_NAMES = 12
BINS, BLUR_DEG = 160, 0.7


def loss_in_trials(measures: Measures) -> str:
    """The trials' data loss, and a table of those that lost the most."""
    by_loss = sorted(measures.trial_quality.items(), key=lambda item: -(item[1].data_loss or 0))
    rows = [
        (
            trial.id,
            when(trial.start, measures.states.start),
            f"{quality.data_loss:.1%}",
            f"{quality.doubtful or 0:.0%}",
            degrees(quality.bound_deg),
        )
        for trial, quality in by_loss[:WORST_TRIALS]
        if quality.data_loss is not None
    ]
    loss = quality_of(part_qualities(measures)).data_loss or 0
    return (
        f"<p>Trials: {len(by_loss)}. Data loss within them is {loss:.1%}, blinks included. "
        "These lost the most:</p>"
        + row_table(("Trial", "Time", "Data loss", "Doubtful", "Bound"), rows)
    )


def heat_maps(measures: Measures) -> str:
    """Trials that showed the same areas share a map."""
    screen, fixations = measures.recording.screen, measures.trial_fixations
    alike = defaultdict(list)
    for trial in measures.design.trials:
        alike[tuple(trial.areas.values())].append(trial)
    commonest = sorted(alike.items(), key=lambda item: -len(item[1]))[:HEAT_MAPS]
    figure, panels = _panels(screen, len(commonest))
    for axes, (areas, trials) in zip(panels, commonest, strict=True):
        rows = [(f.y, f.x, f.end - f.start) for trial in trials for f in fixations[trial]]
        y, x, seconds = np.reshape(rows, (-1, 3)).T
        heat = np.histogram2d(y, x, BINS, ((0, 1), (0, 1)), weights=seconds)[0]
        blur = [BINS * BLUR_DEG / span_deg for span_deg in reversed(flat_deg(screen))]
        axes.imshow(gaussian_filter(heat, blur), "Oranges", extent=(0, 1, 1, 0), vmin=0)
        more = f" and {len(trials) - 1} more" if len(trials) > 1 else ""
        _draw_areas(axes, screen, areas, f"Trial {trials[0].id!s:.20}{more}")
    return (
        "<h3>Heat maps</h3><p>Time in fixations, for the trials that have the same areas: "
        f"the {len(commonest)} commonest of {len(alike)} sets of areas.</p>"
        + image(figure, "Where fixations fell, over the areas")
    )


def scanpaths(measures: Measures) -> str:
    screen, fixations, every = (
        measures.recording.screen,
        measures.trial_fixations,
        measures.design.trials,
    )
    trials = every[:: -(-len(every) // SCANPATHS)]
    figure, panels = _panels(screen, len(trials))
    for axes, trial in zip(panels, trials, strict=True):
        rows = [(f.x, f.y, min(f.end - f.start, 2)) for f in fixations[trial]]
        x, y, seconds = np.reshape(rows, (-1, 3)).T
        axes.plot(x, y, color="#0072b2", linewidth=0.8)
        axes.scatter(x, y, 300 * seconds, "#0072b2", alpha=0.4, linewidths=0)
        axes.plot(x[:1], y[:1], "+", color="black")
        _draw_areas(axes, screen, list(trial.areas.values()), f"Trial {trial.id!s:.30}")
    return (
        f"<h3>Scanpaths</h3><p>{len(trials)} of the {len(every)} trials, evenly spread. A cross "
        "marks the first fixation, and longer ones are larger.</p>"
        + image(figure, "The fixations of single trials in their order, over the areas")
    )


def _panels(screen: Screen, count: int) -> tuple[Figure, list[Axes]]:
    across = min(max(count, 2), PER_ROW)
    down, shape = -(-count // across), min(screen.size_mm[1] / screen.size_mm[0], 2)
    figure = Figure((10, down * (10 / across * shape + 0.3)), layout="constrained")
    return figure, [figure.add_subplot(down, across, n + 1) for n in range(count)]


def _draw_areas(axes: Axes, screen: Screen, areas: Sequence[Area], title: str) -> None:
    outlines = [_outline(area, screen) for area in areas]
    axes.add_collection(PolyCollection(outlines, facecolor="none", edgecolor="0.4", linewidth=0.6))
    for area, outline in zip(areas, outlines, strict=True) if len(areas) <= MAX_NAMES else ():
        place = area.centre[0], min(y for _, y in outline)
        style = {"ha": "center", "va": "bottom", "fontsize": 7, "clip_on": True}
        axes.text(*place, area.name[:20], style, parse_math=False)
    axes.set(xlim=(0, 1), ylim=(1, 0), xticks=(), yticks=())
    axes.set_aspect(screen.size_mm[1] / screen.size_mm[0])
    axes.set_title(title, fontsize=9, parse_math=False)


def _outline(area: Area, screen: Screen) -> Sequence[Pair]:
    if area.rect:
        left, top, right, bottom = area.rect
        return (left, top), (right, top), (right, bottom), (left, bottom)
    if area.circle:
        x_deg, y_deg = screen.to_deg(*area.centre)
        around = area.circle[2] * np.exp(2j * np.pi * np.arange(40) / 40)
        return [screen.from_deg(x_deg + z.real, y_deg + z.imag) for z in around.tolist()]
    return area.polygon or ()
