// Everything that is wrong, each with the buttons that mend it.

import { byId, fixed, html, notice, put } from "../dom.js";
import { begin, markedIn, mayBegin, recalibrated, redo, redoLabel, RUNS, use } from "./actions.js";
import { latest, latestAsked } from "./activity.js";
import { showsHere } from "./display.js";
import { canShow, isBusy, withRun, worry } from "./guide.js";
import { nextStep } from "./next.js";
import { command, madeAt, tracker, update, watch } from "./store.js";

const LINK_ALERTS = {
  down: "gazed is not running, or cannot be reached. Start it, and this page will reconnect.",
  silent: "gazed has stopped answering. If that lasts, start it again.",
};
/** These parts' problems have alerts with buttons. */
const TOLD_OTHERWISE = ["gaze", "person"];
/** A button is a label, one of these names and its arguments, so that it can be compared as text. */
const ACTIONS = {
  begin,
  redo,
  use,
  restore: use,
  recalibrated,
  confirm: () => command("confirm"),
  dismiss: () => update({ answer: null }),
  dismissEntry: (dismissed) => update({ dismissed }),
};

const useAnyway = (mapper) => mapper?.usable && ["Use it anyway", "use", mapper.id];

function answered({ answer, mappers }) {
  if (!answer) return null;
  const dismiss = ["Dismiss", "dismiss"];
  // The daemon advises a command here, which a button does better.
  const fit = mappers.find(({ id }) => id === answer.refused);
  if (!fit) return [answer.tone, answer.text, dismiss];
  const text = `The ${fit.kind} fit was refused, and nothing has changed. ${fit.reasons.join(" ")}`;
  return ["bad", text, useAnyway(fit), dismiss];
}

function refused(now) {
  const { report: { refused, result, redoable }, status, mappers } = now;
  if (!refused) return null;
  const kept = status.mapper ? ["The earlier mapper is still in use."] : [];
  const poor = redoable === "calibration" && canShow(now) ? markedIn(result) : [];
  return [
    "bad",
    ["The last calibration was refused.", ...result.reasons, ...result.notes, ...kept].join(" "),
    poor.length && [redoLabel(poor), "redo", poor],
    useAnyway(mappers.find(({ id }) => id === result.mapper)),
  ];
}

function stopped(now) {
  const { failure, cause } = (showsHere(now) ? now.outcome : now.page) ?? {};
  if (!failure || cause === "refused") return null;
  if (cause === "cancelled") return ["idle", "The last run was cancelled."];
  return ["bad", `The last run was stopped. ${failure}`];
}

/** The text of a doubt or a widening, and then its buttons, or else its remedy. */
function withMending(now, text, { mend, remedy, place }) {
  if (!mend) return [`${text} ${remedy}`];
  const button = mayBegin(now, mend) && [`${RUNS[mend]} now`, "begin", mend, place];
  if (mend === "calibrate" && now.status.gives_gaze) {
    const advice = "Calibrate the tracker again with its own software, or calibrate here.";
    return [`${text} ${advice}`, ["It was recalibrated", "recalibrated"], button];
  }
  return button ? [text, button] : [`${text} Once the set-up is ready, press ${RUNS[mend]}.`];
}

/** The account of the error: what speaks against gaze or has widened the bound. */
function doubted(now) {
  const { bound_deg, widened } = now.status;
  const against = worry(now);
  // Roughly, since each change draws the buttons anew.
  const bound = bound_deg ? ` The bound is now ${fixed(bound_deg, 1, "°")}.` : "";
  if (against) {
    return ["bad", ...withMending(now, `${against.title}: ${against.why}.${bound}`, against)];
  }
  if (!widened) return null;
  const text = `The bound has widened, at least in places: ${widened.why}.`;
  return ["warn", ...withMending(now, text, withRun(widened, now.status))];
}

const dismissible = ({ dismissed }, { n }, tone, text) =>
  n > dismissed && [tone, text, ["Dismiss", "dismissEntry", n]];

/** An anchor that did not do what it was sent for, until gaze is measured again. */
function unusedAnchor(now) {
  const measures = ["anchor", "check", "validation", "result"].map((name) => `calibration.${name}`);
  const last = latestAsked(now.activity, ...measures);
  if (last?.topic !== "calibration.anchor") return null;
  if (!last.applied) {
    const what = last.for_pupil ? "The pupil’s shift was not measured" : "An anchor was refused";
    return dismissible(now, last, "warn", `${what}. ${last.reason}`);
  }
  const advice = "The pupil changed too little to show a shift. Dim the room, and try again.";
  const foundNothing = last.for_pupil && now.status.pupil?.shift_deg == null;
  return foundNothing && dismissible(now, last, "warn", advice);
}

/** A marker has no reply, so nobody else hears of its failure. */
function failedCommand(now) {
  const last = latest(now.activity, "command.error");
  if (last?.cmd === "finish" && now.report.refused) return null; // The refusal has its own alert.
  return last && dismissible(now, last, "warn", `A command failed. ${last.error}`);
}

function restorable({ status: { restorable: id, restorable_for: owner } }) {
  if (!id || !owner.own) return null;
  const { date, time } = madeAt(id);
  const whose = owner.label ?? "a person without a label";
  const text = `The calibration of ${whose}${date ? `, from ${date} at ${time},` : ""} is stored.`;
  return ["idle", text, ["Restore it", "restore", id]];
}

function assumed({ status: { person_problem, participant } }) {
  if (!person_problem) return null;
  const who = participant.label ?? "the same person";
  const text =
    `gazed was restarted after a crash. Is ${who} still there? If not, start a new person.`;
  return ["bad", text, [`It is ${who}`, "confirm"]];
}

function alerts(now) {
  const { link, status, page } = now;
  if (link !== "up") return [["bad", tracker.refusal ?? LINK_ALERTS[link]]];
  const betweenRuns = [stopped, refused, doubted, unusedAnchor, restorable];
  const problems = Object.entries(status.problems_by_part)
    .filter(([part]) => !TOLD_OTHERWISE.includes(part));
  return [
    answered(now),
    ...(isBusy(now) ? [] : betweenRuns.map((find) => find(now))),
    failedCommand(now),
    assumed(now),
    ...problems.map(([, text]) => ["warn", text]),
    page?.tolerated && ["warn", page.misfit],
  ];
}

/** The button whose action is the `next` step is blue. */
function draw([tone, text, ...offers], next) {
  const buttons = offers.filter(Boolean).map(([label, action, ...given]) => {
    const look = action === next ? "small primary" : "small";
    return html("button", { class: look, onclick: () => ACTIONS[action](...given) }, label);
  });
  return notice(tone, text, buttons.length && html("span", { class: "offers" }, buttons));
}

watch(
  (now) => [alerts(now), now.link === "up" && nextStep(now).button],
  ([found, next]) => put(byId("alerts"), found.filter(Boolean).map((each) => draw(each, next))),
);
