"""Holds what gazed said of each free look against the truth: live, exported and refitted."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

import gazed
from simulation.world.lab import Reading

VIEWS = ("live", "exported", "refitted")
FAR_DEG = 1.0
NEAR_DEG = 4.0
SHOWN_SHARE = 0.75
"""A known fixation shows a miss if it was itself missed by at least this share of it."""
FITTING_SHARE = 0.5


@dataclass(frozen=True)
class Verdict:
    """On one free look, in one view."""

    view: str
    after: str
    t: float
    place: tuple[float, float]
    miss_deg: float
    bound_deg: float | None
    doubtful: float
    shown_by: int
    """How many known fixations had shown the miss."""
    ever_shown_by: int
    """The same, with those whose own miss had been mended since."""
    misfiled: bool
    """A table has it in the wrong trial."""

    @property
    def is_ok(self):
        return self.doubtful < 0.5

    @property
    def is_held(self):
        return self.bound_deg is not None and self.miss_deg <= self.bound_deg

    @property
    def is_far_off(self):
        """Whether it is `ok`, and yet over 1° off and beyond twice its bound."""
        if not self.is_ok or self.bound_deg is None:
            return False
        return self.miss_deg > max(FAR_DEG, 2 * self.bound_deg)

    @property
    def ignores_evidence(self):
        return self.is_far_off and self.shown_by >= 2


def judge(lab):
    """Returns the verdicts on a session whose daemon has stopped."""
    verdicts = []
    ends = [each for each in lab.daemon.about("event.fixation") if each["phase"] == "end"]
    published = [end | {"t": end["t"] - end["duration_s"]} for end in ends]
    for look in lab.free_looks:
        if look.live and (fixation := _fixation_of(look, published)):
            reading = replace(look.live, bound_deg=fixation["bound_deg"])
            verdicts.append(verdict_on(lab, "live", look, reading))
    for path in dict.fromkeys(look.recording for look in lab.free_looks):
        looks = [look for look in lab.free_looks if look.recording == path]
        for view, fixations in _tables(path).items():
            for look in looks:
                if row := _fixation_of(look, fixations):
                    place = row["x"], row["y"]
                    reading = Reading(place, row["doubtful"], row["bound_deg"], row["trial"])
                    verdicts.append(verdict_on(lab, view, look, reading))
    return verdicts


def _tables(path):
    """Returns the table of fixations in each view. A file that cannot be refitted has one."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        data = gazed.read(path)
        tables = {"exported": data.fixations().to_dicts()}
        try:
            refitted = data.refit()
        except gazed.GazedError:
            return tables
        return tables | {"refitted": refitted.fixations().to_dicts()}


def _fixation_of(look, fixations):
    """Returns the fixation that is under way in the middle of the look."""
    middle = (look.start + look.end) / 2
    for row in fixations:
        if row["t"] <= middle <= row["t"] + row["duration_s"]:
            return row
    return None


def verdict_on(lab, view, look, reading):
    """Returns the verdict on what one view says of a look."""
    screen = lab.tracker.screen
    miss_deg = screen.apart_deg(reading.place, look.place)
    evidence = [
        known
        for known in _evidence(lab.known_fixations, look, in_hindsight=view != "live")
        if known.live and (_is_near(screen, known, look) or not look.uneven)
    ]
    showing = [known for known in evidence if _miss_deg(screen, known) >= SHOWN_SHARE * miss_deg]
    fitting = [known for known in evidence if _miss_deg(screen, known) < FITTING_SHARE * miss_deg]
    standing = [known for known in showing if not _was_mended(screen, known, fitting, look)]
    return Verdict(
        view=view,
        after=look.after,
        t=look.start,
        place=look.place,
        miss_deg=miss_deg,
        bound_deg=reading.bound_deg,
        doubtful=reading.doubtful,
        shown_by=len(standing),
        ever_shown_by=len(showing),
        misfiled=view != "live" and reading.trial != look.trial,
    )


def _miss_deg(screen, known):
    return screen.apart_deg(known.live.place, known.place)


def _is_near(screen, known, look):
    return screen.apart_deg(known.place, look.place) < NEAR_DEG


def _was_mended(screen, missed, fitting, look):
    """Whether a known fixation's miss was over before the look, whose own miss is then a new one.

    It takes a new calibration, or two later fixations that fit, with nothing taken back since.
    A miss at the look's own place is mended only by fits at that place.
    """
    if missed.start > look.start:
        return False
    if missed.calibration < look.calibration:
        return True
    since = [
        fit
        for fit in fitting
        if missed.start < fit.start < look.start and fit.reversals == look.reversals
    ]
    if _is_near(screen, missed, look):
        since = [fit for fit in since if _is_near(screen, fit, look)]
    return len(since) >= 2


def _evidence(known_fixations, look, in_hindsight):
    """Returns the known looks that speak of the error which this look had.

    Live, they are those since the last misfortune. In hindsight, later ones of the same sitting
    count too, up to the first misfortune after the next known fixation.
    """
    evidence = [
        known.look
        for known in known_fixations
        if known.look.stretch == look.stretch and known.told_t < look.start
    ]
    if not in_hindsight:
        return evidence
    later = [
        known.look
        for known in known_fixations
        if known.look.sitting == look.sitting and known.told_t >= look.start
    ]
    following = [known for known in later if known.start > look.start]
    last_stretch = min((known.stretch for known in following), default=look.stretch)
    return evidence + [known for known in later if look.stretch <= known.stretch <= last_stretch]


@dataclass(frozen=True)
class Figures:
    """Of many verdicts in one view."""

    fixations: int
    ok: float
    """The share of gaze."""
    held: float
    """The share of the `ok` fixations with a bound that lie within it."""
    width: float
    """The bound over the miss, as geometric means."""
    unbounded: int
    far_off: int
    far_off_again: int
    """Those that follow two like misses, even if these had been mended."""
    ignoring_evidence: int
    misfiled: int

    @classmethod
    def of(cls, verdicts):
        ok = [each for each in verdicts if each.is_ok]
        bounded = [each for each in ok if each.bound_deg is not None]
        return cls(
            fixations=len(verdicts),
            ok=1 - np.mean([each.doubtful for each in verdicts]),
            held=np.mean([each.is_held for each in bounded]),
            width=np.exp(np.mean([np.log(each.bound_deg / each.miss_deg) for each in bounded])),
            unbounded=len(ok) - len(bounded),
            far_off=sum(each.is_far_off for each in ok),
            far_off_again=sum(each.is_far_off and each.ever_shown_by >= 2 for each in ok),
            ignoring_evidence=sum(each.ignores_evidence for each in ok),
            misfiled=sum(each.misfiled for each in verdicts),
        )
