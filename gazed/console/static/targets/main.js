// The target page. It takes orders from its address, its keys and the operator's console.

import { Gazed } from "../gazed.js";
import { misfit } from "./geometry.js";
import { offersPupil, prepare } from "./order.js";
import { Presenter } from "./presenter.js";
import { Surface } from "./surface.js";
import { Tags } from "./tags.js";
import { briefing, ending } from "./words.js";

const { token, background, ...asked } = Object.fromEntries(new URLSearchParams(location.search));

/** Without keys of a run of its own, the address leaves the choice to the page. */
const isOpenEnded = !["run", "procedure", "points", "mapper", "then"].some((key) => key in asked);

const surface = await Surface.open(background);
const tracker = new Gazed({ token });
const presenter = new Presenter(tracker, surface, announce);
const tags = new Tags(tracker, surface.backdrop);
const page = Math.random();
let status = null;
/** The run that the address asks for, or else the `mistake` in it. */
let own = {};
/** How the last order ended. */
let outcome = null;
let superseded = false;

const failed = (failure) => ({ replies: [], warnings: [], failure });
const obstacle = () => status && !presenter.tolerated && misfit(status);

/** Tells the console what this page is doing. `claim` takes the role from any other page. */
function announce(claim = false) {
  if (superseded || !status) return;
  const { tolerated, progress } = presenter;
  const about = { misfit: misfit(status), hidden: document.hidden, failure: outcome?.failure };
  const data = { page, claim, tolerated, ...about, ...progress };
  // The next status brings another announcement.
  tracker.request("relay", { topic: "page.state", data }).catch(() => {});
}

async function start(order, briefed) {
  if (presenter.progress || superseded || !status) return;
  outcome = null;
  drawTags(true);
  outcome = await presenter.perform(order, briefed);
  refresh();
}

function drawTags(insist) {
  tags.follow(superseded ? null : status, insist).catch(({ message }) => {
    outcome = failed(message);
  });
}

async function locateTags() {
  if (tags.locating) return;
  outcome = await tags.locate(status).then(
    (reply) => ({ replies: [reply], warnings: [] }),
    ({ message }) => failed(message),
  );
  refresh();
}

function fullScreen() {
  document.documentElement.requestFullscreen().catch(({ message }) => {
    outcome = failed(`Full screen was refused: ${message}`);
    refresh();
  });
}

function tolerate() {
  presenter.tolerated = true;
  refresh();
}

/** The card while nothing runs. Its actions are the only keys that work. */
function describe() {
  if (superseded) {
    const actions = [["Use this page instead", () => location.reload()]];
    const advice = ["Only the newest one shows targets."];
    return { heading: "Another target page has taken over", advice, actions };
  }
  if (!status) {
    const notices = [["bad", tracker.refusal ?? outcome?.failure]];
    return { heading: "No connection to gazed", advice: ["Trying again every second."], notices };
  }
  const { label } = status.participant;
  const footer = label && `Participant: ${label}`;
  const ended = outcome && ending(outcome);
  const grow = !document.fullscreenElement && ["Go full screen", fullScreen, "F"];
  if (obstacle()) {
    const notices = (ended?.notices ?? []).filter(([, text]) => text !== obstacle());
    return {
      heading: outcome?.failure ? "Stopped" : "This window does not fit the screen",
      notices: [...notices, ["warn", obstacle()]],
      actions: [grow, ["Use it as it is", tolerate]],
      footer,
    };
  }
  if (own.mistake) {
    return { heading: "This page’s address has a mistake", notices: [["bad", own.mistake]] };
  }
  const ask = (run) => () => start({ ...asked, run });
  const actions = [
    // Not Space again, which may still be coming from a run that it paced.
    ended ? ["Start again", () => start(asked), "R"] : ["Start", () => start(asked, true), "Space"],
    status.gives_gaze && ["Calibrate", ask("calibrate"), "C"],
    status.mapper && ["Validate", ask("validate"), "V"],
    status.mapper && !status.scene && ["Check drift", ask("check"), "D"],
    status.mapper && offersPupil(status) && ["Measure pupil shift", ask("pupil"), "P"],
    status.tags && ["Locate printed tags", locateTags, "L"],
    status.scene && grow,
  ];
  const words = ended ?? briefing(own.script, status);
  return {
    ...words,
    notices: [...(words.notices ?? []), ["warn", misfit(status)]],
    actions,
    footer,
  };
}

function refresh() {
  drawTags();
  announce();
  if (!presenter.progress) surface.say(describe());
}

async function connect() {
  const latest = await tracker.request("status");
  if (isOpenEnded) asked.run = latest.gives_gaze ? "validate" : "calibrate";
  own = await prepare(tracker, asked, latest).then(
    (script) => ({ script }),
    (error) => ({ mistake: error.message }),
  );
  if (background && !CSS.supports("color", background)) {
    own.mistake = `The background cannot be “${background}”. Give a CSS colour, such as black.`;
  }
  status = tracker.connected ? latest : null;
  announce(true);
}

addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key === " " ? "Space" : event.key.toUpperCase();
  if (presenter.progress) return key === "Space" && presenter.progress.waiting && presenter.next();
  if (key === "Space" && event.composedPath()[0] instanceof HTMLButtonElement) return;
  if (key === "F") return fullScreen();
  describe().actions?.find((action) => action?.[2] === key)?.[1]();
});
addEventListener("resize", () => {
  presenter.tolerated = false;
  refresh();
});
document.addEventListener("visibilitychange", refresh);

tracker.addEventListener("connection", () => {
  status = null;
  if (tracker.connected) connect().then(refresh, refresh);
  else refresh();
});
tracker.on("status", (latest) => {
  status &&= latest;
  refresh();
});
tracker.on("calibration.mapper", ({ mapper, cause }) => {
  // Figures are of one fit, and the next participant is not shown the last one's.
  if (cause !== "anchored" && outcome?.replies.at(-1)?.mapper !== mapper) outcome &&= null;
  status &&= { ...status, mapper };
  refresh();
});
tracker.on("page.state", (other) => {
  if (!other.claim) return;
  superseded = other.page !== page;
  if (superseded) presenter.stop("Another target page took over.");
  refresh();
});
tracker.on("page.order", (order) => {
  if (order.run === "next") presenter.next();
  else if (order.run === "stop") presenter.stop("The operator ended the run.");
  else start(order);
});
surface.say({ heading: "Connecting to gazed…" });
