// Covers the window with a canvas for targets and a card for words, apart from the page's styles.

import { html, notice, put } from "../dom.js";

const STYLES = ["../base.css", "targets.css"];
const LEADING_KEYS = ["Space", "F"];

export class Surface {
  canvas = html("canvas");
  backdrop = html("canvas");

  #host = html("div", { style: { position: "fixed", inset: 0, zIndex: 2 ** 31 - 1 } });
  #card = html("main", { hidden: true });
  #said = null;

  /** Resolves once it is styled, since the canvas has no size until then. */
  static async open(background) {
    const surface = new Surface();
    const { backdrop, canvas } = surface;
    const host = surface.#host;
    const links = STYLES.map((name) =>
      html("link", { rel: "stylesheet", href: new URL(name, import.meta.url) })
    );
    const loads = links.map((link) =>
      new Promise((resolve, reject) => {
        link.onload = resolve;
        link.onerror = () => reject(new Error(`${link.href} could not be loaded.`));
      })
    );
    if (background) host.style.backgroundColor = background;
    host.attachShadow({ mode: "open" }).append(...links, backdrop, canvas, surface.#card);
    (document.fullscreenElement ?? document.body).append(host);
    await Promise.all(loads).catch((error) => {
      surface.close();
      throw error;
    });
    return surface;
  }

  /** Shows the card. An action is a label, a function and perhaps its key. */
  say(words) {
    // Rebuilding only on a change keeps the keyboard's focus where it is.
    if (this.#said === (this.#said = JSON.stringify(words))) return;
    const { heading, advice = [], notices = [], actions = [], footer } = words;
    const button = ([label, onclick, key]) =>
      html(
        "button",
        { onclick, class: LEADING_KEYS.includes(key) && "primary" },
        label,
        key && html("kbd", {}, key),
      );
    put(
      this.#card,
      html("h1", {}, heading),
      advice.map((line) => html("p", { class: "advice" }, line)),
      html("div", { class: "notices", role: "status" }, notices.map((each) => notice(...each))),
      html("div", { class: "actions" }, actions.filter(Boolean).map(button)),
      footer && html("small", {}, footer),
    );
    this.#card.hidden = false;
    this.canvas.style.cursor = "";
  }

  /** Leaves nothing to look at but the canvas. */
  hush() {
    this.#said = null;
    this.#card.hidden = true;
    this.canvas.style.cursor = "none";
  }

  close() {
    this.#host.remove();
  }
}
