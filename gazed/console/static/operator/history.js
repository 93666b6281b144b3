// The error of each known fixation in this person's session, and the bound, against time.

import { byId, degrees, html, put, svg } from "../dom.js";
import { timeOfDay, watch } from "./store.js";

const STEP_S = 5;
const MEASURES = {
  "calibration.validation": ["Validation", "accuracy_deg"],
  "calibration.check": ["Check", "median_offset_deg"],
  "calibration.anchor": ["Anchor", "error_deg"],
};

function measurements({ activity, status }) {
  const points = activity.entries.flatMap((entry) => {
    const [name, key] = MEASURES[entry.topic] ?? [];
    const good = entry.passed ?? entry.applied;
    return entry[key] == null ? [] : [{ name, t: entry.t, error: entry[key], good }];
  });
  // In steps, so that a pointer can rest on a point for long enough to read it.
  const now = STEP_S * Math.ceil((status?.t ?? 0) / STEP_S);
  const bounds = [...activity.bounds, [now, status?.bound_deg && +status.bound_deg.toFixed(1)]];
  return { points, bounds, now };
}

function draw({ points, bounds, now }) {
  const known = bounds.filter(([, bound]) => bound);
  if (!points.length && !known.length) {
    return html("p", { class: "empty" }, "Validations, checks and anchors appear here.");
  }
  const start = Math.min(now - STEP_S, ...points.map(({ t }) => t), ...known.map(([t]) => t));
  const errors = [...points.map(({ error }) => error), ...known.map(([, bound]) => bound)];
  const top = Math.ceil(Math.max(1, ...errors));
  const across = (t) => (100 * (t - start)) / (now - start);
  const down = (error) => 100 * (1 - error / top);

  const shown = bounds.filter(([t]) => t >= start);
  const outline = shown.map(([t, bound]) => [across(t), down(bound ?? 0)]);
  const corners = [[outline[0][0], 100], ...outline, [100, 100]].join(" ");
  const band = svg("polygon", { class: "band", points: corners });
  const dot = ({ name, t, error, good }) => {
    const place = {
      cx: `${across(t)}%`,
      cy: `${down(error)}%`,
      r: name === "Validation" ? 5 : 3.5,
    };
    const title = svg("title", {}, `${name} at ${timeOfDay(t)}: ${degrees(error)}`);
    return svg("circle", { ...place, class: good ? "plain" : "bad" }, title);
  };
  const level = (error) => [
    svg("line", { x2: "100%", y1: `${down(error)}%`, y2: `${down(error)}%` }),
    svg("text", { x: -8, y: `${down(error)}%`, dy: 3, "text-anchor": "end" }, `${error}°`),
  ];
  return svg(
    "svg",
    { role: "img", "aria-label": "Each known fixation’s error, and the bound, over time" },
    [0, top / 2, top].map(level),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, band),
    points.map(dot),
    svg("text", { y: "100%", dy: 13 }, timeOfDay(start).slice(0, 5)),
    svg("text", { x: "100%", y: "100%", dy: 13, "text-anchor": "end" }, "now"),
  );
}

watch(measurements, (measured) => put(byId("history"), draw(measured)));
