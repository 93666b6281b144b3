// The target page. It takes orders from its address, its keys and the operator's console.

import { Gazed } from "../gazed.js";
import { misfit, screenPixels } from "./geometry.js";
import { isHidden, stopFor } from "./guard.js";
import { checkAddress, checkOptions } from "./options.js";
import { offersPupil, prepare } from "./order.js";
import { Presenter } from "./presenter.js";
import { Surface } from "./surface.js";
import { Tags } from "./tags.js";
import { briefing, ending, failed, LOCATING } from "./words.js";

const options = Object.fromEntries(new URLSearchParams(location.search));
const { token, background, ...asked } = options;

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

/** Tells the console what this page is doing. `claim` takes the role from any other page. */
function announce(claim = false) {
  if (superseded || !status) return;
  const { progress } = presenter;
  const tolerated = presenter.tolerated && !presenter.obstacle(status);
  const askew = misfit(status);
  const about = {
    misfit: askew?.text ?? null,
    misfit_cause: askew?.cause ?? null,
    pixels: screenPixels(),
    hidden: isHidden(),
    failure: outcome?.failure,
    cause: outcome?.cause,
  };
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
  const located = tags.locate(status);
  refresh();
  outcome = await located.then(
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
  if (own.mistake) {
    return { heading: "This page’s address has a mistake", notices: [["bad", own.mistake]] };
  }
  const obstacle = presenter.obstacle(status);
  if (obstacle) {
    // The obstacle says it better than a failure that it caused.
    const earlier = ended && outcome.cause !== "misfit" ? ended.notices : [];
    return {
      heading: outcome?.failure ? "Stopped" : "This window does not fit the screen",
      notices: [...earlier, ["warn", obstacle.text]],
      actions: [grow, obstacle.cause !== "zoom" && ["Use it as it is", tolerate]],
      footer,
    };
  }
  if (tags.locating) return LOCATING;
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
    notices: [...(words.notices ?? []), ["warn", misfit(status)?.text]],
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
  try {
    checkAddress(location);
    checkOptions(options, latest);
    own = { script: await prepare(tracker, asked, latest) };
  } catch (error) {
    own = { mistake: error.message };
  }
  status = tracker.connected ? latest : null;
  announce(true);
}

addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key === " " ? "Space" : event.key.toUpperCase();
  if (presenter.progress) return key === "Space" && presenter.space();
  if (key === "Space" && event.composedPath()[0] instanceof HTMLButtonElement) return;
  if (key === "F") return fullScreen();
  describe().actions?.find((action) => action?.[2] === key)?.[1]();
});
addEventListener("resize", () => {
  presenter.tolerated = false;
  refresh();
});
visualViewport.addEventListener("resize", refresh);
for (const type of ["visibilitychange", "blur", "focus"]) addEventListener(type, refresh);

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
  if (superseded) presenter.stop(stopFor("hidden", "Another target page took over."));
  refresh();
});
tracker.on("page.order", (order) => {
  if (order.run === "next") presenter.next();
  else if (order.run === "stop") {
    presenter.stop(stopFor("cancelled", "The operator ended the run."));
  } else start(order);
});
surface.say({ heading: "Connecting to gazed…" });
