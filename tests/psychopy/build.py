"""Run by PsychoPy's Python: makes a Builder experiment that chooses gazed, as built.py."""

import sys
from pathlib import Path

from psychopy import experiment, monitors, plugins
from psychopy.experiment.components.code import CodeComponent
from psychopy.experiment.components.eyetracker_record import EyetrackerRecordComponent

plugins.activatePlugins()
monitor = monitors.Monitor("lab", width=37, distance=50)
monitor.setSizePix([1280, 1024])
monitor.save()

built = experiment.Experiment()
choice = built.settings.params["eyetracker"]
settings = {
    "eyetracker": choice.allowedVals[choice.allowedLabels.index("gazed")],
    "gazedAddress": sys.argv[1],
    "Monitor": "lab",
    "Show info dlg": False,
    "Window size (pixels)": [1280, 1024],
    "measureFrameRate": False,
    "frameRate": 60,
}
for name, value in settings.items():
    built.settings.params[name].val = value

trial = built.addRoutine("trial")
trial.addComponent(EyetrackerRecordComponent(built, "trial", name="record", stopVal=60))
each_frame = """
if position := eyetracker.getPosition():
    with open("seen.json", "w") as seen:
        print(list(position), file=seen)
    continueRoutine = False
"""
trial.addComponent(CodeComponent(built, "trial", eachFrame=each_frame, codeType="Py"))
built.flow.addRoutine(trial, 0)
Path("built.py").write_text(built.writeScript(expPath=str(Path("built.psyexp").resolve())))
