"""Evidence for recordings of formats 1 and 2, whose facts give only each miss as it was found."""

import numpy as np
from msgspec.structs import replace

from gazed.drift.anchoring import Effect
from gazed.drift.evidence import NO_EVIDENCE, Evidence, KnownFixation
from gazed.drift.hazards import suspected
from gazed.drift.looks import Look
from gazed.errors import GazedError
from gazed.mapping.mapper import Mapper
from gazed.session.facts import Anchored, Inferred, Validated
from gazed.session.records import MapperRecord
from gazed.session.state import Session

_APART_S = 1e-3


def of_validation(fact: Validated) -> list[KnownFixation]:
    """The targets that were seen. The figures have their order, but not their times."""
    known = []
    for number, target in enumerate(fact.figures.targets):
        if (miss_deg := target.median_offset_deg) is not None:
            t = fact.start + number * _APART_S
            known.append(KnownFixation(Look(target.x, target.y, t, t), miss_deg, miss_deg))
    return known


def of_anchor(before: MapperRecord, fact: Anchored) -> Evidence:
    """The evidence after an anchor. One that was learnt from is taken to fit from then on."""
    evidence, found_deg = before.evidence, fact.miss_deg
    if found_deg is None:
        return evidence
    if fact.effect is Effect.HELD_BACK:
        return evidence.adding([KnownFixation(fact.look, found_deg, found_deg)])
    if fact.effect is not Effect.APPLIED:
        # All gaze moved by this much, which corrected any miss that it had caused.
        moved = (
            replace(each, miss_deg=min(abs(each.miss_deg - found_deg), each.miss_deg))
            for each in evidence.fixations
        )
        evidence = replace(evidence, fixations=tuple(moved))
    evidence = evidence.adding([KnownFixation(fact.look, found_deg, 0.0)])
    if fact.effect is Effect.SLIP and fact.forecast:
        return evidence.slipped(fact.forecast.deg(fact.t))
    return evidence


def of_inferred(before: MapperRecord, fact: Inferred) -> Evidence:
    """The evidence after inferred anchors, which could then make gaze jump by any amount."""
    slips = [anchor.look.start for anchor in fact.anchors if anchor.slipped]
    if not (slips and before.definition and fact.definition):
        return before.evidence
    try:
        old, new = Mapper.of(before.definition), Mapper.of(fact.definition)
    except GazedError:  # Its kind is not installed, which a plain export does not need.
        return before.evidence
    middle = np.hstack([eye.centre if eye else (np.nan, np.nan) for eye in old.eyes])[None]
    moved_deg = (new.predict(middle) - old.predict(middle)) * before.evidence.span_deg
    return before.evidence.suspecting(suspected(slips[0], float(np.linalg.norm(moved_deg))))


def of_mapper(mapper: MapperRecord, session: Session | None) -> MapperRecord:
    """A mapper that a fact gives without evidence, with what the session has of its calibration."""
    if session is None or mapper.evidence != NO_EVIDENCE:
        return mapper
    same = session.find(mapper.id)
    own = same.evidence if same and same.owner == mapper.owner else None
    active = session.active
    if active is None or mapper.samples is None or active.samples != mapper.samples:
        return replace(mapper, evidence=own or NO_EVIDENCE)
    if own is None:
        return replace(mapper, evidence=active.evidence)
    later = own.lacking(active.evidence)
    as_found = (replace(each, miss_deg=each.found_deg) for each in later)
    # They were found by later mappers, so a fit among them does not speak for this one.
    misses = [each for each in as_found if not any(own.refutes(each, m) for m in own.fixations)]
    return replace(mapper, evidence=own.adding(misses))
