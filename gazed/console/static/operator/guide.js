// How the session stands and what to do next, read off the daemon's state. Nothing is drawn here.

import { degrees, percent } from "../dom.js";

const SEEN_WELL = 0.8;

const STEP_OF = {
  calibration: "calibrate",
  calibrate: "calibrate",
  redo: "calibrate",
  pupil: "calibrate",
};

/** Whether gazed knows anything of this person's gaze. A tracker's own has no bound until then. */
export const hasLearnt = ({ status: { mapper, gives_gaze, bound_deg, doubtful } }) =>
  gives_gaze ? bound_deg !== null || doubtful : mapper !== null;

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

/** A known fixation that gaze does not agree with, in words. */
function lastMiss({ missed_deg }, { entries }) {
  if (!missed_deg) return null;
  const last = entries.findLast(({ topic }) => /^calibration\.(check|anchor)$/.test(topic));
  const [title, name] = last?.topic === "calibration.anchor"
    ? ["Anchor missed", "anchor"]
    : ["Check failed", "check"];
  return { title, why: `the last ${name} was ${degrees(missed_deg)} off`, mend: "anchor" };
}

/**
 * What speaks against gaze: its `title`, `why`, the run that would `mend` it if any does, and the
 * `remedy` in words. Or null.
 */
export function worry({ status, activity }) {
  const { doubt, widened, scene } = status;
  const miss = lastMiss(status, activity);
  let found = miss;
  if (doubt) {
    const why = miss ? `${doubt.why}, and ${miss.why}` : doubt.why;
    found = { ...doubt, title: "Gaze is doubtful", why };
  } else if (widened?.serious && !miss) {
    found = { ...widened, title: "Gaze may be off" };
  }
  // A scene camera has no page to show a cross on.
  if (scene && found?.mend && found.mend !== "calibrate") return { ...found, mend: "validate" };
  return found;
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
  if (status.widened) {
    return ["warn", `Gaze is within ${degrees(status.bound_deg)}`, status.widened.why];
  }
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
  const isUnderWay = calibrated && hasLearnt(now);
  return {
    person: status.announced,
    setup: lights.every(([tone]) => tone !== "bad") && (isUnderWay || canShow(now) || isBusy(now)),
    calibrate: calibrated && Boolean(report.active_result || !status.gives_gaze),
    validate: Boolean(report.validation) && !against,
    record: Boolean(status.recording),
  };
}

/** The first step that is needed and not done, and the id of the button that does it. */
export function nextStep(now) {
  const needsNoFit = now.status.gives_gaze && worry(now)?.mend !== "calibrate";
  const done = progress(now);
  if (needsNoFit) delete done.calibrate;
  const step = Object.keys(done).find((name) => !done[name]);
  const shows = step === "calibrate" || step === "validate";
  if (isBusy(now)) return { step: STEP_OF[now.status.collecting ?? now.page.run] ?? "validate" };
  if ((shows || step === "setup") && !now.page) return { step: "setup", button: "open" };
  return { step, button: shows ? worry(now)?.mend ?? step : step };
}
