"""Where the mouse pointer is. It runs in a child process, since Tk wants a thread of its own."""

import time
from collections.abc import Iterator

from gazed.errors import GazedError


def pointer(period_s: float) -> Iterator[tuple[float, float]]:
    """As fractions of the desktop, whichever window is in front."""
    try:
        import tkinter
    except ImportError as error:
        raise GazedError("`mouse = true` needs Python's tkinter. Install python3-tk.") from error
    try:
        root = tkinter.Tk()
    except tkinter.TclError as error:
        raise GazedError(f"`mouse = true` needs a desktop: {error}. Start gazed on one.") from error
    root.withdraw()
    while True:
        x_px, y_px = root.winfo_pointerxy()
        yield x_px / root.winfo_screenwidth(), y_px / root.winfo_screenheight()
        time.sleep(period_s)
