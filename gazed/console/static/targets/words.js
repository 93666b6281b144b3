// What the participant is told: before a run, and after it.

import { degrees } from "../dom.js";
import { PATH_RATE_HZ } from "./order.js";

const SETTLED_TARGET_S = 0.7;
/** Adults read 238 words a minute (Brysbaert 2019, J. Mem. Lang. 109). */
const WORDS_PER_S = 4;
const HEADINGS = {
  calibrate: "Calibration",
  validate: "Checking the calibration",
  check: "A quick check",
  anchor: "A quick correction",
  redo: "Once more",
  pupil: "Dark and bright",
  timing: "From side to side",
};

/** With tags the head may move. */
const posture = ({ tags }) => (tags ? "Face the screen" : "Keep your head still");

function task({ run, procedure, plan, course }, status) {
  if (run === "timing") return `${posture(status)}, and look at the target as soon as it jumps.`;
  if (run === "pupil") {
    return `${posture(status)}, and keep looking at the very centre of the target ` +
      "while the screen slowly turns dark and bright.";
  }
  if (course) return `${posture(status)}, and follow the moving target with your eyes.`;
  if (procedure === "vor-marker") {
    // Not round and round, where a late eye looks just like a tilted camera.
    return "Keep your eyes on the centre of the rings, and slowly turn your head: " +
      "from side to side, and then up and down.";
  }
  const which = plan?.length > 1 ? `each of ${plan.length} targets` : "the target";
  return `${posture(status)}, and look at the very centre of ${which}.`;
}

const about = (seconds) => `This takes about ${seconds} second${seconds === 1 ? "" : "s"}.`;

function length({ procedure, pace, plan, course, seconds }, { window_ms }) {
  if (seconds) return about(seconds);
  if (procedure === "vor-marker") return "Go on until the rings disappear.";
  if (pace === "operator" && !course) return "A target stays until the experimenter moves on.";
  const eachS = plan && pace === "gaze" ? SETTLED_TARGET_S : window_ms[1] / 1000;
  const targets = plan ? plan.length + 1 : 1;
  return about(Math.ceil(course ? course.length / PATH_RATE_HZ + eachS : targets * eachS));
}

const isQuick = ({ pace, plan }) => pace === "gaze" && Boolean(plan);

/** How long a card has to stay. */
export function readingS({ heading, advice = [] }) {
  const words = [heading, ...advice].join(" ").split(" ").length;
  return words / WORDS_PER_S;
}

/** What a run asks, and how long it takes. A quick one would be half reading, so it says less. */
export function briefing(script, status) {
  if (isQuick(script)) {
    return { heading: "Look at each target", advice: status.tags ? [] : ["Keep still."] };
  }
  const heading = HEADINGS[script.run];
  if (script.at && script.pace !== "operator") return { heading, advice: [task(script, status)] };
  const sequel = script.follows.length ? " A check follows." : "";
  return { heading, advice: [task(script, status), length(script, status) + sequel] };
}

/** The same for a run that follows another. A task that stays the same is not told again. */
export function rest(script, status, before) {
  const heading = "Good. Blink, and rest";
  if (!before.plan || !script.plan) {
    return { heading, advice: [task(script, status), length(script, status)] };
  }
  if (isQuick(script)) return { heading: "Good. Once more" };
  return { heading, advice: ["Next, the same again as a check."] };
}

export const LOCATING = {
  heading: "Locating the printed tags…",
  advice: ["Face the screen, with every tag in view.", about(3)],
};

export const STOPPING = {
  heading: "Stopping…",
  advice: ["gazed is still working. Nothing further will start."],
};

export const working = (status) => ({
  heading: "One moment…",
  advice: [`Working out the result. ${posture(status)}.`],
});

/** A tone and a sentence for what the fade has found. */
function pupilVerdict({ applied, reason, pupil }) {
  if (!applied) return ["bad", `The pupil’s shift was not measured. ${reason}`];
  if (pupil?.shift_deg == null) {
    return ["warn", "The pupil changed too little to show a shift. Dim the room, and try again."];
  }
  return ["good", `The pupil’s size shifted gaze by ${degrees(pupil.shift_deg)}, now taken off.`];
}

/** A tone and a sentence for the reply that ended a run. */
function verdict(reply) {
  const { accepted, passed, applied, reasons, reason, error_deg, accuracy_deg } = reply;
  if (reply.located) return ["good", `Located the printed tags ${reply.located.join(", ")}.`];
  if (reply.run === "pupil") return pupilVerdict(reply);
  if (reply.run === "timing") {
    return ["good", `Showed ${reply.jumps} jumps. Give LabRecorder’s file to \`gazed timing\`.`];
  }
  if (accepted) return ["good", `Calibrated, with an error of ${degrees(error_deg)}.`];
  if (accepted === false) return ["bad", `The calibration was refused. ${reasons.join(" ")}`];
  if (applied) return ["good", `Corrected a drift of ${degrees(error_deg)}.`];
  if (applied === false) return ["bad", `The drift was not corrected. ${reason}`];
  if (reasons) {
    if (passed) return ["good", `Validated, with an accuracy of ${degrees(accuracy_deg)}.`];
    return ["bad", `The validation failed. ${reasons.join(" ")}`];
  }
  const off = `${degrees(reply.median_offset_deg)} off`;
  if (passed) return ["good", `The check passed: ${off}.`];
  return ["bad", `The check failed: ${off}. Correct the drift, or calibrate again.`];
}

/** The outcome of an order that could not begin. */
export const failed = (failure) => ({ replies: [], warnings: [], failure, cause: null });

/** The sentence that says why an order did not end well, or null. */
export function trouble({ replies, failure }) {
  return replies.map(verdict).find(([tone]) => tone === "bad")?.[1] ?? failure ?? null;
}

/** The end of one order: its `replies` and `warnings`, and the `failure` that cut it short. */
export function ending(outcome) {
  const { replies, warnings, failure, cause } = outcome;
  const notices = [
    ...replies.map(verdict),
    ...warnings.map((warning) => ["warn", warning]),
    ...(failure ? [[cause === "cancelled" ? "idle" : "bad", failure]] : []),
  ];
  if (!trouble(outcome)) {
    return { heading: "Done, thank you", advice: ["Please stay as you are."], notices };
  }
  const heading = failure && cause !== "refused" ? "Stopped" : "That did not work";
  return { heading, advice: ["Please wait for the experimenter."], notices };
}
