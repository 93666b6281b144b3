// Where the participant sees targets: on this screen, or on the target page. Nothing is drawn here.

import { sameShape } from "../targets/geometry.js";

const UNZOOMED = "This takes the browser’s zoom to be 100%.";
const ONE_SCREEN = "With only one screen, choose “This screen”.";
/** As `gazed doctor` has it. */
const SIZE_TOLERANCE = 0.05;

/** Until the operator has chosen, a second screen or a target page in view decides. */
export function showsHere({ choices, monitor, page }) {
  if (choices.display) return choices.display === "here";
  return !monitor.isExtended && (!page || page.hidden);
}

const size = (pair) => pair.join(" × ");

/** How a change to the file takes effect. With LSL outlets, say, a reload has turned it down. */
const apply = ({ problems_by_part }) =>
  problems_by_part.configuration
    ? "Save it, and restart gazed."
    : "Save it, and run `gazed reload` in a second terminal.";

/** The browser knows a screen's pixels. Its millimetres have to be measured. */
function measureScreen(name, pixels, status) {
  const { screen, config_file, recording } = status;
  const differs = `${name} has ${size(pixels)} pixels, but gazed is set up for ` +
    `${size(screen.size_px)}.`;
  if (recording) {
    return { words: `${differs} Stop recording, so that this can be changed.`, button: "stop" };
  }
  return {
    words: `${differs} Open \`${config_file}\`, and under \`[screen]\` write ` +
      `\`size_px = [${pixels.join(", ")}]\`. Measure the picture for \`size_mm\`, and the eye’s ` +
      `distance for \`distance_mm\`. ${apply(status)}`,
  };
}

function obstacleHere({ status, monitor: { pixels } }) {
  if (status.scene || sameShape(pixels, status.screen.size_px)) return null;
  const { words, button } = measureScreen("This screen", pixels, status);
  const other =
    `${UNZOOMED} If the participant has a screen of their own, choose “Another screen”.`;
  return { light: ["warn", "This screen’s size is not set"], words, hint: other, button };
}

function obstacleOnPage({ status, page }) {
  if (!page) {
    const words = "Open the target page, and move it to the participant’s screen.";
    return { light: ["idle", "No target page is open"], words, hint: ONE_SCREEN, button: "open" };
  }
  if (page.hidden) {
    const words = "Bring the target page to the front, on the participant’s screen.";
    return { light: ["idle", "The target page is hidden"], words, hint: ONE_SCREEN };
  }
  if (!page.misfit || page.tolerated) return null;
  const light = ["warn", "The target page does not fit"];
  if (page.misfit_cause === "window") {
    return { light, words: "Move the target page to the participant’s screen, and press F there." };
  }
  if (page.misfit_cause !== "shape") return { light, words: page.misfit };
  const hint = "If it is on the wrong screen, move it instead.";
  return { light, hint, ...measureScreen("The target page", page.pixels, status) };
}

/**
 * What keeps targets from being shown, or null: its `light` for the set-up, the `words` and `hint`
 * that mend it, and the id of any `button` that does.
 */
export const displayObstacle = (now) => (showsHere(now) ? obstacleHere : obstacleOnPage)(now);

/** Millimetres that do not go with the pixels. A stretched picture has those, so targets may run. */
export function oddMeasures({ status }) {
  const { scene, screen: { size_mm, size_px }, config_file } = status;
  const stretch = size_mm[0] / size_mm[1] / (size_px[0] / size_px[1]);
  if (scene || Math.abs(stretch - 1) < SIZE_TOLERANCE) return null;
  return {
    light: ["warn", "The screen’s millimetres look wrong"],
    words: `${size(size_mm)} mm is not the shape of ${size(size_px)} pixels. Open ` +
      `\`${config_file}\`, and under \`[screen]\` enter the picture’s measured width and height ` +
      `as \`size_mm\`. ${apply(status)}`,
    hint: "If the picture is really stretched, go on with New person.",
  };
}

/** A screen of the configured shape, but other pixels. Zoom does this too, so targets may run. */
export function otherPixels(now) {
  const { status, monitor, page } = now;
  const [name, { pixels }] = showsHere(now) ? ["This screen", monitor] : ["The target page", page];
  const scale = pixels[0] / status.screen.size_px[0];
  if (status.scene || Math.abs(scale - 1) < SIZE_TOLERANCE) return null;
  return {
    light: ["warn", `${size(pixels)} pixels, not ${size(status.screen.size_px)}`],
    words: `${measureScreen(name, pixels, status).words} ${showsHere(now) ? UNZOOMED : ""}`,
  };
}

/** The display's line in the set-up, as a tone and a sentence. */
export function displayLight(now) {
  const fault = displayObstacle(now) ?? oddMeasures(now) ?? otherPixels(now);
  if (fault) return fault.light;
  if (showsHere(now)) return ["good", "This screen is ready"];
  return now.page.misfit
    ? ["warn", "The target page is used as it is"]
    : ["good", "Target page ready"];
}
