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
  const { id, kind, formula, error_deg, accuracy_deg, accepted, flaw, why, active } = mapper;
  const fault = FLAWS[flaw] ?? (accepted === false && "refused");
  const facts = [
    madeAt(id).time,
    why,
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

/** The entries of the current or last search. */
function lastSearch({ entries }) {
  const told = entries.filter(({ topic }) => topic === "calibration.search");
  const own = told.slice(Math.max(0, told.findLastIndex((each) => each.state === "started")));
  const errors = own.filter((each) => each.state !== "ended").map(({ error_deg }) => error_deg);
  return { errors, problem: own.at(-1)?.problem };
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
  ({ mappers }) => mappers.some(({ own, accepted }) => own && accepted !== null),
  (fitted) => (byId("refit").refit.disabled = !fitted),
);

watch(({ status }) => Boolean(status?.frozen), (frozen) => (byId("freeze").checked = frozen));

watch(
  // An experiment may anchor on every trial; "Undo" is the way back through those.
  ({ mappers }) => mappers.filter(({ anchored, active, own }) => active || (own && !anchored)),
  (mappers) => {
    const none = html("li", { class: "empty" }, "This person’s mappers appear here.");
    const activeFirst = mappers.toReversed().sort((a, b) => b.active - a.active);
    put(byId("mappers"), mappers.length ? activeFirst.map(row) : none);
    byId("undo").disabled = !mappers.some(({ active, undoable }) => active && undoable);
  },
);

watch(
  ({ status, activity }) => [status?.search, lastSearch(activity)],
  ([running, { errors, problem }]) => {
    byId("search").hidden = !running && !errors.length;
    const count = running?.improvements ?? errors.length - 1;
    const change = errors.length > 1 ? `: ${degrees(errors[0])} → ${degrees(errors.at(-1))}` : "";
    const words = [
      running ? "Searching for a better formula…" : "The search has ended",
      html(
        "small",
        {},
        problem ?? `${count || "No"} improvement${count === 1 ? "" : "s"}${change}`,
      ),
    ];
    put(byId("search"), html("div", {}, words), errors.length > 1 && steps(errors));
  },
);
