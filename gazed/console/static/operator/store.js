// What the console shows. The daemon is the authority: its messages prompt a fresh look.

import { Gazed } from "../gazed.js";
import { screenPixels } from "../targets/geometry.js";

const SILENT_AFTER_MS = 3500;

const token = new URLSearchParams(location.search).get("token");
export const tracker = new Gazed({ token });

const monitor = () => ({ pixels: screenPixels(), isExtended: Boolean(screen.isExtended) });

export const state = {
  /** "connecting", "up", "silent" (connected, but nothing comes) or "down". */
  link: "connecting",
  status: null,
  report: { targets: [], areas: [] },
  mappers: [],
  activity: { entries: [], bounds: [], files: [] },
  /** The choices on offer: {kinds, layouts, paths, ...}. */
  menu: null,
  /** The target page's latest word, or null if none is open. */
  page: null,
  /** The screen that this window is on, and whether the computer has another. */
  monitor: monitor(),
  /** What the operator has chosen, and the browser remembers: {display, pace, pupil}. */
  choices: JSON.parse(localStorage.choices ?? "{}"),
  /** The procedure that is selected. */
  procedure: "",
  /** Whether targets fill this window, and how they ended the last time: {failure, cause}. */
  isCovered: false,
  outcome: null,
  /** What the daemon is working at for this page, in words. */
  working: null,
  /** The number of the newest entry of the activity whose alert was dismissed. */
  dismissed: 0,
  /** For each eye, the share of recent samples in which it was seen, and whether it moved. */
  eyes: [],
  /** How many reflections an eye camera finds, if there is one. */
  glints: null,
  /** The tab that the operator has chosen, until the session moves on. */
  view: null,
  /** The refusal or warning that the operator's last action met: {tone, text, refused}. */
  answer: null,
};

const watchers = [];

/** Calls `render` whenever what `select` picks has changed, and so spares focus and scrolling. */
export function watch(select, render) {
  let seen;
  watchers.push(() => {
    const picked = select(state);
    if (seen !== (seen = JSON.stringify(picked))) render(picked);
  });
}

/** The same, from the daemon's first word on. */
export const watchLive = (select, render) =>
  watch((now) => now.status && select(now), (picked) => picked !== null && render(picked));

export function update(changes) {
  Object.assign(state, changes);
  for (const watcher of watchers) watcher();
}

/** For what is reported many times a second, and seldom differs. */
export function updateIfChanged(key, value) {
  if (JSON.stringify(value) !== JSON.stringify(state[key])) update({ [key]: value });
}

export function choose(changes) {
  update({ choices: { ...state.choices, ...changes } });
  localStorage.choices = JSON.stringify(state.choices);
}

export const tell = (tone, text) => update({ answer: { tone, text } });

/** Sends an operator's command, and shows its refusal or warning. Resolves to whether it worked. */
export async function command(cmd, keys) {
  update({ answer: null });
  const reply = await tracker.request(cmd, keys).catch((error) => ({ error: error.message }));
  await refresh();
  if (reply.error) tell("bad", reply.error);
  else if (reply.warning) tell("warn", reply.warning);
  return !reply.error;
}

/** A command that may take a while, and is shown as `working` until it is answered. */
export async function slowCommand(working, cmd, keys) {
  update({ working });
  const worked = await command(cmd, keys);
  update({ working: null });
  return worked;
}

export const order = (data) => command("relay", { topic: "page.order", data });

/** An address on this console, with its token. */
export const address = (path, keys) =>
  `${path}?${new URLSearchParams({ ...keys, ...(token && { token }) })}`;

/** A time on the daemon's clock, as the clock on the wall showed it. */
export const timeOfDay = (t) =>
  new Date(Date.now() + 1000 * (t - tracker.time())).toTimeString().slice(0, 8);

/** The date and time in a mapper's id. Its `t` may be of a clock that has since been restarted. */
export function madeAt(id) {
  const [, ...parts] = id.match(/^(\d{4})(\d\d)(\d\d)-(\d\d)(\d\d)(\d\d)/) ?? [];
  return parts.length ? { date: parts.slice(0, 3).join("-"), time: parts.slice(3).join(":") } : {};
}

/** Subscribes only while the page can be seen, so that a hidden one costs the daemon nothing. */
export function whileVisible(topic, handle) {
  let unsubscribe = null;
  watch(({ isCovered }) => isCovered || document.hidden, (isUnseen) => {
    unsubscribe?.();
    unsubscribe = isUnseen ? null : tracker.on(topic, handle);
  });
}

let refreshing = null;
let outdated = false;

export function refresh() {
  outdated = true;
  return (refreshing ??= fetchUntilCurrent().finally(() => (refreshing = null)));
}

const phase = ({ status, report }) =>
  `${[status?.mapper, status?.collecting, report.result?.t, report.validation?.t]}`;

/** Tells one sitting from the next, with or without a label. */
const personOf = ({ entries }) => entries.find(({ cause }) => cause === "person")?.n;

async function fetchUntilCurrent() {
  while (outdated) {
    outdated = false;
    const asked = ["status", "report", "activity", "mappers", "stimuli"];
    // A lost connection is reported by its own event.
    const replies = await Promise.all(asked.map((cmd) => tracker.request(cmd))).catch(() => null);
    if (!replies) return;
    const [status, report, activity, { kinds, mappers }, stimuli] = replies;
    if (phase({ status, report }) !== phase(state)) state.view = null;
    if (status.mapper !== state.status?.mapper) state.answer = null;
    if (personOf(activity) !== personOf(state.activity)) {
      Object.assign(state, { answer: null, outcome: null, view: null });
    }
    update({ link: "up", status, report, activity, mappers, menu: { kinds, ...stimuli } });
  }
}

function expiring(key, value) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => tracker.connected && update({ [key]: value }), SILENT_AFTER_MS);
  };
}
const heardDaemon = expiring("link", "silent");
const heardPage = expiring("page", null);

tracker.addEventListener("connection", () => {
  if (!tracker.connected) return update({ link: "down", page: null, answer: null, dismissed: 0 });
  heardDaemon();
  refresh();
});
tracker.on("status", (status) => {
  heardDaemon();
  updateIfChanged("monitor", monitor());
  // A status is shown alone only if the rest still goes with it.
  const gist = ({ activity, collecting, mapper }) => `${[activity, collecting, mapper]}`;
  if (state.link === "up" && gist(status) === gist(state.status)) update({ status });
  else refresh();
});
tracker.on("page.state", (page) => {
  heardPage();
  updateIfChanged("page", page);
});
tracker.on("trial", ({ trial, areas }) => update({ report: { ...state.report, trial, areas } }));
tracker.on("calibration.", refresh);
document.addEventListener("visibilitychange", () => update({}));
