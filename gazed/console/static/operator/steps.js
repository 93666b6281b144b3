// The steps of a session with their controls, and the bar of a run that is under way.

import { badge, byId, html, offer, put } from "../dom.js";
import { offersPupil, PATH_SECONDS } from "../targets/order.js";
import { begin, mayBegin, recalibrated, record, RUNS, seat } from "./actions.js";
import { isBusy, nextStep, progress, setUp } from "./guide.js";
import { address, command, order, state, update, watch } from "./store.js";

const SCREEN_PROCEDURES = { points: "Fixation targets", pursuit: "Smooth pursuit" };
const SCENE_PROCEDURES = {
  "vor-marker": "VOR, with the marker",
  "pursuit-marker": "Pursuit of the marker",
  "vor-finger": "VOR, with a finger",
  "pursuit-finger": "Pursuit of a finger",
};
const DOING = {
  calibrate: "Calibrating",
  calibration: "Calibrating",
  validate: "Validating",
  validation: "Validating",
  check: "Checking drift",
  anchor: "Correcting drift",
  redo: "Redoing targets",
  pupil: "Measuring the pupil’s shift",
  timing: "Showing the timing run",
};

const plan = byId("plan").elements;
const watchLive = (select, render) =>
  watch((now) => now.status && select(now), (picked) => picked !== null && render(picked));

plan.seconds.value = PATH_SECONDS.usual;
byId("open").href = address("/targets");
byId("plan").onchange = () => update({});
byId("plan").onsubmit = (event) => event.preventDefault();
for (const run of Object.keys(RUNS)) byId(run).onclick = () => begin(run);
byId("record").onclick = record;
byId("recalibrated").onclick = recalibrated;
byId("stop").onclick = () => command("record", { on: false });
byId("cancel").onclick = () => (state.page?.run ? order({ run: "stop" }) : command("cancel"));
byId("next").onclick = () =>
  state.page?.run ? order({ run: "next" }) : command("finish", { wait: true });
byId("participant").onsubmit = (event) => {
  event.preventDefault();
  seat();
};

watchLive(({ menu }) => menu, (menu) => {
  offer(plan.points, menu.layouts, menu.default_layout);
  offer(plan.path, menu.paths, menu.default_path);
  offer(plan.mapper, menu.kinds);
  plan.mapper.prepend(html("option", { value: "", selected: true }, "As configured"));
});

watchLive(({ status }) => status.scene, (scene) => {
  const options = Object.entries(scene ? SCENE_PROCEDURES : SCREEN_PROCEDURES);
  put(plan.procedure, options.map(([value, label]) => html("option", { value }, label)));
  byId("check").hidden = byId("anchor").hidden = scene;
});

watchLive(({ status }) => offersPupil(status), (offered) => (byId("pupil").hidden = !offered));

// A tracker that gives gaze is validated first, and a calibration here can only improve on it.
watchLive(({ status }) => status.gives_gaze, (givesGaze) => {
  byId(givesGaze ? "step-record" : "step-validate").before(byId("step-calibrate"));
  const improve = ["Improve", html("small", {}, "optional")];
  put(byId("calibrate-heading"), givesGaze ? improve : "Calibrate");
  byId("recalibrated").hidden = !givesGaze;
});

watchLive(() => plan.procedure.value, (procedure) => {
  byId("for-points").hidden = procedure !== "points";
  byId("for-path").hidden = byId("for-seconds").hidden = !/^pursuit(-marker)?$/.test(procedure);
});

watchLive(setUp, (lights) => {
  put(byId("health"), lights.map(([tone, text]) => html("li", {}, badge(tone), text)));
});

watchLive(({ page }) => Boolean(page), (open) => (byId("open").hidden = open));

watchLive((now) => [progress(now), nextStep(now)], ([done, { step, button }]) => {
  for (const name of Object.keys(done)) {
    byId(`step-${name}`).classList.toggle("done", done[name]);
    byId(`step-${name}`).ariaCurrent = name === step ? "step" : null;
  }
  for (const each of byId("steps").querySelectorAll("button, a")) {
    each.classList.toggle("primary", each.id === button);
  }
});

watchLive(({ status, activity }) => !status.recording && activity.recordings.at(-1), (path) => {
  const link = html(
    "a",
    { href: address("/report", { recording: path }), target: "_blank" },
    "Open its report",
  );
  put(byId("finished"), path && ["Last recording · ", link, html("code", {}, path)]);
});

// Ahead of the buttons' watcher, which would take the focus from the one that was pressed.
watchLive(
  (now) => isBusy(now) && { collecting: now.status.collecting, ...now.page },
  (busy) => {
    const [bar, next] = [byId("run"), byId("next")];
    const hadFocus = document.activeElement.matches("#run *, #steps button, #alerts *, .target");
    bar.hidden = !busy;
    // Not on a button, where one Space too many would start something.
    if (!busy) return hadFocus && byId("guide").focus();
    const { run, collecting, done, waiting, briefing } = busy;
    const working = done === 1 ? "Working out the result" : DOING[run ?? collecting];
    put(byId("doing"), briefing ? "The participant is reading" : working);
    byId("progress").value = done ?? 0;
    // Not `disabled`, which would drop the focus between one target and the next.
    next.ariaDisabled = Boolean(run && !waiting && !briefing);
    next.classList.toggle("primary", Boolean(waiting));
    put(next, briefing ? "Begin" : run ? "Next" : "Finish");
    if (hadFocus && run && !bar.contains(document.activeElement)) next.focus();
  },
);

watchLive(
  (now) => ({
    ...Object.fromEntries(Object.keys(RUNS).map((run) => [run, mayBegin(now, run)])),
    recalibrated: !isBusy(now),
    record: !now.status.recording,
    stop: Boolean(now.status.recording),
  }),
  (possible) => {
    for (const [id, enabled] of Object.entries(possible)) byId(id).disabled = !enabled;
  },
);
