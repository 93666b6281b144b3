"""PsychoPy's own calibration display, telling the daemon when each target was fixated."""

from typing import Any

from psychopy.iohub.devices.eyetracker.calibration import BaseCalibrationProcedure

from gazed.client import Client
from gazed.errors import GazedError
from gazed.psychopy.fields import HubFields

DEFAULT_TARGET = {
    "__module__": "psychopy.visual",
    "__class__": "TargetStim",
    "win": None,
    "units": "pix",
    "radius": 20,
    "innerRadius": 4,
    "fillColor": "white",
    "borderColor": "black",
    "innerFillColor": "black",
    "colorSpace": "rgb",
}
"""A stimulus as PsychoPy serializes it, for `runSetupProcedure()` with no arguments."""
DEFAULT_ANIMATION = {"enable": False, "expansion_ratio": 1.25, "contract_only": False}


class CalibrationDisplay(BaseCalibrationProcedure):  # type: ignore[misc]
    def __init__(self, tracker: Any, daemon: Client, settings: HubFields) -> None:
        self._daemon = daemon
        self._window_s = [ms / 1000 for ms in daemon.status()["window_ms"]]
        self._result: HubFields = {"RESULT": "CALIBRATION_ABORTED"}
        self._shown, self._onset = 0, 0.0
        target = {"animate": DEFAULT_ANIMATION} | settings.get("target_attributes", DEFAULT_TARGET)
        super().__init__(tracker, settings | {"target_attributes": target})

    def run(self) -> HubFields:
        try:
            self.runCalibration()
        except GazedError as error:
            self._result = {"RESULT": "CALIBRATION_FAILED", "reasons": [str(error)]}
            self.showFinishedScreen()
        finally:
            self.window.close()
            self._unregisterEventMonitors()
            self.clearAllEventBuffers()
        return self._result

    def createGraphics(self) -> None:
        super().createGraphics()
        # The base places the target in the window's units, whatever units it was sized in.
        self.targetStim.units = self._eyetracker._display_device.getCoordinateType()
        self.originalTargetSize = self.targetStim.size

    def startCalibrationHook(self) -> None:
        self._daemon.calibrate()

    def resetTargetProperties(self) -> None:
        """There is no onset hook, but this is called just before each target's first frame."""
        super().resetTargetProperties()
        self._daemon.show(*self.cal_target_list[self._shown])
        self._shown, self._onset = self._shown + 1, self._daemon.now()

    def registerCalibrationPointHook(self, point: tuple[float, float]) -> None:
        """Sends the end of the target's stay, since it may be shorter than the daemon's window."""
        (opens_s, closes_s), end = self._window_s, self._daemon.now()
        settled = self._onset + min(opens_s, (end - self._onset) / 2)
        self._daemon.target(*point, start=max(settled, end - (closes_s - opens_s)), end=end)

    def finishCalibrationHook(self, aborted: bool = False) -> None:
        if aborted:
            self._daemon.cancel()
            return
        result = self._daemon.finish()
        verdict = "CALIBRATION_OK" if result["accepted"] else "CALIBRATION_FAILED"
        self._result = result | {"RESULT": verdict}

    def showFinishedScreen(self) -> None:
        if self._result["RESULT"] == "CALIBRATION_OK":
            verdict = f"Calibrated, with an error of {self._result['error_deg']:.1f}°."
        else:
            verdict = " ".join(["The calibration failed.", *self._result["reasons"]])
        super().showFinishedScreen(f"{verdict}\n\nPress SPACE to continue.")
