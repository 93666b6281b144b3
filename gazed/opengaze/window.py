"""The full-screen window for clients that leave it to the server to draw the targets.

It is not the console's target page, since a browser cannot come up in front of an experiment.
"""

import asyncio
import math
import tkinter
from collections.abc import Callable

from gazed.errors import GazedError
from gazed.geometry.screen import Pair, Screen

FRAME_S = 0.01
SHAPE_TOLERANCE = 0.015
DISCS = ((0.5, "white"), (0.42, "black"), (0.08, "white"))
"""A target's radii in degrees, and their colours."""
MISFIT = "This display does not have the shape of [screen] in gazed's configuration."


async def show(screen: Screen, target: Callable[[], Pair | None]) -> None:
    """Draw `target()` until cancelled, or until Escape is pressed."""
    try:
        root = tkinter.Tk(className="gazed")
    except tkinter.TclError as error:
        raise GazedError(f"There is no display: {error}.") from error
    try:
        closed = asyncio.Event()
        root.bind("<Escape>", lambda _: closed.set())
        root.protocol("WM_DELETE_WINDOW", closed.set)
        root.geometry(f"{root.winfo_screenwidth()}x{root.winfo_screenheight()}+0+0")
        root.attributes("-fullscreen", True, "-topmost", True)
        canvas = tkinter.Canvas(root, background="#808080", cursor="none", highlightthickness=0)
        canvas.pack(fill="both", expand=True)
        root.update()
        root.focus_force()
        drawn = None
        while not closed.is_set():
            wanted = canvas.winfo_width(), canvas.winfo_height(), target()
            if wanted != drawn:
                _draw(canvas, screen, *wanted)
                drawn = wanted
            root.update()
            await asyncio.sleep(FRAME_S)
    finally:
        root.destroy()


def _draw(
    canvas: tkinter.Canvas, screen: Screen, width: int, height: int, place: Pair | None
) -> None:
    canvas.delete("all")
    shape = screen.size_px[0] / screen.size_px[1]
    if not math.isclose(width / height, shape, rel_tol=SHAPE_TOLERANCE):
        canvas.create_text(width / 2, height / 2, text=MISFIT)
    elif place:
        x, y = place[0] * width, place[1] * height
        for radius_deg, colour in DISCS:
            r = (screen.from_deg(radius_deg, 0)[0] - screen.centre[0]) * width
            canvas.create_oval(x - r, y - r, x + r, y + r, fill=colour, width=0)
