// This person's finished recordings, each with its report.

import { byId, html, put } from "../dom.js";
import { address, watch } from "./store.js";

function fate({ crashed, problem }) {
  if (crashed) return "Cut short by a crash";
  return problem ? "Ended, but see the problem above" : "Saved";
}

function row(file) {
  const { path, has_samples } = file;
  const report = html(
    "a",
    { href: address("/report", { recording: path }), target: "_blank" },
    "Open its report",
  );
  const outcome = has_samples
    ? [`${fate(file)} · `, report]
    : html("b", { class: "bad" }, "Empty: the tracker sent no samples");
  return html("li", {}, outcome, html("code", {}, path));
}

watch(
  ({ status, activity }) =>
    status?.recording
      ? []
      : activity.files.map((file) => ({ ...file, problem: Boolean(status?.recording_problem) })),
  (files) => put(byId("finished"), files.toReversed().map(row)),
);
