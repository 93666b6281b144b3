"""What the tests of `gazed import` share."""

import json
from pathlib import Path

import numpy as np

from simulation.rig import GRID, SCREEN


def configure(more="", **source):
    """`more` follows the keys of [screen]."""

    def lines(keys):
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())

    tables = f"[storage]\ndirectory = 'state'\n[source]\n{lines(source)}[screen]\n{lines(SCREEN)}"
    Path("lab.toml").write_text(tables + more)
    return "--config", "lab.toml"


def write_targets(first_t=0.0, each_s=1.0):
    """The grid. A target's interval is the first 90% of its time."""
    starts = first_t + each_s * np.arange(len(GRID))
    rows = np.c_[starts, starts + 0.9 * each_s, GRID]
    np.savetxt("targets.csv", rows, "%.6f", ",", header="start,end,x,y", comments="")
    return "--targets", "targets.csv"


def imported(gazed, *arguments):
    """The refitted rows of its export, and what the import said."""
    status, text, errors = gazed("import", *arguments, "--output", "out.xdf")
    assert status == 0, errors
    refit = ["--refit"] * ("accepted" in text)
    assert gazed("export", "out.xdf", *refit, "--csv", "out.csv")[::2] == (0, "")
    return np.genfromtxt("out.csv", delimiter=",", names=True, dtype=None), text + errors


def miss(rows, truth):
    """The worst of them, in screens."""
    return np.abs(np.c_[rows["x"], rows["y"]].astype(float) - truth).max()
