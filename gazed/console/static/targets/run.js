// One run of a procedure: what is shown, and the commands that tell the daemon about it.

import { fixationTarget, pursuitTarget, sceneMarker, withPatch } from "./display.js";
import { stopFor } from "./guard.js";
import { coveredMs } from "./notice.js";
import { CENTRE, daemonPace, PATH_RATE_HZ } from "./order.js";

const PROGRESS_STEPS = 50;
const QUICK_LEAD_IN_MS = 400;
/** Keeps the whole of the scene camera's marker on the display. */
const MARKER_PATH_SCALE = 0.85;
const BRIGHTNESS_EVERY_MS = 100;
/** The two ends of the timing run's jumps, and the patch's colour at each. */
const SIDES = [{ x: 0.25, patch: "white" }, { x: 0.75, patch: "black" }];
/** Uneven, so that the eye cannot leave early, and no other delay fits the jumps as well. */
const STAY_MS = { least: 700, most: 1400 };

const frame = () => new Promise(requestAnimationFrame);
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export class Run {
  #tracker;
  #surface;
  #display;
  #script;
  #status;
  #note;
  #hooks;
  #stopped = Promise.withResolvers();
  #onWord = null;
  /** The daemon's name for the collection, while that is this run's to cancel. */
  #began = null;
  #sawOpening = false;

  constructor({ tracker, surface, display, script, status, note, signal, ...hooks }) {
    this.#tracker = tracker;
    this.#surface = surface;
    this.#display = display;
    this.#script = script;
    this.#status = status;
    this.#note = note;
    this.#hooks = hooks;
    signal.throwIfAborted();
    signal.addEventListener("abort", () => this.#stopped.reject(signal.reason));
    this.#stopped.promise.catch(() => {});
  }

  /** Gives the participant time to read. */
  async brief(seconds) {
    this.#hooks.onProgress({ briefing: true });
    await this.#until(Promise.race([pause(1000 * seconds), this.#nextWord()]));
    this.#hooks.onProgress({ briefing: false });
  }

  /** Resolves to the daemon's last reply; rejects, having cancelled, if anything intervenes. */
  async perform() {
    const { run } = this.#script;
    try {
      if (run === "check" || run === "anchor") return await this.#lookAtPoint(run);
      if (run === "pupil") return await this.#fade();
      if (run === "timing") return await this.#jump();
      await (run === "redo" ? this.#redo() : this.#collectAfresh(run));
      return await this.#finish();
    } catch (error) {
      this.#display.clear();
      // If this fails the connection has gone, and the console cancels in its place.
      if (this.#began) {
        await this.#tracker.request("cancel", { began: this.#began }).catch(() => {});
      }
      throw error;
    }
  }

  get #isPaced() {
    return this.#script.pace === "operator";
  }

  next() {
    this.#onWord?.();
  }

  /** Takes `calibration.state`. An end before this run's own opening is of an earlier one. */
  follow({ collecting }) {
    if (collecting) this.#sawOpening = true;
    else if (this.#sawOpening && this.#began) {
      this.#stopped.reject(stopFor("cancelled", "The run was ended by another client."));
    }
  }

  async #collectAfresh(cmd) {
    const { procedure, mapper, pace, plan, course } = this.#script;
    await this.#open(cmd, {
      ...(cmd === "calibrate" && { mapper }),
      ...(this.#status.scene && { procedure }),
      ...(plan && { plan, pace: daemonPace(pace) }),
    });
    if (plan) return this.#fixations();
    if (course) return this.#pursue(course);
    await this.#present(sceneMarker, CENTRE);
    await this.#word();
  }

  async #redo() {
    for (const [x, y] of this.#script.plan) await this.#open("discard", { x, y });
    await this.#fixations();
  }

  /** Not raced against a stop: once the daemon is collecting, it has to be told to cancel. */
  async #open(cmd, keys) {
    const { began, warning } = await this.#tracker.request(cmd, keys);
    this.#began = began;
    if (warning) this.#hooks.onWarning(warning);
  }

  async #finish() {
    const began = this.#began;
    this.#began = null;
    try {
      return await this.#conclude("finish", { wait: true, note: this.#note, began });
    } catch (error) {
      throw this.#script.run === "validate" ? error : stopFor("refused", error.message);
    }
  }

  /** Not raced either: what the daemon makes of it holds, and has to be told. */
  #conclude(cmd, keys) {
    this.#display.clear();
    this.#hooks.onShown();
    this.#hooks.onProgress({ done: 1 });
    return this.#tracker.request(cmd, keys);
  }

  /** The daemon says which target comes next, and when. */
  async #fixations() {
    this.#hooks.onProgress({ plan: this.#script.plan });
    await this.#leadIn(fixationTarget, CENTRE);
    for (let shown = 0;; shown++) {
      const { target, left } = await this.#ask("next", { began: this.#began });
      if (!target) return;
      const [x, y] = target;
      const t = await this.#present(fixationTarget, target);
      this.#hooks.onProgress({ at: target, done: shown / (shown + left) });
      const when = this.#isPaced ? await this.#interval(target, t) : { t };
      await this.#ask("target", { x, y, ...when, began: this.#began });
    }
  }

  async #lookAtPoint(cmd) {
    const [x, y] = this.#script.at;
    const t = await this.#present(fixationTarget, [x, y]);
    const { start, end } = await this.#interval([x, y], t);
    // Only an interval that was shown to its end is sent: an anchor cannot be cancelled.
    await this.#until(pause(1000 * (end - this.#tracker.time())));
    return this.#sendFixation(cmd, { x, y, start, end });
  }

  /** One anchor spans the whole fade, and the daemon learns the pupil's shift from its parts. */
  async #fade() {
    const [x, y] = CENTRE;
    const { seconds } = this.#script;
    await this.#leadIn(fixationTarget, CENTRE);
    if (this.#isPaced) await this.#word();
    const start = this.#tracker.time();
    let fading = true;
    const faded = this.#surface.fade(seconds).then(() => (fading = false));
    try {
      // The fade may end while a reply is awaited, and its last brightness must still be sent.
      let isLast = false;
      while (!isLast) {
        await this.#until(Promise.race([faded, pause(BRIGHTNESS_EVERY_MS)]));
        isLast = !fading;
        const t = this.#tracker.time();
        await this.#ask("show", { x, y, t, brightness: this.#surface.brightness() });
        if (t < start + seconds) this.#hooks.onProgress({ done: (t - start) / seconds });
      }
    } finally {
      this.#surface.endFade();
    }
    return this.#sendFixation("anchor", { x, y, start, end: start + seconds, for_pupil: true });
  }

  /** Jumps from side to side. Each `show` has the time of the frame that changed the patch. */
  async #jump() {
    const { seconds } = this.#script;
    const y = 0.5;
    const start = await this.#present(withPatch(fixationTarget, "black"), CENTRE);
    for (let jumps = 0;; jumps++) {
      await this.#until(pause(STAY_MS.least + Math.random() * (STAY_MS.most - STAY_MS.least)));
      const done = (this.#tracker.time() - start) / seconds;
      if (done >= 1) {
        this.#display.clear();
        return { jumps };
      }
      const { x, patch } = SIDES[jumps % SIDES.length];
      const t = await this.#present(withPatch(fixationTarget, patch), [x, y]);
      await this.#ask("show", { x, y, t });
      this.#hooks.onProgress({ done });
    }
  }

  #sendFixation(cmd, keys) {
    if (this.#note) this.#hooks.onWarning(this.#note);
    return this.#conclude(cmd, { ...keys, ...(this.#note && { note: this.#note }) });
  }

  /** When a point that appeared at `t` counts as fixated: its usual window, or on the word. */
  async #interval([x, y], t) {
    const [from, to] = this.#status.window_ms.map((ms) => ms / 1000);
    await this.#ask("show", { x, y, t });
    if (this.#isPaced) await this.#word();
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
    for (let index = 0, told = 0; index < points.length;) {
      const [x, y] = points[index];
      this.#display.draw(shape, [x, y]);
      const shownMs = await this.#until(frame());
      if (!scene) {
        const position = { x, y, t: this.#tracker.time(shownMs), moving: true, began: this.#began };
        this.#tracker.request("target", position).catch(this.#stopped.reject);
      }
      const done = Math.floor((PROGRESS_STEPS * index) / points.length) / PROGRESS_STEPS;
      if (told !== (told = done)) this.#hooks.onProgress({ done });
      index = Math.round(((shownMs - startMs) / 1000) * PATH_RATE_HZ);
    }
  }

  /** Gives the participant one target's time to find it, before anything is measured. */
  async #leadIn(shape, [x, y]) {
    const { pace, plan } = this.#script;
    const t = await this.#present(shape, [x, y]);
    if (!this.#status.scene) await this.#ask("show", { x, y, t });
    await this.#until(
      pause(plan && pace === "gaze" ? QUICK_LEAD_IN_MS : this.#status.window_ms[1]),
    );
  }

  async #word() {
    this.#hooks.onProgress({ waiting: true });
    await this.#until(this.#nextWord());
    this.#hooks.onProgress({ waiting: false });
  }

  #nextWord() {
    return new Promise((resolve) => (this.#onWord = resolve));
  }

  /** A hidden page gets no frames, so this one may come long after the run was stopped. */
  async #present(shape, point) {
    if (coveredMs(point)) await this.#until(pause(coveredMs(point)));
    let wanted = true;
    const onset = this.#tracker.onset(() => wanted && this.#display.animate(shape, point));
    return this.#until(onset).finally(() => (wanted = false));
  }

  #ask(cmd, keys) {
    return this.#until(this.#tracker.request(cmd, keys));
  }

  #until(promise) {
    return Promise.race([this.#stopped.promise, promise]);
  }
}
