// The steps of a session, with their controls.

import { badge, byId, html, offer, put } from "../dom.js";
import { offersPupil, PATH_SECONDS } from "../targets/order.js";
import { begin, changeTask, mayBegin, recalibrated, record, RUNS, seat } from "./actions.js";
import { showsHere } from "./display.js";
import { isBusy, progress, setUp } from "./guide.js";
import { address, choose, command, state, update, watchLive } from "./store.js";

const SCREEN_PROCEDURES = { points: "Fixation targets", pursuit: "Smooth pursuit" };
const SCENE_PROCEDURES = {
  "vor-marker": "VOR, with the marker",
  "pursuit-marker": "Pursuit of the marker",
  "vor-finger": "VOR, with a finger",
  "pursuit-finger": "Pursuit of a finger",
};

const plan = byId("plan").elements;

plan.seconds.value = PATH_SECONDS.usual;
plan.pace.value = state.choices.pace ?? "auto";
plan.pace.onchange = () => choose({ pace: plan.pace.value });
plan.procedure.onchange = () => update({ procedure: plan.procedure.value });
byId("with-pupil").checked = Boolean(state.choices.pupil);
byId("with-pupil").onchange = ({ target }) => choose({ pupil: target.checked });
byId("display").onchange = ({ target }) => choose({ display: target.value });
byId("open").href = address("/targets");
// A small window of its own, since a tab would hide the next step.
byId("open").onclick = ({ target }) => !open(target.href, "_blank", "width=640,height=400,top=999");
byId("plan").onsubmit = (event) => event.preventDefault();
for (const run of Object.keys(RUNS)) byId(run).onclick = () => begin(run);
byId("record").onclick = record;
byId("recalibrated").onclick = recalibrated;
byId("stop").onclick = () => command("record", { on: false });
byId("participant").onsubmit = (event) => {
  event.preventDefault();
  seat();
};
byId("participant").task.onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  changeTask();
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
  update({ procedure: plan.procedure.value });
});

watchLive(({ status }) => offersPupil(status), (offered) => (byId("for-pupil").hidden = !offered));

// A tracker that gives gaze is validated first, and a calibration here can only improve on it.
watchLive(({ status }) => status.gives_gaze, (givesGaze) => {
  byId(givesGaze ? "step-record" : "step-validate").before(byId("step-calibrate"));
  const improve = ["Improve", html("small", {}, "optional")];
  put(byId("calibrate-heading"), givesGaze ? improve : "Calibrate");
  byId("recalibrated").hidden = !givesGaze;
});

watchLive(({ procedure }) => procedure, (procedure) => {
  byId("for-points").hidden = procedure !== "points";
  byId("for-path").hidden = byId("for-seconds").hidden = !/^pursuit(-marker)?$/.test(procedure);
});

watchLive(setUp, (lights) => {
  put(byId("health"), lights.map(([tone, text]) => html("li", {}, badge(tone), text)));
});

watchLive((now) => [showsHere(now), Boolean(now.page)], ([isHere, isOpen]) => {
  byId("display").value = isHere ? "here" : "page";
  byId("open").hidden = isHere || isOpen;
});

watchLive(progress, (done) => {
  for (const [name, isDone] of Object.entries(done)) {
    byId(`step-${name}`).classList.toggle("done", isDone);
  }
});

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
