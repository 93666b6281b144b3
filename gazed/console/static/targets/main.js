// The target page. It takes orders from its address, its keys and the operator's console.

import { byId, degrees, html, notice, put } from "../dom.js";
import { Gazed } from "../gazed.js";
import { Display } from "./display.js";
import { misfit, pixelsPerDegree } from "./geometry.js";
import { Run } from "./run.js";

const { token, background, ...asked } = Object.fromEntries(new URLSearchParams(location.search));
for (const key of ["points", "seconds"]) if (key in asked) asked[key] = Number(asked[key]);
if (background) document.body.style.backgroundColor = background;

const tracker = new Gazed({ token });
const page = Math.random();
let status = null;
let run = null;
let failure = null;
let outcome = null;
let tolerated = false;
let superseded = false;

const obstacle = () => (status ? misfit(status) : null);

/** Tells the console what this page is doing. `claim` takes the role from any other page. */
function announce(claim = false) {
  if (superseded || !status) return;
  const data = { page, claim, misfit: obstacle(), tolerated, failure, ...run?.progress };
  tracker.request("relay", { topic: "page.state", data }).catch(() => {});
}

async function start(order) {
  if (run || superseded || !status) return;
  if (obstacle() && !tolerated) return refresh();
  const display = new Display(byId("display"), pixelsPerDegree(status));
  run = new Run({ tracker, display, order, status, onProgress: refresh });
  [outcome, failure] = [null, null];
  await run.perform().then(
    (reply) => (outcome = reply),
    (error) => (failure = error.message),
  );
  run = null;
  refresh();
  if (outcome?.accepted && order.then === "validate") start({ ...order, run: "validate" });
}

const startAsked = () => start({ run: "calibrate", ...asked });

/** A tone and a sentence for the reply that ended a run. */
function verdict({ accepted, reasons, passed, applied, reason, error_deg, accuracy_deg }) {
  const [error, accuracy] = [error_deg, accuracy_deg].map(degrees);
  if (accepted) return ["good", `Calibrated, with an error of ${error}.`];
  if (reasons) return ["bad", `The calibration was refused. ${reasons.join(" ")}`];
  if (applied) return ["good", `Corrected a drift of ${error}.`];
  if (reason) return ["warn", reason];
  if (passed === undefined) return ["good", `Validated, with an accuracy of ${accuracy}.`];
  return [passed ? "good" : "warn", `The check ${passed ? "passed" : "failed"}: ${accuracy} off.`];
}

function describe() {
  const button = (label, onclick, key) =>
    html("button", { onclick }, label, key && html("kbd", {}, key));
  if (superseded) {
    const actions = [button("Use this page instead", () => location.reload())];
    return ["Another target page has taken over", "Only the newest one shows targets.", actions];
  }
  if (!status) return ["No connection to gazed", "Trying again every second.", []];
  if (obstacle() && !tolerated) {
    const actions = [
      !document.fullscreenElement && button("Go full screen", fullScreen, "F"),
      button("Use it as it is", tolerate),
    ];
    return ["This window does not fit the screen", "", actions];
  }
  const actions = [
    button(outcome ? "Start again" : "Start", startAsked, "Space"),
    status.mapper && button("Validate", keys.v, "V"),
    status.mapper && !status.scene && button("Check drift", keys.d, "D"),
  ];
  if (outcome) return ["Done", "", actions];
  return ["Ready", "Keep your head still, and look at the very centre of each target.", actions];
}

let shown = "";
function refresh() {
  announce();
  document.body.classList.toggle("running", run !== null);
  // Rebuilding only on a change keeps the keyboard's focus where it is.
  const facts = [superseded, !status, !status?.mapper, obstacle(), tolerated, outcome, failure];
  if (shown === (shown = JSON.stringify(facts))) return;
  const [heading, advice, actions] = describe();
  const notices = [["warn", obstacle()], ["bad", failure], outcome ? verdict(outcome) : []];
  put(byId("heading"), heading);
  put(byId("advice"), advice);
  put(byId("notices"), !superseded && notices.map((each) => notice(...each)));
  put(byId("actions"), actions);
  byId("actions").firstChild?.classList.add("primary");
}

function fullScreen() {
  document.documentElement.requestFullscreen().catch((error) => (failure = error.message));
}

function tolerate() {
  tolerated = true;
  refresh();
}

const keys = {
  " ": () => (run ? run.next() : startAsked()),
  v: () => start({ ...asked, run: "validate" }),
  d: () => start({ ...asked, run: "check" }),
  f: fullScreen,
  escape: () => run?.stop("Stopped with Escape."),
};

addEventListener("keydown", (event) => {
  const pressesButton = event.key === " " && !run && event.target instanceof HTMLButtonElement;
  const act = keys[event.key.toLowerCase()];
  if (!act || pressesButton || event.repeat || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  act();
});
addEventListener("resize", () => {
  tolerated = false;
  run?.stop("The target page changed size during the run.");
  refresh();
});
addEventListener("pagehide", () => run?.stop("The target page was closed."));
document.addEventListener("visibilitychange", () => {
  if (document.hidden) run?.stop("The target page was hidden during the run.");
});

tracker.addEventListener("connection", async () => {
  status = await tracker.request("status").catch(() => null);
  if (!status) run?.stop("gazed has gone.");
  outcome = null;
  announce(true);
  refresh();
});
tracker.on("status", (latest) => {
  status = latest;
  refresh();
});
tracker.on("calibration.target", (target) => run?.judge(target));
tracker.on("calibration.state", (state) => run?.follow(state));
tracker.on("calibration.mapper", ({ mapper }) => {
  if (!mapper) [outcome, failure] = [null, null]; // The next participant is not shown the last's.
  status &&= { ...status, mapper };
  refresh();
});
tracker.on("page.state", (other) => {
  if (!other.claim) return;
  superseded = other.page !== page;
  if (superseded) run?.stop("Another target page took over.");
  refresh();
});
tracker.on("page.order", (order) => {
  if (order.run === "next") run?.next();
  else if (order.run === "stop") run?.stop("The operator ended the run.");
  else start(order);
});
