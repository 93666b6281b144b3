// This person's finished recordings, each with its report.

import { byId, html, put } from "../dom.js";
import { address, watch } from "./store.js";

function row({ path, has_samples, crashed }) {
  const report = html(
    "a",
    { href: address("/report", { recording: path }), target: "_blank" },
    "Open its report",
  );
  const outcome = has_samples
    ? [crashed ? "Cut short by a crash · " : "Saved · ", report]
    : html("b", { class: "bad" }, "Empty: the tracker sent no samples");
  return html("li", {}, outcome, html("code", {}, path));
}

watch(
  ({ status, activity }) => (status?.recording ? [] : activity.files),
  (files) => put(byId("finished"), files.toReversed().map(row)),
);
