// The viewer's layer with the regions, their numbers, the reading path and the flagged boxes.

import { convertToBounds, convertToLatLng } from "./coordinates.js";
import { createElement, getPartColor } from "./dom.js";
import { handleRegionClick, hasFlaggedJoinBefore, state } from "./state.js";

const FLAG_COLOR = "#e01b0c";
const FLAGGED_JOIN_STYLE = { color: FLAG_COLOR, weight: 2.5, dashArray: "6 5" };
const FLAGGED_BOX_STYLE = { color: FLAG_COLOR, weight: 2, dashArray: "3 3", fill: false, interactive: false };

const computeArea = ([left, top, right, bottom]) => (right - left) * (bottom - top);
const getRegionCenter = (regionId) => convertToBounds(state.page.regions[regionId].box).getCenter();

function drawOutlines(layerGroup, regions) {
  // Small regions are drawn last, so that they are on top and can be clicked.
  for (const { id, part, polygon } of regions.toSorted((a, b) => computeArea(b.box) - computeArea(a.box))) {
    const style = { color: getPartColor(part), weight: 1.2, fillOpacity: 0.12 };
    const outline = L.polygon(polygon.map(convertToLatLng), style).addTo(layerGroup);
    outline.getElement().dataset.region = id;
    outline.on("click", () => {
      if (!state.prompt?.expectsBox) handleRegionClick(id);
    });
  }
}

function drawReadingPath(layerGroup, part) {
  const defaultStyle = { color: getPartColor(part), weight: 1.5, opacity: 0.6 };
  for (const [previousIndex, regionId] of part.regionIds.slice(1).entries()) {
    const style = hasFlaggedJoinBefore(regionId) ? FLAGGED_JOIN_STYLE : defaultStyle;
    const points = [part.regionIds[previousIndex], regionId].map(getRegionCenter);
    L.polyline(points, { ...style, interactive: false, className: "reading-path" }).addTo(layerGroup);
  }
}

function drawOrderNumbers(layerGroup, regions) {
  for (const [index, { id, part, box }] of regions.entries()) {
    const className = id === part.regionIds[0] ? "order-number article-start" : "order-number";
    const label = createElement("div", { className }, String(index + 1));
    label.style.background = getPartColor(part);
    const icon = L.divIcon({ html: label, className: "", iconSize: [22, 15], iconAnchor: [18, 8] });
    L.marker(convertToBounds(box).getNorthWest(), { icon, interactive: false, keyboard: false }).addTo(layerGroup);
  }
}

export function renderRegions(layerGroup) {
  const { parts, regions, flags } = state.page;
  const orderedRegions = parts.flatMap((part) => part.regionIds.map((id) => ({ id, part, ...regions[id] })));
  layerGroup.clearLayers();
  drawOutlines(layerGroup, orderedRegions);
  for (const part of parts) drawReadingPath(layerGroup, part);
  drawOrderNumbers(layerGroup, orderedRegions);
  for (const { box } of flags) {
    if (box) L.rectangle(convertToBounds(box), FLAGGED_BOX_STYLE).addTo(layerGroup);
  }
}
