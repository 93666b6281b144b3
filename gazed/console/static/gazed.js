// The browser's client of gazed: commands, topics and the daemon's clock, over one WebSocket.

import { isFullScreen } from "./targets/geometry.js";

const RETRY_MS = 1000;
const SYNC_EVERY_MS = 10_000;
const SYNC_PROBES = 8;
const UNCONNECTED = "There is no connection to gazed.";

// Half an emoji is not JSON to the console, which could then not say what it was refusing.
const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);

export class Gazed extends EventTarget {
  /** Whether commands can be sent. A "connection" event announces each change. */
  connected = false;
  /** The console's sentence, while it turns this page away. */
  refusal = null;

  #url;
  #socket;
  #listeners = new Set();
  #pending = new Map();
  #lastRef = 0;
  #offsetS = NaN;

  /** Connects, and keeps reconnecting. By default, to the console that served this file. */
  constructor({ url = new URL("/ws", import.meta.url), token = null } = {}) {
    super();
    this.#url = new URL(url);
    this.#url.protocol = this.#url.protocol.replace("http", "ws");
    if (token) this.#url.searchParams.set("token", token);
    this.#open();
    setInterval(() => this.connected && this.#synchronise().catch(() => {}), SYNC_EVERY_MS);
  }

  /** Resolves once connected, with the clock synchronised. Rejects if the console refuses. */
  async ready() {
    while (!this.connected) {
      if (this.refusal) throw new Error(this.refusal);
      await new Promise((wake) => this.addEventListener("connection", wake, { once: true }));
    }
    return this;
  }

  /** Sends a command. Resolves to its reply, or rejects with the daemon's sentence. */
  request(cmd, keys = {}) {
    return new Promise((resolve, reject) => {
      if (this.#socket.readyState !== WebSocket.OPEN) throw new Error(UNCONNECTED);
      if ("ref" in keys || "cmd" in keys) throw new Error("No key may be named ref or cmd.");
      // JSON has null for NaN. That means "missing" in a key of your own, but "now" in a time.
      if (typeof keys.t === "number" && !Number.isFinite(keys.t)) {
        throw new Error("`t` is not a number.");
      }
      const ref = ++this.#lastRef;
      this.#pending.set(ref, { resolve, reject });
      this.#socket.send(JSON.stringify({ ...keys, cmd, ref }, wellFormed));
    });
  }

  /** A trial begins. `keys` has its `areas`, its time `t`, and any variables of your own. */
  trial(id, keys = {}) {
    return this.#dated("trial", { ...keys, id });
  }

  /** These areas are on display, in place of what was. */
  areas(areas, t) {
    return this.#dated("areas", { areas, t });
  }

  /** The trial ends, with any further variables, and its areas go. */
  endTrial(keys = {}) {
    return this.#dated("end_trial", keys);
  }

  /** The area that an element covers now. Only a full-screen page knows its own place. */
  areaOf(element, name = element.id) {
    if (!isFullScreen()) {
      throw new Error("The page is not full screen, so the area would be in the wrong place.");
    }
    const { left, top, right, bottom } = element.getBoundingClientRect();
    // A pinch magnifies the page without changing its layout.
    const { offsetLeft, offsetTop, scale } = visualViewport;
    const across = (x) => ((x - offsetLeft) * scale) / innerWidth;
    const down = (y) => ((y - offsetTop) * scale) / innerHeight;
    return { name, rect: [across(left), down(top), across(right), down(bottom)] };
  }

  async #dated(cmd, keys) {
    const now = this.connected ? this.time() : undefined;
    return await this.request(cmd, { ...keys, t: keys.t ?? now });
  }

  /** Calls `handle(data, topic)` for topics that start with `prefix`. Returns what stops it. */
  on(prefix, handle) {
    const listener = { prefix, handle };
    // Nothing is lost if this fails: every new connection subscribes afresh.
    const resubscribe = () => this.#subscribe().catch(() => {});
    this.#listeners.add(listener);
    resubscribe();
    return () => this.#listeners.delete(listener) && resubscribe();
  }

  /** A time of `performance.now()`, an event or an animation frame, on the daemon's clock. */
  time(pageMs = performance.now()) {
    return pageMs / 1000 + this.#offsetS;
  }

  /**
   * Calls `draw` in the next frame, and resolves to when that frame appeared, on the daemon's
   * clock. What is drawn during one frame goes to the display as the following one begins.
   */
  async onset(draw) {
    await new Promise(requestAnimationFrame);
    draw();
    return this.time(await new Promise(requestAnimationFrame));
  }

  /**
   * Goes full screen, so call it from a click or a key. Then calibrates and validates as the target
   * page does. Resolves to {result, pupil, validation, warnings} only if all are good.
   */
  async calibrate(options = {}) {
    if (!document.fullscreenElement) {
      await document.documentElement.requestFullscreen().catch(() => {
        throw new Error("Full screen was refused. Call `calibrate` from a click or a key.");
      });
    }
    const { calibrate } = await import("./targets/overlay.js");
    return calibrate(await this.ready(), options);
  }

  #open() {
    const socket = (this.#socket = new WebSocket(this.#url));
    socket.onmessage = (event) => this.#receive(JSON.parse(event.data));
    socket.onopen = () =>
      this.#synchronise()
        .then(() => this.#subscribe())
        .then(
          () => this.#announce(true),
          () => socket.close(),
        );
    socket.onclose = async () => {
      for (const { reject } of this.#pending.values()) reject(new Error(UNCONNECTED));
      this.#pending.clear();
      this.#announce(false, this.connected ? null : await this.#askWhy());
      setTimeout(() => this.#open(), RETRY_MS);
    };
  }

  /** A browser does not tell a script why a WebSocket was refused, but a plain request does. */
  async #askWhy() {
    const response = await fetch(this.#url.href.replace("ws", "http")).catch(() => null);
    return [401, 403].includes(response?.status) ? response.text() : null;
  }

  #announce(connected, refusal = null) {
    Object.assign(this, { connected, refusal });
    this.dispatchEvent(new Event("connection"));
  }

  #subscribe() {
    const topics = [...new Set([...this.#listeners].map(({ prefix }) => prefix))];
    return this.request("subscribe", { topics, ack: true });
  }

  #receive({ ref, ...message }) {
    if (ref !== undefined) {
      const { resolve, reject } = this.#pending.get(ref);
      this.#pending.delete(ref);
      return message.ok ? resolve(message) : reject(new Error(message.error));
    }
    this.#socket.send('{"cmd":"ack"}');
    for (const { prefix, handle } of [...this.#listeners]) {
      if (message.topic.startsWith(prefix)) handle(message.data, message.topic);
    }
  }

  /** The quickest of a few round trips bounds the offset's error by half its length. */
  async #synchronise() {
    let best = { tripMs: Infinity };
    for (let probe = 0; probe < SYNC_PROBES; probe++) {
      const sentMs = performance.now();
      const { t } = await this.request("clock");
      const tripMs = performance.now() - sentMs;
      if (tripMs < best.tripMs) best = { tripMs, offsetS: t - (sentMs + tripMs / 2) / 1000 };
    }
    this.#offsetS = best.offsetS;
  }
}
