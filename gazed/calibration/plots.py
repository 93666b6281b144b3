"""The picture of a calibration or a validation: targets, gaze, and the error between them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from gazed.angles import Floats
from gazed.screen import Screen

GOOD, REDO = "#0072b2", "#d55e00"
MARGIN = 0.12


def draw_targets(
    axes: Axes,
    screen: Screen,
    targets: Sequence[Mapping[str, Any]],
    label: str,
    gaze: Floats | None = None,
) -> None:
    """Draw the `targets` of a report or a validation, over the `gaze` samples if given."""
    axes.add_patch(Rectangle((0, 0), 1, 1, facecolor="0.97", edgecolor="0.7", zorder=0))
    if gaze is not None:
        axes.scatter(gaze[:, 0], gaze[:, 1], s=3, color="0.65", linewidths=0, rasterized=True)
    for at in targets:
        colour, error = REDO if at["redo"] else GOOD, at.get("accuracy_deg", at.get("error_deg"))
        axes.plot(at["x"], at["y"], "+", color="black", markersize=9)
        if at["gaze_x"] is not None:
            line = np.array([[at["x"], at["gaze_x"]], [at["y"], at["gaze_y"]]])
            axes.plot(*line, "o-", color=colour, markersize=4, markevery=[1])
        text = ("no data" if error is None else f"{error:.1f}°") + (" redo" if at["redo"] else "")
        # The label goes on the side that the line does not take.
        side = -1 if at["gaze_y"] is not None and at["gaze_y"] < at["y"] else 1
        axes.annotate(
            text,
            (at["x"], at["y"]),
            (0, 11 * side),
            textcoords="offset points",
            ha="center",
            va="center",
            color=colour,
            fontsize=8,
        )
    reach = np.array([(0, 0), (1, 1), *((at["x"], at["y"]) for at in targets)])
    (left, top), (right, bottom) = reach.min(axis=0) - MARGIN, reach.max(axis=0) + MARGIN
    axes.set(xlim=(left, right), ylim=(bottom, top), xlabel="x", ylabel="y")
    axes.set_aspect(screen.size_mm[1] / screen.size_mm[0])
    axes.set_title(label, parse_math=False)
