"""A paragraph for a paper's methods section. It says only what the recording shows."""

from collections.abc import Iterable, Iterator
from statistics import fmean

from gazed.analysis.measures import Measures
from gazed.analysis.quality import part_qualities, quality_of
from gazed.analysis.timeline import INFERRED, results, validations, windows
from gazed.formats.recording import Recording
from gazed.protocol.results import Body


def paragraph(measures: Measures) -> str:
    """The paragraph for one recording."""
    recording = measures.recording
    return " ".join([*_apparatus(recording), *_calibration(recording), *_data(measures)])


def tracker_name(device: Body) -> str:
    """The tracker's maker and model, or else its profile."""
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
        if recording.setup.follows_head:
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
        failures = f", of which {failed} failed" if failed else ""
        yield (
            f"In {_count(len(done), 'validation')}{failures}, "
            f"accuracy was {_figure(each.accuracy_deg for each in done)} and precision "
            f"{_figure(each.precision_rms_deg for each in done)} (sample-to-sample RMS)."
        )
    else:
        yield "Accuracy was not validated."
    counted = [shown.purpose for shown in windows(recording) if shown.fate is None]
    if known := counted.count("anchor"):
        yield f"Drift was corrected from {_count(known, 'fixation')} of known targets."
    if inferred := counted.count(INFERRED):
        yield f"Drift was corrected from {_count(inferred, 'fixation')} inferred to be on a target."
    if recording.is_refitted:
        yield f"Gaze was {recording.origin}."


def _data(measures: Measures) -> Iterator[str]:
    yield "Fixations and saccades were detected with a velocity threshold that adapts to the noise."
    quality = quality_of(part_qualities(measures))
    if quality.data_loss is None:
        return
    if not quality.trials:
        yield f"The eye was unseen in {quality.data_loss:.1%} of the samples, blinks included."
        return
    within = _count(quality.trials, "trial")
    yield f"Within {within}, {quality.data_loss:.1%} of the data was lost, blinks included."
    if quality.bound_deg is not None:
        yield (
            f"The radius estimated to hold 90% of fixation errors was {quality.bound_deg:.2f}° in "
            f"the median trial, and at most {quality.max_bound_deg:.2f}°."
        )
    if quality.doubtful_trials:
        doubted = _count(quality.doubtful_trials, "trial")
        yield f"In {doubted}, the calibration was in doubt for some of the time."


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def _either(words: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(words))


def _figure(values_deg: Iterable[float | None]) -> str:
    if not (known := [value for value in values_deg if value is not None]):
        return "unknown"
    if len(known) == 1:
        return f"{known[0]:.2f}°"
    return f"{fmean(known):.2f}° on average ({min(known):.2f}° to {max(known):.2f}°)"
