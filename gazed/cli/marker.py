"""`gazed marker`: write the concentric-circle marker, or a sheet of tags for a screen, to print."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

from gazed.errors import GazedError
from gazed.geometry.tags import MAX_TAGS
from gazed.vision.apriltags import pattern
from gazed.vision.marker import RADII

FORMATS = (".pdf", ".svg", ".png")
MM_PER_INCH = 25.4
SHEET_MM = (210, 279)
"""What fits both A4 and Letter."""
UNPRINTED_MM = 7
TAG_MARGIN = 0.15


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
    parser.add_argument("--tags", type=int, metavar="COUNT", help="write so many tags instead")
    parser.add_argument(
        "--side-mm", type=float, default=50, help="of a tag's black square (default: 50)"
    )


def run(arguments: Namespace) -> int:
    path = arguments.file
    if path.suffix.lower() not in FORMATS:
        raise GazedError(f"Cannot tell the format of {path}: end it in {', '.join(FORMATS)}.")
    if arguments.tags is None:
        pages = [_marker(arguments.diameter_mm)]
    else:
        pages = _sheets(arguments.tags, arguments.side_mm)
    if len(pages) > 1 and path.suffix.lower() != ".pdf":
        raise GazedError(f"These tags take {len(pages)} pages, so the file must be a PDF.")
    try:
        with path.open("xb") as file:
            if len(pages) == 1:
                pages[0].savefig(file, format=path.suffix[1:].lower(), dpi=300, facecolor="white")
            else:
                with PdfPages(file) as document:
                    for page in pages:
                        document.savefig(page)
    except FileExistsError:
        raise GazedError(f"{path} exists already. Remove it, or give another name.") from None
    print(f"Wrote {path}. Print it at 100% on matt paper, and keep the white margin.")
    return 0


def _page(width_mm: float, height_mm: float) -> tuple[Figure, Axes]:
    """In millimetres from its top left corner."""
    figure = Figure(figsize=(width_mm / MM_PER_INCH, height_mm / MM_PER_INCH))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width_mm), ylim=(height_mm, 0))
    axes.set_axis_off()
    return figure, axes


def _marker(diameter_mm: float) -> Figure:
    if not 10 <= diameter_mm <= 300:
        raise GazedError(f"--diameter-mm must be from 10 to 300, not {diameter_mm:g}.")
    # The white margin belongs to the marker: the black ring needs an outer edge.
    middle, scale = 0.75 * diameter_mm, diameter_mm / 2 / RADII[-1]
    figure, axes = _page(2 * middle, 2 * middle)
    for radius, colour in zip(reversed(RADII), ("black", "white", "black"), strict=True):
        axes.add_patch(Circle((middle, middle), radius * scale, facecolor=colour))
    bar, level = [middle - 4 * scale, middle + 4 * scale], [middle, middle]
    axes.plot(bar, level, level, bar, color="white", linewidth=diameter_mm / 40)
    return figure


def _sheets(count: int, side_mm: float) -> list[Figure]:
    if not (1 <= count <= MAX_TAGS and 10 <= side_mm <= 140):
        raise GazedError(f"--tags must be from 1 to {MAX_TAGS}, and --side-mm from 10 to 140.")
    margin_mm = TAG_MARGIN * side_mm
    tile_mm = side_mm + 2 * margin_mm
    across, down = (int((side - 2 * UNPRINTED_MM) // tile_mm) for side in SHEET_MM)
    pages = [_page(*SHEET_MM) for _ in range(0, count, across * down)]
    for number in range(count):
        page, place = divmod(number, across * down)
        left, top = (UNPRINTED_MM + tile_mm * n for n in (place % across, place // across))
        axes = pages[page][1]
        axes.add_patch(Rectangle((left, top), tile_mm, tile_mm, fill=False, color="0.8", lw=0.3))
        x, y = left + margin_mm, top + margin_mm
        edges = x, x + side_mm, y + side_mm, y
        axes.imshow(pattern(number), "gray_r", extent=edges, interpolation="none", aspect="auto")
        axes.text(left + 1, top + tile_mm - 0.5, str(number), color="0.7", size=side_mm / 8)
    return [figure for figure, _ in pages]
