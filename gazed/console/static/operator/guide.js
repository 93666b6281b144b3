// How the session stands, read off the daemon's state. Nothing is drawn here.

import { degrees, percent } from "../dom.js";
import { offersPupil } from "../targets/order.js";
import { latest, latestAsked } from "./activity.js";
import { displayLight, displayObstacle } from "./display.js";

const SEEN_WELL = 0.8;

/** Whether gazed knows anything of this person's gaze. A tracker's own has no bound until then. */
export const hasLearnt = ({ status: { mapper, gives_gaze, bound_deg, doubtful } }) =>
  gives_gaze ? bound_deg !== null || doubtful : mapper !== null;

export const isBusy = ({ page, status, isCovered, working }) =>
  Boolean(page?.run || status?.collecting || isCovered || working);

export const needsDisplay = ({ procedure }) => !procedure.endsWith("finger");

/** Whether targets can be shown now. */
export const canShow = (now) => Boolean(now.status) && !displayObstacle(now) && !isBusy(now);

/** Whether this person's recording was stopped, with gaze in it and no run or trial since. */
export function isFinished(now) {
  const { status, activity } = now;
  const work = ["calibration.result", "calibration.validation", "trial"];
  const last = latest(activity, "recording", ...work);
  const hadGaze = hasLearnt(now) || Boolean(latest(activity, "trial"));
  const isStopped = !status.recording && last?.topic === "recording";
  return isStopped && hadGaze && Boolean(activity.files.at(-1)?.has_samples);
}

function tracker({ device, connected, rate_hz, losses, problem }) {
  if (!connected) return ["bad", `No samples from ${device}`];
  const lost = Object.entries(losses).filter(([, count]) => count);
  const counts = lost.map(([cause, count]) => `${cause.replaceAll("_", " ")} ${count}`);
  const detail = counts.length ? `. Losses: ${counts.join(", ")}` : "";
  return [problem ? "warn" : "good", `${device} at ${Math.round(rate_hz)} Hz${detail}`];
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

/** What has to be right in the tracker's signal, as tones and sentences. */
export function signalLights({ status, eyes, glints }) {
  const { source } = status;
  const name = (index) => (eyes.length > 1 ? `Eye (${source.eyes[index]})` : "Eye");
  return [
    tracker(source),
    ...eyes.map((each, index) => eye(each, name(index))),
    glints !== null && reflections(glints, status),
    status.tags && tagsInView(status.tags),
    status.markers.stream && markers(status.markers),
  ].filter(Boolean);
}

/** All that has to be right before time is spent on targets. */
export const setUp = (now) =>
  needsDisplay(now) ? [...signalLights(now), displayLight(now)] : signalLights(now);

/** A known fixation that gaze does not agree with, in words. */
function lastMiss({ missed_deg }, activity) {
  if (!missed_deg) return null;
  const last = latestAsked(activity, "calibration.check", "calibration.anchor");
  const [title, name] = last?.topic === "calibration.anchor"
    ? ["Anchor missed", "anchor"]
    : ["Check failed", "check"];
  return { title, why: `the last ${name} was ${degrees(missed_deg)} off`, mend: "anchor" };
}

/** The same doubt or widening, with a run to `mend` it that this set-up has. */
export function withRun(found, status) {
  if (found.cause === "pupil" && offersPupil(status)) return { ...found, mend: "pupil" };
  // A scene camera has no page to show a cross on.
  const needsCross = found.mend === "check" || found.mend === "anchor";
  return status.scene && needsCross ? { ...found, mend: "validate" } : found;
}

/**
 * What speaks against gaze: its `title`, `why`, the run that would `mend` it if any does, and the
 * `remedy` in words. Or null.
 */
export function worry({ status, activity }) {
  const { doubt, widened } = status;
  const miss = lastMiss(status, activity);
  let found = miss;
  if (doubt) {
    const why = miss ? `${doubt.why}, and ${miss.why}` : doubt.why;
    found = { ...doubt, title: "Gaze is doubtful", why };
  } else if (widened?.serious && !miss) {
    found = { ...widened, title: "Gaze may be off" };
  }
  return found && withRun(found, status);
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
  const bound = status.bound_deg && `Bound: 90% of fixations within ${degrees(status.bound_deg)}`;
  if (status.widened) return ["warn", "Gaze is less certain", bound];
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
  const hasSignal = signalLights(now).every(([tone]) => tone !== "bad");
  const hasDisplay = !needsDisplay(now) || !displayObstacle(now) || (calibrated && hasLearnt(now));
  return {
    setup: hasSignal && hasDisplay,
    person: status.announced,
    calibrate: calibrated && Boolean(report.active_result || !status.gives_gaze),
    validate: Boolean(report.validation) && !against,
    record: isFinished(now) && !status.recording_problem,
  };
}
