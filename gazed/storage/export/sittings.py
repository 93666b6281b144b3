"""Whose eyes are where in a recording. LabRecorder's file can run across several people."""

import math
import re
from dataclasses import dataclass, field

from gazed.errors import GazedError
from gazed.storage.recording import Recording


@dataclass
class Sitting:
    """The time from `start` to `end` in which one person wore the tracker."""

    start: float
    label: str | None
    tasks: set[str] = field(default_factory=set)
    end: float = math.inf
    calibrated: bool = False
    active: bool = False
    """Targets were shown or markers sent, which a wait for the next person lacks."""


def bids_label(text: str, entity: str) -> str:
    return re.sub("[^A-Za-z0-9]", "", text.removeprefix(f"{entity}-"))


def sittings(recording: Recording) -> list[Sitting]:
    found = [Sitting(-math.inf, None)]
    first = {"topic": "command", "cmd": "participant", "t": -math.inf} | recording.participant
    for m in [first, *recording.messages]:
        last = found[-1]
        if (m["topic"], m.get("cmd")) == ("command", "participant"):
            label = None if m.get("label") is None else str(m["label"])
            if last.label is None and not last.calibrated:
                last.label = label
            elif label is None or label != last.label:
                last.end = m["t"]
                found.append(Sitting(m["t"], label))
            found[-1].tasks |= {m["task"]} if m.get("task") else set()
        elif m["topic"] == "calibration.result":
            last.calibrated = True
        elif m["topic"] == "calibration.mapper" and m["mapper"]:
            last.calibrated, last.label = True, last.label or m.get("participant")
        elif m["topic"] == "calibration.window" or (
            m["topic"] == "marker" and '"cmd"' not in str(m["text"])
        ):
            last.active = True
    return found


def choose(found: list[Sitting], subject: str | None) -> Sitting:
    """The only one, the one that `subject` names, or else the only active one."""
    named = [each for each in found if each.label and bids_label(each.label, "sub") == subject]
    for choice in (found, named or [each for each in found if each.active]):
        if len(choice) == 1:
            return choice[0]
    names = ", ".join(each.label or "one without a label" for each in found)
    raise GazedError(
        f"The recording holds several people ({names}), and a BIDS run is one person's. Give "
        "--subject with a label that occurs once, or export it as CSV."
    )
