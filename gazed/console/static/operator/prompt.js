// The bar at the top: the next step with its blue button, or else what is under way.

import { byId, html, put, withCode } from "../dom.js";
import { finish } from "./actions.js";
import { isBusy } from "./guide.js";
import { nextStep } from "./next.js";
import { command, order, state, watch, watchLive } from "./store.js";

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

byId("cancel").onclick = () => (state.page?.run ? order({ run: "stop" }) : command("cancel"));
byId("next").onclick = () => (state.page?.run ? order({ run: "next" }) : finish());

function underWay(now) {
  if (now.link !== "up" || !isBusy(now)) return null;
  if (now.working) return { doing: now.working };
  const { run, done, waiting, briefing } = now.page ?? {};
  const working = done === 1 ? "Working out the result" : DOING[run ?? now.status.collecting];
  return {
    doing: briefing ? "The participant is reading" : working,
    done: done ?? 0,
    label: briefing ? "Begin" : run ? "Next" : "Finish",
    isOrdered: Boolean(run),
    mayGoOn: !run || waiting || briefing,
    waiting,
  };
}

watch(underWay, (busy) => {
  const [bar, next, progress] = [byId("run"), byId("next"), byId("progress")];
  const hadFocus = document.activeElement.matches("#run *, #steps button, #alerts *, .target");
  bar.hidden = !busy;
  next.classList.toggle("primary", Boolean(busy?.waiting));
  // Not on a button, where one Space too many would start something.
  if (!busy) return hadFocus && byId("guide").focus();
  put(byId("doing"), busy.doing);
  if (busy.done === undefined) progress.removeAttribute("value");
  else progress.value = busy.done;
  next.hidden = byId("cancel").hidden = !busy.label;
  // Not `disabled`, which would drop the focus between one target and the next.
  next.ariaDisabled = !busy.mayGoOn;
  put(next, busy.label);
  if (hadFocus && busy.isOrdered && !bar.contains(document.activeElement)) next.focus();
});

watch((now) => (now.link === "up" ? nextStep(now) : {}), ({ words, hint }) => {
  byId("next-step").hidden = !words;
  put(byId("next-words"), words && withCode(words), hint && html("small", {}, withCode(hint)));
});

watchLive((now) => [nextStep(now).step, nextStep(now).button], ([step, button]) => {
  for (const each of byId("steps").children) {
    each.ariaCurrent = each.id === `step-${step}` ? "step" : null;
  }
  for (const each of byId("steps").querySelectorAll("button, a")) {
    each.classList.toggle("primary", each.id === button);
  }
  byId(`step-${step}`).scrollIntoView({ block: "nearest" });
});
