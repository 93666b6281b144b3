// Whose session it is, whether gaze can be trusted, and whether it is recorded: in large letters.

import { badge, byId, html, put } from "../dom.js";
import { trust } from "./guide.js";
import { watch } from "./store.js";

const UNKNOWN = ["idle", "–", "unknown"];

function whose({ status: { announced, participant: { label, task } } }) {
  if (!announced && !label) return ["idle", "Nobody yet", "No session has begun"];
  return ["plain", label ?? "No label", task ? `Task: ${task}` : "Participant"];
}

function recording({ status: { recording: path, recording_problem: problem, source } }) {
  if (problem) return ["bad", "Recording failed", problem];
  if (!path) return ["idle", "Not recording", "gazed is writing no file"];
  if (!source.connected) return ["bad", "No samples", "Nothing is being recorded"];
  return ["live", "Recording", path.split(/[\\/]/).pop()];
}

const TILES = {
  whose: [whose, UNKNOWN],
  trust: [trust, ["bad", "No connection", "Nothing on this page is live"]],
  recording: [recording, UNKNOWN],
};

for (const [id, [describe, offline]] of Object.entries(TILES)) {
  watch((now) => (now.link === "up" ? describe(now) : offline), ([tone, title, detail]) => {
    const words = html(
      "div",
      {},
      html("b", { title }, title),
      html("small", { title: detail }, detail),
    );
    put(byId(id), id !== "whose" && badge(tone), words).className = `tile ${tone}`;
  });
}

// Hidden, the panels take neither keys nor time from the targets.
watch(({ isCovered }) => isCovered, (isCovered) => {
  for (const part of document.querySelectorAll("header, main")) part.hidden = isCovered;
});

watch(({ link, status }) => [link === "up", status?.version], ([up, version]) => {
  for (const part of document.querySelectorAll(".needs-daemon")) part.inert = !up;
  put(byId("version"), version);
});
