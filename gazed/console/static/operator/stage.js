// The screen's outline: a grid in degrees, each target's state, and the error vectors.

import { byId, degrees, html, percent, put, svg } from "../dom.js";
import { canRedo, redo } from "./controls.js";
import { watch } from "./store.js";

const GRID_DEG = 5;
const WIDE_GRID_DEG = 10;
const LOOKS = {
  planned: ["idle", ""],
  discarded: ["idle", ""],
  collecting: ["busy", ""],
  good: ["good", "✓"],
  measured: ["plain", ""],
  poor: ["warn", "!"],
};

const place = (fraction) => `${100 * fraction}%`;
const keyOf = (x, y) => `${x.toFixed(3)} ${y.toFixed(3)}`;

function drawGrid({ size_mm, size_px, distance_mm, centre = [0.5, 0.5] }) {
  const step = Math.max(...size_mm) > distance_mm ? WIDE_GRID_DEG : GRID_DEG;
  const marks = [];
  for (let angle = -80; angle <= 80; angle += step) {
    const offsetMm = distance_mm * Math.tan((angle * Math.PI) / 180);
    const [x, y] = centre.map((middle, axis) => middle + offsetMm / size_mm[axis]);
    const label = `${Math.abs(angle)}°`;
    if (x > 0 && x < 1) {
      marks.push(svg("line", { x1: place(x), x2: place(x), y1: 0, y2: "100%" }));
      marks.push(svg("text", { x: place(x), y: -8, "text-anchor": "middle" }, label));
    }
    if (y > 0 && y < 1) {
      marks.push(svg("line", { y1: place(y), y2: place(y), x1: 0, x2: "100%" }));
      marks.push(svg("text", { y: place(y), x: -8, dy: 3, "text-anchor": "end" }, label));
    }
  }
  put(byId("grid"), marks);
  byId("screen").style.setProperty("--aspect", size_mm[0] / size_mm[1]);
  put(byId("geometry"), `${size_px.join(" × ")} px at ${Math.round(distance_mm)} mm`);
}

/** Every target of the viewed pass: what is planned, then collected, then measured. */
function targetsOf({ report, status, page, view }) {
  const targets = new Map();
  const note = (x, y, facts) => {
    targets.set(keyOf(x, y), { ...targets.get(keyOf(x, y)), x, y, ...facts });
  };
  const live = status?.collecting === view;
  if (live) for (const [x, y] of page?.plan ?? []) note(x, y, { state: "planned" });
  const measured = view === "calibration" ? report.result : report.validation;
  for (const { x, y, t, purpose, state, problem } of report.targets) {
    if (purpose === view && (live || t <= measured?.t)) note(x, y, { state, problem });
  }
  if (live && page?.waiting && page.at) note(...page.at, { state: "collecting" });
  for (const target of live ? [] : (measured?.targets ?? [])) {
    const { x, y, gaze_x, gaze_y, error_deg = target.accuracy_deg } = target;
    // Not being the worst of a refused fit, or of a validation, is no reason for a tick.
    const state = target.redo ? "poor" : measured.accepted ? "good" : "measured";
    note(x, y, { state, gaze_x, gaze_y, error_deg });
  }
  return [...targets.values()];
}

function drawTarget({ x, y, state, problem, error_deg, gaze_x, gaze_y }, clickable) {
  const [tone, sign] = LOOKS[state];
  const error = error_deg == null ? "" : degrees(error_deg);
  const name = `Target ${percent(x)} across, ${percent(y)} down: ${state}`;
  const title = [name, error, problem].filter(Boolean).join(". ");
  const vectorPointsDown = gaze_y - y > Math.max(0.03, Math.abs(gaze_x - x));
  const above = y > 0.94 || (vectorPointsDown && y > 0.06);
  const attributes = {
    class: `target ${tone}${above ? " low" : ""}`,
    style: { left: place(x), top: place(y) },
    title,
    "aria-label": `${title}. Redo`,
    disabled: !clickable,
    onclick: () => redo([[x, y]]),
  };
  return html("button", attributes, html("span", {}, `${sign} ${error}`.trim()));
}

function drawVector({ x, y, gaze_x, gaze_y, state }) {
  if (gaze_x == null) return null;
  const [x2, y2] = [place(gaze_x), place(gaze_y)];
  const line = svg("line", { x1: place(x), y1: place(y), x2, y2 });
  return svg("g", { class: LOOKS[state][0] }, line, svg("circle", { cx: x2, cy: y2, r: 4 }));
}

watch(
  ({ status }) => status?.screen,
  (screen) => screen && drawGrid(screen),
);

watch(
  (now) => [targetsOf(now), canRedo(now)],
  ([targets, clickable]) => {
    put(
      byId("targets"),
      targets.map((target) => drawTarget(target, clickable)),
    );
    put(byId("vectors"), targets.map(drawVector));
    byId("redo-hint").hidden = !clickable || !targets.length;
  },
);
