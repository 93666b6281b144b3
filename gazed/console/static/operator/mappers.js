// The mappers fitted so far, the search for a better one, and swapping between them.

import { byId, degrees, html, offer, put, svg } from "../dom.js";
import { refit, use } from "./actions.js";
import { command, madeAt, state, watch } from "./store.js";

const SPARK = { width: 96, height: 28 };
const FLAWS = {
  failed: "failed its validation",
  borrowed: "another person’s",
  contradicted: "misses the last targets",
};

function standing({ id, accepted, active, usable }) {
  if (active) return html("span", { class: "verdict busy" }, "In use");
  const label = accepted === false ? "Use anyway" : "Use";
  const button = { class: "small", "aria-label": `${label} ${id}`, onclick: () => use(id) };
  return usable && html("button", button, label);
}

function row(mapper) {
  const { id, kind, formula, error_deg, accuracy_deg, accepted, flaw, why, corrected, active } =
    mapper;
  const fault = FLAWS[flaw] ?? (accepted === false && "refused");
  const facts = [
    madeAt(id).time,
    mapper.anchored ? null : why,
    corrected && "with drift corrections",
    error_deg !== null && `fit ${degrees(error_deg)}`,
    accuracy_deg !== null && `validation ${degrees(accuracy_deg)}`,
  ];
  const summary = html("summary", {}, "Formula");
  return html(
    "li",
    { class: active ? "mapper active" : "mapper" },
    html(
      "b",
      { title: id },
      kind ?? "no fit",
      fault && html("small", { class: "bad" }, ` ${fault}`),
    ),
    standing(mapper),
    html("small", {}, facts.filter(Boolean).join(" · ")),
    formula && html("details", {}, summary, html("code", {}, formula.replaceAll("; ", "\n"))),
  );
}

/** The error at the start of the last search, and after each improvement. */
function searchErrors({ entries }) {
  const told = entries.filter(({ topic }) => topic === "calibration.search");
  const own = told.slice(Math.max(0, told.findLastIndex((each) => each.state === "started")));
  return own.filter((each) => each.state !== "ended").map(({ error_deg }) => error_deg);
}

/** The error after each improvement, as steps down from the first. */
function steps(errors) {
  const { width, height } = SPARK;
  const down = (error) => height * (1 - error / Math.max(...errors));
  const treads = errors.map((error, n) => `V${down(error)}H${(width * (n + 1)) / errors.length}`);
  const line = svg("path", { d: `M0 ${down(errors[0])}${treads.join("")}` });
  return svg("svg", { width, height, "aria-hidden": "true" }, line);
}

byId("freeze").onchange = async ({ target }) => {
  await command("freeze", { on: target.checked });
  target.checked = state.status.frozen;
};
byId("undo").onclick = () => command("undo");
byId("refit").onsubmit = (event) => {
  event.preventDefault();
  refit(event.target.mapper.value);
};

watch(({ menu }) => menu?.kinds ?? [], (kinds) => offer(byId("refit").mapper, kinds, "auto"));

// A tracker's own gaze was never fitted, and has no samples to fit again.
watch(
  ({ mappers, working }) =>
    !working && mappers.some(({ own, accepted }) => own && accepted !== null),
  (possible) => (byId("refit").refit.disabled = !possible),
);

watch(({ status }) => Boolean(status?.frozen), (frozen) => (byId("freeze").checked = frozen));

watch(
  // An experiment may anchor on every trial. Only each fit's last is listed, and "Undo" goes back.
  ({ mappers }) =>
    mappers.filter(({ active, own, anchored, last_used }) =>
      active || (own && (last_used || !anchored))
    ),
  (mappers) => {
    const none = html("li", { class: "empty" }, "This person’s mappers appear here.");
    const activeFirst = mappers.toReversed().sort((a, b) => b.active - a.active);
    put(byId("mappers"), mappers.length ? activeFirst.map(row) : none);
    byId("undo").disabled = !mappers.some(({ active, undoable }) => active && undoable);
  },
);

watch(
  ({ status, activity }) => [status?.search, searchErrors(activity)],
  ([running, errors]) => {
    byId("search").hidden = !running;
    if (!running) return;
    const count = running.improvements;
    const change = errors.length > 1 ? `: ${degrees(errors[0])} → ${degrees(errors.at(-1))}` : "";
    const found = html(
      "small",
      {},
      `${count || "No"} improvement${count === 1 ? "" : "s"}${change}`,
    );
    const words = html("div", {}, "Searching for a better formula…", found);
    put(byId("search"), words, errors.length > 1 && steps(errors));
  },
);
