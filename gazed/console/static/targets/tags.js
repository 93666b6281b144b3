// Tags that the page draws, by which a head-worn tracker's scene camera finds the screen.

import { blank } from "../dom.js";
import { misfit } from "./geometry.js";

const FIRST_ID = 500;
const CELLS = 8;
/** Of a tag with its white margin, as a share of the page's height. */
const TILE = 0.18;
/** Along each edge, between the calibration's targets. */
const STOPS = [0.275, 0.725];

export class Tags {
  #tracker;
  #canvas;
  #shown = null;
  locating = false;

  constructor(tracker, canvas) {
    this.#tracker = tracker;
    this.#canvas = canvas;
  }

  /** Draws them unless there are printed ones. Only a run may `insist` over an experiment's. */
  async follow(status, insist = false) {
    const tags = status?.tags?.tags;
    const inTheWay = ({ id, origin }) => origin !== "drawn" || (id < FIRST_ID && !insist);
    const wanted = tags && !misfit(status) && (this.locating || !tags.some(inTheWay));
    const shape = wanted ? `${innerWidth} × ${innerHeight}` : null;
    if (shape === this.#shown && !insist) return;
    this.#shown = shape;
    blank(this.#canvas);
    if (!wanted) return;
    const places = placesOnPage();
    const { patterns } = await this.#tracker.request("tags", { tags: places });
    if (shape === this.#shown) this.#draw(places, patterns);
  }

  /** Has the printed tags measured against drawn ones, which are then needed no longer. */
  async locate(status) {
    this.locating = true;
    try {
      await this.follow(status, true);
      const reply = await this.#tracker.request("locate");
      await this.#tracker.request("tags", { tags: [] });
      return reply;
    } finally {
      this.locating = false;
    }
  }

  #draw(places, patterns) {
    const { context, width, height } = blank(this.#canvas);
    context.imageSmoothingEnabled = false;
    places.forEach(({ left, top, side }, index) => {
      const cell = (side * width) / CELLS;
      const box = [left * width - cell, top * height - cell, ...Array(2).fill((CELLS + 2) * cell)];
      context.drawImage(tile(patterns[index]), ...box);
    });
  }
}

function placesOnPage() {
  const [across, down] = [(TILE * innerHeight) / innerWidth, TILE];
  const black = CELLS / (CELLS + 2);
  const middles = STOPS.flatMap((stop) => [
    [stop, down / 2],
    [stop, 1 - down / 2],
    [across / 2, stop],
    [1 - across / 2, stop],
  ]);
  return middles.map(([x, y], index) => ({
    id: FIRST_ID + index,
    left: x - (black * across) / 2,
    top: y - (black * down) / 2,
    side: black * across,
  }));
}

/** A pattern within its margin, at one pixel for each cell. */
function tile(pattern) {
  const context = new OffscreenCanvas(CELLS + 2, CELLS + 2).getContext("2d");
  context.fillStyle = "white";
  context.fillRect(0, 0, CELLS + 2, CELLS + 2);
  context.fillStyle = "black";
  pattern.forEach((row, y) => row.forEach((on, x) => on && context.fillRect(x + 1, y + 1, 1, 1)));
  return context.canvas;
}
