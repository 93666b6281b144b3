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
    if (cause === "trust") return ["plain", `Gaze is ${doubtful ? "doubtful" : "trusted again"}`];
    return ["plain", `${kind ? `Now ${kind}` : "Cleared"}: ${why}`];
  },
  "calibration.check": ({ passed, median_offset_deg }) =>
    judged("Drift check", passed, degrees(median_offset_deg)),
  "calibration.anchor": ({ applied, error_deg, reason }) =>
    applied
      ? ["plain", `Drift corrected: it was ${degrees(error_deg)}`]
      : ["warn", `Drift not corrected: ${reason}`],
};

function line(entry) {
  const [tone, text] = WORDING[entry.topic]?.(entry) || [];
  return text && html("li", { class: tone }, html("time", {}, timeOfDay(entry.t)), text);
}

watch(
  ({ activity }) => activity.entries,
  (entries) => put(byId("log"), entries.toReversed().map(line)),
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
