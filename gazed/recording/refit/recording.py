"""A recording whose results, validations, gaze and events are computed afresh."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from gazed.calibration.collection import Gathered
from gazed.calibration.fit import Calibration, calibrate_rows
from gazed.errors import GazedError
from gazed.formats.blocks import BLOCK_ROWS, Blinks, Block
from gazed.formats.recorded_streams import Message
from gazed.formats.recording import Progress, Recording, silently
from gazed.mapping.identity import OWN_GAZE
from gazed.mapping.kinds import find_kind
from gazed.mapping.rows import Rows
from gazed.recording.refit.anchors import RefitAnchors
from gazed.recording.refit.fits import Refit, fits_in_use
from gazed.recording.refit.pupil import allow_for_pupil
from gazed.recording.refit.rerun import Rerun
from gazed.recording.refit.samples import RecordedHistory
from gazed.recording.refit.trust import RefitTrust
from gazed.session import facts
from gazed.session.apply import Moment
from gazed.session.records import MapperRecord


class Refitted(Recording):
    """A live mapper stays where its samples are not in the file, or their refit is refused."""

    is_refitted = True

    def __init__(
        self,
        path: Path | str | Recording,
        name: str | None = None,
        mapper: str = "auto",
        window_ms: tuple[float, float] | None = None,
        progress: Progress = silently,
        inferred: bool = True,
        last: Calibration | None = None,
        seconds: float = 1.0,
        seed: int = 0,
    ) -> None:
        """`last` is the fit of the last calibration that has samples, if it has been made already.

        `seconds` and `seed` are as for `gazed.calibrate`.
        """
        super().__init__(path, name)
        find_kind(mapper)  # A misspelt kind is one error, and not a refusal of each calibration.
        self._history = RecordedHistory(self, window_ms)
        if self.source.gaze is None or mapper != "auto":
            self._history.require_calibration()
        window = "a window of {:g} to {:g} ms".format(*window_ms) if window_ms else "its own window"
        anchors = "anchors" if inferred else "only known anchors"
        self.origin = (
            f"refitted, where accepted, as {mapper} with {window} and {anchors} in hindsight"
        )
        self._refusals: list[str] = []
        self.fits: dict[str, Refit] = {}
        fit = partial(calibrate_rows, screen=self.screen, mapper=mapper, seconds=seconds, seed=seed)
        self._fit_all(fit, last)
        if not self.fits:
            raise GazedError(" ".join(self._refusals))
        if window_ms and any(map(self._history.is_carried, self._history.collections)):
            self._refusals.append(
                "The calibration from before this file keeps its own window, since the file "
                "carries no other samples of it."
            )
        self._in_use = fits_in_use(self.moments, list(self.fits.values()))
        self._number_own_gaze()
        gives_gaze = self.source.gaze is not None
        chosen = RefitAnchors(self.moments, self._history, inferred, checks=gives_gaze)
        trust = RefitTrust(self._history, self.screen, self._refusals)
        for in_use in self._in_use:
            if in_use.fit:
                in_use.corrections = chosen.corrections(in_use, in_use.fit)
                if not inferred:
                    in_use.moments = [m for m in in_use.moments if not _is_inferred(m)]
                in_use.moments = list(trust.moments(in_use, in_use.fit))
        if self._history.outline:
            allow_for_pupil(self._in_use, Rows.joined(self._history.outline), self.screen)
        self.moments = [moment for in_use in self._in_use for moment in in_use.moments]
        self._latest_rerun = cache(
            lambda: Rerun(self, progress(self, self.stream("raw")), self._in_use)
        )

    @property
    def warnings(self) -> list[str]:
        return super().warnings + self._refusals

    def stream(
        self, role: str, rows: int = BLOCK_ROWS, since: float = -math.inf
    ) -> Iterator[Block]:
        return self._rerun().gaze() if role == "fast" else super().stream(role, rows, since)

    def _events(self, containing: bytes) -> Iterator[Message]:
        return self._rerun().events(containing)

    def _blinks(self) -> Blinks:
        """With all the other events, which let a block go without waiting for the next blink."""
        return Blinks(self.events())

    def _rerun(self) -> Rerun:
        if self._latest_rerun().was_interrupted:
            self._latest_rerun.cache_clear()
        return self._latest_rerun()

    def _fit_all(self, fit: Callable[..., Calibration], last: Calibration | None) -> None:
        """Fill `fits` with each calibration that is accepted, and with a tracker's own gaze."""
        made = {}
        if last:
            collected, _, _ = self._history.last_calibration()
            made[collected.id] = last
        calibrations = (c for c in self._history.collections if c.purpose == "calibration")
        for number, collected in enumerate(calibrations, 1):
            try:
                gathered = self._history.gather(collected)
                device = self.setup.source | collected.device.given()
                fitted = made.get(collected.id) or fit(gathered.rows, device=device)
                refit = self._as_refit(fitted, collected, gathered, f"refit-{number}")
            except GazedError as error:
                self._refusals.append(f"refit-{number} was refused. {error}")
            else:
                self.fits[collected.id or ""] = refit
        if self.source.gaze:
            blank = Calibration.identity(self.screen, len(self.source.eyes), self.setup.source)
            record = MapperRecord(OWN_GAZE, "refitted", fit=OWN_GAZE)
            self.fits[OWN_GAZE] = Refit(record, blank, -math.inf, -math.inf, -math.inf, epoch=0)

    def _number_own_gaze(self) -> None:
        """Give each person's correction of a tracker's own gaze an id, since it is learnt apart.

        Where nothing was measured, gaze stays the tracker's, and tells of no one who sat there.
        """
        number = 0
        for in_use in self._in_use:
            is_measured = any(session.personal_mapper for _, session in in_use.moments)
            if in_use.fit and in_use.fit is self.fits.get(OWN_GAZE) and is_measured:
                number += 1
                record = replace(in_use.fit.record, id=f"refit-{OWN_GAZE}-{number}")
                in_use.fit = dataclasses.replace(in_use.fit, record=record)

    def _as_refit(
        self, fitted: Calibration, collected: facts.Collected, gathered: Gathered, mapper_id: str
    ) -> Refit:
        """The calibration with its record. Raises `GazedError` if it was refused."""
        if not fitted.accepted:
            raise GazedError(" ".join(fitted.reasons))
        notes = [*collected.notes, *gathered.notes, *fitted.findings.notes]
        result = replace(fitted.fit_report().as_result(collected.t, mapper_id), notes=tuple(notes))
        record = MapperRecord(mapper_id, "refitted", result=result, samples=collected.id)
        first_t = -math.inf if self._history.is_carried(collected) else float(gathered.rows.t[0])
        return Refit(record, fitted, collected.began, first_t, collected.t, gathered.epoch)


def _is_inferred(moment: Moment) -> bool:
    return isinstance(moment.fact, facts.Inferred)
