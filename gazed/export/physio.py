"""One eye's `physio` table and sidecar in BIDS."""

import gzip
from typing import IO, Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazed.analysis.intervals import with_ends
from gazed.analysis.mappers_used import mappers_used
from gazed.analysis.measures import Measures
from gazed.errors import GazedError
from gazed.formats.blocks import BLOCK_ROWS, NO_GAZE, Block, rows_of
from gazed.formats.schema import DOUBTFUL, OK, mapper_code
from gazed.geometry.angles import Floats
from gazed.mapping.mapper import Mapper
from gazed.profiles import is_area
from gazed.protocol.results import Body
from gazed.samples import of_eye
from gazed.session.facts import Collected

LONGEST_FILL_S = 3600.0
_MARK_ROWS = 500
_TRACKERS_FILTERS = "None by gazed. The tracker may have filtered its gaze before."


class Physio:
    """One eye's table. Readers take its rows to be evenly spaced, so gaps are filled with n/a."""

    def __init__(self, measures: Measures, eye: int) -> None:
        self._measures, self._eye = measures, eye
        self._recording = recording = measures.recording
        self._position = recording.per_eye_labels[of_eye(eye)] or ("x", "y")
        self._pupil = recording.pupil_labels[eye : eye + 1]
        used = (session.active for _, session in recording.moments if session.active)
        self._definitions = {mapper_code(mapper.id): mapper.definition for mapper in used}
        self._marks: list[tuple[int, float]] = []
        """The number and the time of some of the rows."""
        self.rows = 0
        self._was_seen = False
        self.first_t = self._last_t = np.inf

    def write(self, file: gzip.GzipFile) -> None:
        """Write the whole table."""
        tables = filter(None, map(self._own_rows, self._measures.blocks()))
        last_end = np.inf
        for table, ends, spacing in with_ends(tables, self._recording.source.rate_hz):
            t = table["t"]
            self.first_t = min(self.first_t, float(t[0]))
            after_gaps = np.flatnonzero(t > np.append(last_end, ends[:-1])).tolist()
            for first, last in zip([0, *after_gaps], [*after_gaps, len(t)], strict=True):
                self._write(file, rows_of(table, slice(first, last)))
                if last < len(t):
                    self._fill(file, list(table), t[last], spacing.period_s)
            last_end = ends[-1]

    @property
    def unevenness_s(self) -> float:
        """How far a row's time is from where the stated frequency would put it, at most."""
        row, t = np.transpose(self._marks)
        even_t = np.interp(row, (0, self.rows - 1), (self.first_t, self._last_t))
        return float(abs(t - even_t).max())

    def _own_rows(self, block: Block) -> Block | None:
        """The table's columns for this eye's readings in a block, if it has any."""
        is_own = np.isin(block["only"], (-1, self._eye))
        own = np.flatnonzero(is_own & ~self._measures.in_pause(block["t"]))
        if not len(own):
            return None
        gaze = self._with_gaze(block, own)
        position = np.column_stack([block[label][gaze] for label in self._position])
        # With tags, a mapper alone does not give a place on the screen.
        if not self._recording.setup.follows_head:
            self._late_gaze(block, own, position)
        raw_x, _ = self._recording.eye_labels[of_eye(self._eye)]
        self._was_seen |= bool(np.isfinite(block[raw_x][own]).any())
        x_px, y_px = (position * self._recording.screen.size_px).round(3).T
        return {
            "t": self._recording.file_time(block["t"][own]),
            "x": x_px,
            "y": y_px,
            **{label: block[label][own] for label in (*self._pupil, "confidence")},
            "doubtful": (block["state"][gaze] == DOUBTFUL).astype(float),
        }

    def _with_gaze(self, block: Block, own: NDArray[np.intp]) -> NDArray[np.intp]:
        """The row that has each reading's gaze: for a late one, the next row, which repeats it."""
        following = np.minimum(own + 1, len(block["t"]) - 1)
        late = np.isnan(block["x"][own]) & (block["only"][following] == 1 - self._eye)
        return np.where(late, following, own)

    def _late_gaze(self, block: Block, own: NDArray[np.intp], position: Floats) -> None:
        """Fill in readings that came too late to make gaze, by the mapper then in use."""
        made = block["state"] != NO_GAZE
        before = np.maximum.accumulate(np.where(made, np.arange(len(made)), 0))[own]
        wanted = ~made[own] & np.isnan(position).any(axis=1) & (block["state"][before] == OK)
        for code in np.unique(block["mapper"][before[wanted]]):
            if definition := self._definitions.get(code):
                rows = wanted & (block["mapper"][before] == code)
                late = self._recording.rows(block)[own[rows]]
                position[rows] = Mapper.of(definition).each_eye(late)[self._eye]

    def _fill(self, file: gzip.GzipFile, labels: list[str], end: float, period_s: float) -> None:
        """Write empty rows, evenly spaced, from the last row to the one at `end`."""
        start = self._last_t
        if end - start > LONGEST_FILL_S:
            raise GazedError(
                f"The recording has a gap of {(end - start) / 3600:.1f} hours, which is too long "
                "for one BIDS run. Export it as CSV."
            )
        steps = round((end - start) / period_s)
        for first in range(1, steps, BLOCK_ROWS):
            numbers = np.arange(first, min(first + BLOCK_ROWS, steps))
            empty = dict.fromkeys(labels, np.full(len(numbers), np.nan))
            self._write(file, empty | {"t": start + (end - start) * numbers / steps})

    def _write(self, file: gzip.GzipFile, table: Block) -> None:
        t = table["t"]
        if not len(t):
            return
        self._marks += [(self.rows + row, t[row]) for row in range(0, len(t), _MARK_ROWS)]
        self.rows += len(t)
        self._last_t = float(t[-1])
        rounded = {label: column.round(6) for label, column in table.items()}
        pl.DataFrame(rounded, nan_to_null=True).write_csv(
            cast(IO[bytes], file), include_header=False, separator="\t", null_value="n/a"
        )

    def sidecar(self, start: float) -> dict[str, Any]:
        """The keys that describe the table, once it is written. The run began at `start`."""
        recording, source = self._recording, self._recording.source
        side, span_s = source.eyes[self._eye], self._last_t - self.first_t
        measure = "area" if is_area(source.pupil_unit) else "diameter"
        size = {"Description": f"Pupil {measure}.", "Units": source.pupil_unit}
        columns = {
            "timestamp": {"Description": "When the eye was sampled.", "Units": "s"},
            "x_coordinate": {"Description": "Gaze, from the left.", "Units": "pixel"},
            "y_coordinate": {"Description": "Gaze, from the top.", "Units": "pixel"},
            **({"pupil_size": size} if self._pupil else {}),
            "confidence": {"Description": "The tracker's confidence, from 0 to 1."},
            "doubtful": {"Description": "1 where something spoke against the position."},
        }
        maker = {"Manufacturer": source.manufacturer, "ManufacturersModelName": source.model}
        return {
            "PhysioType": "eyetrack",
            "RecordedEye": "cyclopean" if side == "both" else side,
            "SampleCoordinateSystem": "eye-in-head" if recording.setup.scene else "gaze-on-screen",
            "SamplingFrequency": (self.rows - 1) / span_s if span_s > 0 else source.rate_hz,
            "MaximalSpacingError": round(self.unevenness_s, 6),
            "StartTime": self.first_t - start,
            "Columns": list(columns),
            **columns,
            **{key: value for key, value in maker.items() if value},
            "SoftwareVersions": f"gazed {recording.version}",
            "RawDataFilters": _TRACKERS_FILTERS if source.gaze else "none",
            "DelayRemovedMs": source.delay_ms + self._measures.choices.delay_ms,
            **(_calibration_fields(self._measures, self._eye) if self._was_seen else {}),
        }


def _calibration_fields(measures: Measures, eye: int) -> dict[str, Any]:
    """The last mapper that trials used: its validation's errors, or else cross-validated ones."""
    recording = measures.recording
    used = mappers_used(recording.moments, measures.design.timed_trials)
    of_this_eye = [each for each in used if not each.definition or each.definition.eyes[eye]]
    if not of_this_eye:
        return {}
    result, validation = of_this_eye[-1].result, of_this_eye[-1].validation
    errors: Body = {}
    if validation:
        own = validation.eyes[eye] if eye < len(validation.eyes) else validation
        errors = _errors(own.accuracy_deg, [at.accuracy_deg for at in own.targets], "validation")
    elif result:
        each_deg = [at.error_deg for at in result.targets]
        errors = _errors(result.error_deg, each_deg, "cross-validation")
    if not result:
        return errors
    ended = (fact for fact, _ in recording.moments if isinstance(fact, Collected) and fact.id)
    count = max(1, sum(fact.purpose == "calibration" and not fact.redoes for fact in ended))
    positions = [recording.screen.to_px(target.x, target.y) for target in result.targets]
    procedure = "smooth pursuit" if result.pursuit else f"{len(positions)} points"
    return errors | {
        "CalibrationCount": count,
        "CalibrationType": f"{procedure}, {result.kind}",
        **({"CalibrationPosition": positions, "CalibrationUnit": "pixel"} if positions else {}),
    }


def _errors(mean_deg: float | None, each_deg: list[float | None], source: str) -> Body:
    each = [error_deg for error_deg in each_deg if error_deg is not None]
    figures = {
        "AverageCalibrationError": mean_deg,
        "MaximalCalibrationError": max(each, default=None),
        "CalibrationErrorSource": source,
    }
    return {name: value for name, value in figures.items() if value is not None}
