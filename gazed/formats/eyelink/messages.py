"""What an ASC file's messages say: trials, variables, validations, drift checks and markers."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gazed.formats.eyelink.areas import DisplayReader
from gazed.formats.eyelink.lines import number
from gazed.formats.tracker_file import (
    FileFixation,
    FileMarker,
    FileTrial,
    FileValidation,
    SessionLog,
    Side,
    Value,
    value_of,
)
from gazed.geometry.screen import Pair

_N = r"-?\d+(?:\.\d+)?"
_TIMED = re.compile(r"(\d+(?:[.,]\d+)?)(?:\s+(?:([-+]?\d{1,9})\s+(?=\S))?(.*))?", re.DOTALL)
_CALIBRATED = re.compile(r"!CAL CALIBRATION \S+ \S+ +(?:LEFT|RIGHT) +(?!FAILED|ABORTED)\w")
_VALIDATED = re.compile(rf"!CAL VALIDATION .* ERROR +({_N}) avg")
_FIXATED = re.compile(
    rf"(?P<kind>VALIDATE|DRIFTCORRECT) .*?(?P<eye>LEFT|RIGHT) +at +(?P<x>{_N}), *(?P<y>{_N})"
    rf" +OFFSET +(?P<deg>{_N}) deg\. +(?P<dx>{_N}), *(?P<dy>{_N}) pix"
)
_SETTINGS = re.compile(
    r"!CAL|!CMD|!MODE|RECCFG|ELCL|(GAZE|DISPLAY)_COORDS|THRESHOLDS|PUPIL_DATA_TYPE|CAMERA_LENS_"
    r"|RETRACE_INTERVAL"
)
"""The tracker's notes on itself, which are no events of the experiment."""
_CORRECTS_DRIFT = re.compile(r"driftcorrect_cr_disable\W+(OFF|NO|FALSE|0)", re.IGNORECASE)
_TOGETHER_S = 0.1
"""The lines of one validation or drift check are no further apart."""


class TimedText(NamedTuple):
    t: float
    text: str


def timed_text(rest: str) -> TimedText | None:
    """What follows `MSG`. A whole number before the text says how many ms ago it happened."""
    found = _TIMED.fullmatch(rest)
    if not found:
        return None
    return TimedText((number(found[1]) - int(found[2] or 0)) / 1000, found[3] or "")


def pixels_per_degree(messages: Iterable[TimedText]) -> float | None:
    """The scale that the tracker's misses imply, since it tells each in both units."""
    misses = [found for message in messages if (found := _FIXATED.match(message.text))]
    total_px = sum(math.hypot(float(miss["dx"]), float(miss["dy"])) for miss in misses)
    total_deg = sum(float(miss["deg"]) for miss in misses)
    return total_px / total_deg if total_deg >= 1 and total_px else None


class MessageReader:
    """Takes the messages in the file's order."""

    def __init__(self, display: DisplayReader, origin_px: Pair, corrects_drift: bool) -> None:
        """With `corrects_drift` the tracker takes each drift check's miss off its later gaze."""
        self._log = SessionLog()
        self._display, self._origin_px, self._corrects_drift = display, origin_px, corrects_drift
        self._labels: list[str] = []

    def read(self, message: TimedText) -> None:
        t, text = message
        if _CORRECTS_DRIFT.search(text):
            self._corrects_drift = True
        if not (self._about_quality(t, text) or self._about_trial(t, text)):
            self._log.markers.append(FileMarker(t, text))

    def finished(self, recording_ends: Sequence[float]) -> SessionLog:
        """The log, in which a trial without `TRIAL_RESULT` ends with its last recording."""
        trials = self._log.trials
        for trial, next_start in zip(
            trials, [*(each.start for each in trials[1:]), math.inf], strict=False
        ):
            count = bisect_right(recording_ends, next_start)
            if trial.end is None and count and recording_ends[count - 1] > trial.start:
                trial.end = recording_ends[count - 1]
        return self._log

    def _about_quality(self, t: float, text: str) -> bool:
        """Take a message of the tracker's own. Returns whether it was one."""
        log = self._log
        if _CALIBRATED.match(text):
            if not log.calibrations or t - log.calibrations[-1] > _TOGETHER_S:
                log.calibrations.append(t)
        elif found := _VALIDATED.match(text):
            if not log.validations or t - log.validations[-1].t > _TOGETHER_S:
                log.validations.append(FileValidation(t))
            log.validations[-1].accuracy_deg.append(float(found[1]))
        elif found := _FIXATED.match(text):
            if found["kind"] == "DRIFTCORRECT":
                if self._corrects_drift:
                    return False  # Its miss is not that of the gaze after it.
                self._add_eye(log.checks, t, found)
            elif log.validations and t - log.validations[-1].t <= _TOGETHER_S:
                self._add_eye(log.validations[-1].fixations, t, found)
        else:
            return bool(_SETTINGS.match(text))
        return True

    def _add_eye(self, fixations: list[FileFixation], t: float, found: re.Match[str]) -> None:
        """Add one eye's gaze to the fixation that the other eye has begun, or else to a new one."""
        side: Side = "left" if found["eye"] == "LEFT" else "right"
        left, top = self._origin_px
        x, y = float(found["x"]) - left, float(found["y"]) - top
        for fixation in reversed(fixations):
            if t - fixation.t > _TOGETHER_S:
                break
            if fixation.target == (x, y) and side not in fixation.gaze:
                self._set_eye(fixation, side, found)
                return
        fixations.append(FileFixation(t, (x, y)))
        self._set_eye(fixations[-1], side, found)

    @staticmethod
    def _set_eye(fixation: FileFixation, side: Side, found: re.Match[str]) -> None:
        x, y = fixation.target
        fixation.gaze[side] = x + float(found["dx"]), y + float(found["dy"])
        fixation.error_deg[side] = float(found["deg"])

    def _about_trial(self, t: float, text: str) -> bool:
        """Take a message that Data Viewer would read. Returns whether it was one."""
        trials = self._log.trials
        keyword, rest = _first_word(text.removeprefix("!V"))
        if keyword == "TRIALID":
            told = value_of(rest)
            trials.append(FileTrial(told if isinstance(told, int) else rest or len(trials) + 1, t))
        elif keyword == "TRIAL_VAR_LABELS":
            self._labels = rest.split()
        elif not trials:
            return False
        elif keyword == "TRIAL_RESULT":
            if trials[-1].end is None:
                trials[-1].end = max(t, trials[-1].start)
            return rest in ("", "0")  # Any other code says how the trial went.
        elif keyword == "TRIAL_VAR" and rest:
            name, value = _first_word(rest)
            trials[-1].variables[name] = _variable(value)
        elif keyword == "TRIAL_VAR_DATA" and self._labels:
            values = map(_variable, rest.split())
            trials[-1].variables.update(zip(self._labels, values, strict=False))
        elif keyword == "IAREA":
            self._display.add_areas(trials[-1], t, " ".join(_first_word(rest)))
        elif keyword in ("IMGLOAD", "DRAW_LIST"):
            self._display.add_pictures(trials[-1], keyword, rest)
        else:
            return False
        return True


def _first_word(text: str) -> tuple[str, str]:
    """The first word, and all that follows it."""
    first, *rest = text.split(maxsplit=1) or [""]
    return first, "".join(rest)


def _variable(text: str) -> Value:
    return None if text in ("", ".") else value_of(text)
