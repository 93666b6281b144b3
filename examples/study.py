"""A whole study with its analysis: is a rare word looked at longer? python study.py [ADDRESS]"""

import sys
import time
import tkinter as tk

import matplotlib.pyplot as plt
import polars as pl

import gazed


def draw(*items):
    canvas.delete("all")
    for text, x, y in items:
        canvas.create_text(*tracker.to_px(x, y), text=text, font=("Helvetica", 32))
    canvas.update()


canvas = tk.Canvas(background="white")
canvas.master.attributes("-fullscreen", True)
canvas.pack(fill="both", expand=True)
with gazed.Client(*sys.argv[1:]) as tracker:  # calibrated from the console
    tracker.record()
    for n, (common, rare) in enumerate([("house", "yurt"), ("dog", "okapi")] * 2):
        draw(("+", 0.5, 0.5))
        tracker.show(0.5, 0.5)
        if held := tracker.wait_for_fixation(0.5, 0.5):
            tracker.anchor(0.5, 0.5, held.start, held.end)
        places = {"common": (0.25, 0.75)[n // 2], "rare": (0.75, 0.25)[n // 2]}
        draw((common, places["common"], 0.5), (rare, places["rare"], 0.5))
        tracker.trial(n, [{"name": name, "circle": [x, 0.5, 4]} for name, x in places.items()])
        time.sleep(2)
        tracker.end_trial(word=rare, fixated=bool(held))
    recording = tracker.record(on=False)["recording"]

rows = gazed.read(recording).trials().filter("fixated", pl.col("data_loss") < 0.25)
print(means := dict(rows.group_by("area").agg(pl.col("dwell_s").mean()).sort("area").rows()))
plt.bar(list(means), list(means.values()))
plt.savefig("dwell.png")
