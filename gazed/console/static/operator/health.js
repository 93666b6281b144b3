// The header's health lights, and the alerts below it.

import { badge, byId, fixed, html, notice, put } from "../dom.js";
import { token, watch } from "./store.js";

const TARGETS_URL = token ? `/targets?${new URLSearchParams({ token })}` : "/targets";
const LINK_ALERTS = {
  down: "gazed is not running, or cannot be reached. Nothing below is live. Reconnecting…",
  silent: "gazed has stopped answering. Nothing below is live. Waiting for it…",
};

function source({ device, connected, rate_hz, losses, problem }) {
  if (!connected) return ["bad", "Tracker not connected", device];
  const lost = Object.entries(losses).filter(([, count]) => count);
  const detail = lost.map(([cause, count]) => `${count} ${cause.replaceAll("_", " ")}`).join(", ");
  const title = `Tracker at ${fixed(rate_hz, 0)} Hz`;
  return [
    problem ? "warn" : "good",
    title,
    `${device} · ${detail ? `lost ${detail}` : "no losses"}`,
  ];
}

function markers({ connected, stream, problem }) {
  if (!stream) return ["idle", "LSL markers", "not configured"];
  if (!connected) return ["warn", "No LSL markers", `waiting for “${stream}”`];
  return [problem ? "warn" : "good", "LSL markers", problem ?? `from “${stream}”`];
}

function recording({ recording: path, recording_problem: problem }) {
  if (problem) return ["bad", "Recording failed", problem];
  return path ? ["live", "Recording", path.split(/[\\/]/).pop()] : ["idle", "Recording", "off"];
}

function targetPage(page) {
  if (!page) return ["idle", "Target page", null];
  if (page.misfit) return ["warn", "Target page", "does not fit the screen"];
  return ["good", "Target page", page.run ? "showing targets" : "ready"];
}

function light([tone, title, detail]) {
  const link = html("a", { href: TARGETS_URL, target: "_blank" }, "Open it in a new tab");
  const words = [html("b", {}, title), html("small", { title: detail }, detail ?? link)];
  return html("li", {}, badge(tone), html("div", {}, words));
}

watch(
  ({ link, status, page }) =>
    link === "up"
      ? [source(status.source), markers(status.markers), recording(status), targetPage(page)]
      : [["bad", "No connection to gazed", "reconnecting"]],
  (lights) => {
    // One by one, so that the changing rate does not take the focus from the link.
    const list = byId("health");
    if (list.children.length !== lights.length) return put(list, lights.map(light));
    lights.map(light).forEach((fresh, index) => {
      if (!fresh.isEqualNode(list.children[index])) list.children[index].replaceWith(fresh);
    });
  },
);

watch(
  ({ link, status, page, refusal }) =>
    link === "up"
      ? [
          ["bad", refusal],
          ...status.problems.map((problem) => ["warn", problem]),
          ["warn", page?.misfit],
        ]
      : [["bad", LINK_ALERTS[link]]],
  (alerts) =>
    put(
      byId("alerts"),
      alerts.map((alert) => notice(...alert)),
    ),
);

watch(
  ({ link, status }) => [link === "up", status?.version],
  ([up, version]) => {
    byId("main").inert = !up;
    put(byId("version"), version);
  },
);
