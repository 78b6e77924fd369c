// Conversions between the open page's coordinates and the viewer's.
// The viewer shows the page upright. Its longitude is x and its latitude is -y, both in the page's unit.
// A box is [left, top, right, bottom] in the page's coordinates.

import { state } from "./state.js";

export function convertToLatLng([x, y]) {
  const [width, height] = state.page.size;
  const pointsByQuarterTurns = [[x, y], [height - y, x], [width - x, height - y], [y, width - x]];
  const [uprightX, uprightY] = pointsByQuarterTurns[state.page.quarterTurns];
  return L.latLng(-uprightY, uprightX);
}

/** Returns the nearest integer point on the page. */
function convertToPagePoint(latLng) {
  const [width, height] = state.page.size;
  const x = latLng.lng;
  const y = -latLng.lat;
  const pointsByQuarterTurns = [[x, y], [y, height - x], [width - x, height - y], [width - y, x]];
  const point = pointsByQuarterTurns[state.page.quarterTurns];
  return point.map((value, axis) => Math.round(Math.max(0, Math.min(state.page.size[axis] - 1, value))));
}

export function convertToBounds([left, top, right, bottom]) {
  return L.latLngBounds(convertToLatLng([left, top]), convertToLatLng([right, bottom]));
}

export function convertToBox(bounds) {
  const [x1, y1] = convertToPagePoint(bounds.getSouthWest());
  const [x2, y2] = convertToPagePoint(bounds.getNorthEast());
  return [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
}

export const getPageBounds = () => convertToBounds([0, 0, ...state.page.size]);
