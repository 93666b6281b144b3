// Each eye camera's picture, with the ellipse and the reflections that were found in it.

import { byId, html, put } from "../dom.js";
import { update, updateIfChanged, whileVisible } from "./store.js";

const STALE_AFTER_MS = 2000;
const FOUND = "#3ddc97";
const REFLECTION = "#ff5ce1";
const MISSING = "#ffc14d";

const canvases = new Map();
let staleTimer;

function annotate(context, { ellipse, glints = [], width }) {
  const unit = width / 160;
  if (!ellipse) {
    Object.assign(context, { font: `bold ${12 * unit}px sans-serif`, fillStyle: MISSING });
    context.strokeText("No pupil", 6 * unit, 16 * unit);
    return context.fillText("No pupil", 6 * unit, 16 * unit);
  }
  const { x, y, major, minor, angle_deg } = ellipse;
  Object.assign(context, { strokeStyle: FOUND, fillStyle: FOUND, lineWidth: 1.5 * unit });
  context.ellipse(x, y, major / 2, minor / 2, (angle_deg * Math.PI) / 180, 0, 2 * Math.PI);
  context.stroke();
  context.fillRect(x - unit, y - unit, 2 * unit, 2 * unit);
  Object.assign(context, { strokeStyle: REFLECTION, lineWidth: unit });
  for (const [across, down] of glints) {
    context.strokeRect(across - 3 * unit, down - 3 * unit, 6 * unit, 6 * unit);
  }
}

function forget() {
  byId("eyes").hidden = true;
  update({ glints: null });
}

whileVisible("eye.preview", async (preview) => {
  const { eye, jpeg, width, height, ellipse, glints } = preview;
  const bytes = Uint8Array.from(atob(jpeg), (character) => character.charCodeAt(0));
  const picture = await createImageBitmap(new Blob([bytes]));
  if (!canvases.has(eye)) {
    canvases.set(eye, html("canvas", { role: "img", "aria-label": `${eye} eye`, title: eye }));
    put(byId("eyes"), [...canvases.keys()].sort().map((name) => canvases.get(name)));
  }
  const context = Object.assign(canvases.get(eye), { width, height }).getContext("2d");
  context.drawImage(picture, 0, 0, width, height);
  picture.close();
  annotate(context, preview);
  if (ellipse && glints) updateIfChanged("glints", glints.length);
  byId("eyes").hidden = false;
  clearTimeout(staleTimer);
  staleTimer = setTimeout(forget, STALE_AFTER_MS);
});
