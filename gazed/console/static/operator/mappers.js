// The mappers fitted so far, the search for a better one, and swapping between them.

import { badge, byId, degrees, html, put, svg } from "../dom.js";
import { offer } from "./controls.js";
import { command, timeOfDay, watch } from "./store.js";

const SPARK = { width: 96, height: 28 };

function standing({ id, accepted, active }) {
  const verdict = (tone, text) => html("span", { class: `verdict ${tone}` }, badge(tone), text);
  if (active) return verdict("good", "In use");
  if (accepted === false) return verdict("bad", "Refused");
  const use = { class: "small", "aria-label": `Use ${id}`, onclick: () => command("use", { id }) };
  return html("button", use, "Use");
}

function row(mapper) {
  const { id, kind, formula, error_deg, why, participant, t, active } = mapper;
  const origin = [timeOfDay(t), participant, why].filter(Boolean).join(" · ");
  const summary = html("summary", {}, "Formula");
  return html(
    "li",
    { class: active ? "mapper active" : "mapper" },
    html("b", { title: id }, kind ?? "no fit"),
    html("b", {}, degrees(error_deg)),
    standing(mapper),
    html("small", {}, origin),
    formula &&
      html("details", { open: active }, summary, html("code", {}, formula.replaceAll("; ", "\n"))),
  );
}

/** The error after each improvement, as steps down from the first. */
function steps(errors) {
  const { width, height } = SPARK;
  const down = (error) => height * (1 - error / Math.max(...errors));
  const treads = errors.map((error, n) => `V${down(error)}H${(width * (n + 1)) / errors.length}`);
  const line = svg("path", { d: `M0 ${down(errors[0])}${treads.join("")}` });
  return svg("svg", { width, height, "aria-hidden": "true" }, line);
}

byId("freeze").onchange = ({ target }) => command("freeze", { on: target.checked });
byId("undo").onclick = () => command("undo");
byId("refit").onsubmit = (event) => {
  event.preventDefault();
  command("use", { mapper: event.target.mapper.value });
};

watch(
  ({ menu }) => menu?.kinds ?? [],
  (kinds) => offer(byId("refit").mapper, kinds, "auto"),
);

watch(
  ({ status, refusal }) => [Boolean(status?.frozen), refusal],
  ([frozen]) => (byId("freeze").checked = frozen),
);

watch(
  // An experiment may anchor on every trial; "Undo anchor" is the way back through those.
  ({ mappers, status }) => [
    mappers.filter(({ why, active, own }) => active || (own && why !== "anchored")),
    status?.restorable,
  ],
  ([mappers, id]) => {
    const restore = html(
      "button",
      { onclick: () => command("use", { id }) },
      "Restore the last one",
    );
    const none = html(
      "li",
      { class: "empty stack" },
      html("p", {}, "No mapper yet."),
      id && restore,
    );
    put(byId("mappers"), mappers.length ? mappers.toReversed().map(row) : none);
    byId("refit").refit.disabled = !mappers.length;
    byId("undo").disabled = !mappers.some(({ why }) => why === "anchored");
  },
);

watch(
  ({ status, search }) => [status?.search, search],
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
