// The screen's outline: a grid in degrees, and the targets with their errors or else the areas.

import { byId, degrees, html, percent, put, svg } from "../dom.js";
import { redo } from "./actions.js";
import { latest } from "./activity.js";
import { drawAreas } from "./areas.js";
import { canShow } from "./guide.js";
import { update, watch } from "./store.js";

const GRID_DEG = 5;
const WIDE_GRID_DEG = 10;
const LOOKS = {
  planned: ["idle", ""],
  discarded: ["idle", ""],
  collecting: ["busy", ""],
  good: ["good", "✓"],
  measured: ["plain", ""],
  poor: ["warn", "!"],
  "past the limit": ["bad", "×"],
};

const place = (fraction) => `${100 * fraction}%`;
const keyOf = (x, y) => `${x.toFixed(3)} ${y.toFixed(3)}`;

function drawGrid({ size_mm, size_px, distance_mm, centre }) {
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

/** The tab that was chosen, or else the one for what is going on. */
function viewOf({ view, status, report, activity }) {
  if (view ?? status?.collecting) return view ?? status.collecting;
  const last = latest(activity, "trial", "calibration.result", "calibration.validation");
  if (report.trial || report.areas.length || last?.topic === "trial") return "trial";
  return report.validation && !report.refused ? "validation" : "calibration";
}

const canRedo = (now) => canShow(now) && now.report.redoable === viewOf(now);

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function hintOf(now) {
  const { report: { trial, refused }, status } = now;
  const view = viewOf(now);
  if (view === "trial") {
    const variables = Object.entries(trial?.variables ?? {})
      .map(([name, value]) => `${name}: ${asText(value)}`);
    return trial ? [`Trial ${trial.id}`, ...variables].join(" · ") : "No trial is under way";
  }
  if (!targetsOf(now).length || status.collecting) return "";
  const what = view === "calibration" && refused ? "The refused calibration" : "Errors, to scale";
  return canRedo(now) ? `${what}. Click a target to redo it` : what;
}

function stateOf(isMarked, isPastLimit, isAccepted) {
  if (isMarked) return "poor";
  if (isPastLimit) return "past the limit";
  // Not being the worst of a refused fit, or of a validation, is no reason for a tick.
  return isAccepted ? "good" : "measured";
}

/** Every target of the viewed pass: what is planned, then collected, then measured. */
function targetsOf(now) {
  const [{ report, status, page }, view] = [now, viewOf(now)];
  const targets = new Map();
  const note = (x, y, facts) => {
    targets.set(keyOf(x, y), { ...targets.get(keyOf(x, y)), x, y, ...facts });
  };
  const live = status?.collecting === view;
  if (live) page?.plan?.forEach(([x, y]) => note(x, y, { state: "planned" }));
  const measured = { calibration: report.result, validation: report.validation }[view];
  // The last collection's targets are the viewed result's only if they can be redone.
  if (live || report.redoable === view) {
    for (const { x, y, state, problem } of report.targets) note(x, y, { state, problem });
  }
  if (live && page?.waiting && page.at) note(...page.at, { state: "collecting" });
  for (const target of live ? [] : (measured?.targets ?? [])) {
    const { x, y, gaze_x, gaze_y, error_deg = target.accuracy_deg } = target;
    const state = stateOf(target.redo, error_deg > status.limit_deg, measured.accepted);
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
  const above = y > 0.88 || (vectorPointsDown && y > 0.06);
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

watch(({ status }) => status?.screen, (screen) => screen && drawGrid(screen));

watch(
  (now) => [targetsOf(now), canRedo(now)],
  ([targets, clickable]) => {
    put(byId("targets"), targets.map((target) => drawTarget(target, clickable)));
    put(byId("vectors"), targets.map(drawVector));
  },
);

watch(
  (now) => [viewOf(now) === "trial" ? now.report.areas : [], now.status?.screen],
  ([areas, screen]) => put(byId("areas"), drawAreas(areas, screen)),
);

watch(hintOf, (hint) => put(byId("stage-hint"), hint));

for (const view of ["calibration", "validation", "trial"]) {
  byId(`view-${view}`).onclick = () => update({ view });
  watch(viewOf, (shown) => (byId(`view-${view}`).ariaPressed = shown === view));
}
