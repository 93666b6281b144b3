"""Correct drift on each trial's fixation cross. Calibrate first.

python anchors.py [ADDRESS]
"""

import sys
import time
import tkinter as tk

import gazed

root = tk.Tk()
root.attributes("-fullscreen", True)
display = tk.Label(root, font=("Helvetica", 40))
display.pack(expand=True)


def present(text, seconds):
    """Shows text at the centre of the screen, and returns when it appeared."""
    display["text"] = text
    root.update()
    onset = tracker.now()
    time.sleep(seconds)
    return onset


with gazed.Client(*sys.argv[1:], topic=None) as tracker:
    for word in "apple", "river":
        tracker.show(0.5, 0.5)
        onset = present("+", 1.0)
        # The first half second is for the eye to get there.
        anchor = tracker.anchor(0.5, 0.5, start=onset + 0.5, end=onset + 1.0)
        print("Drift corrected." if anchor["applied"] else anchor["reason"])
        tracker.mark(word)
        present(word, 0.5)
