"""The mappers that made the gaze which counts: that of the trials, or without trials all of it."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from operator import attrgetter

from gazed.analysis.schedule import ScheduledTrial
from gazed.session.apply import Moment
from gazed.session.records import MapperRecord


def mappers_used(moments: Sequence[Moment], trials: Sequence[ScheduledTrial]) -> list[MapperRecord]:
    """Each as it was last known while it counted, in order of time, as `trials` are."""
    used: dict[str, MapperRecord] = {}
    spans = pairwise([*(moment.fact.t for moment in moments), math.inf])
    for (_, session), (start, end) in zip(moments, spans, strict=True):
        following = bisect_right(trials, start, key=attrgetter("end"))
        in_trial = following < len(trials) and trials[following].counts_from < end
        if session.active and (in_trial or not trials):
            used.pop(session.active.id, None)
            used[session.active.id] = session.active
    return list(used.values())
