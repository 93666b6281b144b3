"""A calibration file's samples and targets, for `fit`, `study`, `import` and a replay alike."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from gazed.calibration import cutting
from gazed.calibration.collection import WINDOW_MS, Gathered, check_window
from gazed.calibration.showings import checked
from gazed.calibration.targets import in_phases
from gazed.errors import GazedError
from gazed.formats.rate import usual_rate_hz
from gazed.formats.table import read_table
from gazed.profiles import SourceSettings
from gazed.samples import MIN_CONFIDENCE, Sample

S = TypeVar("S", bound=SourceSettings)

SLOWEST_PERIOD_S = 0.25


class CalibrationFile:
    def __init__(
        self,
        path: Path,
        min_confidence: float = MIN_CONFIDENCE,
        window_ms: tuple[float, float] = WINDOW_MS,
        may_be_cut: bool = True,
    ) -> None:
        """With `may_be_cut`, a file that plainly holds only its windows is not cut again."""
        check_window(window_ms)
        self.path, self.window_ms = path, window_ms
        table = read_table(path, min_confidence)
        checked(table.rows)  # First, or targets in pixels would fail for a less helpful reason.
        order = np.argsort(table.t, kind="stable")
        self.rows = table.rows[order]
        self._confidence = table.confidence[order].max(axis=1)
        self.rate_hz = self._rate_hz()

        used = self.rows
        if table.in_window is not None:
            if not may_be_cut:
                raise GazedError(
                    f"{path} is cut to its windows already. For another window, fit the XDF "
                    "recording."
                )
            used = replace(used, target=np.where(table.in_window[order, None], used.target, np.nan))
        targets = cutting.listed_targets(used, table.phase[order])
        self.is_cut = table.in_window is not None or (
            may_be_cut and cutting.is_cut(self.rows, targets, window_ms)
        )
        if not self.is_cut:
            targets = cutting.with_windows(targets, window_ms)
        # The daemon stores one calibration's samples beside its mapper, however long it paused.
        is_stored = table.in_window is not None and path.with_suffix(".json").is_file()
        self.phases = in_phases(targets, one_calibration=is_stored)

    def calibration(self) -> Gathered:
        """The samples of its last calibration."""
        if targets := self.phases.last_calibration():
            return cutting.collect("calibration", targets, self.rows, self.window_ms, self.rate_hz)
        advice = " Give it as --validation." if self.phases.validations else ""
        raise GazedError(
            f'{self.path} has no rows with a target and the phase "calibration".{advice}'
        )

    def validation(self) -> Gathered | None:
        """The samples to validate the last calibration on, if there are any."""
        if targets := self.phases.its_validation():
            return cutting.collect("validation", targets, self.rows, self.window_ms, self.rate_hz)
        return None

    def as_tracker(self, settings: S) -> S:
        """These settings, with the file's rate and channels. Its times need no delay taken off."""
        if self.rows.poses is not None:
            raise GazedError(
                f"{self.path} was made with tags, and so needs its scene. Use the recording."
            )
        eyes = settings.eyes
        if len(eyes) != self.rows.eyes:
            eyes = ("left", "right") if self.rows.eyes == 2 else ("both",)
        pupil_unit = "" if self.rows.pupil is None else settings.pupil_unit or "arbitrary"
        return msgspec.structs.replace(
            settings,
            rate_hz=self.rate_hz,
            eyes=eyes,
            glints=self.rows.glints is not None,
            pupil_unit=pupil_unit,
            delay_ms=0.0,
        )

    def samples(self, which: slice, shift_s: float = 0.0) -> list[Sample]:
        """These rows as a tracker would deliver them, `shift_s` later."""
        rows = self.rows[which]
        times, eyes = (rows.t + shift_s).tolist(), map(tuple, rows.eye.tolist())
        samples = list(map(Sample, times, eyes, self._confidence[which].tolist()))
        if rows.pupil is not None:
            for sample, pupil in zip(samples, rows.pupil.tolist(), strict=True):
                sample.pupil = tuple(pupil)
        if rows.glints is not None:
            for sample, glints in zip(samples, rows.glints.tolist(), strict=True):
                sample.glints = tuple(glints)
        return samples

    def _rate_hz(self) -> float:
        steps_s = np.diff(np.unique(self.rows.t))
        if len(steps_s) and np.median(steps_s) > SLOWEST_PERIOD_S:
            raise GazedError(f"Samples are {np.median(steps_s):g} s apart. Give t in seconds.")
        return usual_rate_hz(self.rows.t, self.path)
