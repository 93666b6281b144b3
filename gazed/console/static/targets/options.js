// The options that people write: in the target page's address, or in a call of `calibrate`.
// One that would have no effect is a mistake. `order.js` checks the values that have one.

import { choose, RUNS } from "./order.js";

const ALWAYS = ["run", "pace", "fade", "background", "token"];
/** Only the console knows which targets to redo. */
const OWN_RUNS = RUNS.filter((run) => run !== "redo");

/** For each other option, whether it has an effect, and what it needs if it has none. */
function conditions({ run = "calibrate", procedure }, { scene }) {
  const calibrates = [run === "calibrate", "run=calibrate"];
  const hasProcedure = run === "calibrate" || (scene && run === "validate");
  const pursuit = scene ? "pursuit-marker" : "pursuit";
  const moves = hasProcedure && procedure === pursuit;
  return {
    mapper: calibrates,
    then: calibrates,
    procedure: [hasProcedure, "run=calibrate"],
    points: [run === "calibrate" && !scene && !moves, "a calibration with procedure=points"],
    path: [moves, `procedure=${pursuit}`],
    seconds: [moves || run === "timing", `procedure=${pursuit} or run=timing`],
  };
}

/** Throws a sentence that names the first mistake. `further` are the caller's own options. */
export function checkOptions(options, status, further = []) {
  choose("The run", options.run ?? "calibrate", OWN_RUNS);
  const conditional = conditions(options, status);
  const known = [...ALWAYS, ...Object.keys(conditional), ...further].sort();
  for (const [name, value] of Object.entries(options)) {
    if (!known.includes(name)) {
      throw new Error(`There is no option “${name}”. Choose from: ${known.join(", ")}.`);
    }
    const [hasEffect, need] = conditional[name] ?? [true];
    if (value != null && !hasEffect) throw new Error(`The option “${name}” needs ${need}.`);
  }
  const { background } = options;
  if (background && !CSS.supports("color", background)) {
    throw new Error(`The background cannot be “${background}”. Give a CSS colour, such as black.`);
  }
}

/** Throws if a part of the address would not be read at all. */
export function checkAddress({ search, hash }) {
  if (hash) throw new Error(`An address ends at #, so “${hash}” is not read. Write # as %23.`);
  const names = [...new URLSearchParams(search).keys()];
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice) throw new Error(`The option “${twice}” is given twice. Keep one.`);
}
