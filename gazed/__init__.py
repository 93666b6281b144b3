"""gazed turns an eye tracker's raw signal into calibrated gaze.

Names are imported on first use, so that an experiment which needs only `Client` loads neither
NumPy nor OpenCV.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gazed.calibration.fit import Calibration as Calibration
    from gazed.calibration.fit import calibrate as calibrate
    from gazed.client import Client as Client
    from gazed.client.aio import AsyncClient as AsyncClient
    from gazed.errors import GazedError as GazedError
    from gazed.geometry.screen import Screen as Screen
    from gazed.recording.recordings import read as read
    from gazed.signal.labels import label_samples as label_samples
    from gazed.signal.reading import assign_lines as assign_lines
    from gazed.sources.participant import SimulatedParticipant as SimulatedParticipant
    from gazed.vision.pupil import PupilDetector as PupilDetector

__version__ = "0.3.0"

_HOMES = {
    "AsyncClient": "gazed.client.aio",
    "Calibration": "gazed.calibration.fit",
    "Client": "gazed.client",
    "GazedError": "gazed.errors",
    "PupilDetector": "gazed.vision.pupil",
    "Screen": "gazed.geometry.screen",
    "SimulatedParticipant": "gazed.sources.participant",
    "assign_lines": "gazed.signal.reading",
    "calibrate": "gazed.calibration.fit",
    "label_samples": "gazed.signal.labels",
    "read": "gazed.recording.recordings",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'gazed' has no attribute {name!r}")
    try:
        return getattr(import_module(_HOMES[name]), name)
    except ModuleNotFoundError as error:
        if not str(error.name).startswith("gazed."):
            raise
        raise AttributeError(f"gazed.{name} needs the whole of gazed, not gazed-client.") from None
