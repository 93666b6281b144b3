"""A file's targets as the commands that a program would have sent."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gazed.calibration.targets import ListedTarget, Phases
from gazed.protocol.results import Body


class Cue(NamedTuple):
    """A command, and the time at which it is sent."""

    t: float
    command: Body


def cues_of(phases: Phases, shift_s: float = 0.0) -> list[Cue]:
    """All the commands, in the order of sending, and `shift_s` later than the file has them.

    What falls within a calibration waits for its mapper.
    """
    calibrations = [_collected("calibrate", targets, shift_s) for targets in phases.calibrations]
    rest = [cue for each in phases.validations for cue in _collected("validate", each, shift_s)]
    rest += [cue for target in phases.others for cue in _cues(target, shift_s)]
    waiting = deque(sorted(rest, key=lambda cue: cue.t))
    if calibrations and waiting:
        # A refit gives gaze from a calibration's start, which is to be at the first target of all.
        calibrate, first_other = calibrations[0][0], waiting[0]
        earliest_t = min(calibrate.t, first_other.command.get("t", first_other.t))
        calibrations[0][0] = Cue(earliest_t, calibrate.command)

    sent: list[Cue] = []
    for calibration in calibrations:
        while sent and waiting and waiting[0].t <= calibration[0].t:
            sent.append(waiting.popleft())
        sent += calibration
    sent += waiting
    for index in range(1, len(sent)):
        sent[index] = Cue(max(sent[index].t, sent[index - 1].t), sent[index].command)
    return sent


def _collected(cmd: str, targets: Sequence[ListedTarget], shift_s: float) -> list[Cue]:
    cues = [cue for target in targets for cue in _cues(target, shift_s)]
    return [
        Cue(targets[0].start + shift_s, {"cmd": cmd}),
        *cues,
        Cue(cues[-1].t, {"cmd": "finish"}),
    ]


def _cues(target: ListedTarget, shift_s: float) -> Iterator[Cue]:
    start, end = target.start + shift_s, target.end + shift_s
    cmd = target.phase if target.phase in ("anchor", "check") else "target"
    command = {"cmd": cmd, "x": target.x, "y": target.y, "t": start}
    if target.manner == "fixated":
        yield Cue(end, command | {"start": start, "end": end})
    elif target.manner == "passing":
        yield Cue(start, command | {"moving": True})
    else:
        yield Cue(start, command)
        yield Cue(end, {"cmd": "hide", "t": end})
