// What has happened in this person's session, newest first.

import { byId, degrees, html, put } from "../dom.js";
import { command, state, tell, timeOfDay, watch } from "./store.js";

const TOLD_OTHERWISE = ["calibrated", "refitted", "anchored"];

const judged = (what, passed, error) =>
  passed ? ["plain", `${what} passed: ${error}`] : ["bad", `${what} failed: ${error}`];

const WORDING = {
  marker: ({ text, recorded }) =>
    recorded ? ["plain", `Marker: ${text}`] : ["warn", `Marker, not recorded by gazed: ${text}`],
  recording: ({ on, path }) => ["plain", on ? "Recording started" : `Recording ended: ${path}`],
  "command.error": ({ error }) => ["bad", `Command failed: ${error}`],
  "calibration.result": ({ accepted, kind, error_deg }) =>
    accepted
      ? ["plain", `Calibrated: ${degrees(error_deg)}, ${kind}`]
      : ["bad", "A fit was refused"],
  "calibration.validation": ({ passed, accuracy_deg }) =>
    judged(
      "Validation",
      passed,
      accuracy_deg === null ? "no target measured" : degrees(accuracy_deg),
    ),
  "calibration.mapper": ({ kind, cause, why, doubtful }) => {
    if (TOLD_OTHERWISE.includes(cause)) return null;
    if (cause === "own gaze") return ["plain", "Gaze is the tracker’s own, unchanged"];
    if (cause === "trust") return ["plain", `Gaze is ${doubtful ? "doubtful" : "trusted again"}`];
    return ["plain", `${kind ? `Now ${kind}` : "Cleared"}: ${why}`];
  },
  "calibration.check": ({ passed, median_offset_deg }) =>
    judged("Drift check", passed, degrees(median_offset_deg)),
  "calibration.anchor": ({ applied, error_deg, reason, count }) => {
    if (!applied) return ["warn", `Drift not corrected: ${reason}`];
    if (count > 1) return ["plain", `Learnt from ${count} known points`];
    return ["plain", `Drift corrected: it was ${degrees(error_deg)}`];
  },
};

const isLearnt = (entry) => entry?.topic === "calibration.anchor" && entry.applied;

/** The entries that have words. Anchors in a row become one, with their `count`. */
function condensed(entries) {
  const kept = [];
  for (const entry of entries.filter((each) => WORDING[each.topic]?.(each))) {
    const earlier = isLearnt(entry) && isLearnt(kept.at(-1)) ? kept.pop().count : 0;
    kept.push({ ...entry, count: earlier + 1 });
  }
  return kept;
}

function line(entry) {
  const [tone, text] = WORDING[entry.topic](entry);
  return html("li", { class: tone }, html("time", {}, timeOfDay(entry.t)), text);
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
