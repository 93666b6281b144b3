// The areas of the present trial, as shapes on the screen's outline.

import { svg } from "../dom.js";

const MAX_NAMED = 40;

/** Left, top, right and bottom. A circle's radius is in degrees, so it widens off the centre. */
function box({ rect, circle, polygon }, { size_mm, distance_mm, centre }) {
  if (rect) return rect;
  const edge = (axis, sign) => {
    if (polygon) return sign * Math.max(...polygon.map((corner) => sign * corner[axis]));
    const scale = size_mm[axis] / distance_mm;
    const angle = Math.atan((circle[axis] - centre[axis]) * scale) +
      (sign * circle[2] * Math.PI) / 180;
    return centre[axis] + Math.tan(angle) / scale;
  };
  return [edge(0, -1), edge(1, -1), edge(0, 1), edge(1, 1)];
}

function shape({ circle, polygon, anchor }, [left, top, right, bottom]) {
  const look = { class: anchor && "anchor" };
  if (polygon) return svg("polygon", { ...look, points: polygon.join(" ") });
  const place = { x: left, y: top, width: right - left, height: bottom - top };
  return svg("rect", { ...look, ...place, ...(circle && { rx: place.width, ry: place.height }) });
}

function label({ name }, [left, top, right]) {
  return svg("text", { x: `${50 * (left + right)}%`, y: `${100 * top}%`, dy: -4 }, name);
}

export function drawAreas(areas, screen) {
  const each = (draw) => areas.map((area) => draw(area, box(area, screen)));
  const shapes = svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, each(shape));
  return [shapes, areas.length <= MAX_NAMED && each(label)];
}
