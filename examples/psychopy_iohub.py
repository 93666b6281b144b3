"""Calibrate in PsychoPy, then draw a dot where the participant looks, for five seconds.

python psychopy_iohub.py [ADDRESS]
"""

import sys

from psychopy import core, visual
from psychopy.iohub import launchHubServer

address = sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5570"
win = visual.Window(fullscr=True, monitor="testMonitor", units="height")
device = {"name": "tracker", "runtime_settings": {"address": address, "topic": "gaze.smooth"}}
hub = launchHubServer(window=win, **{"eyetracker.gazed.EyeTracker": device})
tracker = hub.getDevice("tracker")

print(tracker.runSetupProcedure()["RESULT"])
tracker.setRecordingState(True)
dot, clock = visual.Circle(win, radius=0.01, fillColor="white"), core.Clock()
while clock.getTime() < 5:
    if position := tracker.getPosition():  # None in a blink
        dot.pos = position
        dot.draw()
    win.flip()
hub.quit()
win.close()
