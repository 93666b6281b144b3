// An order says which run to show. It comes from an address, the console or an experiment.

import { isUnderNotice } from "./notice.js";

export const CENTRE = [0.5, 0.5];
export const PATH_RATE_HZ = 240;
export const PATH_SECONDS = { of: "A moving target", least: 5, usual: 20, most: 120 };

const FADE_SECONDS = { of: "The fade", least: 4, usual: 10, most: 15 };
const TIMING_SECONDS = { of: "The timing run", least: 3, usual: 120, most: 600 };
export const RUNS = ["calibrate", "validate", "check", "anchor", "redo", "pupil", "timing"];
const SEQUELS = ["pupil", "validate"];
const PACES = ["auto", "gaze", "operator"];

export function choose(what, value, choices) {
  const found = choices.find((choice) => `${choice}` === `${value}`);
  if (found !== undefined) return found;
  throw new Error(`${what} cannot be “${value}”. Choose from: ${choices.join(", ")}.`);
}

export function checkSeconds(given, { of, least, usual, most } = PATH_SECONDS) {
  const seconds = Number(given ?? usual);
  if (least <= seconds && seconds <= most) return seconds;
  throw new Error(`${of} needs a number of seconds from ${least} to ${most}.`);
}

/** Whether the set-up allows the run that measures the shift with the pupil's size. */
export const offersPupil = ({ gives_pupil, scene }) => gives_pupil && !scene;

/** A sentence that says why the pupil's shift cannot be measured yet, or null. */
export function pupilObstacle({ mapper, doubt }) {
  if (!mapper) return "Calibrate first: the pupil’s shift is measured on calibrated gaze.";
  // After a possible shift an anchor is taken whole, and says nothing about the pupil.
  const mayHaveShifted = ["check", "anchor"].includes(doubt?.mend);
  return mayHaveShifted ? "Gaze is doubtful. Check or correct the drift first." : null;
}

/** The runs that follow a calibration, from a list with commas. */
function sequels(then) {
  const asked = then ? `${then}`.split(",") : [];
  return asked.map((run) => choose("The run that follows", run, SEQUELS));
}

function shuffled(points) {
  const keyed = points.map((point) => [Math.random(), point]);
  return keyed.sort(([a], [b]) => a - b).map(([, point]) => point);
}

/** In random order, so that the eye cannot leave early for a target that it expects. */
export function inShowingOrder(points) {
  const clear = shuffled(points.filter((point) => !isUnderNotice(point)));
  const early = clear.splice(0, Math.ceil(points.length / 2));
  const order = [...early, ...shuffled([...clear, ...points.filter(isUnderNotice)])];
  // Every run begins with the eye at the centre, where a first target would be no news.
  if (order[0].every((value) => value === 0.5)) [order[0], order[1]] = [order[1], order[0]];
  return order;
}

/** The checked order, with the `plan` of targets or the `course` to move along, if it has one. */
export async function prepare(tracker, order, status) {
  const { scene } = status;
  const run = choose("The run", order.run ?? "calibrate", RUNS);
  const pace = choose("The pace", order.pace ?? "auto", PACES);
  const procedures = scene ? ["vor-marker", "pursuit-marker"] : ["points", "pursuit"];
  const procedure = choose("The procedure", order.procedure ?? procedures[0], procedures);
  const follows = run === "calibrate" ? sequels(order.then) : [];
  const { mapper, targets } = order;
  const script = { run, pace, procedure, mapper, follows };

  if ([run, ...follows].includes("pupil")) {
    if (!offersPupil(status)) {
      throw new Error("The pupil’s shift needs a tracker that gives its size, and a [screen].");
    }
    const seconds = checkSeconds(order.fade, FADE_SECONDS);
    if (run === "pupil") return { ...script, seconds };
  }
  if (run === "timing") return { ...script, seconds: checkSeconds(order.seconds, TIMING_SECONDS) };
  if (run === "redo") return { ...script, plan: targets };
  if (run === "check" || run === "anchor") {
    if (scene) throw new Error("With a scene camera, the screen has no known point.");
    return { ...script, at: order.at ?? CENTRE };
  }
  if (procedure === "vor-marker") return script;
  const menu = await tracker.request("stimuli");
  if (scene || (procedure === "pursuit" && run === "calibrate")) {
    const name = choose("The path", order.path ?? menu.default_path, menu.paths);
    const [seconds, aspect] = [checkSeconds(order.seconds), innerWidth / innerHeight];
    const path = await tracker.request("path", { name, seconds, aspect, rate_hz: PATH_RATE_HZ });
    return { ...script, course: path.points };
  }
  const points = choose("The number of targets", order.points ?? menu.default_layout, menu.layouts);
  const wish = run === "validate" ? { purpose: "validation", pace: daemonPace(pace) } : { points };
  return { ...script, plan: inShowingOrder((await tracker.request("layout", wish)).points) };
}

export const daemonPace = (pace) => (pace === "gaze" ? "gaze" : "timed");
