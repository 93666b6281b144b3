// Draws what the participant looks at, frame by frame.

import { blank } from "../dom.js";

const TARGET_RADIUS_DEG = 0.45;
const CENTRE_RADIUS_DEG = 0.08;
const PULSE_DEPTH = 0.25;
const PULSE_HZ = 1.5;
const MARKER_RADII = [85, 60, 38, 19];
const MARKER_SCALE_DEG = 0.03;
/** The side of the photodiode's patch, as a share of the page's height. */
const PATCH = 0.12;

function disc(context, radius, colour) {
  context.beginPath();
  context.arc(0, 0, radius, 0, 2 * Math.PI);
  context.fillStyle = colour;
  context.fill();
}

/** A bull's eye with a cross hair. Only its rim pulses: the centre that is fixated stays still. */
export function fixationTarget(context, ageS) {
  const radius = TARGET_RADIUS_DEG * (1 + PULSE_DEPTH * Math.cos(2 * Math.PI * PULSE_HZ * ageS));
  const bar = CENTRE_RADIUS_DEG;
  disc(context, radius + bar / 2, "white");
  disc(context, radius, "black");
  context.fillStyle = "white";
  context.fillRect(-radius, -bar, 2 * radius, 2 * bar);
  context.fillRect(-bar, -radius, 2 * bar, 2 * radius);
  disc(context, bar, "black");
}

export const pursuitTarget = (context) => fixationTarget(context, 0.25 / PULSE_HZ);

/** The concentric circles that a scene camera looks for, on a white margin. */
export function sceneMarker(context) {
  MARKER_RADII.forEach((radius, ring) => {
    disc(context, radius * MARKER_SCALE_DEG, ring % 2 ? "black" : "white");
  });
}

/** The shape, and a square for a photodiode at the top left. One frame brings both. */
export const withPatch = (shape, colour) => (context, ageS) => {
  shape(context, ageS);
  const side = Math.round(PATCH * context.canvas.height);
  context.resetTransform();
  context.fillStyle = colour;
  context.fillRect(0, 0, side, side);
};

export class Display {
  #canvas;
  #pixelsPerDegree;
  #frame = 0;

  constructor(canvas, pixelsPerDegree) {
    this.#canvas = canvas;
    this.#pixelsPerDegree = pixelsPerDegree;
  }

  /** Draws `shape(context, ageS)`, in degrees about a screen position, in place of all else. */
  draw(shape, [x, y], ageS = 0) {
    const { context, width, height } = this.clear();
    context.translate(x * width, y * height);
    context.scale(this.#pixelsPerDegree, this.#pixelsPerDegree);
    shape(context, ageS);
  }

  /** Draws it in every frame, until something else is drawn. */
  animate(shape, point, sinceMs = performance.now()) {
    this.draw(shape, point, (performance.now() - sinceMs) / 1000);
    this.#frame = requestAnimationFrame(() => this.animate(shape, point, sinceMs));
  }

  clear() {
    cancelAnimationFrame(this.#frame);
    return blank(this.#canvas);
  }
}
