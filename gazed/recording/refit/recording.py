"""A recording whose results, validations, gaze and events are computed afresh."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gazed.calibration.fit import Calibration, calibrate_rows
from gazed.errors import GazedError
from gazed.formats.blocks import BLOCK_ROWS, Blinks, Block
from gazed.formats.recorded_streams import Message
from gazed.formats.recording import Recording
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
        progress: Callable[[Recording, Iterable[Block]], Iterable[Block]] = lambda _, raw: raw,
        inferred: bool = True,
        last: Calibration | None = None,
        **options: Any,
    ) -> None:
        """`last` is the fit of the last calibration that has samples, if it has been made already.

        `options` are for `calibrate`: `seconds` and `seed`.
        """
        super().__init__(path, name)
        find_kind(mapper)  # A misspelt kind is one error, and not a refusal of each calibration.
        self._history = RecordedHistory(self, window_ms)
        source = self.setup.settings()
        if source.gaze is None or mapper != "auto":
            self._history.require_calibration()
        window = "a window of {:g} to {:g} ms".format(*window_ms) if window_ms else "its own window"
        anchors = "anchors" if inferred else "only known anchors"
        self.origin = (
            f"refitted, where accepted, as {mapper} with {window} and {anchors} in hindsight"
        )
        self._refusals: list[str] = []
        self.fits: dict[str, Refit] = {}
        self._fitted = {self._history.last_calibration()[0].id: last} if last else {}
        fit = partial(calibrate_rows, screen=self.screen, mapper=mapper, **options)
        calibrations = (c for c in self._history.collections if c.purpose == "calibration")
        for number, collected in enumerate(calibrations, 1):
            try:
                self.fits[collected.id or ""] = self._fit(collected, f"refit-{number}", fit)
            except GazedError as error:
                self._refusals.append(f"refit-{number} was refused. {error}")
        if source.gaze:
            blank = Calibration.identity(self.screen, len(source.eyes), self.device)
            record = MapperRecord(OWN_GAZE, "refitted", fit=OWN_GAZE)
            self.fits[OWN_GAZE] = Refit(record, blank, -math.inf, -math.inf, -math.inf, epoch=0)
        if not self.fits:
            raise GazedError(" ".join(self._refusals))
        self._in_use = fits_in_use(self.moments, list(self.fits.values()))
        chosen = RefitAnchors(self.moments, self._history, inferred, checks=source.gaze is not None)
        trust = RefitTrust(self._history, self.screen, self._refusals)
        own_gaze = (each for each in self._in_use if each.fit is self.fits.get(OWN_GAZE))
        # Where nothing was measured, gaze stays the tracker's, and tells of no one who sat there.
        measured = (each for each in own_gaze if any(s.personal_mapper for _, s in each.moments))
        for number, in_use in enumerate(measured, 1):
            if in_use.fit:  # Each person's is learnt apart, and so is another mapper.
                record = replace(in_use.fit.record, id=f"refit-{OWN_GAZE}-{number}")
                in_use.fit = dataclasses.replace(in_use.fit, record=record)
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

    def _fit(
        self, collected: facts.Collected, mapper_id: str, fit: Callable[..., Calibration]
    ) -> Refit:
        gathered, device = self._history.gather(collected), self.device | collected.device.given()
        fitted = self._fitted.get(collected.id) or fit(gathered.rows, device=device)
        if not fitted.accepted:
            raise GazedError(" ".join(fitted.reasons))
        notes = [*collected.notes, *gathered.notes, *fitted.findings.notes]
        result = replace(fitted.fit_report().as_result(collected.t, mapper_id), notes=tuple(notes))
        record = MapperRecord(mapper_id, "refitted", result=result, samples=collected.id)
        first_t = -math.inf if self._history.is_carried(collected) else float(gathered.rows.t[0])
        return Refit(record, fitted, collected.began, first_t, collected.t, gathered.epoch)


def _is_inferred(moment: Moment) -> bool:
    return isinstance(moment.fact, facts.Inferred)
