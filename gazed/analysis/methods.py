"""A paragraph for a paper's methods section. It says only what the recording shows."""

from collections.abc import Iterable, Iterator
from statistics import fmean, median

from gazed.analysis.timeline import INFERRED, results, validations, windows
from gazed.analysis.trial_measures import TrialMeasures
from gazed.formats.recording import Recording
from gazed.session.records import Body


def paragraph(looking: TrialMeasures) -> str:
    recording = looking.recording
    return " ".join([*_apparatus(recording), *_calibration(recording), *_data(looking)])


def tracker_name(device: Body) -> str:
    return f"{device['manufacturer']} {device['model']}".strip() or str(device["device"])


def _apparatus(recording: Recording) -> Iterator[str]:
    device, screen = recording.device, recording.screen_as_seen()
    side, *others = device["eyes"]
    eyes = "both eyes" if others or side == "both" else f"the {side} eye"
    yield (
        f"Eye movements were recorded from {eyes} at a nominal {device['rate_hz']:g} Hz "
        f"({tracker_name(device)}), and mapped to gaze with gazed {recording.version}."
    )
    if not recording.setup.scene:
        size = "{:g} × {:g} mm ({} × {} pixels)".format(*screen.size_mm, *screen.size_px)
        yield f"The screen measured {size}, at a distance of {screen.distance_mm:.0f} mm."
        if device.get("plane_mm"):
            yield "That is a median: the head was free to move, and was tracked by AprilTags."


def _calibration(recording: Recording) -> Iterator[str]:
    used = {s.active.result.mapper for _, s in recording.moments if s.active and s.active.result}
    if fits := [result for result in results(recording) if result.mapper in used]:
        ways = ("smooth pursuit" if f.pursuit else f"{len(f.targets)} targets" for f in fits)
        yield (
            f"Calibration used {_either(ways)} ({_count(len(fits), 'fit')}; mapper: "
            f"{_either(fit.kind for fit in fits if fit.kind)}), with a cross-validated error of "
            f"{_figure(fit.error_deg for fit in fits)}."
        )
    mappers = (s.active.definition for _, s in recording.moments if s.active)
    if any(mapper.lamps for mapper in mappers if mapper):
        yield "Movements of the head were allowed for by corneal reflections."
    if done := validations(recording):
        failed = sum(not each.passed for each in done)
        yield (
            f"In {_count(len(done), 'validation')}{f', of which {failed} failed' * bool(failed)}, "
            f"accuracy was {_figure(each.accuracy_deg for each in done)} and precision "
            f"{_figure(each.precision_rms_deg for each in done)} (sample-to-sample RMS)."
        )
    else:
        yield "Accuracy was not validated."
    counted = [shown.purpose for shown in windows(recording) if shown.fate is None]
    if known := counted.count("anchor"):
        yield f"Drift was corrected from {_count(known, 'fixation')} of known targets."
    if guessed := counted.count(INFERRED):
        yield f"Drift was corrected from {_count(guessed, 'fixation')} inferred to be on a target."
    if recording.origin.startswith("refitted"):
        yield f"Gaze was {recording.origin}."


def _data(looking: TrialMeasures) -> Iterator[str]:
    yield "Fixations and saccades were detected with a velocity threshold that adapts to the noise."
    if trials := looking.schedule.trials:
        loss, within = looking.loss_within_trials(), _count(len(trials), "trial")
    else:
        loss, within = looking.loss_while_calibrated(), "the calibrated part of the recording"
    yield f"Within {within}, {loss:.1%} of the data was lost, blinks included."
    if bounds := list(filter(None, (looking.bound_deg(t.counts_from, t.end) for t in trials))):
        yield (
            f"The radius estimated to hold 90% of fixation errors was {median(bounds):.2f}° in "
            f"the median trial, and at most {max(bounds):.2f}°."
        )
    if doubted := sum(bool(looking.doubtful(t.counts_from, t.end)) for t in trials):
        yield f"In {_count(doubted, 'trial')}, the calibration was in doubt for some of the time."


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _either(words: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(words))


def _figure(values_deg: Iterable[float | None]) -> str:
    if not (known := [value for value in values_deg if value is not None]):
        return "unknown"
    spread = f" on average ({min(known):.2f}° to {max(known):.2f}°)" * (len(known) > 1)
    return f"{fmean(known):.2f}°{spread}"
