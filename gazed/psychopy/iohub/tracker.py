"""The device. It lives in ioHub's process, and the experiment calls its public methods remotely."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from psychopy.iohub.constants import EyeTrackerConstants
from psychopy.iohub.devices import Computer, eyetracker
from psychopy.iohub.errors import print2err

from gazed.client import Client
from gazed.errors import GazedError
from gazed.psychopy.fields import HubFields, Translator

SAMPLE = "MonocularEyeSampleEvent"
EYES = {"left": EyeTrackerConstants.LEFT_EYE, "right": EyeTrackerConstants.RIGHT_EYE}


@cache
def _blank(name: str) -> HubFields:
    """An event's fields in ioHub's order. What gazed does not measure is NaN, never a position."""
    event = getattr(eyetracker, name)
    types = np.dtype(event.NUMPY_DTYPE)
    blank = {key: math.nan if types[key].kind == "f" else 0 for key in event.CLASS_ATTRIBUTE_NAMES}
    return blank | {"type": event.EVENT_TYPE_ID, "confidence_interval": 0.0}


class EyeTracker(eyetracker.EyeTrackerDevice):  # type: ignore[misc]
    """Positions are in the window's units, and are None while the eye is not seen."""

    EVENT_CLASS_NAMES = (
        SAMPLE,
        "FixationStartEvent",
        "FixationEndEvent",
        "SaccadeStartEvent",
        "SaccadeEndEvent",
        "BlinkStartEvent",
        "BlinkEndEvent",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._client: Client | None = None
        self._latest_sample: list[Any] | None = None
        left, top, right, bottom = self._display_device.getCoordBounds()
        if not (left < right and bottom < top):
            raise GazedError(
                "ioHub does not know the window's units. Give launchHubServer window=."
            )
        self._translator = Translator((left, top, right, bottom))
        self.setConnectionState(True)

    def setConnectionState(self, enable: bool) -> bool:
        if enable and self._client is None:
            settings = self._runtime_settings
            client = Client(settings["address"], settings["topic"], keys=settings["keys"])
            self._events = client.subscribe("event.")
            eyes = "+".join(client.status()["source"]["eyes"])
            self._eye = EYES.get(eyes, EyeTrackerConstants.BINOCULAR_AVERAGED)
            self._client = client
            self._compare_screens(client.screen.size_px)
        elif not enable and self._client:
            self.setRecordingState(False)
            self._client.close()
            self._client = None
        return self.isConnected()

    def isConnected(self) -> bool:
        return self._client is not None

    def trackerTime(self) -> float:
        """Seconds on the daemon's LSL clock, as in each event's `device_time`."""
        return self._daemon().now()

    trackerSec = trackerTime

    def setRecordingState(self, recording: bool) -> bool:
        """Starts or stops delivery to ioHub. The daemon's own recording is the `record` command."""
        if bool(recording) != self.isRecordingEnabled():
            self._daemon()
            self._poll()
            # Not the base's enableEventReporting, which would drop the events not yet read.
            self._is_reporting_events = bool(recording)
            self._latest_sample = None
        return self.isRecordingEnabled()

    def enableEventReporting(self, enabled: bool = True) -> bool:
        return self.setRecordingState(enabled)

    def isRecordingEnabled(self) -> bool:
        return bool(self.isReportingEvents())

    def getLastSample(self) -> list[Any] | None:
        self._poll()
        return self._latest_sample

    def getLastGazePosition(self) -> tuple[float, float] | None:
        if not self.isRecordingEnabled():
            return None
        gaze = self._daemon().latest()
        if gaze.x is None or gaze.y is None:
            return None
        return self._translator.to_window(gaze.x, gaze.y)

    def sendMessage(self, message_contents: str, time_offset: float | None = None) -> HubFields:
        """Puts a marker in the daemon's recording, `time_offset` seconds ago."""
        return self.sendCommand(
            "mark", {"text": str(message_contents), "t": self.trackerSec() - (time_offset or 0)}
        )

    def sendCommand(self, key: str, value: HubFields | None = None) -> HubFields:
        """Any command of the daemon, with its keys. The reply has `ok`, and `error` if not."""
        return self._ask(lambda daemon: daemon.request(key, **(value or {})))

    def startTrial(
        self, id: int | str, areas: Sequence[HubFields] = (), **variables: Any
    ) -> HubFields:
        """A trial begins. The positions of its `areas` are in window units."""
        shown = list(map(self._translator.area, areas))
        return self._ask(lambda daemon: daemon.trial(id, shown, **variables))

    def setAreas(self, areas: Sequence[HubFields]) -> HubFields:
        """These are on display, in place of what was."""
        return self._ask(lambda daemon: daemon.areas(list(map(self._translator.area, areas))))

    def endTrial(self, **variables: Any) -> HubFields:
        return self._ask(lambda daemon: daemon.end_trial(**variables))

    def getAreas(self) -> list[str]:
        """The names of the areas that gaze is in now."""
        self._poll()
        return list(self._translator.inside)

    def _ask(self, command: Callable[[Client], HubFields]) -> HubFields:
        try:
            return command(self._daemon())
        except GazedError as error:
            # ioHub would hand the experiment an exception without its message.
            print2err(f"gazed: {error}")
            return {"ok": False, "error": str(error)}

    def anchor(self, pos: tuple[float, float], seconds: float = 0.4) -> HubFields:
        """Corrects drift: the participant has fixated `pos` for the last `seconds`."""
        (x, y), end = self._translator.to_fraction(*pos), self.trackerSec()
        return self.sendCommand("anchor", {"x": x, "y": y, "start": end - seconds, "end": end})

    @staticmethod
    def getCalibrationDict(calib: Any) -> HubFields:
        """The base leaves out the durations that were set in Builder."""
        settings: HubFields = eyetracker.EyeTrackerDevice.getCalibrationDict(calib)
        return settings | {"target_duration": calib.targetDur, "target_delay": calib.targetDelay}

    def runSetupProcedure(self, calibration_args: HubFields | None = None) -> HubFields:
        """Calibrates. Returns the daemon's result, with "RESULT" as other trackers give it."""
        # Imported here since it loads psychopy.visual, which takes seconds.
        from gazed.psychopy.iohub.calibration import CalibrationDisplay

        # Storing each sample competes with drawing, in one thread, and the display would stutter.
        recording = self.isRecordingEnabled()
        self.setRecordingState(False)
        try:
            return CalibrationDisplay(self, self._daemon(), calibration_args or {}).run()
        finally:
            self.setRecordingState(recording)

    def _daemon(self) -> Client:
        if self._client is None:
            raise GazedError("Not connected to gazed. Call setConnectionState(True) first.")
        return self._client

    def _compare_screens(self, size_px: tuple[int, int]) -> None:
        width, height = self._display_device.getPixelResolution()
        if not math.isclose(width / height, size_px[0] / size_px[1], rel_tol=0.01):
            print2err(
                f"gazed: this display has {width} x {height} pixels, and [screen] in the daemon's "
                f"configuration {size_px[0]} x {size_px[1]}. Figures in degrees will be wrong."
            )

    def _poll(self) -> None:
        if self._client is None:
            return
        samples, messages = self._client.drain(), self._events.drain()
        events = [event for message in messages if (event := self._translator.event(*message))]
        if not self.isRecordingEnabled():
            return
        now = Computer.getTime()
        offset_s = now - self._client.now()
        for gaze in samples:
            self._latest_sample = self._emit(SAMPLE, self._translator.sample(gaze), now, offset_s)
        for name, fields in events:
            self._emit(name, fields, now, offset_s)

    def _emit(self, name: str, fields: HubFields, now: float, offset_s: float) -> list[Any]:
        time = fields["device_time"] + offset_s
        fields |= {"time": time, "logged_time": now, "delay": now - time}
        fields |= {"event_id": self._getNextEventID(), "eye": self._eye}
        event = [fields.get(key, blank) for key, blank in _blank(name).items()]
        self._addNativeEventToBuffer(event)
        return event

    def _eyeTrackerToDisplayCoords(self, point: tuple[float, float]) -> tuple[float, float]:
        return self._translator.to_window(*point)

    def _displayToEyeTrackerCoords(self, x: float, y: float) -> tuple[float, float]:
        return self._translator.to_fraction(x, y)

    def _close(self) -> None:
        self.setConnectionState(False)
        type(self)._INSTANCE = None
        super()._close()
