// An order says which run to show. It comes from an address, the console or an experiment.

export const PATH_RATE_HZ = 240;
export const PATH_SECONDS = { least: 5, usual: 20, most: 120 };

const RUNS = ["calibrate", "validate", "check", "anchor", "redo"];
const PACES = ["auto", "gaze", "operator"];

function choose(what, value, choices) {
  const found = choices.find((choice) => `${choice}` === `${value}`);
  if (found !== undefined) return found;
  throw new Error(`${what} cannot be “${value}”. Choose from: ${choices.join(", ")}.`);
}

export function checkSeconds(given = PATH_SECONDS.usual) {
  const { least, most } = PATH_SECONDS;
  if (least <= Number(given) && Number(given) <= most) return Number(given);
  throw new Error(`A moving target needs a number of seconds from ${least} to ${most}.`);
}

/** In random order, so that the eye cannot leave early for a target that it expects. */
function shuffled(points) {
  const keyed = points.map((point) => [Math.random(), point]);
  const order = keyed.sort(([a], [b]) => a - b).map(([, point]) => point);
  // Every run begins with the eye at the centre, where a first target would be no news.
  if (order[0].every((value) => value === 0.5)) order.push(order.shift());
  return order;
}

/** The checked order, with the `plan` of targets or the `course` to move along, if it has one. */
export async function prepare(tracker, order, { scene }) {
  const run = choose("The run", order.run ?? "calibrate", RUNS);
  const pace = choose("The pace", order.pace ?? "auto", PACES);
  const procedures = scene ? ["vor-marker", "pursuit-marker"] : ["points", "pursuit"];
  const procedure = choose("The procedure", order.procedure ?? procedures[0], procedures);
  if (order.then) choose("The run that follows", order.then, ["validate"]);
  const { mapper, targets } = order;
  const script = { run, pace, procedure, mapper, follows: run === "calibrate" && order.then };

  if (run === "redo") return { ...script, plan: targets };
  if (run === "check" || run === "anchor") {
    if (scene) throw new Error("With a scene camera, the screen has no known point.");
    return script;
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
  return { ...script, plan: shuffled((await tracker.request("layout", wish)).points) };
}

export const daemonPace = (pace) => (pace === "gaze" ? "gaze" : "timed");
