// Carries out orders, and stops whenever a target might not be where the daemon is told it is.

import { Display } from "./display.js";
import { isFullScreen, misfit, pixelsPerDegree } from "./geometry.js";
import { prepare, pupilObstacle } from "./order.js";
import { pause, Run } from "./run.js";
import { Surface } from "./surface.js";
import { briefing, ending, rest, working } from "./words.js";

const READING_S = 3;
const QUICK_PAUSE_S = 1.2;
const FILLING_MS = 3000;
const STOPPING = {
  heading: "Stopping…",
  advice: ["gazed is still working. Nothing further will start."],
};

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

  constructor(tracker, surface, onProgress = () => {}) {
    this.#tracker = tracker;
    this.#surface = surface;
    this.#onProgress = onProgress;
  }

  /** Resolves to {replies, warnings, failure}. With `briefed`, the participant has read of it. */
  async perform(order, briefed = false) {
    const outcome = { replies: [], warnings: [], failure: null };
    this.#stopper = new AbortController();
    this.#report({ run: order.run ?? "calibrate" });
    const { signal } = this.#stopper;
    try {
      this.#guard(signal);
      let script = await this.#show(order, outcome, briefed ? 0 : READING_S);
      const follows = outcome.replies[0].accepted ? script.follows : [];
      for (const run of follows) {
        const isQuick = script.pace === "gaze" && script.plan && run === "validate";
        const pauseS = isQuick ? QUICK_PAUSE_S : READING_S;
        script = await this.#show({ ...order, run }, outcome, pauseS, script);
      }
    } catch (error) {
      outcome.failure = (signal.reason ?? error).message;
    }
    this.progress = this.#run = null;
    this.#stopper.abort();
    return outcome;
  }

  stop(reason) {
    if (!this.progress) return;
    this.#stopper.abort(new Error(reason));
    this.#surface.say(STOPPING);
  }

  /** The word that the participant is looking, or has read enough. */
  next() {
    this.#run?.next();
  }

  async #show(order, { replies, warnings }, readingS, before) {
    const [tracker, surface, { signal }] = [this.#tracker, this.#surface, this.#stopper];
    signal.throwIfAborted();
    const status = await tracker.request("status");
    const script = await prepare(tracker, order, status);
    const askew = misfit(status);
    if (askew && !this.tolerated) throw new Error(askew);
    if (document.hidden) throw new Error("The target page is hidden. Bring it to the front.");
    if (script.run === "pupil" && pupilObstacle(status)) throw new Error(pupilObstacle(status));

    this.#run = new Run({
      tracker,
      surface,
      script,
      status,
      signal,
      display: new Display(surface.canvas, pixelsPerDegree(status)),
      note: askew && `The targets may have been misplaced. ${askew}`,
      onProgress: (changes) => this.#report(changes),
      onWarning: (warning) => warnings.includes(warning) || warnings.push(warning),
      onShown: () => surface.say(working(status)),
    });
    this.progress = { run: script.run };
    if (readingS) {
      surface.say(before ? rest(script, status, before) : briefing(script, status));
      await this.#run.brief(readingS);
    }
    surface.hush();
    replies.push({ ...(await this.#run.perform()), run: script.run });
    return script;
  }

  #report(changes) {
    this.progress = { ...this.progress, ...changes };
    this.#onProgress();
  }

  #guard(signal) {
    const stopAt = (target, type, reason) =>
      target.addEventListener(type, (event) => {
        const why = reason(event);
        if (why) this.stop(why);
      }, { signal });
    // In full screen the browser keeps Escape for itself, and the page only sees its effect.
    const [size, fullScreen] = [`${[innerWidth, innerHeight]}`, document.fullscreenElement];
    const leftFullScreen = () =>
      fullScreen && !document.fullscreenElement && "Escape was pressed, or full screen was left.";
    const resized = () =>
      size !== `${[innerWidth, innerHeight]}` && "The target page changed size during the run.";

    stopAt(globalThis, "keydown", ({ key }) => key === "Escape" && "Escape was pressed.");
    stopAt(document, "fullscreenchange", leftFullScreen);
    stopAt(globalThis, "resize", () => leftFullScreen() || resized());
    stopAt(globalThis, "pagehide", () => "The target page was closed.");
    stopAt(document, "visibilitychange", () => "The target page was hidden during the run.");
    stopAt(this.#tracker, "connection", () => "The connection to gazed was lost during the run.");
    const subscriptions = [
      this.#tracker.on("calibration.state", (state) => this.#run?.follow(state)),
      this.#tracker.on("status", ({ source }) => {
        if (!source.connected) this.stop("The tracker is not sending samples. Check its cable.");
      }),
    ];
    signal.addEventListener("abort", () => subscriptions.forEach((end) => end()));
  }
}

/** For `Gazed.calibrate`. */
export async function calibrate(tracker, { background, pupil = false, validate = true, ...order }) {
  const surface = await Surface.open(background);
  const presenter = new Presenter(tracker, surface);
  const space = ({ key }) => key === " " && presenter.progress?.waiting && presenter.next();
  addEventListener("keydown", space);
  try {
    // The window grows some time after full screen has been granted.
    for (let ms = 0; ms < FILLING_MS && !isFullScreen(); ms += 50) await pause(50);
    const then = [pupil && "pupil", validate && "validate"].filter(Boolean).join();
    const outcome = await presenter.perform({ ...order, then });
    const { trouble } = ending(outcome);
    if (trouble) throw new Error(trouble);
    const replyTo = (run) => outcome.replies.find((reply) => reply.run === run) ?? null;
    return {
      result: outcome.replies[0],
      pupil: replyTo("pupil")?.pupil ?? null,
      validation: replyTo("validate"),
      warnings: outcome.warnings,
    };
  } finally {
    removeEventListener("keydown", space);
    surface.close();
  }
}
