"""`gazed timing`: measure the tracker's or the display's delay in a LabRecorder file."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from gazed.analysis.timing import DelayEstimate, Timing
from gazed.errors import GazedError
from gazed.export.timing_plot import write_timing_plot
from gazed.formats.kinds import require_kind
from gazed.formats.recording import Recording
from gazed.recording.timing import time_display, time_tracker
from gazed.runtime.files import free_paths


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recording", type=Path, help="LabRecorder's file, with gazed's streams and the sensor's")
    either = parser.add_mutually_exclusive_group(required=True).add_argument
    either("--eog", metavar="STREAM:CHANNEL", help="an electrode beside the eye: times the tracker")
    either("--light", metavar="STREAM:CHANNEL", help="a photodiode: times the display")
    add("--marker", metavar="TEXT", help="with --light, use only the markers that have this text")
    add("--name", help="the daemon's [lsl] name, if the file has several")
    add("--output", type=Path, default=Path(), metavar="FOLDER", help="for the picture of the fit")
    add("--json", action="store_true", help="print the figures as JSON")


def run(arguments: Namespace) -> int:
    if arguments.marker is not None and not arguments.light:
        raise GazedError("--marker goes with --light. The tracker is timed by its saccades.")
    require_kind(arguments.recording, "xdf")
    recording = Recording(arguments.recording, arguments.name)
    if arguments.eog:
        timing = time_tracker(recording, arguments.eog)
        title, event, section = f"Gaze against {arguments.eog}", "saccade", "source"
        allowed_ms = recording.source.delay_ms  # It is off the recorded times already.
    else:
        timing = time_display(recording, arguments.light, arguments.marker)
        title, event, section = f"{arguments.light} against the markers", "marker", "screen"
        allowed_ms = 0.0
    setting_ms = round(allowed_ms + timing.delay_ms.value, 1)
    [plot] = free_paths(arguments.output, f"{arguments.recording.stem}-{section}-delay", ".png")
    write_timing_plot(timing, title, event, plot)

    if arguments.json:
        setting = {section: {"delay_ms": setting_ms}}
        print(json.dumps(_figures(timing) | {"configuration": setting, "plot": str(plot)}))
    else:
        print(f"{title}, in {len(timing.t)} of {timing.offered} {event}s, with 95% intervals:")
        print(f"  Delay   {_plus_or_minus(timing.delay_ms)} ms")
        print(f"  Jitter  {_plus_or_minus(timing.jitter_ms)} ms (SD, with the sensor's own noise)")
        print(f"  Drift   {_plus_or_minus(timing.drift_ms_per_min)} ms a minute")
        print(f"Wrote {plot}\n")
        print(_advice(section, setting_ms, allowed_ms))
        if arguments.eog:
            option = f"--delay-ms {timing.delay_ms.value:.1f}"
            print(f"\nExport this recording, and others like it, with {option}")
    for warning in recording.warnings:
        print(f"gazed: {warning}", file=sys.stderr)
    return 0


def _figures(timing: Timing) -> dict[str, float]:
    return {
        "delay_ms": timing.delay_ms.value,
        "delay_uncertainty_ms": timing.delay_ms.uncertainty,
        "jitter_ms": timing.jitter_ms.value,
        "jitter_uncertainty_ms": timing.jitter_ms.uncertainty,
        "drift_ms_per_min": timing.drift_ms_per_min.value,
        "drift_uncertainty_ms_per_min": timing.drift_ms_per_min.uncertainty,
        "used": len(timing.t),
        "offered": timing.offered,
    }


def _plus_or_minus(estimate: DelayEstimate) -> str:
    return f"{estimate.value:6.2f} ± {estimate.uncertainty:.2f}"


def _advice(section: str, setting_ms: float, allowed_ms: float) -> str:
    """The lines for the configuration."""
    if section == "screen" and setting_ms < 0:
        return "The light changes before its markers. Date each marker by the screen's flip."
    included = f" It includes the {allowed_ms:g} ms that it had already." if allowed_ms else ""
    return f"Put this in the configuration.{included}\n\n[{section}]\ndelay_ms = {setting_ms}"
