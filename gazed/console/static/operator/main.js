// The operator's console: each panel watches the store on its own.

import { byId } from "../dom.js";
// First, since it notes which button has the focus before the steps disable that.
import "./prompt.js";
import "./steps.js";
import "./alerts.js";
import "./eyes.js";
import "./files.js";
import "./gaze.js";
import "./header.js";
import "./history.js";
import "./log.js";
import "./mappers.js";
import "./result.js";
import "./stage.js";
import "./traces.js";

const { dataset } = document.documentElement;
if (localStorage.theme) dataset.theme = localStorage.theme;

byId("theme").onclick = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  localStorage.theme = dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
};

// The second half of a double click would land on whatever the first has put in that place.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
