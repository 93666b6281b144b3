"""What the known fixations of a finished recording say about the time before them.

A miss came about at some time since gaze was last seen to fit, so it counts from then on. This is
the reasoning of `evidence.py`, with time running backwards.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from gazed.drift.evidence import ALIKE, Evidence, KnownFixation

_LASTING_DEG = 1.5
"""A smaller miss that an anchor corrected is taken for drift."""


@dataclass
class Finding:
    """A known fixation as it was reported, and what became of it."""

    fixation: KnownFixation
    reported_t: float
    limit_deg: float
    corrected: bool = False
    """Gaze was moved to fit it, then or later."""

    @property
    def as_found(self) -> KnownFixation:
        return replace(self.fixation, miss_deg=self.fixation.found_deg)

    @property
    def is_far(self) -> bool:
        return self.fixation.found_deg > self.limit_deg


@dataclass(frozen=True)
class _Ahead:
    """The fixations that are still to come and bear on a time, from the last to the next."""

    standing: Evidence
    """Those that no anchor corrected. Each counts back to a fixation that refutes it."""
    corrected: Evidence
    """Those that an anchor corrected count as shifts of all gaze, back to any fixation that fit."""


class LookingBack:
    """The findings of one stretch: a time with one calibration, in which the headset stayed on."""

    def __init__(self, start: float, findings: list[Finding], evidence: Evidence) -> None:
        self._start, self._nothing = start, Evidence(evidence.span_deg)
        ordered = sorted(findings, key=lambda finding: finding.fixation.look.end)
        self.strays = {finding.fixation.look for finding in self._strays(ordered)}
        """Looks that went elsewhere, since the next fixation showed that gaze was right."""
        self._findings = [each for each in ordered if each.fixation.look not in self.strays]
        self.ends = [finding.fixation.look.end for finding in self._findings]
        self._reported = sorted(finding.reported_t for finding in self._findings)
        self._ahead = [_Ahead(self._nothing, self._nothing)]
        for finding in reversed(self._findings):
            self._ahead.append(self._before(self._ahead[-1], finding))
        self._ahead.reverse()

    def at(self, t: float) -> tuple[Evidence, ...]:
        """What was found after this time, and not yet reported at it."""
        reports = bisect_left(self._reported, t)
        heard_t = self._reported[reports - 1] if reports else -math.inf
        # A fixation may be reported long after it was made.
        numbers = {bisect_left(self.ends, t), bisect_left(self.ends, math.nextafter(heard_t, t))}
        ahead = [self._ahead[number] for number in numbers]
        every = [each.standing for each in ahead] + [each.corrected for each in ahead]
        return tuple(evidence for evidence in every if evidence.fixations)

    def last_before(self, t: float) -> float:
        """When the last known fixation before this time ended, or else when the stretch began."""
        earlier = bisect_left(self.ends, t)
        return self.ends[earlier - 1] if earlier else self._start

    def doubts(self) -> Iterator[tuple[float, float]]:
        """The times that lead up to a miss past the limit, if more than one look shows it."""
        for number, finding in enumerate(self._findings):
            around = self._findings[max(number - 1, 0) : number + 2]
            if finding.is_far and (finding.corrected or sum(each.is_far for each in around) > 1):
                yield self.last_before(finding.fixation.look.end), finding.reported_t

    def _strays(self, ordered: list[Finding]) -> Iterator[Finding]:
        for number, finding in enumerate(ordered[:-1]):
            own, following = finding.as_found, ordered[number + 1].as_found
            if finding.corrected or not self._nothing.refutes(following, own):
                continue
            if not number or ALIKE * ordered[number - 1].fixation.miss_deg < own.miss_deg:
                yield finding

    def _before(self, ahead: _Ahead, finding: Finding) -> _Ahead:
        """What bears on the time before a finding, from what bears on the time after it."""
        left = finding.fixation
        standing, shifts = list(ahead.standing.fixations), list(ahead.corrected.fixations)
        if shifts and ALIKE * left.miss_deg < max(each.miss_deg for each in shifts):
            # Unless this fit refutes them, they may have been errors of their places all along.
            if not any(self._nothing.refutes(left, each) for each in shifts):
                standing += [each for each in shifts if each.miss_deg > _LASTING_DEG]
            shifts = []
        standing = self._nothing.followed_by(standing, left)
        if finding.corrected:
            worst = sorted(shifts, key=lambda each: each.miss_deg)[-1:]
            shifts = [*worst, finding.as_found]
            standing.append(replace(left, miss_deg=0.0))
        else:
            standing.append(finding.as_found)
        return _Ahead(self._with(standing), self._with(shifts))

    def _with(self, fixations: list[KnownFixation]) -> Evidence:
        return replace(self._nothing, fixations=tuple(fixations))
