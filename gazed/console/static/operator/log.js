// What has happened in this person's session, newest first.

import { byId, degrees, html, put, withCode } from "../dom.js";
import { command, state, tell, timeOfDay, watch } from "./store.js";

const TOLD_OTHERWISE = ["calibrated", "refitted", "anchored"];

const judged = (what, passed, error) =>
  passed ? ["plain", `${what} passed: ${error}`] : ["bad", `${what} failed: ${error}`];

const WORDING = {
  marker: ({ text, recorded }) =>
    recorded ? ["plain", `Marker: ${text}`] : ["warn", `Marker, not recorded by gazed: ${text}`],
  recording: ({ on }) => ["plain", on ? "Recording started" : "Recording ended"],
  "command.error": ({ error }) => ["bad", `Command failed: ${error}`],
  "calibration.result": ({ accepted, kind, error_deg, isRefit }) =>
    accepted
      ? ["plain", `${isRefit ? "Refitted" : "Calibrated"}: ${degrees(error_deg)}, ${kind}`]
      : ["bad", "A fit was refused"],
  "calibration.search": ({ state, error_deg, problem }) => {
    if (state !== "ended") return null;
    if (problem) return ["warn", `The search stopped early. ${problem}`];
    return ["plain", `The search ended at ${degrees(error_deg)}`];
  },
  "calibration.validation": ({ passed, accuracy_deg }) =>
    judged(
      "Validation",
      passed,
      accuracy_deg === null ? "no target measured" : degrees(accuracy_deg),
    ),
  "calibration.mapper": ({ kind, cause, why, doubtful }) => {
    if (TOLD_OTHERWISE.includes(cause)) return null;
    if (cause === "person") return ["plain", "New person"];
    if (cause === "own gaze") return ["plain", "Gaze is the tracker’s own, unchanged"];
    if (cause === "trust") return ["plain", `Gaze is ${doubtful ? "doubtful" : "trusted again"}`];
    return ["plain", `${kind ? `Now ${kind}` : "Cleared"}: ${why}`];
  },
  "calibration.check": ({ passed, median_offset_deg }) =>
    judged("Drift check", passed, degrees(median_offset_deg)),
  "calibration.anchor": ({ applied, error_deg, reason, count, for_pupil, unasked }) => {
    if (for_pupil) {
      return applied ? ["plain", "Pupil shift measured"] : ["warn", `No pupil shift: ${reason}`];
    }
    if (!applied) return unasked ? null : ["warn", `Drift not corrected: ${reason}`];
    if (count > 1) return ["plain", `Learnt from ${count} known points`];
    return ["plain", `Drift corrected: it was ${degrees(error_deg)}`];
  },
};

const isLearnt = (entry) =>
  entry?.topic === "calibration.anchor" && entry.applied && !entry.for_pupil;

/** The entries that have words. Anchors in a row become one, with their `count`. */
function condensed(entries) {
  const kept = [];
  let isRefit = false;
  for (const entry of entries) {
    // A result follows the change of mapper that says what made it.
    if (entry.topic === "calibration.mapper") isRefit = entry.cause === "refitted";
    if (!WORDING[entry.topic]?.(entry)) continue;
    const earlier = isLearnt(entry) && isLearnt(kept.at(-1)) ? kept.pop().count : 0;
    kept.push({ ...entry, isRefit, count: earlier + 1 });
  }
  return kept;
}

function line(entry) {
  const [tone, text] = WORDING[entry.topic](entry);
  return html(
    "li",
    { class: tone },
    html("time", {}, timeOfDay(entry.t)),
    html("span", {}, withCode(text)),
  );
}

watch(
  ({ activity }) => activity.entries,
  (entries) => put(byId("log"), condensed(entries).toReversed().map(line)),
);

byId("mark").onsubmit = async (event) => {
  event.preventDefault();
  if (!(await command("mark", { text: event.target.text.value }))) return;
  event.target.reset();
  if (!state.status.recording) {
    tell(
      "warn",
      "gazed is not recording, so that marker is in none of its files. Press Record first.",
    );
  }
};
