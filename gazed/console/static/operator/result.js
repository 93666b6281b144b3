// The figures of the mapper in use, its validation first.

import { badge, byId, degrees, fixed, html, notice, percent, put } from "../dom.js";
import { markedIn, redo, redoLabel } from "./actions.js";
import { canShow, worry } from "./guide.js";
import { watch } from "./store.js";

const IMPROVED = "gazed has since learnt from known points. Validate again to measure that.";

function headline(error, meaning, tone, verdict) {
  const words = html("span", { class: `verdict ${tone}` }, badge(tone), verdict);
  const figure = html("strong", {}, error === null ? "No data" : degrees(error));
  return html("div", { class: "headline" }, figure, words, html("small", {}, meaning));
}

function figures(values) {
  const entry = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value));
  return html("dl", { class: "figures" }, Object.entries(values).map(entry));
}

const fitFigures = ({ kind, error_deg, r2, pursuit }) =>
  figures({
    Kind: kind,
    "Fit error": degrees(error_deg),
    "R² x, y": r2.map((value) => fixed(value, 2)).join(", "),
    ...(pursuit && {
      Lag: fixed(pursuit.lag_ms, 0, " ms"),
      "Samples kept": percent(pursuit.kept_share),
      Coverage: percent(pursuit.coverage),
    }),
  });

function validated(validation, worried) {
  const { passed, targets, eyes, reasons, limit_deg } = validation;
  const poor = markedIn(validation).length;
  let verdict = poor ? ["warn", `Passed, ${poor} poor`] : ["good", "Passed"];
  if (worried) verdict = ["warn", "Passed earlier"];
  if (!passed) verdict = ["bad", "Failed"];
  const over = targets.length ? `${targets.length} targets` : "a moving target";
  const error = targets.length ? validation.accuracy_deg : validation.e_deg;
  const perEye = eyes.length > 1 ? eyes : [];
  return [
    headline(error, `validation accuracy over ${over}; limit ${limit_deg}°`, ...verdict),
    reasons.length && notice("bad", reasons[0]),
    figures({
      "Precision, RMS": degrees(validation.precision_rms_deg),
      SD: degrees(validation.precision_sd_deg),
      "Data loss": percent(validation.data_loss),
      ...Object.fromEntries(perEye.map((eye, n) => [`Eye ${n + 1}`, degrees(eye?.accuracy_deg)])),
    }),
  ];
}

function pupilShift({ shift_deg }) {
  if (shift_deg === null) return null;
  return notice("good", `The pupil’s size shifted gaze by ${degrees(shift_deg)}, now taken off.`);
}

function inUse({ mapper, fit, validation, worried, isOwnGaze }) {
  if (!mapper) return html("p", { class: "empty" }, "None yet. Calibrate to make one.");
  if (validation) return validated(validation, worried);
  if (isOwnGaze) return notice("idle", "This is the tracker’s own gaze. Validate to measure it.");
  if (!fit) return notice("bad", "It is another person’s, and has not been measured on this one.");
  const verdict = fit.accepted ? ["warn", "Not validated"] : ["bad", "Refused"];
  return headline(fit.error_deg, "the calibration’s own estimate of its error", ...verdict);
}

function select(now) {
  const { refused, active_result: fit, validation, redoable } = now.report;
  const active = now.mappers.find((mapper) => mapper.active);
  const givesGaze = now.status?.gives_gaze;
  return {
    mapper: Boolean(now.status?.mapper),
    fit,
    validation,
    isOwnGaze: !fit && givesGaze && active?.own,
    isImproved: givesGaze && active?.anchored && validation?.mapper !== active.id,
    pupil: now.status?.pupil,
    worried: Boolean(now.status && worry(now)),
    poor: canShow(now) && markedIn({ calibration: !refused && fit, validation }[redoable]),
  };
}

watch(select, (shown) => {
  const { fit, validation, poor, pupil, isImproved } = shown;
  const remarks = [validation?.reasons.slice(1), validation?.notes, fit?.notes].flat();
  put(
    byId("result"),
    inUse(shown),
    validation && isImproved && notice("idle", IMPROVED),
    pupil && pupilShift(pupil),
    poor.length && html("button", { onclick: () => redo(poor) }, redoLabel(poor)),
    fit && fitFigures(fit),
    [...new Set(remarks)].map((remark) => remark && html("small", {}, remark)),
  );
});
