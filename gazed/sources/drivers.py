"""The drivers, by the name that a profile gives. Each is imported when it is first asked for."""

from gazed.runtime.registry import Registry
from gazed.sources.driver import BaseDriver

DRIVERS = Registry(
    "driver",
    "gazed.drivers",
    {
        "jazz": "gazed.sources.serial.jazz:JazzDriver",
        "serial_frames": "gazed.sources.serial.frames:FrameDriver",
        "serial_lines": "gazed.sources.serial.lines:LineDriver",
        "pupil_core": "gazed.sources.pupil.core:PupilCoreDriver",
        "webcam": "gazed.sources.camera.webcam:WebcamDriver",
        "lsl_stream": "gazed.sources.lsl_stream:StreamDriver",
        "open_gaze": "gazed.sources.gazepoint:GazepointDriver",
        "simulated": "gazed.sources.simulated:SimulatedDriver",
        "table": "gazed.sources.table:TableDriver",
        "replay": "gazed.sources.replay.table:TableReplay",
        "recording": "gazed.sources.replay.recording:RecordingReplay",
        "pupil_recording": "gazed.sources.replay.pldata:PupilReplay",
    },
    lambda found: isinstance(found, type) and issubclass(found, BaseDriver),
)
