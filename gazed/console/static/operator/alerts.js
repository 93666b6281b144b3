// Everything that is wrong, each with the buttons that mend it.

import { byId, html, notice, put } from "../dom.js";
import { offersPupil } from "../targets/order.js";
import { begin, markedIn, mayBegin, recalibrated, redo, redoLabel, RUNS, use } from "./actions.js";
import { canShow, isBusy, worry } from "./guide.js";
import { command, madeAt, tracker, update, watch } from "./store.js";

const LINK_ALERTS = {
  down: "gazed is not running, or cannot be reached. Reconnecting…",
  silent: "gazed has stopped answering. Waiting for it…",
};
/** A button is a label, one of these names and its argument, so that it can be compared as text. */
const ACTIONS = {
  begin,
  redo,
  use,
  command,
  recalibrated,
  dismiss: () => update({ answer: null }),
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

function doubted(now) {
  const { title, cause, why, mend, remedy } = worry(now) ?? {};
  if (!title) return null;
  if (cause === "pupil" && offersPupil(now.status) && mayBegin(now, "pupil")) {
    return ["bad", `${title}: ${why}.`, [`${RUNS.pupil} now`, "begin", "pupil"]];
  }
  if (!mend) return ["bad", `${title}: ${why}. ${remedy}`];
  if (mend === "calibrate" && now.status.gives_gaze) {
    return [
      "bad",
      `${title}: ${why}. Calibrate the tracker again with its own software, or calibrate here.`,
      ["It was recalibrated", "recalibrated"],
      mayBegin(now, mend) && ["Calibrate now", "begin", mend],
    ];
  }
  if (mayBegin(now, mend)) {
    return ["bad", `${title}: ${why}.`, [`${RUNS[mend]} now`, "begin", mend]];
  }
  return ["bad", `${title}: ${why}. Once the set-up is ready, press ${RUNS[mend]}.`];
}

function restorable({ status: { restorable: id, restorable_for: owner } }) {
  if (!id || !owner.own) return null;
  const { date, time } = madeAt(id);
  const whose = owner.label ?? "a person without a label";
  const text = `The calibration of ${whose}${date ? `, from ${date} at ${time},` : ""} is stored.`;
  return ["idle", text, ["Restore it", "use", id]];
}

function assumed({ status: { person_problem, participant } }) {
  if (!person_problem) return null;
  const who = participant.label ?? "the same person";
  const text =
    `gazed was restarted after a crash. Is ${who} still there? If not, start a new person.`;
  return ["bad", text, [`It is ${who}`, "command", "confirm"]];
}

function alerts(now) {
  const { link, status, page, report, answer } = now;
  if (link !== "up") return [["bad", tracker.refusal ?? LINK_ALERTS[link]]];
  const isDoubt = (text) => status.doubt && text.includes(status.doubt.why);
  const isRefusal = (text) => report.refused && report.result.reasons.includes(text);
  return [
    !isRefusal(answer?.text) && answered(now),
    page?.failure && !isRefusal(page.failure) &&
    ["bad", `The last run was stopped. ${page.failure}`],
    ...(isBusy(now) ? [] : [refused, doubted, restorable].map((find) => find(now))),
    assumed(now),
    ...status.problems.filter((text) => !isDoubt(text) && text !== status.person_problem).map((
      text,
    ) => ["warn", text]),
    ["warn", page?.misfit],
  ];
}

function draw([tone, text, ...offers]) {
  const buttons = offers.filter(Boolean).map(([label, action, argument]) =>
    html("button", { class: "small", onclick: () => ACTIONS[action](argument) }, label)
  );
  return notice(tone, text, buttons.length && html("span", { class: "offers" }, buttons));
}

watch(alerts, (found) => put(byId("alerts"), found.filter(Boolean).map(draw)));
