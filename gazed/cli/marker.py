"""`gazed marker`: write the concentric-circle marker, to print or to show on a phone."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from gazed.errors import GazedError

FORMATS = (".pdf", ".svg", ".png")
MM_PER_INCH = 25.4


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        type=Path,
        nargs="?",
        default=Path("marker.pdf"),
        help="PDF, SVG or PNG (default: marker.pdf)",
    )
    parser.add_argument(
        "--diameter-mm", type=float, default=60, help="of the black ring (default: 60)"
    )


def run(arguments: Namespace) -> int:
    from matplotlib.figure import Figure
    from matplotlib.patches import Circle

    from gazed.vision.marker import RADII

    path, diameter_mm = arguments.file, arguments.diameter_mm
    if path.suffix.lower() not in FORMATS:
        raise GazedError(f"Cannot tell the format of {path}: end it in {', '.join(FORMATS)}.")
    if not 10 <= diameter_mm <= 300:
        raise GazedError(f"--diameter-mm must be from 10 to 300, not {diameter_mm:g}.")
    # The white margin belongs to the marker: the black ring needs an outer edge.
    reach = 1.5 * RADII[-1]
    figure = Figure(figsize=(1.5 * diameter_mm / MM_PER_INCH,) * 2)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-reach, reach), ylim=(-reach, reach))
    axes.set_axis_off()
    for radius, colour in zip(reversed(RADII), ("black", "white", "black"), strict=True):
        axes.add_patch(Circle((0, 0), radius, facecolor=colour))
    axes.plot([-4, 4], [0, 0], [0, 0], [-4, 4], color="white", linewidth=diameter_mm / 40)
    try:
        with path.open("xb") as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=300, facecolor="white")
    except FileExistsError:
        raise GazedError(f"{path} exists already. Remove it, or give another name.") from None
    print(f"Wrote {path}. Print it at 100% on matt paper, and keep the white margin.")
    return 0
