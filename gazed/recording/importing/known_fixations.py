"""A tracker's own validations and drift checks as facts, which change no position.

The tracker keeps no samples of them. Each gets a few that have the gaze which it reported, and a
refit learns from those. Without one, they still tell the bound how good this tracker's gaze is.
"""

from collections.abc import Iterator, Sequence
from statistics import fmean

import msgspec
import numpy as np
from msgspec.structs import asdict

from gazed.calibration.calibration import Calibration
from gazed.calibration.validation import judged
from gazed.config import Config
from gazed.drift.evidence import KnownFixation
from gazed.drift.measuring import known_fixation
from gazed.formats.carried import CarriedFixation, StoredRows
from gazed.formats.tracker_file import FileFixation, FileValidation, SessionLog, Side
from gazed.mapping.identity import OWN_GAZE
from gazed.mapping.rows import Rows
from gazed.profiles import fit_settings
from gazed.protocol.results import CheckResult, GazeFigures, Measurement, TargetFigures
from gazed.recording.importing.source import Happening, Logged
from gazed.session import facts
from gazed.sources.replay.cues import Cue

_FIXATION_S = 0.05
_ROWS = 5
_OWN_FIGURES = "These are the tracker's own figures."


class KnownFixations:
    def __init__(self, config: Config, eyes: Sequence[Side]) -> None:
        self._screen, self._eyes, self._limit_deg = config.screen, eyes, config.limit_deg
        device = fit_settings(config.source).given()
        self._blank = self._measured = Calibration.identity(config.screen, len(eyes), device)

    def of_log(self, log: SessionLog) -> Iterator[Happening]:
        """The tracker's calibrations, validations and drift checks, in order."""
        recalibrations = [Cue(t, {"cmd": "recalibrated"}) for t in log.calibrations]
        every: list[Cue | FileValidation | FileFixation]
        every = [*recalibrations, *log.validations, *log.checks]
        for each in sorted(every, key=lambda each: each.t):
            if isinstance(each, FileValidation):
                yield from self._of_validation(each)
            elif isinstance(each, FileFixation):
                yield from self._of_check(each)
            else:
                self._measured = self._blank
                yield each

    def _of_check(self, told: FileFixation) -> Iterator[Happening]:
        """The samples and the fact of a drift check."""
        rows = self._rows(told, end=told.t)
        if known := self._known(rows):
            figures = self._figures(told)
            passed = known.miss_deg <= self._limit_deg
            result = CheckResult(
                t=told.t,
                mapper=OWN_GAZE,
                passed=passed,
                limit_deg=self._limit_deg,
                **asdict(figures),
            )
            self._measured = self._measured.measured_by(rows)
            forecast = self._measured.forecast()
            yield _carried(rows)
            yield facts.Checked(
                known.look, known.miss_deg, self._limit_deg, result, known, forecast, t=told.t
            )

    def _of_validation(self, told: FileValidation) -> Iterator[Happening]:
        """The samples of a validation's targets, in turn up to its time, and then its fact."""
        start = told.t - 2 * _FIXATION_S * len(told.fixations)
        known = []
        for number, fixation in enumerate(told.fixations, 1):
            rows = self._rows(fixation, end=start + 2 * _FIXATION_S * number)
            if found := self._known(rows):
                known.append(found)
                self._measured = self._measured.measured_by(rows)
                yield _carried(rows)
        each_eye = [GazeFigures(accuracy_deg=accuracy_deg) for accuracy_deg in told.accuracy_deg]
        accuracy_deg = fmean(told.accuracy_deg)
        measurement = Measurement(
            accuracy_deg=accuracy_deg,
            e_deg=accuracy_deg,
            precision_rms_deg=told.precision_rms_deg,
            precision_sd_deg=told.precision_sd_deg,
            targets=tuple(map(self._figures, told.fixations)),
            eyes=tuple(each_eye) if len(each_eye) == len(self._eyes) else (),
        )
        figures = judged(
            measurement, self._limit_deg, t=told.t, mapper=OWN_GAZE, notes=[_OWN_FIGURES]
        )
        forecast = self._measured.forecast() if known else None
        yield facts.Validated(figures, start, known=tuple(known), forecast=forecast, t=told.t)

    def _rows(self, told: FileFixation, end: float) -> Rows:
        eye = [value for side in self._eyes for value in told.gaze.get(side, (np.nan, np.nan))]
        t = np.linspace(end - _FIXATION_S, end, _ROWS)
        target = self._screen.from_px(*told.target)
        unknown_pupil = np.full(_ROWS, np.nan)
        return Rows.of(t, [eye] * _ROWS, [target] * _ROWS, pupil=unknown_pupil)

    def _known(self, rows: Rows) -> KnownFixation | None:
        """The fixation, unless it is of an eye that was never recorded."""
        each_eye = rows.eye.reshape(len(rows), -1, 2) / self._screen.size_px
        if np.isnan(each_eye).all():
            return None
        return known_fixation(rows, np.nanmean(each_eye, axis=1), self._screen)

    def _figures(self, told: FileFixation) -> TargetFigures:
        x, y = self._screen.from_px(*told.target)
        gaze_x, gaze_y = self._screen.from_px(*np.mean(list(told.gaze.values()), axis=0).tolist())
        error_deg = fmean(told.error_deg.values())
        return TargetFigures(
            x=x,
            y=y,
            gaze_x=gaze_x,
            gaze_y=gaze_y,
            accuracy_deg=error_deg,
            median_offset_deg=error_deg,
        )


def _carried(rows: Rows) -> Logged:
    carried = CarriedFixation(float(rows.t[0]), StoredRows.of(rows))
    return Logged(carried.t, carried.topic, msgspec.to_builtins(carried))
