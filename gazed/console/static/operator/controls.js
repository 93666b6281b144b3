// The participant, the recording, and starting and steering runs.

import { byId, html, notice, put } from "../dom.js";
import { command, order, state, watch } from "./store.js";

const SCREEN_PROCEDURES = { points: "Fixation targets", pursuit: "Smooth pursuit" };
const SCENE_PROCEDURES = {
  "vor-marker": "VOR, with the marker",
  "pursuit-marker": "Pursuit of the marker",
  "vor-finger": "VOR, with a finger",
  "pursuit-finger": "Pursuit of a finger",
};

const plan = byId("plan").elements;
const withFinger = () => plan.procedure.value.endsWith("finger");

/** Whether the target page can be given an order. */
export const canShow = ({ page, status }) =>
  Boolean(page && !page.run && (!page.misfit || page.tolerated) && !status?.collecting);

/** The daemon can reopen only the pass that it collected last, and only if that was finished. */
export function canRedo(now) {
  const { targets, result, validation } = now.report;
  const outcome = now.view === "calibration" ? result : validation;
  const belongs = ({ purpose, t }) => purpose === now.view && t <= outcome?.t;
  return canShow(now) && targets.length > 0 && targets.every(belongs);
}

export const redo = (targets) => order({ run: "redo", targets, pace: plan.pace.value });

export function offer(select, values, chosen) {
  put(
    select,
    values.map((value) => html("option", { selected: value === chosen }, `${value}`)),
  );
}

function begin(run) {
  const filled = [...new FormData(byId("plan"))].filter(([, value]) => value);
  const { points, seconds, ...choices } = Object.fromEntries(filled);
  const numbers = { points: +points, ...(seconds && { seconds: +seconds }) };
  if (!withFinger()) return order({ ...choices, ...numbers, run });
  const { procedure, mapper } = choices;
  command(run, { procedure, ...(run === "calibrate" && { mapper }) });
}

function hint({ page }) {
  if (page) return notice("bad", page.failure);
  return html("small", {}, "Open the target page on the participant’s display to begin.");
}

function showPlan() {
  const procedure = plan.procedure.value;
  byId("for-points").hidden = procedure !== "points";
  byId("for-path").hidden = !["pursuit", "pursuit-marker"].includes(procedure);
  const ready = canShow(state) || withFinger();
  byId("calibrate").disabled = !ready;
  byId("validate").disabled = !ready || !state.status?.mapper;
  for (const id of ["check", "anchor"]) {
    Object.assign(byId(id), { disabled: byId("validate").disabled, hidden: state.status?.scene });
  }
  put(byId("run-hint"), withFinger() ? "" : hint(state));
}

byId("plan").onchange = showPlan;
byId("plan").onsubmit = (event) => event.preventDefault();
for (const run of ["calibrate", "validate", "check", "anchor"])
  byId(run).onclick = () => begin(run);
byId("next").onclick = () => (state.page?.run ? order({ run: "next" }) : command("finish"));
byId("cancel").onclick = () => (state.page?.run ? order({ run: "stop" }) : command("cancel"));
byId("record").onclick = () => command("record", { on: !state.status.recording });

byId("participant").onsubmit = (event) => {
  event.preventDefault();
  const given = [...new FormData(event.target)].filter(([, value]) => value);
  if (state.status.mapper && !confirm("Start a new person? Gaze will be uncalibrated.")) return;
  command("participant", Object.fromEntries(given));
  event.target.reset();
};

watch(
  ({ menu }) => menu,
  (menu) => {
    if (!menu) return;
    offer(plan.points, menu.layouts, menu.default_layout);
    offer(plan.path, menu.paths, menu.default_path);
    put(plan.mapper, html("option", { value: "" }, "As configured"));
    plan.mapper.append(...menu.kinds.map((kind) => html("option", {}, kind)));
  },
);

watch(
  ({ status }) => [status?.participant, Boolean(status?.recording)],
  ([participant, recording]) => {
    put(
      byId("participant-now"),
      [participant?.label, participant?.task].filter(Boolean).join(" · "),
    );
    put(byId("record"), recording ? "Stop recording" : "Record");
  },
);

watch(
  ({ status }) => Boolean(status?.scene),
  (scene) => {
    const options = Object.entries(scene ? SCENE_PROCEDURES : SCREEN_PROCEDURES);
    put(
      plan.procedure,
      options.map(([value, label]) => html("option", { value }, label)),
    );
    showPlan();
  },
);

watch((now) => [canShow(now), !now.status?.mapper, !now.page, now.page?.failure], showPlan);

watch(
  ({ page, status }) => [page?.run, page?.done, page?.waiting, status?.collecting],
  ([run, done, waiting, collecting]) => {
    const busy = Boolean(run || collecting);
    const hadFocus = byId("plan").contains(document.activeElement);
    byId("run-idle").hidden = busy;
    byId("run-busy").hidden = !busy;
    byId("progress").value = done ?? 0;
    const next = byId("next");
    // Not `disabled`, which would drop the focus between one target and the next.
    next.ariaDisabled = Boolean(run && !waiting);
    put(next, run ? "Next" : "Finish");
    if (waiting && hadFocus) next.focus();
  },
);
