// Building and wording, shared by both pages. Strings only ever become text nodes.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return put(element, children);
}

/** Replaces an element's content. Children may be nested lists; empty ones are left out. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const SIGNS = { good: "✓", warn: "!", bad: "×", idle: "–", busy: "…", live: "●" };

/** A coloured badge whose sign says the same as its colour. */
export const badge = (tone) =>
  html("span", { class: `badge ${tone}`, "aria-hidden": "true" }, SIGNS[tone]);

/** The daemon's sentences put `keys` and `commands` between backticks. */
export const withCode = (text) =>
  text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));

export const notice = (tone, text, ...buttons) =>
  text &&
  html("p", { class: `notice ${tone}` }, badge(tone), html("span", {}, withCode(text)), buttons);

/** Fills a list of choices. */
export const offer = (select, values, chosen) =>
  put(select, values.map((value) => html("option", { selected: value === chosen }, `${value}`)));

export const fixed = (value, digits, unit = "") =>
  value == null ? "–" : value.toFixed(digits) + unit;
export const degrees = (value) => fixed(value, 2, "°");
export const percent = (share) => fixed(share == null ? null : 100 * share, 0, "%");

/** Sizes a canvas to its device pixels, clears it, and returns a context in CSS pixels. */
export function blank(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== across) canvas.width = across;
  if (canvas.height !== down) canvas.height = down;
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  return { context, width, height };
}
