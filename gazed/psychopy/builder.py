"""Offers gazed in Builder, under Experiment Settings, Eyetracking."""

from typing import Any

from psychopy.experiment import Param
from psychopy.experiment.components.settings.eyetracking import EyetrackerBackend

from gazed.client import DEFAULT_ADDRESS


class GazedBackend(EyetrackerBackend):  # type: ignore[misc]
    label = "gazed"
    key = "eyetracker.gazed.EyeTracker"
    needsFullscreen = True
    # The daemon may have been calibrated from its own console.
    needsCalibration = False

    @classmethod
    def getParams(cls) -> tuple[dict[str, Any], list[str]]:
        text = {"valType": "str", "categ": "Eyetracking"}
        params = {
            "gazedAddress": Param(
                DEFAULT_ADDRESS,
                inputType="single",
                label="Address",
                hint="The daemon's control address.",
                **text,
            ),
            "gazedTopic": Param(
                "gaze.fast",
                inputType="choice",
                allowedVals=["gaze.fast", "gaze.smooth"],
                label="Gaze",
                hint="gaze.fast is every sample, unfiltered. gaze.smooth is steadier, and later.",
                **text,
            ),
            "gazedKeys": Param(
                "",
                inputType="single",
                label="Keys folder",
                hint="A client's folder from `gazed keys`, if the daemon asks for keys.",
                **text,
            ),
        }
        return params, list(params)

    @classmethod
    def writeDeviceCode(cls, inits: dict[str, Any], buff: Any) -> None:
        buff.writeIndentedLines(
            f"ioConfig[{cls.key!r}] = {{\n"
            "    'name': 'tracker',\n"
            "    'runtime_settings': {\n"
            f"        'address': {inits['gazedAddress']},\n"
            f"        'topic': {inits['gazedTopic']},\n"
            f"        'keys': {inits['gazedKeys']},\n"
            "    },\n"
            "}\n"
        )
