// For the first seconds of full screen, the browser says at the top how to leave it.

/** Chromium shows it for about four seconds, and then fades it out. */
const NOTICE_MS = 5000;

/** F11 shows only in this query, and in some browsers a page's own request does not. */
const fullScreen = matchMedia("(display-mode: fullscreen)");
// This module may be loaded just after the page has gone full screen.
let enteredMs = performance.now();
const noteEntry = () => (enteredMs = performance.now());
fullScreen.addEventListener("change", noteEntry);
document.addEventListener("fullscreenchange", noteEntry);

export const isUnderNotice = ([x, y]) => y < 0.2 && Math.abs(x - 0.5) < 0.3;

/** For how much longer a target at this point might be covered. */
export function coveredMs(point) {
  if (!(fullScreen.matches || document.fullscreenElement) || !isUnderNotice(point)) return 0;
  return Math.max(0, enteredMs + NOTICE_MS - performance.now());
}
