"""A gaze-contingent window: text that can be read only where the participant looks. Escape ends it.

python gaze_window.py [ADDRESS]
"""

import sys
import tkinter as tk

import gazed

RADIUS_PX = 120

root = tk.Tk()
root.attributes("-fullscreen", True)
root.bind("<Escape>", lambda _: root.destroy())
width, height = root.winfo_screenwidth(), root.winfo_screenheight()
canvas = tk.Canvas(root, width=width, height=height, background="black", highlightthickness=0)
canvas.pack()
window = canvas.create_oval(0, 0, 0, 0, fill="white")
text = "The text is black on black, and the window lights it from behind. " * 120
canvas.create_text(0, 0, text=text, anchor="nw", width=width, font=("Times", 24))


def draw():
    gaze = tracker.latest()
    if gaze.x is None:
        canvas.coords(window, 0, 0, 0, 0)
    else:
        x, y = gaze.x * width, gaze.y * height
        canvas.coords(window, x - RADIUS_PX, y - RADIUS_PX, x + RADIUS_PX, y + RADIUS_PX)
    root.after(4, draw)


with gazed.Client(*sys.argv[1:], topic="gaze.fast") as tracker:
    draw()
    root.mainloop()
