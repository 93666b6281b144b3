// Covers the window with a canvas for targets and a card for words, apart from the page's styles.

import { html, notice, put } from "../dom.js";

const STYLES = ["../base.css", "targets.css"];
const LEADING_KEYS = ["Space", "F"];
const RETURN_MS = 1000;
/** A scroll bar would take its width from the canvas, and so move every target. */
const NO_SCROLL_BARS = ":root { overflow: hidden !important; scrollbar-gutter: auto !important; }";
const PRESSED_BY_SPACE = "button, input, select, summary, [role=button]";

export class Surface {
  canvas = html("canvas");
  backdrop = html("canvas");

  // As a popover it lies above the page, out of reach of any transform or clipping there.
  #host = html("div", { popover: "manual", tabindex: -1 });
  #sheet = html("div", { class: "sheet" });
  #pageRules = new CSSStyleSheet();
  #focused = document.activeElement;
  #card = html("main", { hidden: true });
  #said = null;
  #fade = null;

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
    if (background) surface.#sheet.style.setProperty("--background", background);
    surface.#sheet.append(backdrop, canvas, surface.#card);
    host.attachShadow({ mode: "open" }).append(...links, surface.#sheet);
    (document.fullscreenElement ?? document.body).append(host);
    await Promise.all(loads).catch((error) => {
      surface.close();
      throw error;
    });
    surface.#cover();
    return surface;
  }

  #cover() {
    this.#pageRules.replaceSync(NO_SCROLL_BARS);
    document.adoptedStyleSheets.push(this.#pageRules);
    this.#host.showPopover();
    this.#host.focus();
    // A pinch on a touch pad arrives as the wheel with Ctrl.
    const noPinch = (event) => event.ctrlKey && event.preventDefault();
    this.#host.addEventListener("wheel", noPinch, { passive: false });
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

  /** Fades the background to black, to white and back. Resolves once it is back. */
  fade(seconds) {
    const own = getComputedStyle(this.#sheet).backgroundColor;
    // Each quarter is that of a sine: the screen lingers at black and at white.
    const [slowing, quickening] = ["ease-out", "ease-in"];
    const keyframes = {
      backgroundColor: [own, "black", own, "white", own],
      easing: [slowing, quickening, slowing, quickening],
    };
    this.#fade = this.#sheet.animate(keyframes, 1000 * seconds);
    return this.#fade.finished;
  }

  /** Cuts a fade short, and goes back to the background without a flash. */
  endFade() {
    const { backgroundColor } = getComputedStyle(this.#sheet);
    this.#fade.finish();
    this.#sheet.animate([{ backgroundColor, offset: 0 }], RETURN_MS);
  }

  /** The background's grey level now, from 0 for black to 1 for white. */
  brightness() {
    const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    context.fillStyle = getComputedStyle(this.#sheet).backgroundColor;
    context.fillRect(0, 0, 1, 1);
    const [red, green, blue] = context.getImageData(0, 0, 1, 1).data;
    return (red + green + blue) / (3 * 255);
  }

  close() {
    this.#host.remove();
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((rules) =>
      rules !== this.#pageRules
    );
    // Not back to a button, where one Space too many would start the run again.
    if (!this.#focused?.matches(PRESSED_BY_SPACE)) this.#focused?.focus({ preventScroll: true });
  }
}
