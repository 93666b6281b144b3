// How the session stands and what to do next, read off the daemon's state. Nothing is drawn here.

import { degrees, percent } from "../dom.js";

const SEEN_WELL = 0.8;
const MOSTLY = 0.5;
const MENDS = {
  failed: "calibrate",
  refused: "validate",
  borrowed: "validate",
  contradicted: "validate",
  misses: "anchor",
};

const STEP_OF = { calibration: "calibrate", calibrate: "calibrate", redo: "calibrate" };

export const isBusy = ({ page, status }) => Boolean(page?.run || status?.collecting);

/** Whether the target page can be given an order. */
export const canShow = (now) =>
  Boolean(now.page && !now.page.hidden && (!now.page.misfit || now.page.tolerated) && !isBusy(now));

function tracker({ device, connected, rate_hz, losses, problem }) {
  if (!connected) return ["bad", `No samples from ${device}`];
  const lost = Object.entries(losses).filter(([, count]) => count);
  const detail = lost.map(([cause, count]) => `, ${count} ${cause.replaceAll("_", " ")} lost`);
  return [problem ? "warn" : "good", `${device} at ${Math.round(rate_hz)} Hz${detail.join("")}`];
}

function eye({ seen, moves }, name) {
  if (!seen) return ["bad", `${name} not seen`];
  if (!moves) return ["bad", `${name} signal is flat`];
  return seen < SEEN_WELL
    ? ["warn", `${name} seen only ${percent(seen)} of the time`]
    : ["good", `${name} seen well`];
}

/** Reflections help, but a tracker without lamps does without. */
const reflections = (count, { tags, scene }) =>
  count
    ? ["good", `${count} reflection${count === 1 ? "" : "s"} in view`]
    : ["idle", `No reflections${tags || scene ? "" : ": keep the head still"}`];

function tagsInView({ tags, placed }) {
  const count = `${tags.filter(({ used }) => used).length} of ${tags.length} tags in view`;
  return placed ? ["good", count] : ["bad", `Screen not found: ${count}`];
}

function markers({ connected, stream, problem }) {
  if (!connected) return ["warn", `Waiting for LSL markers “${stream}”`];
  return [problem ? "warn" : "good", `LSL markers from “${stream}”`];
}

function targetPage(page) {
  if (!page) return ["idle", "No target page is open"];
  if (page.hidden) return ["bad", "The target page is hidden"];
  return page.misfit ? ["warn", "The target page does not fit"] : ["good", "Target page ready"];
}

/** What has to be right before time is spent on targets, as tones and sentences. */
export function setUp({ status, eyes, glints, page }) {
  const { source } = status;
  const name = (index) => (eyes.length > 1 ? `Eye (${source.eyes[index]})` : "Eye");
  return [
    tracker(source),
    ...eyes.map((each, index) => eye(each, name(index))),
    glints !== null && reflections(glints, status),
    status.tags && tagsInView(status.tags),
    status.markers.stream && markers(status.markers),
    targetPage(page),
  ].filter(Boolean);
}

/** A check that failed, if nothing has been measured or changed since. */
function failedCheck({ entries }) {
  const last = entries.findLast(({ topic, applied, cause }) =>
    topic === "calibration.mapper"
      ? ["calibrated", "chosen"].includes(cause)
      : applied || topic === "calibration.check" || topic === "calibration.validation"
  );
  return last?.topic === "calibration.check" && !last.passed ? last : null;
}

/** What speaks against gaze: its `title`, `why`, and the run that would `mend` it. Or null. */
export function worry({ status: { doubt, mapper, scene }, report, activity }) {
  const check = mapper && failedCheck(activity);
  if (!doubt && !check) return null;
  // A validation that did not see the eye says nothing against the calibration.
  const unseen = doubt?.cause === "failed" && report.validation?.data_loss > MOSTLY;
  const mend = unseen ? "validate" : MENDS[doubt?.cause] ?? (check ? "anchor" : "check");
  const missed = check && `the last check was ${degrees(check.median_offset_deg)} off`;
  return {
    title: doubt ? "Gaze is doubtful" : "Check failed",
    why: [doubt?.why, missed].filter(Boolean).join(", and "),
    mend: scene && mend !== "calibrate" ? "validate" : mend,
  };
}

/** Whether gaze can be trusted, as a tone, a title and a detail. */
export function trust(now) {
  const { status, report, eyes } = now;
  const against = worry(now);
  if (!status.source.connected) return ["bad", "No tracker", "It is not sending samples"];
  if (!status.mapper) return ["idle", "Not calibrated", "There is no gaze yet"];
  if (against) return ["bad", against.title, against.why];
  if (eyes.length && !eyes.some(({ seen }) => seen)) return ["bad", "Eye not seen", "Gaze is lost"];
  if (status.tags?.placed === false) return ["bad", "Screen not found", "No tags are in view"];
  if (status.lacks_reflections) return ["bad", "Gaze is doubtful", "No reflections are in view"];
  const bound = status.bound_deg && `90% of fixations within ${degrees(status.bound_deg)}`;
  if (!report.validation) return ["warn", "Not validated", "Its accuracy has not been measured"];
  const { accuracy_deg, e_deg } = report.validation;
  const accuracy = `Validated at ${degrees(accuracy_deg ?? e_deg)}`;
  return ["good", "Gaze is trusted", [accuracy, bound].filter(Boolean).join(" · ")];
}

/** Which steps are done. */
export function progress(now) {
  const { status, report } = now;
  const against = worry(now);
  const calibrated = Boolean(status.mapper) && against?.mend !== "calibrate";
  const lights = setUp(now);
  return {
    person: status.announced,
    setup: lights.every(([tone]) => tone !== "bad") && (calibrated || canShow(now) || isBusy(now)),
    calibrate: calibrated,
    validate: Boolean(report.validation) && !against,
    record: Boolean(status.recording),
  };
}

/** The first step that is not done, and the id of the button that does it. */
export function nextStep(now) {
  const [step] = Object.entries(progress(now)).find(([, done]) => !done) ?? [];
  const shows = step === "calibrate" || step === "validate";
  if (isBusy(now)) return { step: STEP_OF[now.status.collecting ?? now.page.run] ?? "validate" };
  if ((shows || step === "setup") && !now.page) return { step: "setup", button: "open" };
  return { step, button: shows ? worry(now)?.mend ?? step : step };
}
