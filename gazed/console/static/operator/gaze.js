// The live gaze point, and its state in words.

import { badge, byId, put } from "../dom.js";
import { watch, whileVisible } from "./store.js";

const STATES = {
  ok: ["good", "Tracking"],
  doubtful: ["warn", "Doubtful"],
  outside: ["warn", "Outside the calibrated area"],
  blink: ["idle", "Blink"],
  lost: ["bad", "Lost"],
  uncalibrated: ["idle", "Uncalibrated"],
};

const dot = byId("gaze");
let size = { width: 0, height: 0 };
let shown = null;

new ResizeObserver(([{ contentRect }]) => (size = contentRect)).observe(byId("screen"));

function show(name) {
  if (name === shown) return;
  shown = name;
  dot.hidden = !["ok", "doubtful", "outside"].includes(name);
  dot.classList.toggle("unsure", name !== "ok");
  put(byId("gaze-state"), name && [STATES[name][1], badge(STATES[name][0])]);
}

whileVisible("gaze.smooth", ({ x, y, state, outside }) => {
  show(state === "ok" && outside ? "outside" : state);
  if (x === null) return;
  // In whole pixels, a steady eye gives the browser nothing to redraw.
  const [left, top] = [x * size.width, y * size.height].map(Math.round);
  dot.style.transform = `translate(${left}px, ${top}px)`;
});

watch(({ link }) => link, (link) => link === "up" || show(null));
