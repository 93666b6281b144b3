"""A picture of a measured delay, by which its fit can be judged."""

from pathlib import Path

from matplotlib.figure import Figure

from gazed.analysis.timing import Timing
from gazed.runtime.files import creating


def write_timing_plot(timing: Timing, title: str, event: str, path: Path) -> None:
    """Write a PNG of the mean signals around an `event`, and of each event's own delay."""
    figure = Figure((11, 4), layout="constrained")
    figure.suptitle(title, parse_math=False)
    courses, delays = figure.subplots(1, 2)

    for (name, curve), style in zip(timing.curves.items(), ("-", "--"), strict=False):
        courses.plot(timing.offsets_ms, curve, style, label=name)
    for text in courses.legend(frameon=False).get_texts():
        text.set_parse_math(False)
    courses.set(xlabel=f"ms from the {event}", ylabel="share of the change, on average")

    minutes = (timing.t - timing.t[0]) / 60
    trend_ms = timing.delay_ms.value + timing.drift_ms_per_min.value * (minutes - minutes.mean())
    delays.plot(minutes, timing.delays_ms, "o", markersize=3)
    delays.plot(minutes, trend_ms, color="black", linewidth=1)
    delays.set(xlabel="minutes", ylabel=f"each {event}'s delay (ms)")

    with creating(path) as file:
        figure.savefig(file, format="png", dpi=120)
