// The figures of the latest calibration or validation.

import { badge, byId, degrees, fixed, html, notice, percent, put } from "../dom.js";
import { canRedo, redo } from "./controls.js";
import { update, watch } from "./store.js";

const CHANGED = "The mapper in use has changed since this was measured.";
const UNCHANGED = "Gaze still comes from the earlier mapper.";

const empty = (text) => html("p", { class: "empty" }, text);

function headline(error, meaning, tone, verdict) {
  const figure = html("div", {}, html("strong", {}, degrees(error)), html("small", {}, meaning));
  const words = verdict && html("span", { class: `verdict ${tone}` }, badge(tone), verdict);
  return html("div", { class: "headline" }, figure, words);
}

function figures(values) {
  const entry = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value));
  return html("dl", { class: "figures" }, Object.entries(values).map(entry));
}

function redoButton(poor, ready) {
  const label = `Redo ${poor.length === 1 ? "the marked target" : `${poor.length} marked targets`}`;
  return poor.length && ready && html("button", { onclick: () => redo(poor) }, label);
}

function calibration(result, active, ready) {
  if (!result) return empty("Not calibrated yet.");
  const { accepted, error_deg, kind, r2, targets, pursuit, reasons, notes, redo: poor } = result;
  const verdict = accepted ? ["good", "Accepted"] : ["bad", "Refused"];
  return [
    headline(error_deg, "cross-validated error", ...verdict),
    figures({
      Mapper: kind ?? "–",
      "R² x, y": (r2 ?? [null]).map((value) => fixed(value, 3)).join(", "),
      Targets: targets.length ? `${targets.length}` : "moving",
      ...(pursuit && {
        Lag: fixed(pursuit.lag_ms, 0, " ms"),
        "Samples kept": percent(pursuit.kept_share),
        Coverage: percent(pursuit.coverage),
      }),
    }),
    reasons.map((reason) => notice("bad", reason)),
    notes.map((note) => html("small", {}, note)),
    active && active !== result.mapper && html("small", {}, accepted ? CHANGED : UNCHANGED),
    redoButton(poor, ready),
  ];
}

function validation(result, active, ready) {
  if (!result) return empty("Validate to measure accuracy on new targets.");
  const poor = result.targets.filter((target) => target.redo).map(({ x, y }) => [x, y]);
  const passed = poor.length ? ["warn", `Passed, ${poor.length} poor`] : ["good", "Passed"];
  const verdict = result.passed ? passed : ["bad", "Failed"];
  const perEye = result.eyes.length > 1 ? result.eyes : [];
  return [
    headline(result.accuracy_deg, `accuracy over ${result.targets.length} targets`, ...verdict),
    figures({
      "Precision, RMS": degrees(result.precision_rms_deg),
      "Precision, SD": degrees(result.precision_sd_deg),
      "Data loss": percent(result.data_loss),
      ...Object.fromEntries(perEye.map((eye, n) => [`Eye ${n + 1}`, degrees(eye?.accuracy_deg)])),
    }),
    result.reasons.map((reason) => notice("bad", reason)),
    result.mapper !== active && notice("warn", CHANGED),
    result.notes.map((note) => html("small", {}, note)),
    redoButton(poor, ready),
  ];
}

function collecting(targets) {
  const judged = targets.filter(({ state }) => state === "good" || state === "poor");
  const good = judged.filter(({ state }) => state === "good").length;
  const counts = judged.length ? ` ${good} good, ${judged.length - good} poor so far.` : "";
  return [
    notice("busy", `Collecting.${counts}`),
    [...new Set(judged.map(({ problem }) => problem))].map((text) => notice("warn", text)),
  ];
}

for (const view of ["calibration", "validation"]) {
  byId(`view-${view}`).onclick = () => update({ view });
}

watch(
  (now) => [now.view, now.report, now.status?.collecting, now.status?.mapper, canRedo(now)],
  ([view, report, purpose, active, ready]) => {
    byId("view-calibration").ariaPressed = view === "calibration";
    byId("view-validation").ariaPressed = view === "validation";
    let content;
    if (purpose === view) content = collecting(report.targets.filter((t) => t.purpose === view));
    else if (view === "calibration") content = calibration(report.result, active, ready);
    else content = validation(report.validation, active, ready);
    put(byId("result"), content);
  },
);
