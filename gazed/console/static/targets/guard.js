// What stops a run: anything by which a target may be unseen, or not where the daemon is told.

import { fillsDisplay, isFullScreen, placement } from "./geometry.js";

/** No event tells a page that its window has been moved. */
const LOOK_EVERY_MS = 100;
const LEFT_FULL_SCREEN = "Escape was pressed, or full screen was left.";

/** An error for people, with a `cause` that programs can go by. */
export const stopFor = (cause, sentence) => new Error(sentence, { cause });

/** A page that was opened from the address bar may be in front, and never have had the focus. */
let hasHadFocus = document.hasFocus();
addEventListener("focus", () => (hasHadFocus = true));
const hasLostFocus = () => hasHadFocus && !document.hasFocus();

/**
 * Chromium on Linux goes on calling a full-screen page visible while it is minimised or behind
 * another window. With only one display, the loss of the focus gives that away.
 */
export const isHidden = () =>
  document.hidden || (hasLostFocus() && screen.isExtended === false && isFullScreen());

/** Calls `stop(error)` at whatever interrupts an order, until `signal` is aborted. */
export function watchForInterruptions(tracker, stop, signal) {
  const stopAt = (target, type, cause, sentence, applies = () => true) =>
    target.addEventListener(type, (event) => {
      if (applies(event)) stop(stopFor(cause, sentence));
    }, { signal, capture: true });

  const isEscape = ({ key }) => key === "Escape";
  stopAt(globalThis, "keydown", "cancelled", "Escape was pressed.", isEscape);
  // In full screen the browser keeps Escape for itself, and the page only sees its effect.
  const wasFullScreen = Boolean(document.fullscreenElement);
  const hasLeft = () => wasFullScreen && !document.fullscreenElement;
  for (const type of ["fullscreenchange", "resize"]) {
    stopAt(globalThis, type, "cancelled", LEFT_FULL_SCREEN, hasLeft);
  }
  for (const type of ["visibilitychange", "blur"]) {
    stopAt(globalThis, type, "hidden", "The target page was hidden during the run.", isHidden);
  }
  stopAt(globalThis, "pagehide", "hidden", "The target page was closed.");
  stopAt(tracker, "connection", "connection", "The connection to gazed was lost during the run.");

  const unsubscribe = tracker.on("status", ({ source }) => {
    if (source.connected) return;
    stop(stopFor("tracker", "The tracker is not sending samples. Check its cable."));
  });
  signal.addEventListener("abort", unsubscribe);
}

/** Calls `stop(error)` once the page is no longer where it is now. Returns what ends the watch. */
export function watchPlacement(stop) {
  const before = placement();
  const corner = `${[screenX, screenY]}`;
  const wasFullScreen = Boolean(document.fullscreenElement) && fillsDisplay();
  // The window moves or shrinks before the page is told that it has left full screen.
  const isLeaving = () => wasFullScreen && (`${[screenX, screenY]}` !== corner || !fillsDisplay());
  const timer = setInterval(() => {
    if (placement() === before) return;
    if (isLeaving()) stop(stopFor("cancelled", LEFT_FULL_SCREEN));
    else stop(stopFor("misfit", "The target page changed size, zoom or place during the run."));
  }, LOOK_EVERY_MS);
  return () => clearInterval(timer);
}
