// Whether a fraction of this window is the same fraction of the configured screen.

const SHAPE_TOLERANCE = 0.015;
/** With a scene camera, the configured geometry is the camera's and not the display's. */
const UNMEASURED_HEIGHT_DEG = 30;

export function isFullScreen() {
  const fills = Math.abs(innerWidth - screen.width) + Math.abs(innerHeight - screen.height) <= 2;
  return fills || matchMedia("(display-mode: fullscreen)").matches;
}

/** A sentence that says why targets would be misplaced, or null. */
export function misfit({ screen: { size_px }, scene }) {
  if (scene) return null; // The camera sees where the marker is.
  const [width, height] = size_px;
  if (!isFullScreen()) {
    return "The target page is not full screen, so targets would be in the wrong places.";
  }
  if (Math.abs(innerWidth / innerHeight / (width / height) - 1) > SHAPE_TOLERANCE) {
    const own = [innerWidth, innerHeight].map((side) => Math.round(side * devicePixelRatio));
    return (
      `The target page is ${own.join(" × ")} pixels, but the configured screen is ` +
      `${width} × ${height}. Move it to the participant’s display, or correct [screen].`
    );
  }
  return null;
}

/** CSS pixels in one degree, at the point nearest to the eye. */
export function pixelsPerDegree({ screen: { size_mm, distance_mm }, scene }) {
  if (scene) return innerHeight / UNMEASURED_HEIGHT_DEG;
  return (distance_mm * Math.tan(Math.PI / 180) * innerWidth) / size_mm[0];
}
