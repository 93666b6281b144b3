// The operator's console: each panel watches the store on its own.

import { byId } from "../dom.js";
import "./controls.js";
import "./eyes.js";
import "./gaze.js";
import "./health.js";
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
