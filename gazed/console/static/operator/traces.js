// The raw signal: a lane for each axis of each eye, shaded where the eye was lost.

import { blank, byId } from "../dom.js";
import { state, updateIfChanged, watch, whileVisible } from "./store.js";

const SPAN_S = 8;
const RECENT_S = 2;
const TRACE_HZ = 100;
const GAP_SAMPLES = 4;
const LABEL_PX = 64;
const LANE_GAP_PX = 4;

const canvas = byId("traces");
let rows = [];

function drawLane(context, colours, channel, { top, width, height }) {
  const { eyes, nominal_rate_hz } = state.status.source;
  const gapS = GAP_SAMPLES / Math.min(nominal_rate_hz, TRACE_HZ);
  const now = rows.at(-1).t;
  const values = rows.map(({ eye }) => eye[channel]).filter((value) => value !== null);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const across = (t) => width - ((now - t) / SPAN_S) * (width - LABEL_PX);
  const down = (value) =>
    top + 4 + (height - 8) * (high > low ? (value - low) / (high - low) : 0.5);

  context.fillStyle = colours.fill;
  context.fillRect(LABEL_PX, top, width - LABEL_PX, height);
  context.fillStyle = colours.color;
  context.globalAlpha = 0.25;
  context.beginPath();
  let previous = null;
  for (const { t, eye } of rows) {
    const value = eye[channel];
    const joined = previous && t - previous.t < gapS;
    if (value === null) {
      const left = Math.round(across(joined ? previous.t : t));
      context.fillRect(left, top, Math.round(across(t)) - left, height);
    } else if (joined && previous.value !== null) context.lineTo(across(t), down(value));
    else context.moveTo(across(t), down(value));
    previous = { t, value };
  }
  context.globalAlpha = 1;
  context.stroke();

  const eye = eyes.length > 1 ? eyes[channel >> 1] : "eye";
  const latest = rows.at(-1).eye[channel];
  const lines = [
    `${eye} ${"xy"[channel % 2]}`,
    latest === null ? "lost" : `${+latest.toPrecision(4)}`,
  ];
  if (height < 32) context.fillText(lines[0], 0, top + height / 2 + 4);
  else lines.forEach((line, row) => context.fillText(line, 0, top + height / 2 - 3 + 14 * row));
}

function draw() {
  const { context, width, height } = blank(canvas);
  const colours = getComputedStyle(canvas);
  Object.assign(context, { font: `12px ${colours.fontFamily}`, strokeStyle: colours.stroke });
  Object.assign(context, { lineWidth: 1.25, lineJoin: "round", textAlign: "left" });
  if (!rows.length) {
    Object.assign(context, { fillStyle: colours.color, textAlign: "center" });
    return context.fillText("No samples", width / 2, height / 2);
  }
  const lanes = rows[0].eye.length;
  const pitch = (height + LANE_GAP_PX) / lanes;
  for (let lane = 0; lane < lanes; lane++) {
    drawLane(context, colours, lane, { top: lane * pitch, width, height: pitch - LANE_GAP_PX });
  }
}

/** How well each eye has been seen of late. */
function assess() {
  const recent = rows.filter(({ t }) => t > rows.at(-1).t - RECENT_S);
  return (rows.length ? state.status.source.eyes : []).map((_, index) => {
    const values = recent.map(({ eye }) => eye[2 * index]).filter((value) => value !== null);
    const seen = Math.round((10 * values.length) / recent.length) / 10;
    return { seen, moves: rows.some(({ eye }) => ![null, values[0]].includes(eye[2 * index])) };
  });
}

whileVisible("eye.trace", ({ t, eye }) => {
  if (!state.status) return;
  const now = t.at(-1);
  const fresh = t.map((time, index) => ({ t: time, eye: eye[index] }));
  rows = [...rows, ...fresh].filter((row) => row.t > now - SPAN_S);
  draw();
  updateIfChanged("eyes", assess());
});

// A trace that stood still would pass for a steady eye.
watch(
  ({ link, status }) => link === "up" && status.source.connected,
  () => {
    rows = [];
    draw();
    updateIfChanged("eyes", []);
  },
);
