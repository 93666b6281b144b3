"""The pieces that the report's HTML is made of. Tables escape their cells."""

import base64
import io
from collections.abc import Sequence
from datetime import timedelta
from html import escape

from matplotlib.figure import Figure

NONE = "<p>The recording has none.</p>"


def when(t: float, start: float) -> str:
    """A time, as the hours, minutes and seconds since the recording's start."""
    seconds = t - start
    return clock(seconds) if seconds > -1 else "before the recording"


def clock(seconds: float) -> str:
    return str(timedelta(seconds=max(0, round(seconds))))


def degrees(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.2f}°"


def share(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.1%}"


def number(value: float | None, digits: int) -> str:
    return "unknown" if value is None else f"{value:.{digits}f}"


def fact_table(facts: dict[str, str]) -> str:
    rows = (f"<tr><th>{name}<td>{escape(str(value))}" for name, value in facts.items())
    return f"<table>{''.join(rows)}</table>"


def row_table(names: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    head = "".join(f"<th>{name}" for name in names)
    body = "".join("<tr>" + "".join(f"<td>{escape(str(cell))}" for cell in row) for row in rows)
    return f"<table><thead><tr>{head}<tbody>{body}</table>"


def image(figure: Figure, description: str) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=140)
    encoded = base64.b64encode(png.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{encoded}">'
