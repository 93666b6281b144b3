"""Few points in place of many near copies, for the kinds whose cost grows with the points."""

import numpy as np

from gazed.geometry.angles import Floats
from gazed.mapping.model import Points

# In spreads of the eye's signal: about a sixth of the screen.
STRAY = 0.5


def condense(points: Points, per_target: int, most: int) -> tuple[Floats, Floats]:
    """Eye and target positions: medians of each target's samples, and a thinned path.

    A target's samples are split into `per_target` runs, or fewer if that would make over `most`
    points. That also makes the fit independent of the tracker's rate.
    """
    still, path = points[~points.moving], points[points.moving].thinned(most)
    groups = np.unique(still.group)
    count = min(per_target, max(1, most // max(1, len(groups))))
    pairs = np.hstack([still.eye, still.target])
    medians = [_run_medians(pairs[still.group == group], count) for group in groups]
    rows = np.vstack([*medians, np.hstack([path.eye, path.target])])
    return rows[:, :2], rows[:, 2:]


def _run_medians(rows: Floats, count: int) -> Floats:
    """A run that a blink or a false pupil has taken over is replaced by the median of all."""
    runs = np.array([np.median(run, axis=0) for run in np.array_split(rows, min(count, len(rows)))])
    middle = np.median(rows, axis=0)
    runs[np.linalg.norm(runs - middle, axis=1) > STRAY] = middle
    return runs
