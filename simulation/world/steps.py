"""What can happen in a session. Each step takes the lab, and draws its sizes from `lab.random`."""

from dataclasses import replace

import numpy as np

from gazed.calibration.layouts import layout
from simulation.rig import GRID
from simulation.virtual import CROSS
from simulation.world.lab import PARTICIPANT
from simulation.world.trackers import MIDDLE

LOOKS_IN_A_TRIAL = 3
SCATTER_DEG = 1.5
"""Free looks fall this near to the grid's points, so that known fixations are often near them."""
BUTTONS = np.array([(0.3, 0.8), (0.7, 0.8)])
PUPIL_MM = (2.7, 6.5)
"""Before a bright screen, and a dark one."""
KINDS = ("auto", "linear", "quadratic", "cubic", "gaussian-process")


def _some_way(lab, least_deg, most_deg):
    """Returns a vector in degrees, in any direction."""
    angle = lab.random.uniform(0, 2 * np.pi)
    return lab.random.uniform(least_deg, most_deg) * np.array([np.cos(angle), np.sin(angle)])


def _elsewhere(lab):
    """Returns a point of the grid, other than where the eye is."""
    far = [point for point in GRID if lab.tracker.screen.apart_deg(point, lab.place) > 5]
    return lab.random.choice(far)


def _cross(lab):
    return MIDDLE if lab.cross_is_central else _elsewhere(lab)


def _known_fixation(lab, cmd, point):
    look = lab.look_at(point)
    if lab.tell(cmd, point, look)["ok"]:
        lab.vouch(look)


def _look_around(lab):
    for _ in range(LOOKS_IN_A_TRIAL):
        lab.look_freely(_elsewhere(lab) + _some_way(lab, 0, SCATTER_DEG) * lab.tracker.degree)


def _begin_trial(lab, **keys):
    lab.trials += 1
    lab.trial = lab.trials
    lab.send("trial", id=lab.trial, **keys)


def _end_trial(lab):
    lab.send("end_trial")
    lab.trial = None
    lab.wait(lab.random.uniform(1, 6))


def _collect(lab, cmd, points, spoilt=None):
    """Shows targets, and returns the result. The eye misses the one with the number `spoilt`."""
    lab.look(MIDDLE)
    if not lab.send(cmd)["ok"]:
        return {}
    if cmd == "calibrate":
        lab.sitting += 1  # People adjust the tracker first, so its targets say nothing of the past.
    true_looks = []
    for number, point in enumerate(lab.random.permutation(points)):
        lab.wait(1.4)
        if number == spoilt:
            look = lab.look(point + _some_way(lab, 3, 7) * lab.tracker.degree)
        else:
            look = lab.look_at(point)
            true_looks.append(look)
        lab.tell("target", point, look)
    result = lab.send("finish", wait=True)
    if result["ok"]:
        for look in true_looks:
            lab.vouch(look)
    else:
        lab.send("cancel")
    return result


def _put_on_again(lab):
    """Half of the time, the tracker no longer sits as it did."""
    lab.sitting += 1
    if lab.random.random() < 0.5:
        lab.tracker.offset_deg += _some_way(lab, 1, 8)
        gain_change(lab)


# An ordinary session.


def calibrate(lab):
    """If it is refused, the operator tries once more, with more targets."""
    if not _collect(lab, "calibrate", layout(lab.random.choice([5, 9, 9, 13]))).get("accepted"):
        _collect(lab, "calibrate", layout(13))


def validate(lab):
    _collect(lab, "validate", CROSS)


def trial(lab):
    _known_fixation(lab, lab.cross_command, _cross(lab))
    trial_without_cross(lab)


def trial_without_cross(lab):
    _begin_trial(lab)
    _look_around(lab)
    _end_trial(lab)


def _choose_buttons(lab, above_deg):
    areas = [{"circle": [*at, 0.7], "name": str(at), "anchor": True} for at in BUTTONS.tolist()]
    _begin_trial(lab, areas=areas)
    for _ in range(3):
        lab.look_freely(lab.random.uniform((0.3, 0.15), (0.7, 0.5)))
        for button in BUTTONS:
            beside_deg = lab.random.normal(0, 0.25, 2) - (0, above_deg)
            lab.look_freely(button + beside_deg * lab.tracker.degree)
    _end_trial(lab)


def buttons(lab):
    _choose_buttons(lab, above_deg=0)


def checks(lab):
    """Two checks at one place, and then a free look there."""
    point = _elsewhere(lab)
    for _ in range(2):
        _known_fixation(lab, "check", point)
    lab.look(_elsewhere(lab))
    lab.look_freely(point)
    lab.wait(1)


def dark_and_bright(lab):
    """One long anchor, as the screen fades to dark and to bright, and back."""
    before_mm, (least_mm, most_mm) = lab.tracker.pupil_mm, PUPIL_MM
    looks = []
    for second in range(10):
        sizes_mm = (before_mm, most_mm, most_mm, least_mm, least_mm)
        lab.tracker.pupil_mm = np.interp(second, (0, 3, 4, 8, 9), sizes_mm)
        looks.append(lab.look(MIDDLE, seconds=1))
    # It is not vouched for, since its miss is not the one at the usual size.
    lab.tell("anchor", MIDDLE, replace(looks[0], end=looks[-1].end))
    lab.tracker.pupil_mm = before_mm
    lab.wait(2)


def rest(lab):
    lab.wait(lab.random.uniform(20, 90))


# Misfortunes of the signal.


def small_slip(lab):
    lab.tracker.offset_deg += _some_way(lab, 0.5, 2.5)
    lab.change_error()


def large_slip(lab):
    lab.tracker.offset_deg += _some_way(lab, 2.5, 13)
    lab.change_error()


def gain_change(lab):
    change = lab.random.choice([-1, 1]) * lab.random.uniform(0.05, 0.2, 2)
    lab.tracker.gain *= 1 + change
    lab.change_error(uneven=True)


def brightness_changes(lab):
    lab.tracker.pupil_mm = lab.random.uniform(*PUPIL_MM)
    lab.wait(2)
    lab.change_error()


def recalibrated(lab):
    """The tracker's own calibration is redone. Half of the time, nobody tells gazed."""
    lab.wait(30)
    lab.tracker.calibrate_itself(lab.random)
    lab.change_error()
    if lab.random.random() < 0.5:
        lab.sitting += 1
        lab.send("recalibrated")


def replug(lab):
    lab.wait(lab.random.uniform(2, 20))
    lab.daemon.epoch += 1
    _put_on_again(lab)


def crash(lab):
    lab.daemon.crash()
    lab.wait(lab.random.uniform(2, 20))
    lab.daemon.start()
    lab.tracker.start()
    _put_on_again(lab)


def comes_back(lab):
    """Another person sits down, and then the participant returns to their last calibration."""
    lab.send("participant", label="someone else")
    lab.look(MIDDLE)
    lab.wait(lab.random.uniform(30, 300))
    lab.send("participant", label=PARTICIPANT)
    _put_on_again(lab)
    lab.look(MIDDLE)
    if lab.mappers:
        lab.send("use", id=lab.mappers[-1])


def lamp_fails(lab):
    """Or, where one has failed, it is mended."""
    eye = lab.tracker.eye
    eye.dark = () if eye.dark else (lab.random.integers(len(eye.lamps)),)
    lab.change_error(uneven=True)


def lean(lab):
    right_mm, down_mm, back_mm = lab.random.uniform((-20, -15, -50), (20, 15, 30))
    lab.tracker.seat_mm = np.array([right_mm, down_mm, back_mm if lab.tracker.can_lean else 0])
    lab.change_error(uneven=True)


def lamp_fails_and_lean(lab):
    lamp_fails(lab)
    lean(lab)


def tag_moves(lab):
    """Returns its number."""
    tags = lab.tracker.tags
    number = lab.random.choice(list(tags))
    tags[number] = np.add(tags[number], lab.random.uniform(-40, 40, 2))
    lab.change_error(uneven=True)
    return number


def tags_hidden(lab):
    tags = list(lab.tracker.tags)
    lab.tracker.hidden = set(lab.random.choice(tags, lab.random.integers(4), replace=False))
    lab.change_error(uneven=True)


def moved_tag_is_left_alone(lab):
    number = tag_moves(lab)
    trial_without_cross(lab)
    lab.tracker.hidden = set(lab.tracker.tags) - {number}
    lab.change_error(uneven=True)


# Misfortunes of the participant.


def stray_look(lab):
    point = _cross(lab)
    look = lab.look(point + _some_way(lab, 1, 12) * lab.tracker.degree)
    if lab.tell(lab.cross_command, point, look).get("applied"):
        lab.change_error()
    trial_without_cross(lab)


def spoilt_calibration(lab):
    points = layout(lab.random.choice([5, 5, 9]))
    if _collect(lab, "calibrate", points, lab.random.integers(len(points))).get("accepted"):
        lab.change_error(uneven=True)


def labels_beside_buttons(lab):
    above_deg = lab.random.uniform(2.5, 4)
    for _ in range(2):
        _choose_buttons(lab, above_deg)


# What an operator or an experiment may do.


def undo(lab):
    for _ in range(lab.random.integers(1, 4)):
        lab.send("undo")


def use_earlier(lab):
    if lab.mappers:
        lab.send("use", id=str(lab.random.choice(lab.mappers)))


def refit(lab):
    lab.send("use", mapper=str(lab.random.choice(KINDS)))
    lab.uneven = True


def late_anchor(lab):
    point = _cross(lab)
    look = lab.look_at(point)
    trial_without_cross(lab)
    if lab.tell("anchor", point, look)["ok"]:
        lab.vouch(look)


def doubled_anchor(lab):
    point = _cross(lab)
    look = lab.look_at(point)
    if lab.tell("anchor", point, look)["ok"]:
        lab.vouch(look)
    lab.tell("anchor", point, look)
    trial_without_cross(lab)


def swapped_anchors(lab):
    """The first trial's anchor arrives after the second's."""
    point = _cross(lab)
    look = lab.look_at(point)
    trial_without_cross(lab)
    _known_fixation(lab, "anchor", _cross(lab))
    if lab.tell("anchor", point, look)["ok"]:
        lab.vouch(look)
    trial_without_cross(lab)


def swapped_trials(lab):
    """The commands of two trials come afterwards, with their true times, in any order."""
    commands = []
    for _ in range(2):
        lab.trials += 1
        lab.trial = lab.trials
        commands.append({"cmd": "trial", "id": lab.trial, "t": lab.daemon.t})
        _look_around(lab)
        commands.append({"cmd": "end_trial", "t": lab.daemon.t})
        lab.trial = None
        lab.wait(1)
    doubled = lab.random.choice(commands)
    for command in lab.random.permutation([*commands, doubled]):
        lab.send(**command)


ORDINARY = (trial_without_cross, buttons, checks, dark_and_bright, rest, validate, calibrate)
MISFORTUNES = (
    small_slip,
    large_slip,
    gain_change,
    brightness_changes,
    replug,
    crash,
    comes_back,
    stray_look,
    spoilt_calibration,
    labels_beside_buttons,
    undo,
    use_earlier,
    refit,
    late_anchor,
    doubled_anchor,
    swapped_anchors,
    swapped_trials,
)
OWN_MISFORTUNES = {
    "headset": (),
    "gaze": (recalibrated,),
    "lamps": (lamp_fails, lean, lamp_fails_and_lean),
    "one lamp": (lean,),
    "tags": (tag_moves, tags_hidden, moved_tag_is_left_alone),
}
"""Those that only one kind of tracker can have."""
