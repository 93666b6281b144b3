// Carries out orders: for each run a card to read, and then the targets.

import { Display } from "./display.js";
import { misfit, pixelsPerDegree } from "./geometry.js";
import { isHidden, stopFor, watchForInterruptions, watchPlacement } from "./guard.js";
import { prepare, pupilObstacle } from "./order.js";
import { Run } from "./run.js";
import { briefing, readingS, rest, STOPPING, working } from "./words.js";

/** Most results come sooner than this, and a card would only flash. */
const PATIENCE_MS = 1000;

export class Presenter {
  /** Whether a window that does not fit may be used all the same. */
  tolerated = false;
  /** Null, or what the operator is told: {run, done, at, plan, waiting, briefing}. */
  progress = null;

  #tracker;
  #surface;
  #onProgress;
  #stopper = null;
  #run = null;
  #followsPacedRun = false;

  constructor(tracker, surface, onProgress = () => {}) {
    this.#tracker = tracker;
    this.#surface = surface;
    this.#onProgress = onProgress;
  }

  /**
   * Resolves to {replies, warnings, failure, cause}. With `briefed`, the participant has read of
   * it. The cause of a failure is "cancelled", "refused", "misfit", "hidden", "tracker",
   * "connection" or null.
   */
  async perform(order, briefed = false) {
    const outcome = { replies: [], warnings: [], failure: null, cause: null };
    this.#stopper = new AbortController();
    this.#report({ run: order.run ?? "calibrate" });
    const { signal } = this.#stopper;
    watchForInterruptions(this.#tracker, this.stop, signal);
    signal.addEventListener(
      "abort",
      this.#tracker.on("calibration.state", (state) => this.#run?.follow(state)),
    );
    try {
      let script = await this.#show(order, outcome, briefed ? null : briefing);
      const follows = outcome.replies[0].accepted ? script.follows : [];
      this.#followsPacedRun = script.pace === "operator";
      for (const run of follows) {
        const card = (next, status) => rest(next, status, script);
        script = await this.#show({ ...order, run }, outcome, card);
      }
    } catch (error) {
      const { message, cause = null } = signal.reason ?? error;
      Object.assign(outcome, { failure: message, cause });
    }
    this.progress = this.#run = null;
    this.#followsPacedRun = false;
    this.#stopper.abort();
    return outcome;
  }

  /** Takes an error from `stopFor`. */
  stop = (reason) => {
    if (!this.progress) return;
    this.#stopper.abort(reason);
    this.#surface.say(STOPPING);
  };

  /** The word that the participant is looking, or has read enough. */
  next() {
    this.#run?.next();
  }

  /** Like `next`, but a Space too many for the last run's targets does not cut the rest short. */
  space() {
    if (this.progress?.waiting || !this.#followsPacedRun) this.next();
  }

  /** The `misfit` that stands in the way, or null. A pinch is too easily undone to be tolerated. */
  obstacle(status) {
    const found = misfit(status);
    return this.tolerated && found?.cause !== "zoom" ? null : found;
  }

  /** One run. `card(script, status)` gives the words to read before it, if there are any. */
  async #show(order, { replies, warnings }, card) {
    const [tracker, surface, { signal }] = [this.#tracker, this.#surface, this.#stopper];
    signal.throwIfAborted();
    const status = await tracker.request("status");
    const script = await prepare(tracker, order, status);
    this.#requireFit(status);
    if (script.run === "pupil" && pupilObstacle(status)) throw new Error(pupilObstacle(status));

    const askew = misfit(status);
    let slowResult;
    this.#run = new Run({
      tracker,
      surface,
      script,
      status,
      signal,
      display: new Display(surface.canvas, pixelsPerDegree(status)),
      note: askew && `The targets may have been misplaced. ${askew.text}`,
      onProgress: (changes) => this.#report(changes),
      onWarning: (warning) => warnings.includes(warning) || warnings.push(warning),
      onShown: () => {
        slowResult = setTimeout(() => signal.aborted || surface.say(working(status)), PATIENCE_MS);
      },
    });
    this.progress = { run: script.run };
    if (card) {
      const words = card(script, status);
      surface.say(words);
      await this.#run.brief(readingS(words));
      this.#requireFit(status);
    }
    surface.hush();
    const endWatch = watchPlacement(this.stop);
    try {
      replies.push({ ...(await this.#run.perform()), run: script.run });
    } finally {
      endWatch();
      clearTimeout(slowResult);
    }
    return script;
  }

  #requireFit(status) {
    if (isHidden()) throw stopFor("hidden", "The target page is hidden. Bring it to the front.");
    const obstacle = this.obstacle(status);
    if (obstacle) throw stopFor("misfit", obstacle.text);
  }

  #report(changes) {
    this.progress = { ...this.progress, ...changes };
    this.#onProgress();
  }
}
