// Shows targets over another page: the console on a single screen, or an experiment.

import { fillsDisplay } from "./geometry.js";
import { checkOptions } from "./options.js";
import { Presenter } from "./presenter.js";
import { pause } from "./run.js";
import { Surface } from "./surface.js";
import { Tags } from "./tags.js";
import { failed, trouble } from "./words.js";

const FILLING_MS = 3000;
/** Keys that would reach a control which lies under the targets. */
const CONTROL_KEYS = [" ", "Enter", "Tab"];

let isPresenting = false;

/** Carries out an order in a page that has asked for full screen. Resolves to its outcome. */
export async function present(tracker, order, { background } = {}) {
  if (isPresenting) return failed("This page is showing targets already.");
  isPresenting = true;
  const ended = new AbortController();
  try {
    const surface = await Surface.open(background);
    ended.signal.addEventListener("abort", () => surface.close());
    const presenter = new Presenter(tracker, surface);
    takeKeys(presenter, ended.signal);
    // The window grows some time after full screen has been granted.
    for (let ms = 0; ms < FILLING_MS && !fillsDisplay(); ms += 50) await pause(50);
    await new Tags(tracker, surface.backdrop).follow(await tracker.request("status"), true);
    return await presenter.perform(order);
  } catch (error) {
    return failed(error.message);
  } finally {
    ended.abort();
    isPresenting = false;
  }
}

function takeKeys(presenter, signal) {
  const take = (event) => {
    event.stopPropagation();
    if (CONTROL_KEYS.includes(event.key)) event.preventDefault();
    if (event.type === "keydown" && event.key === " " && !event.repeat) presenter.space();
  };
  for (const type of ["keydown", "keyup"]) addEventListener(type, take, { capture: true, signal });
}

/** For `Gazed.calibrate`. */
export async function calibrate(tracker, { pupil = false, validate = true, ...options }) {
  checkOptions(options, await tracker.request("status"), ["pupil", "validate"]);
  const { background, ...order } = options;
  order.then ??= [pupil && "pupil", validate && "validate"].filter(Boolean).join();
  const outcome = await present(tracker, order, { background });
  if (trouble(outcome)) throw new Error(trouble(outcome), { cause: outcome.cause });
  const replyTo = (run) => outcome.replies.find((reply) => reply.run === run) ?? null;
  return {
    result: outcome.replies[0],
    pupil: replyTo("pupil")?.pupil ?? null,
    validation: replyTo("validate"),
    warnings: outcome.warnings,
  };
}
