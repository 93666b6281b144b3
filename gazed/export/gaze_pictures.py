"""Heat maps and scanpaths as SVG, whose text the browser can set in any script."""

import math
from collections.abc import Sequence
from html import escape

import numpy as np
from matplotlib import colormaps
from PIL import Image
from scipy.ndimage import gaussian_filter

from gazed.export.stimuli import RectPx, Stimuli, data_url
from gazed.export.trial_view import TrialView
from gazed.geometry.areas import Area, flat_deg
from gazed.geometry.screen import Pair, Screen

BINS, BLUR_DEG = 200, 0.7
MAX_NAMES, MAX_NAME_LENGTH = 12, 16
MAX_NUMBERED = 60
TEXT_MARGIN = 0.06
"""Of the screen, about the words and fixations that the picture of a text is cut to."""


def heat_map(trials: Sequence[TrialView], caption: str, stimuli: Stimuli) -> str:
    """The time in fixations of trials that showed the same."""
    screen = trials[0].screen
    x, y, seconds = np.reshape(
        [fixation for trial in trials for fixation in trial.fixations], (-1, 3)
    ).T
    heat, _, _ = np.histogram2d(y, x, BINS, ((0, 1), (0, 1)), weights=seconds)
    heat = gaussian_filter(heat, [BINS * BLUR_DEG / span for span in reversed(flat_deg(screen))])
    heat /= heat.max() or 1
    colours = colormaps["YlOrRd"](heat, alpha=0.65 * np.sqrt(heat), bytes=True)
    width, height = screen.size_px
    layer = (
        f'<image width="{width}" height="{height}" preserveAspectRatio="none" '
        f'href="{data_url(Image.fromarray(colours), "png")}"/>'
    )
    return _figure(trials, layer, caption, stimuli)


def scanpath(trial: TrialView, caption: str, stimuli: Stimuli) -> str:
    """One trial's fixations, numbered in their order."""
    unit = _unit_px(trial)
    points = [trial.screen.to_px(fixation.x, fixation.y) for fixation in trial.fixations]
    marks = [f'<polyline points="{_points(points)}"/>']
    for number, ((x, y), fixation) in enumerate(zip(points, trial.fixations, strict=True), 1):
        radius = unit * (0.3 + math.sqrt(min(fixation.duration_s, 2)))
        marks.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}"/>')
        if number == 1 or len(points) <= MAX_NUMBERED:
            marks.append(_text(str(number), x, y - radius - unit / 2, unit))
    return _figure([trial], f'<g class="gaze">{"".join(marks)}</g>', caption, stimuli)


def _is_text(trial: TrialView) -> bool:
    return any(area.line is not None for area in trial.areas)


def _unit_px(trial: TrialView) -> float:
    """The height of small print. A text is drawn across the page, and others three abreast."""
    return trial.screen.size_px[0] / (100 if _is_text(trial) else 32)


def _figure(trials: Sequence[TrialView], layer: str, caption: str, stimuli: Stimuli) -> str:
    trial = trials[0]
    screen = trial.screen
    picture = stimuli.under(trial)
    outlines = [[screen.to_px(*at) for at in _outline(area, screen)] for area in trial.areas]
    shapes = "".join(f'<polygon points="{_points(outline)}"/>' for outline in outlines)
    box, names, legend = RectPx(0, 0, *screen.size_px), "", ""
    if not _is_text(trial):
        names, legend = _names(trial, outlines)
    else:
        box = _band(trials, outlines)
        names = "" if picture else _words(trial, outlines)
    return (
        f'<figure class="{"text" if _is_text(trial) else "screen"}"><svg role="img" '
        f'viewBox="{box.left:g} {box.top:g} {box.width:g} {box.height:g}">'
        f'{picture or ""}<g class="areas">{shapes}</g>{layer}{names}</svg>'
        f"<figcaption>{escape(caption)}<br>{escape(legend)}</figcaption></figure>"
    )


def _band(trials: Sequence[TrialView], outlines: list[list[Pair]]) -> RectPx:
    """The rows of the screen that hold a text and the fixations."""
    width, height = trials[0].screen.size_px
    rows = [y for outline in outlines for _, y in outline]
    rows += [fixation.y * height for trial in trials for fixation in trial.fixations]
    top = max(min(rows) - TEXT_MARGIN * height, 0)
    bottom = min(max(rows) + TEXT_MARGIN * height, height)
    return RectPx(0, top, width, max(bottom - top, 1))


def _names(trial: TrialView, outlines: list[list[Pair]]) -> tuple[str, str]:
    """The areas' names, kept within the picture, and the legend of those too long for it."""
    if len(trial.areas) > MAX_NAMES:
        return "", ""
    unit = _unit_px(trial)
    width, height = trial.screen.size_px
    names: list[str] = []
    legend: list[str] = []
    for area, outline in zip(trial.areas, outlines, strict=True):
        label = area.name
        if len(label) > MAX_NAME_LENGTH:
            label = f"[{len(legend) + 1}]"
            legend.append(f" {label} {area.name}")
        half = unit * len(label) / 2
        x = np.clip(area.centre[0] * width, half, width - half)
        y = np.clip(min(y for _, y in outline) - 0.7 * unit, unit, height - unit)
        names.append(_text(label, x, y, unit))
    return "".join(names), "".join(legend)


def _words(trial: TrialView, outlines: list[list[Pair]]) -> str:
    words = []
    for area, outline in zip(trial.areas, outlines, strict=True):
        width, height = np.ptp(outline, axis=0)
        word = area.text or ""
        size = min(1.5 * _unit_px(trial), height, 1.6 * width / max(len(word), 1))
        words.append(_text(word, *trial.screen.to_px(*area.centre), size))
    return "".join(words)


def _text(text: str, x: float, y: float, size: float) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size:.1f}">{escape(text)}</text>'


def _points(points: Sequence[Pair]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _outline(area: Area, screen: Screen) -> Sequence[Pair]:
    if area.rect:
        left, top, right, bottom = area.rect
        return (left, top), (right, top), (right, bottom), (left, bottom)
    if area.circle:
        x_deg, y_deg = screen.to_deg(*area.centre)
        _, _, radius_deg = area.circle
        around = radius_deg * np.exp(2j * np.pi * np.arange(40) / 40)
        return [screen.from_deg(x_deg + z.real, y_deg + z.imag) for z in around.tolist()]
    return area.polygon or ()
