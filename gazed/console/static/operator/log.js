// What has happened since the page was opened, newest first.

import { byId, degrees, html } from "../dom.js";
import { command, tracker } from "./store.js";

const MAX_LINES = 200;
const MAX_CHARACTERS = 300;

const WORDING = {
  marker: ({ text }) => `Marker: ${text}`,
  "command.error": ({ error }) => `Command failed: ${error}`,
  "calibration.result": ({ accepted, error_deg }) =>
    accepted ? `Calibration accepted: ${degrees(error_deg)}` : "Calibration refused",
  "calibration.validation": ({ accuracy_deg }) => `Validated: ${degrees(accuracy_deg)}`,
  "calibration.mapper": ({ kind, why }) => `Mapper: ${kind ?? "none"} (${why})`,
  "calibration.check": ({ passed, accuracy_deg }) =>
    `Drift check ${passed ? "passed" : "failed"}: ${degrees(accuracy_deg)}`,
  "calibration.anchor": ({ applied, error_deg, reason }) =>
    applied ? `Drift corrected: it was ${degrees(error_deg)}` : `Drift not corrected: ${reason}`,
};

for (const [topic, word] of Object.entries(WORDING)) {
  tracker.on(topic, (data) => {
    const time = html("time", {}, new Date().toTimeString().slice(0, 8));
    byId("log").prepend(html("li", {}, time, word(data).slice(0, MAX_CHARACTERS)));
    byId("log").children[MAX_LINES]?.remove();
  });
}

byId("mark").onsubmit = (event) => {
  event.preventDefault();
  command("mark", { text: event.target.text.value });
  event.target.reset();
};
