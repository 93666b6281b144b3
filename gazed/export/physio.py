"""One eye's `physio` table and sidecar in BIDS."""

import gzip
from typing import IO, Any

import numpy as np

from gazed.errors import GazedError
from gazed.export.text import write_lines
from gazed.formats.recording import NO_GAZE, Block, Recording
from gazed.formats.schema import DOUBTFUL, OK, mapper_code
from gazed.geometry.angles import Floats
from gazed.mapping.mapper import Mapper
from gazed.protocol.results import Body
from gazed.samples import of_eye
from gazed.session.facts import Collected

MAX_GAP_S = 3600.0
_JITTER_ROWS, _MARK_ROWS = 8, 500


class Physio:
    """One eye's table. Readers take its rows to be evenly spaced, so gaps are filled with n/a."""

    def __init__(self, recording: Recording, eye: int, file: IO[bytes] | gzip.GzipFile) -> None:
        self._recording, self._eye, self._file = recording, eye, file
        self._position = recording.per_eye_labels[of_eye(eye)] or ("x", "y")
        self._pupil = recording.pupil_labels[eye : eye + 1]
        self._period_s = 1 / float(recording.device["rate_hz"])
        self._rows = 0
        self._marks: list[tuple[int, float]] = []
        used = (session.active for _, session in recording.moments if session.active)
        self._definitions = {mapper_code(mapper.id): mapper.definition for mapper in used}
        self.first_t = self._last_t = np.inf

    def add(self, block: Block) -> None:
        own = np.flatnonzero(np.isin(block["only"], (-1, self._eye)))
        if not len(own):
            return
        t, gaze = self._recording.file_time(block["t"][own]), self._with_gaze(block, own)
        if not self._rows:
            # A camera often runs below its nominal rate.
            usual_s = float(np.median(np.diff(t))) if len(t) > 10 else 0.0
            self._period_s = usual_s if usual_s > 0 else self._period_s
            self.first_t = self._last_t = float(t[0])
        position = np.column_stack([block[label][gaze] for label in self._position])
        # With tags, a mapper alone does not give a place on the screen.
        if not self._recording.device.get("plane_mm"):
            self._late_gaze(block, own, position)
        x, y = position.T
        width, height = self._recording.screen.size_px
        pupil = [block[label][own] for label in self._pupil]
        doubtful = block["state"][gaze] == DOUBTFUL
        table = np.column_stack(
            [t, x * width, y * height, *pupil, block["confidence"][own], doubtful]
        )
        steps_s = np.diff(t, prepend=self._last_t)
        long_steps = np.flatnonzero(steps_s > 1.5 * self._period_s).tolist()
        gaps = [at for at in long_steps if self._is_gap(t, at)]
        for gap, part in zip([None, *gaps], np.split(table, gaps), strict=True):
            if gap is not None:
                self._fill(t[gap], steps_s[gap], table.shape[1])
            self._write(part)
        self._last_t = float(t[-1])

    def _is_gap(self, t: Floats, at: int) -> bool:
        """Whether the samples stay late after a long step. After jitter, they catch up."""
        first = max(0, at - _JITTER_ROWS)
        near = t[first : at + _JITTER_ROWS]
        late_s = near - self._period_s * np.arange(len(near))
        return (
            at == 0 or late_s[at - first :].min() - late_s[: at - first].min() > self._period_s / 2
        )

    def _late_gaze(self, block: Block, own: Any, position: Floats) -> None:
        """Fill in readings that came too late to make gaze, by the mapper then in use."""
        made = block["state"] != NO_GAZE
        before = np.maximum.accumulate(np.where(made, np.arange(len(made)), 0))[own]
        wanted = ~made[own] & np.isnan(position[:, 0]) & (block["state"][before] == OK)
        for code in np.unique(block["mapper"][before[wanted]]):
            if definition := self._definitions.get(code):
                rows = wanted & (block["mapper"][before] == code)
                late = self._recording.rows(block)[own[rows]]
                position[rows] = Mapper.of(definition).each_eye(late)[self._eye]

    @property
    def unevenness_s(self) -> float:
        """How far a row's time is from where the stated frequency would put it, at most."""
        row, t = np.transpose(self._marks)
        return float(
            abs(t - np.interp(row, (0, self._rows - 1), (self.first_t, self._last_t))).max()
        )

    def _with_gaze(self, block: Block, own: Any) -> Any:
        """The row that has each reading's gaze: for a late one, the next row, which repeats it."""
        following = np.minimum(own + 1, len(block["t"]) - 1)
        late = np.isnan(block["x"][own]) & (block["only"][following] == 1 - self._eye)
        return np.where(late, following, own)

    def _fill(self, end: float, gap_s: float, width: int) -> None:
        if gap_s > MAX_GAP_S:
            raise GazedError(
                f"The recording has a gap of {gap_s / 3600:.1f} hours, which is too long for one "
                "BIDS run. Export it as CSV."
            )
        steps = round(gap_s / self._period_s)
        for first in range(1, steps, 1 << 14):
            numbers = np.arange(first, min(first + (1 << 14), steps))
            table = np.full((len(numbers), width), np.nan)
            table[:, 0] = end - gap_s * (1 - numbers / steps)
            self._write(table)

    def _write(self, table: Floats) -> None:
        self._marks += [(self._rows + i, table[i, 0]) for i in range(0, len(table), _MARK_ROWS)]
        self._rows += len(table)
        columns = [table[:, 0].round(6), *table[:, 1:3].T.round(3), *table[:, 3:].T.round(6)]
        write_lines(self._file, columns, "\t", "n/a")

    def sidecar(self, start: float) -> dict[str, Any]:
        recording, device = self._recording, self._recording.device
        side, span_s = device["eyes"][self._eye], self._last_t - self.first_t
        size = {"Description": "Pupil diameter.", "Units": device["pupil_unit"]}
        columns = {
            "timestamp": {"Description": "When the eye was sampled: LSL's clock.", "Units": "s"},
            "x_coordinate": {"Description": "Gaze, from the left.", "Units": "pixel"},
            "y_coordinate": {"Description": "Gaze, from the top.", "Units": "pixel"},
            **({"pupil_size": size} if self._pupil else {}),
            "confidence": {"Description": "The tracker's confidence, from 0 to 1."},
            "doubtful": {"Description": "1 where something spoke against the position."},
        }
        maker = {"Manufacturer": device["manufacturer"], "ManufacturersModelName": device["model"]}
        return {
            "PhysioType": "eyetrack",
            "RecordedEye": "cyclopean" if side == "both" else side,
            "SampleCoordinateSystem": "eye-in-head" if recording.setup.scene else "gaze-on-screen",
            "SamplingFrequency": (self._rows - 1) / span_s if span_s > 0 else device["rate_hz"],
            "MaximalSpacingError": round(self.unevenness_s, 6),
            "StartTime": self.first_t - start,
            "Columns": list(columns),
            **columns,
            **{key: value for key, value in maker.items() if value},
            "SoftwareVersions": f"gazed {recording.version}",
            "RawDataFilters": "none",
            **_calibration_fields(recording),
        }


def _calibration_fields(recording: Recording) -> dict[str, Any]:
    """The mapper last in use: with the errors of its validation, or else cross-validated ones."""
    used = [session.active for _, session in recording.moments if session.active]
    if not (used and (result := used[-1].result)):
        return {}
    errors = _errors(result.error_deg, [at.error_deg for at in result.targets], "cross-validation")
    if validation := used[-1].validation:
        each_deg = [at.accuracy_deg for at in validation.targets]
        errors = _errors(validation.accuracy_deg, each_deg, "validation")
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
