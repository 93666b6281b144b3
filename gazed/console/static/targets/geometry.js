// Whether a fraction of this window is the same fraction of the configured screen.

/** Pixel counts are only near their nominal shape: 1366 × 768 is sold as 16:9. */
const SHAPE_TOLERANCE = 0.015;
/** Allows for no more than the rounding of a zoomed page's size. */
const ROUNDING_TOLERANCE = 0.004;
const ROUNDING_PX = 2;
/** With a scene camera, the configured geometry is the camera's and not the display's. */
const UNMEASURED_HEIGHT_DEG = 30;

const pageSize = () => [innerWidth, innerHeight];
const screenSize = () => [screen.width, screen.height];

export function sameShape([width, height], [otherWidth, otherHeight], tolerance = SHAPE_TOLERANCE) {
  return Math.abs(width / height / (otherWidth / otherHeight) - 1) <= tolerance;
}

export function isFullScreen() {
  // A frame is told that it is in full screen when only the page around it is.
  const isOutermost = globalThis === top || document.fullscreenElement;
  if (isOutermost && matchMedia("(display-mode: fullscreen)").matches) return true;
  const off = Math.abs(innerWidth - screen.width) + Math.abs(innerHeight - screen.height);
  // A small window that is zoomed out can have as many CSS pixels as the screen.
  return off <= ROUNDING_PX && outerWidth >= screen.width - ROUNDING_PX;
}

/** Whether the page has all of the display, with no toolbar or panel beside it. */
export const fillsDisplay = () =>
  isFullScreen() && sameShape(pageSize(), screenSize(), ROUNDING_TOLERANCE);

/** The display's width and height in its own pixels. In a window, the browser's zoom scales it. */
export function screenPixels() {
  const size = isFullScreen() ? pageSize() : screenSize();
  return size.map((side) => Math.round(side * devicePixelRatio));
}

/** A text that changes whenever a point of the page moves on the display. */
export function placement() {
  const { scale, offsetLeft, offsetTop } = visualViewport;
  return `${[...pageSize(), screenX, screenY, scale, offsetLeft, offsetTop]}`;
}

/** Why targets would be misplaced, as {cause, text}, or null. */
export function misfit({ screen: { size_px }, scene, config_file }) {
  if (scene) return null; // The camera sees where the marker is.
  // The browser's own zoom does no harm: the page is laid out again to fill the window.
  if (Math.abs(visualViewport.scale - 1) * innerWidth > ROUNDING_PX) {
    const text = "The target page is magnified, so targets would be in the wrong places. " +
      "Pinch it back, or press Ctrl+0.";
    return { cause: "zoom", text };
  }
  if (!isFullScreen()) {
    const text = "The target page is not full screen, so targets would be in the wrong places.";
    return { cause: "window", text };
  }
  const isWhole = fillsDisplay();
  if (sameShape(pageSize(), size_px, isWhole ? SHAPE_TOLERANCE : ROUNDING_TOLERANCE)) return null;

  const sizes = `The target page is ${screenPixels().join(" × ")} pixels, ` +
    `but the configured screen is ${size_px.join(" × ")}.`;
  const file = config_file ?? "the configuration";
  const edit = `correct \`size_px\` and \`size_mm\` under [screen] in ${file}, ` +
    "and run `gazed reload`.";
  if (isWhole) {
    return { cause: "shape", text: `${sizes} Move it to the participant’s display, or ${edit}` };
  }
  const text = `${sizes} Close any toolbar or panel beside it. ` +
    `If no page can have more of this display, ${edit}`;
  return { cause: "covered", text };
}

/** CSS pixels in one degree, at the point nearest to the eye. */
export function pixelsPerDegree({ screen: { size_mm, distance_mm }, scene }) {
  if (scene) return innerHeight / UNMEASURED_HEIGHT_DEG;
  return (distance_mm * Math.tan(Math.PI / 180) * innerWidth) / size_mm[0];
}
