// One run of a procedure: what is shown, and the commands that tell the daemon about it.

import { fixationTarget, pursuitTarget, sceneMarker } from "./display.js";

const CENTRE = [0.5, 0.5];
const PATH_RATE_HZ = 240;
const PROGRESS_STEPS = 50;
/** Keeps the whole of the scene camera's marker on the display. */
const MARKER_PATH_SCALE = 0.85;

const frame = () => new Promise(requestAnimationFrame);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** In random order, so that the eye cannot leave early for a target that it expects. */
function shuffled(points) {
  const keyed = points.map((point) => [Math.random(), point]);
  return keyed.sort(([a], [b]) => a - b).map(([, point]) => point);
}

export class Run {
  /** What the operator is told: {run, done, at, plan, waiting}. */
  progress = {};

  #tracker;
  #display;
  #order;
  #status;
  #onProgress;
  #stopped = Promise.withResolvers();
  #onWord = null;
  #onVerdict = null;
  #mustCancel = false;
  #sawOpening = false;

  constructor({ tracker, display, order, status, onProgress }) {
    this.#tracker = tracker;
    this.#display = display;
    this.#order = order;
    this.#status = status;
    this.#onProgress = onProgress;
    this.#stopped.promise.catch(() => {});
  }

  /** Resolves to the daemon's last reply; rejects, having cancelled, if anything intervenes. */
  async perform() {
    const { run } = this.#order;
    this.#report({ run });
    try {
      if (run === "calibrate" || run === "validate") return await this.#collectAfresh(run);
      if (run === "check" || run === "anchor") return await this.#lookAtCentre(run);
      if (run === "redo") return await this.#redo();
      throw new Error(`There is no run “${run}”.`);
    } catch (error) {
      if (this.#mustCancel) this.#tracker.request("cancel").catch(() => {});
      throw error;
    } finally {
      this.#display.clear();
    }
  }

  stop(reason) {
    this.#stopped.reject(new Error(reason));
  }

  /** The operator's word that the participant is looking. */
  next() {
    this.#onWord?.();
  }

  /** Takes the daemon's `calibration.target` messages. */
  judge({ x, y, state }) {
    if (state === "good" || state === "poor") this.#onVerdict?.(x, y);
  }

  /** Takes `calibration.state`. An end before this run's own opening is of an earlier one. */
  follow({ collecting }) {
    if (collecting) this.#sawOpening = true;
    else if (this.#sawOpening && this.#mustCancel) {
      this.#mustCancel = false;
      this.stop("The run was ended by another client, or because gazed stopped.");
    }
  }

  async #collectAfresh(cmd) {
    const { scene } = this.#status;
    const { procedure = scene ? "vor-marker" : "points", mapper, points: count } = this.#order;
    const known = scene ? ["vor-marker", "pursuit-marker"] : ["points", "pursuit"];
    if (!known.includes(procedure)) {
      throw new Error(`“${procedure}” cannot be shown here. Choose ${known.join(" or ")}.`);
    }
    const keys = { ...(cmd === "calibrate" && { mapper }), ...(scene && { procedure }) };
    if (procedure === "vor-marker") return this.#collect(cmd, keys, () => this.#holdMarker());
    if (scene || (procedure === "pursuit" && cmd === "calibrate")) {
      const { path: name, seconds } = this.#order;
      const aspect = innerWidth / innerHeight;
      const { points } = await this.#ask("path", { name, seconds, aspect, rate_hz: PATH_RATE_HZ });
      return this.#collect(cmd, keys, () => this.#pursue(points));
    }
    const wish = cmd === "validate" ? { purpose: "validation" } : { points: count };
    const { points } = await this.#ask("layout", wish);
    return this.#collect(cmd, keys, () => this.#fixations(shuffled(points)));
  }

  #redo() {
    const [first, ...others] = this.#order.targets.map(([x, y]) => ({ x, y }));
    return this.#collect("discard", first, async () => {
      for (const target of others) await this.#ask("discard", target);
      await this.#fixations(this.#order.targets);
    });
  }

  async #collect(opening, keys, present) {
    // Not raced against a stop: once the daemon is collecting, it has to be told to cancel.
    await this.#tracker.request(opening, keys);
    this.#mustCancel = true;
    await present();
    this.#mustCancel = false;
    this.#display.clear();
    this.#report({ done: 1, waiting: false });
    return this.#tracker.request("finish", { wait: true });
  }

  async #fixations(points) {
    this.#report({ plan: points });
    await this.#leadIn(fixationTarget, CENTRE);
    for (const [index, [x, y]] of points.entries()) {
      this.#report({ at: [x, y], done: index / points.length });
      const t = await this.#present(fixationTarget, [x, y]);
      const when = this.#order.pace === "operator" ? await this.#interval([x, y], t) : { t };
      const judged = new Promise((resolve) => {
        this.#onVerdict = (...at) => at[0] === x && at[1] === y && resolve();
      });
      await this.#ask("target", { x, y, ...when });
      await this.#until(judged);
    }
  }

  async #lookAtCentre(cmd) {
    if (this.#status.scene) throw new Error("With a scene camera, the screen has no known point.");
    this.#report({ at: CENTRE });
    const [x, y] = CENTRE;
    const { start, end } = await this.#interval(
      CENTRE,
      await this.#present(fixationTarget, CENTRE),
    );
    // Only an interval that was shown to its end is sent: an anchor cannot be cancelled.
    await this.#until(pause(1000 * (end - this.#tracker.time())));
    return this.#tracker.request(cmd, { x, y, start, end });
  }

  /** When a point that appeared at `t` counts as fixated: its usual window, or on the word. */
  async #interval([x, y], t) {
    const [from, to] = this.#status.window_ms.map((ms) => ms / 1000);
    await this.#ask("show", { x, y, t });
    if (this.#order.pace === "operator") await this.#word();
    const start = Math.max(t + from, this.#tracker.time());
    return { start, end: start + to - from };
  }

  /** Moves along a path by the clock, so that a dropped frame does not slow the target. */
  async #pursue(path) {
    const { scene } = this.#status;
    const shrunk = (point) => point.map((value) => 0.5 + MARKER_PATH_SCALE * (value - 0.5));
    const [shape, points] = scene ? [sceneMarker, path.map(shrunk)] : [pursuitTarget, path];
    await this.#leadIn(shape, points[0]);
    const startMs = await this.#until(frame());
    for (let index = 0; index < points.length;) {
      const [x, y] = points[index];
      this.#display.draw(shape, [x, y]);
      const shownMs = await this.#until(frame());
      if (!scene) {
        const position = { x, y, t: this.#tracker.time(shownMs), moving: true };
        this.#tracker.request("target", position).catch((error) => this.stop(error.message));
      }
      const done = Math.floor((PROGRESS_STEPS * index) / points.length) / PROGRESS_STEPS;
      if (done !== this.progress.done) this.#report({ done });
      index = Math.round(((shownMs - startMs) / 1000) * PATH_RATE_HZ);
    }
  }

  async #holdMarker() {
    await this.#present(sceneMarker, CENTRE);
    await this.#word();
  }

  /** Gives the participant one target's time to find it, before anything is measured. */
  async #leadIn(shape, [x, y]) {
    const t = await this.#present(shape, [x, y]);
    if (!this.#status.scene) await this.#ask("show", { x, y, t });
    await this.#until(pause(this.#status.window_ms[1]));
  }

  async #word() {
    this.#report({ waiting: true });
    await this.#until(new Promise((resolve) => (this.#onWord = resolve)));
    this.#report({ waiting: false });
  }

  #present(shape, point) {
    return this.#until(this.#tracker.onset(() => this.#display.animate(shape, point)));
  }

  #ask(cmd, keys) {
    return this.#until(this.#tracker.request(cmd, keys));
  }

  #until(promise) {
    return Promise.race([this.#stopped.promise, promise]);
  }

  #report(changes) {
    Object.assign(this.progress, changes);
    this.#onProgress();
  }
}
