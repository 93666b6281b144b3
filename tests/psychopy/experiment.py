"""Run by PsychoPy's Python: `experiment.py SCENARIO ADDRESS UNITS`. Writes seen.json."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from psychopy import core, monitors, visual
from psychopy.hardware.eyetracker import EyetrackerCalibration
from psychopy.iohub import launchHubServer

scenario, address, units = sys.argv[1:]
monitor = monitors.Monitor("lab", width=37, distance=50)
monitor.setSizePix([1280, 1024])
monitor.save()
win = visual.Window([1280, 1024], fullscr=True, monitor=monitor, units=units, checkTiming=False)
device = {"name": "tracker", "runtime_settings": {"address": address}}
store = {"experiment_code": "test", "datastore_name": "events"} if scenario == "record" else {}
hub = launchHubServer(window=win, **store, **{"eyetracker.gazed.EyeTracker": device})
tracker, events = hub.getDevice("tracker"), []


def until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


def look_at(x, y):
    """Reads events as they come: ioHub hangs if it drops a datagram of a long reply."""
    tracker.sendCommand("show", {"x": x, "y": y})
    settled = core.getTime() + 0.8
    until(lambda: events.extend(tracker.getEvents()) or (events and events[-1].time > settled))
    return until(tracker.getPosition)


def calibrate():
    """As Builder's calibration routine does it."""
    tracker.setRecordingState(True)
    seen = {"uncalibrated": [until(tracker.getLastSample)[-1], tracker.getPosition()]}
    target = visual.TargetStim(win, radius=0.02, innerRadius=0.005, units="height")
    routine = EyetrackerCalibration(win, tracker, target, targetDur=0.8, targetDelay=0.1)
    routine.run()
    return seen | {"result": routine.last, "position": look_at(0.8, 0.3)}


def calibrate_by_default():
    return tracker.runSetupProcedure()


def record():
    seen = {"before": tracker.getPosition()}
    tracker.setRecordingState(True)
    look_at(0.5, 0.5)
    events.clear()
    seen["began"] = core.getTime()
    seen["position"] = look_at(0.8, 0.3)
    seen["anchor"] = tracker.anchor(seen["position"])
    seen["message"] = tracker.sendMessage("trial 1")
    seen["mistake"] = tracker.sendCommand("calibrat")
    tracker.setRecordingState(False)
    seen["ended"], seen["after"] = core.getTime(), tracker.getPosition()
    seen["events"] = [{"name": type(e).__name__, **e._asdict()} for e in events]
    return seen


def trial():
    """In pixels."""
    tracker.setRecordingState(True)
    areas = [{"name": "high", "rect": [300, 300, 500, 100]}, {"name": "mid", "circle": [0, 0, 3]}]
    seen = {"began": tracker.startTrial(1, areas, word="é")}
    look_at(0.8, 0.3)
    seen["inside"] = tracker.getAreas()
    seen["mistake"] = tracker.setAreas([{"name": "upside down", "rect": [0, 0, 100, 100]}])
    return seen | {"ended": tracker.endTrial(correct=True)}


def blink():
    tracker.setRecordingState(True)
    until(tracker.getLastSample)
    until(tracker.getPosition)
    seen = {"lost": until(blinking)}
    until(tracker.getPosition)
    seen["end"] = until(lambda: tracker.getEvents(event_type_id=58))[0]._asdict()
    return seen


def blinking():
    before, position, after = (
        tracker.getLastSample(),
        tracker.getPosition(),
        tracker.getLastSample(),
    )
    one_blink = before[-1] == after[-1] == 3 and after[7] - before[7] < 0.1
    return one_blink and {"position": position, "gaze_x": before[12]}


def age():
    tracker.setRecordingState(True)
    until(tracker.getLastSample)
    ages_ms = []
    for pause_s in np.random.default_rng(0).uniform(0.001, 0.004, 2000):
        time.sleep(pause_s)
        sample = tracker.getLastSample()
        ages_ms.append(1000 * (core.getTime() - sample[7]))
    return np.percentile(ages_ms, [0, 50, 99]).tolist()


try:
    Path("seen.json").write_text(json.dumps(globals()[scenario]()))
finally:
    hub.quit()
    win.close()
