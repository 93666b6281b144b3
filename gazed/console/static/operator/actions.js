// What the operator can do to the session, from whichever button.

import { byId } from "../dom.js";
import { checkSeconds, offersPupil, pupilObstacle } from "../targets/order.js";
import { present } from "../targets/overlay.js";
import { showsHere } from "./display.js";
import { canShow, hasLearnt, isBusy, isFinished, needsDisplay } from "./guide.js";
import {
  choose,
  command,
  order,
  refresh,
  slowCommand,
  state,
  tell,
  tracker,
  update,
} from "./store.js";

const MAX_NAME = 200;

export const RUNS = {
  calibrate: "Calibrate",
  validate: "Validate",
  check: "Check drift",
  anchor: "Correct drift",
  pupil: "Measure pupil shift",
};

const person = byId("participant");
const plan = byId("plan").elements;

const filledIn = (form) =>
  Object.fromEntries(
    [...new FormData(form)].map(([key, value]) => [key, value.trim()]).filter(([, value]) => value),
  );

function typedNames() {
  const typed = filledIn(person);
  const [long] = Object.entries(typed).find(([, value]) => [...value].length > MAX_NAME) ?? [];
  if (long) tell("bad", `The ${long} is too long. It may have ${MAX_NAME} characters.`);
  return long ? null : typed;
}

let seating = null;

/** Starts and records the session of whoever is typed in. Resolves to whether it did. */
export function seat() {
  // A second press would find the label gone from its field, and seat a person without one.
  return (seating ??= startSession().finally(() => (seating = null)));
}

async function startSession() {
  const typed = typedNames();
  if (!typed) return false;
  const { recording, collecting, participant, gives_gaze } = state.status;
  const after = gives_gaze ? "the tracker’s own again" : "uncalibrated";
  const question = `Start a new session for ${typed.label ?? "a person without a label"}? ` +
    `That of ${participant.label ?? "the present person"} ends, and gaze will be ${after}.`;
  const isUnderWay = recording || collecting || (hasLearnt(state) && !isFinished(state));
  if (isUnderWay && !confirm(question)) return false;
  if (!(await command("participant", typed))) return false;
  person.reset();
  // From here on, since a refit needs the calibration in the same file as the trials.
  await command("record");
  return true;
}

/** A label that was typed but not entered must not leave its data under the last one. */
function whoeverIsTyped() {
  const { label } = filledIn(person);
  return !label || label === state.status.participant.label || seat();
}

export function mayBegin(now, run) {
  if (run === "pupil" && pupilObstacle(now.status)) return false;
  const shown = needsDisplay(now) ? canShow(now) : !isBusy(now);
  return shown && now.status.source.connected &&
    (run === "calibrate" || Boolean(now.status.mapper));
}

/** Fills this screen with the targets, and then gives it back to the console. */
async function showHere(wanted) {
  if (state.isCovered) return; // A second press, while the window was still growing.
  update({ isCovered: true, answer: null, outcome: null });
  const wasFullScreen = Boolean(document.fullscreenElement);
  try {
    await document.documentElement.requestFullscreen();
  } catch {
    update({ isCovered: false });
    return tell("warn", "The browser did not go full screen. Press the button again.");
  }
  const { failure, cause, warnings } = await present(tracker, wanted);
  if (document.fullscreenElement && !wasFullScreen) await document.exitFullscreen();
  await refresh();
  update({ isCovered: false, outcome: { failure, cause } });
  if (warnings.length) tell("warn", warnings.join(" "));
  byId("guide").focus();
}

function show(wanted) {
  if (showsHere(state)) return showHere(wanted);
  // So that the targets do not come to the operator's screen when the page is hidden or closed.
  choose({ display: "page" });
  return order(wanted);
}

/** The runs that follow unasked. Only a quick calibration has any. */
function sequels(run, { choices, status }) {
  if (run !== "calibrate" || choices.pace !== "gaze") return undefined;
  return choices.pupil && offersPupil(status) ? "pupil,validate" : "validate";
}

/** Starts a run. A check or an anchor is shown `at` a place, or else at the centre. */
export async function begin(run, at) {
  const choices = filledIn(byId("plan"));
  try {
    if (!byId("for-seconds").hidden) checkSeconds(plan.seconds.value);
  } catch (error) {
    return tell("bad", error.message);
  }
  if (!(await whoeverIsTyped())) return;
  if (run !== "calibrate" && !state.status.mapper) {
    return tell("warn", "Calibrate this person first.");
  }
  if (needsDisplay(state)) return show({ ...choices, run, at, then: sequels(run, state) });
  const { procedure, mapper } = choices;
  return command(run, { procedure, ...(run === "calibrate" && { mapper }) });
}

/** The places of the targets that a result or a validation wants shown again. */
export const markedIn = (outcome) =>
  (outcome?.targets ?? []).filter((target) => target.redo).map(({ x, y }) => [x, y]);

export const redoLabel = ({ length }) =>
  `Redo ${length === 1 ? "the marked target" : `${length} marked targets`}`;

export async function redo(targets) {
  const { mapper } = state.status;
  if ((await whoeverIsTyped()) && mapper === state.status.mapper) {
    await show({ run: "redo", targets, pace: plan.pace.value });
  }
}

export async function record() {
  const typed = (await whoeverIsTyped()) && typedNames();
  if (typed && (await command("record", { on: true, task: typed.task }))) person.reset();
}

/** Records the typed task in a file of its own. With another label, it is that person's. */
export function changeTask() {
  const { announced, participant } = state.status;
  const { label = participant.label, task } = filledIn(person);
  if (!announced || label !== participant.label) return seat();
  if (task) return record();
}

/** Ends a collection that no page is showing. A refused calibration has an alert of its own. */
export async function finish() {
  const before = state.report.result?.t;
  await slowCommand("Working out the result", "finish", { wait: true });
  if (state.report.refused && state.report.result.t !== before) update({ answer: null });
}

/** Fits the same samples with another kind of mapper. A refused fit is named in the answer. */
export async function refit(kind) {
  const earlier = new Set(state.mappers.map(({ id }) => id));
  if (await slowCommand(`Refitting as ${kind}`, "use", { mapper: kind })) return;
  const fit = state.mappers.find(({ id, accepted }) => accepted === false && !earlier.has(id));
  if (fit) update({ answer: { ...state.answer, refused: fit.id } });
}

export function recalibrated() {
  const question = "Has the tracker been calibrated again with its own software? " +
    "gazed then drops what it has learnt about its gaze.";
  if (!hasLearnt(state) || confirm(question)) command("recalibrated");
}

export const use = async (id) =>
  (await whoeverIsTyped()) && slowCommand("Bringing the mapper back", "use", { id });
