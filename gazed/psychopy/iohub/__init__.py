"""The device `eyetracker.gazed.EyeTracker`. ioHub looks for it, and for its events, here."""

from psychopy.iohub.devices.eyetracker import (
    BlinkEndEvent,
    BlinkStartEvent,
    FixationEndEvent,
    FixationStartEvent,
    MonocularEyeSampleEvent,
    SaccadeEndEvent,
    SaccadeStartEvent,
)

from gazed.psychopy.iohub.tracker import EyeTracker

__all__ = [
    "BlinkEndEvent",
    "BlinkStartEvent",
    "EyeTracker",
    "FixationEndEvent",
    "FixationStartEvent",
    "MonocularEyeSampleEvent",
    "SaccadeEndEvent",
    "SaccadeStartEvent",
]
