// What has happened since the page was opened, newest first.

import { byId, degrees, html } from "../dom.js";
import { command, timeOfDay, tracker } from "./store.js";

const MAX_LINES = 200;
const MAX_CHARACTERS = 300;

const TOLD_OTHERWISE = /^(calibrated|refitted|anchored|an anchor was set aside)/;

const WORDING = {
  marker: ({ text }) => `Marker: ${text}`,
  "command.error": ({ error }) => `Command failed: ${error}`,
  "calibration.result": ({ accepted, kind, error_deg }) =>
    accepted ? `Calibrated: ${degrees(error_deg)}, ${kind}` : "Calibration refused",
  "calibration.validation": ({ passed, accuracy_deg }) =>
    `Validation ${passed ? "passed" : "failed"}: ${degrees(accuracy_deg)}`,
  "calibration.mapper": ({ kind, why }) =>
    TOLD_OTHERWISE.test(why) ? null : `${kind ? `Now ${kind}` : "Cleared"}: ${why}`,
  "calibration.check": ({ passed, accuracy_deg }) =>
    `Drift check ${passed ? "passed" : "failed"}: ${degrees(accuracy_deg)}`,
  "calibration.anchor": ({ applied, error_deg, reason }) =>
    applied ? `Drift corrected: it was ${degrees(error_deg)}` : `Drift not corrected: ${reason}`,
};

for (const [topic, word] of Object.entries(WORDING)) {
  tracker.on(topic, (data) => {
    const text = word(data)?.slice(0, MAX_CHARACTERS);
    if (text) byId("log").prepend(html("li", {}, html("time", {}, timeOfDay(data.t)), text));
    byId("log").children[MAX_LINES]?.remove();
  });
}

byId("mark").onsubmit = (event) => {
  event.preventDefault();
  command("mark", { text: event.target.text.value });
  event.target.reset();
};
