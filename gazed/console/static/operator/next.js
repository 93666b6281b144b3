// The one thing to do next, read off the daemon's state. Nothing is drawn here.

import { offersPupil } from "../targets/order.js";
import { latest, since } from "./activity.js";
import { displayObstacle, oddMeasures, otherPixels, showsHere } from "./display.js";
import { hasLearnt, isBusy, isFinished, needsDisplay, signalLights, worry } from "./guide.js";

const STEP_OF = {
  calibration: "calibrate",
  calibrate: "calibrate",
  redo: "calibrate",
  pupil: "calibrate",
};
const stepOf = (run) => STEP_OF[run] ?? "validate";

const FIRST_TIME = {
  calibrate: "Seat the participant, and press Calibrate.",
  pupil: "Press Measure pupil shift. The screen will fade to dark and to bright.",
  validate: "Press Validate, to measure how accurate gaze is.",
};
const MENDING = {
  calibrate: "Press Calibrate, to calibrate again.",
  pupil: FIRST_TIME.pupil,
  validate: "Press Validate, to see whether gaze is still right.",
  check: "Press Check drift, to see whether gaze is still right.",
  anchor: "Press Correct drift.",
};
const RECORD = { step: "record", words: "Press Record.", button: "record" };

/** The newest trial since the recording was last started or stopped. */
const trialSinceRecording = (activity) =>
  since(activity, "recording").findLast(({ topic }) => topic === "trial");

function afterCrash({ status }) {
  const { person_problem, recording_problem, recording, restorable_for } = status;
  if (person_problem) {
    return { step: "person", words: "Say whether the same person is there.", button: "confirm" };
  }
  if (recording_problem && !recording && restorable_for?.own) {
    const words = "If the same person is there, press Restore it. If not, start a new person.";
    return { step: "person", words, button: "restore" };
  }
}

function nextPerson(now) {
  if (!isFinished(now)) return null;
  const ended = now.status.recording_problem ? "See what is wrong below" : "The recording is saved";
  const words = `${ended}. Enter the next person’s label, and press New person.`;
  return { step: "person", words, button: "person" };
}

/** Before gaze is mended, since the experiment may be going on. */
function recordAgain({ status: { announced, recording, recording_problem }, activity }) {
  if (recording) return null;
  if (announced && recording_problem) return RECORD;
  const trial = latest(activity, "recording") && trialSinceRecording(activity);
  return trial && {
    ...RECORD,
    words: `Trial ${trial.id} began after the recording was stopped. Press Record.`,
    hint: "If this is the next person, enter their label first.",
  };
}

function connectTracker({ status: { source } }) {
  return !source.connected && { step: "setup", words: "Connect the tracker, and switch it on." };
}

/** The screen comes first, since its measures cannot change during a recording. */
function firstPerson(now) {
  if (now.status.announced || hasLearnt(now)) return null;
  const fault = needsDisplay(now) && (displayObstacle(now) ?? oddMeasures(now));
  if (fault) return { step: "setup", ...fault };
  const words = "Enter a label for the participant, such as p01, and press New person.";
  const other = needsDisplay(now) && otherPixels(now);
  const hint = other ? `Check this first. ${other.words}` : "This also starts their recording.";
  return { step: "person", words, hint, button: "person" };
}

/** Whether the pupil's shift was measured since the calibration, and Undo has not dropped it. */
function hasFaded({ status, activity }) {
  const last = since(activity, "calibration.result")
    .findLast(({ for_pupil, cause }) => for_pupil || cause === "undone");
  return last && (last.for_pupil || status.pupil?.shift_deg != null);
}

/** The run that this person has not had yet, if there is one. */
function firstRun(now) {
  const { status, report, activity, choices } = now;
  if (!status.mapper) return "calibrate";
  // An experiment that has begun without a validation is not told to stop for one.
  if (report.validation || latest(activity, "trial", "calibration.result")?.topic === "trial") {
    return null;
  }
  return choices.pupil && offersPupil(status) && !hasFaded(now) ? "pupil" : "validate";
}

function hintBeforeRun(now) {
  const [, fault] = signalLights(now).find(([tone]) => tone === "bad") ?? [];
  if (fault) return `${fault}. Adjust the tracker first.`;
  const fillsScreen = needsDisplay(now) && showsHere(now);
  return fillsScreen && "Targets will fill this screen. Space moves on, and Escape cancels.";
}

function showTargets(now) {
  const { mend, remedy } = worry(now) ?? {};
  if (!mend && now.status.doubt) return { step: "setup", words: remedy };
  const run = mend ?? firstRun(now);
  if (!run) return null;
  const obstacle = needsDisplay(now) && displayObstacle(now);
  if (obstacle) return { step: "setup", ...obstacle };
  const words = (mend || now.report.refused ? MENDING : FIRST_TIME)[run];
  return { step: stepOf(run), words, hint: hintBeforeRun(now), button: run };
}

function experiment({ status, activity }) {
  if (!status.recording) return RECORD;
  const trial = trialSinceRecording(activity);
  const words = trial
    ? `The experiment has reached trial ${trial.id}. When it has ended, press Stop recording.`
    : "Run your experiment now. When it has ended, press Stop recording.";
  return { step: "record", words, button: "stop" };
}

/**
 * The `step` of the session, what to do in `words` with perhaps a `hint`, and the id of any
 * `button` that does it. A run that is under way has a bar of its own, and so no words.
 */
export function nextStep(now) {
  if (isBusy(now)) return { step: stepOf(now.status.collecting ?? now.page?.run) };
  const inOrder = [
    afterCrash,
    nextPerson,
    recordAgain,
    connectTracker,
    firstPerson,
    showTargets,
    experiment,
  ];
  return inOrder.map((find) => find(now)).find(Boolean);
}
