// What the console knows. The daemon is the authority: its messages prompt a fresh look.

import { Gazed } from "../gazed.js";

const SILENT_AFTER_MS = 3500;

export const token = new URLSearchParams(location.search).get("token");
export const tracker = new Gazed({ token });

export const state = {
  /** "connecting", "up", "silent" (connected, but nothing comes) or "down". */
  link: "connecting",
  status: null,
  report: { targets: [], result: null, validation: null },
  mappers: [],
  /** The choices on offer: {kinds, layouts, paths, ...}. */
  menu: null,
  /** The target page's latest word, or null if none is open. */
  page: null,
  /** The errors that the current or last search went through. */
  search: { errors: [] },
  view: "calibration",
  /** Why the operator's last command failed. */
  refusal: null,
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

export function update(changes) {
  Object.assign(state, changes);
  for (const watcher of watchers) watcher();
}

/** Sends an operator's command; a refusal is shown rather than thrown. */
export async function command(cmd, keys) {
  update({ refusal: null });
  await tracker.request(cmd, keys).catch((error) => update({ refusal: error.message }));
  await refresh();
}

export const order = (data) => command("relay", { topic: "page.order", data });

/** A time on the daemon's clock, as the clock on the wall showed it. */
export const timeOfDay = (t) =>
  new Date(Date.now() + 1000 * (t - tracker.time())).toTimeString().slice(0, 8);

/** Subscribes only while the page can be seen, so that a hidden one costs the daemon nothing. */
export function whileVisible(topic, handle) {
  let unsubscribe = null;
  const follow = () => {
    unsubscribe?.();
    unsubscribe = document.hidden ? null : tracker.on(topic, handle);
  };
  document.addEventListener("visibilitychange", follow);
  follow();
}

let refreshing = null;
let outdated = false;

function refresh() {
  outdated = true;
  return (refreshing ??= fetchUntilCurrent()
    .catch(() => {}) // A lost connection is reported by its own event.
    .finally(() => (refreshing = null)));
}

async function fetchUntilCurrent() {
  while (outdated) {
    outdated = false;
    const asked = ["status", "report", "mappers"].map((cmd) => tracker.request(cmd));
    const [status, report, { kinds, mappers }] = await Promise.all(asked);
    const menu = state.menu ?? { kinds, ...(await tracker.request("stimuli")) };
    update({ link: "up", status, report, mappers, menu });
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
  if (!tracker.connected) return update({ link: "down", page: null, menu: null, refusal: null });
  heardDaemon();
  refresh();
});
tracker.on("status", (status) => {
  heardDaemon();
  if (state.link === "up") update({ status });
  else refresh();
});
tracker.on("page.state", (page) => {
  heardPage();
  update({ page });
});
tracker.on("calibration.", (data, topic) => {
  if (topic === "calibration.state" && data.collecting) state.view = data.collecting;
  if (topic === "calibration.result") state.view = "calibration";
  if (topic === "calibration.validation") state.view = "validation";
  if (topic === "calibration.mapper" && !data.mapper) state.search = { errors: [] };
  if (topic === "calibration.search") {
    if (data.state === "started") state.search = { errors: [] };
    if (data.state === "ended") state.search.problem = data.problem;
    else state.search.errors.push(data.error_deg);
  }
  refresh();
});
