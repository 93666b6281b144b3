"""How far a refit's gaze can be trusted.

Live, the known fixations were met by other mappers, so each is measured again on the gaze that is
exported. A refit can raise doubt, but it lifts none that a shift raised live.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import groupby

from msgspec.structs import replace

from gazed.calibration.calibration import Calibration
from gazed.calibration.showings import find_fixations
from gazed.calibration.validation import judged, measure
from gazed.drift.anchoring import Effect
from gazed.drift.evidence import Evidence, KnownFixation, UnknownGain
from gazed.drift.looks import Look
from gazed.drift.measuring import corrected, known_fixations
from gazed.errors import GazedError
from gazed.geometry.screen import Screen
from gazed.mapping.rows import Rows
from gazed.protocol.results import Validation
from gazed.recording.refit.fits import FitInUse, Refit
from gazed.recording.refit.samples import RecordedHistory
from gazed.session import facts
from gazed.session.apply import Moment, apply
from gazed.session.records import Flaw, MapperRecord
from gazed.session.state import Session
from gazed.session.trust import agreement_deg


class RefitTrust:
    def __init__(self, history: RecordedHistory, screen: Screen, warnings: list[str]) -> None:
        """It adds to `warnings` what it could not measure again."""
        self._history, self._screen, self._warnings = history, screen, warnings
        self._collections = {each.id: each for each in history.collections}
        self._validations: dict[str, Validation] = {}
        """The latest of each refit, which holds whenever that comes back into use."""

    def moments(self, in_use: FitInUse, fit: Refit) -> Iterator[Moment]:
        """The moments of a fit's time, with the refit as the active mapper."""
        forecasts = {each.start: each.hindsight.forecast() for each in in_use.corrections}
        # A session that hears of nothing but the measurements of this gaze.
        own = Session.new(fit.began).using(self._at_first(in_use, fit))
        fitted_t, was_inferred = _last_fitted_t(in_use, fit), False
        each = zip(in_use.moments, _fits(in_use, fit), _unknown_gains(in_use, fit), strict=True)
        for (fact, session), fits_signal, gain in each:
            if isinstance(fact, facts.Checked | facts.Anchored | facts.Validated):
                own = self._corrected(own, in_use, fact.t)
                if isinstance(fact, facts.Validated):
                    fact = self._validated(fact, in_use, fit, fitted_t)
                    own = apply(own, fact)
                else:
                    own = apply(own, self._checked(fact, own, in_use, fitted_t, was_inferred))
                if _fitted_last(own):
                    fitted_t, was_inferred = fact.t, False
            elif isinstance(fact, facts.Inferred):
                fitted_t = max([fitted_t, *(anchor.look.end for anchor in fact.anchors)])
                was_inferred = True
            record = replace(
                fit.record,
                owner=session.person,
                seen_t=session.shift.t if fits_signal and not own.shifted else None,
                forecast=forecasts[in_use.correction_at(fact.t).start],
                evidence=_with_unknowns(_evidence(own), gain, session.active, fit),
                validation=self._validation(session.active, fit),
                flaw=self._flaw(session.active, fit),
            )
            yield Moment(fact, replace(session, active=record, refusal=None))

    def _at_first(self, in_use: FitInUse, fit: Refit) -> MapperRecord:
        """The refit, with any evidence from when its calibration was in use before."""
        evidence, live = fit.calibration.evidence, in_use.moments[0].session.active
        if live and fit.replaces(live):
            evidence = evidence.adding(evidence.lacking(live.evidence))
        return replace(fit.record, evidence=evidence, seen_t=fit.began)

    def _corrected(self, own: Session, in_use: FitInUse, t: float) -> Session:
        """The session, less the misses that the gaze of this time has corrected."""
        assert own.active is not None
        gaze = partial(in_use.correction_at(t).gaze, t=t)
        evidence = corrected(own.active.evidence, gaze, self._screen)
        return own.using(replace(own.active, evidence=evidence))

    def _known(self, rows: Rows, in_use: FitInUse, fitted_t: float) -> tuple[KnownFixation, ...]:
        """The fixations in these rows, as the exported gaze misses them.

        Gaze may have got from where it last fitted to here at any moment, and not evenly. So each
        counts as found with the miss that it would have had by the correction of that time.
        """
        showings, _ = find_fixations(rows.t, rows.target)
        gaze_now = in_use.correction_at(rows.t[0]).gaze(rows)
        gaze_then = in_use.correction_at(fitted_t).gaze(rows, fitted_t)
        now, then = (
            known_fixations(rows, gaze, showings, self._screen) for gaze in (gaze_now, gaze_then)
        )
        return tuple(
            replace(each, found_deg=max(each.found_deg, earlier.found_deg))
            for each, earlier in zip(now, then, strict=False)
        )

    def _checked(
        self,
        fact: facts.Checked | facts.Anchored,
        own: Session,
        in_use: FitInUse,
        since: float,
        was_inferred: bool,
    ) -> facts.Fact:
        """A check or an anchor, measured on the exported gaze.

        If anchors were inferred since the last, the live miss shows how far those had gone astray.
        """
        rows = self._history.fixation(fact.look)
        if not rows:
            return fact  # Its samples are not in the file, so what was found live stands.
        known = next(iter(self._known(rows, in_use, since)), None)
        if known and (was_inferred or _may_be_small_slip(fact)):
            known = replace(known, found_deg=max(known.found_deg, fact.miss_deg or 0.0))
        miss_deg = known.miss_deg if known else None
        if isinstance(fact, facts.Checked):
            return replace(fact, miss_deg=miss_deg, known=known)
        evidence = _evidence(own).adding([known] if known else [])
        return replace(fact, miss_deg=miss_deg, evidence=evidence)

    def _validated(
        self, fact: facts.Validated, in_use: FitInUse, fit: Refit, since: float
    ) -> facts.Validated:
        """A validation, measured on the exported gaze if its samples are in the file."""
        earlier = self._validations.get(fit.record.id)
        if collected := self._collections.get(fact.samples):
            try:
                gathered = self._history.gather(collected)
            except GazedError as error:
                self._warnings.append(f"A validation was left out. {error}")
            else:
                rows = gathered.rows
                correction = in_use.correction_at(rows.t[0])
                weights = correction.hindsight.weights
                figures = judged(
                    measure(rows, correction.each_eye(rows), weights, self._screen),
                    fact.figures.limit_deg,
                    t=fact.figures.t,
                    mapper=fit.record.id,
                    notes=[*collected.notes, *gathered.notes],
                    unseen=gathered.unseen,
                    flawed=earlier is not None and not earlier.passed,
                )
                if fit.calibration.prior.gives_gaze:
                    # That gaze has learnt from these targets, so they would flatter it.
                    figures = replace(fact.figures, mapper=fit.record.id)
                fact = replace(fact, figures=figures, known=self._known(rows, in_use, since))
        self._validations[fit.record.id] = fact.figures
        return fact

    def _validation(self, live: MapperRecord | None, fit: Refit) -> Validation | None:
        """The refit's latest. A tracker's own gaze keeps its figures, also from before the file."""
        if fit.record.id not in self._validations and live and fit.replaces(live):
            if fit.calibration.prior.gives_gaze:
                return live.validation
            if live.validation and (figures := self._measured_again(live.validation, fit)):
                self._validations[fit.record.id] = figures
        return self._validations.get(fit.record.id)

    def _measured_again(self, live: Validation, fit: Refit) -> Validation | None:
        """A validation from before the file, measured on the refit with the anchors it had then."""
        carried = self._history.carried_validations.get(live.samples or "")
        if carried is None:
            return None
        then = fit.calibration.with_anchors_of(Calibration.from_dict(carried.calibration))
        gaze = then.hindsight([])
        rows = carried.rows.rows()
        figures = measure(rows, gaze.each_eye(gaze.prepared(rows)), gaze.weights, self._screen)
        measured = {(at.x, at.y) for at in figures.targets}
        unseen = [Look(at.x, at.y, 0, 0) for at in live.targets if (at.x, at.y) not in measured]
        return judged(
            figures,
            live.limit_deg,
            t=live.t,
            mapper=fit.record.id,
            unseen=unseen,
            flawed=not live.passed,
        )

    def _flaw(self, live: MapperRecord | None, fit: Refit) -> Flaw | None:
        """The verdict of the refit's own validation, and any live one that it cannot revise."""
        validation = self._validations.get(fit.record.id)
        if validation and not validation.passed:
            return "failed"
        flaw = live.flaw if live and fit.replaces(live) else None
        # A validation whose samples are not in the file cannot be measured again.
        stands = flaw == "contradicted" or (flaw == "failed" and validation is None)
        return flaw if stands else None


def _may_be_small_slip(fact: facts.Checked | facts.Anchored) -> bool:
    """Whether an anchor passed for drift, though it missed by more than is usual.

    A refit may put that miss down to an error that was always there, and so spoil earlier gaze.
    """
    if not (isinstance(fact, facts.Anchored) and fact.effect is Effect.APPLIED and fact.forecast):
        return False
    return (fact.miss_deg or 0.0) > fact.forecast.deg(fact.t)


def _fits(in_use: FitInUse, fit: Refit) -> Iterator[bool]:
    """For each moment, whether the fit was made for the signal of that time, or seen to fit it."""
    for shift, group in groupby(in_use.moments, lambda moment: moment.session.shift):
        sessions = [session for _, session in group]
        for session in sessions:
            if shift.t <= fit.first_t:
                yield session.epoch == fit.epoch
            else:
                # The refit has the anchors of the last mapper, and not any that were undone.
                yield _is_seen(session) and _is_seen(sessions[-1])


def _last_fitted_t(in_use: FitInUse, fit: Refit) -> float:
    """When the calibration had last been seen to fit, as it came into use."""
    live = in_use.moments[0].session.active
    seen_t = live.seen_t if live and fit.replaces(live) else None
    return max(fit.ended, in_use.start if seen_t is None else seen_t)


def _fitted_last(session: Session) -> bool:
    """Whether the active mapper agrees with its latest known fixation."""
    assert session.active is not None
    most_deg = agreement_deg(session.active, session.limit_deg or math.inf)
    return all(each.miss_deg <= most_deg for each in session.active.evidence.fixations[-1:])


def _is_seen(session: Session) -> bool:
    return session.active is not None and not session.shifted


def _evidence(session: Session) -> Evidence:
    assert session.active is not None
    return session.active.evidence


def _unknown_gains(in_use: FitInUse, fit: Refit) -> list[UnknownGain | None]:
    """What was unknown of the gain at each moment.

    A refit follows a slip from its first anchor on, which is sooner than live gaze did.
    """
    gains: list[UnknownGain | None] = []
    later = None
    for fact, session in reversed(in_use.moments):
        live = session.active
        if later is None or fact.t < later.since:
            later = live.evidence.gain if live and fit.replaces(live) else None
        gains.append(later)
    return gains[::-1]


def _with_unknowns(
    evidence: Evidence, gain: UnknownGain | None, live: MapperRecord | None, fit: Refit
) -> Evidence:
    """The evidence with what was unknown live, which a refit does not know either."""
    if live is None or not fit.replaces(live):
        return evidence
    unknowns = replace(evidence.with_unknowns_of(live.evidence), gain=gain)
    return evidence if unknowns == evidence else unknowns
