// The Leaflet map that shows the page: navigation, the selection, and drawing and resizing with the mouse.
// At zoom 0, one screen pixel is one unit of the page, and each zoom level doubles the scale.

import { convertToBounds, convertToBox, getPageBounds } from "./coordinates.js";
import { findElement, findElements } from "./dom.js";
import { renderBackground, renderMissingScanBanner } from "./page_background.js";
import { renderRegions } from "./region_overlay.js";
import { enqueueTask, resolvePrompt, saveEdit, state, subscribe } from "./state.js";

const READABLE_ZOOM_LEVELS = 1.7; // above the zoom that fits the page
const OVERVIEW_ZOOM_LEVELS = 0.7; // above the zoom that fits the page
const ZOOM_RANGE = { minZoom: -8, maxZoom: 2 };
const MAX_SPARSE_PAGE_REGIONS = 40;
const EDGE_STEPS_PER_PAGE = 200;
const MIN_EDGE_STEP_UNITS = 8;
const HIGHLIGHT_STYLE = { color: "#e6b800", weight: 2, fillOpacity: 0.35, interactive: false, className: "highlight" };
const RESIZE_OUTLINE_STYLE = { color: "#111", weight: 1, dashArray: "4", fill: false, interactive: false };
const DRAW_OUTLINE_STYLE = { color: "#111", weight: 2, interactive: false };

const viewerElement = findElement("#viewer");
const map = L.map(viewerElement, {
  ...ZOOM_RANGE,
  crs: L.CRS.Simple,
  zoomSnap: 0,
  wheelPxPerZoomLevel: 70,
  keyboard: false,
  boxZoom: false,
  doubleClickZoom: false,
  attributionControl: false,
  fadeAnimation: false,
  zoomAnimation: false,
});
const backgroundLayers = L.layerGroup().addTo(map);
const regionLayers = L.layerGroup().addTo(map);
const selectionLayers = L.layerGroup().addTo(map);

const getPageZoom = () => map.getBoundsZoom(getPageBounds());

export const fitPage = () => map.fitBounds(getPageBounds(), { animate: false, padding: [8, 8] });
export const zoomBy = (steps) => map.setZoom(map.getZoom() + steps / 2);
export const getCenterBox = () => convertToBox(map.getBounds().pad(-0.35));

/** Moves each edge of `box` by a number of steps to the right or down. Edges are named as they appear on screen. */
export function moveBoxEdges(box, { left = 0, top = 0, right = 0, bottom = 0 }) {
  const bounds = convertToBounds(box);
  const step = Math.max(MIN_EDGE_STEP_UNITS, Math.max(...state.page.size) / EDGE_STEPS_PER_PAGE);
  const southWest = [bounds.getSouth() - bottom * step, bounds.getWest() + left * step];
  const northEast = [bounds.getNorth() - top * step, bounds.getEast() + right * step];
  return convertToBox(L.latLngBounds(southWest, northEast));
}

function drawResizeHandles(regionId) {
  const bounds = convertToBounds(state.page.regions[regionId].box);
  const corners = [bounds.getNorthWest(), bounds.getNorthEast(), bounds.getSouthEast(), bounds.getSouthWest()];
  const outline = L.rectangle(bounds, RESIZE_OUTLINE_STYLE);
  for (const [index, corner] of corners.entries()) {
    const oppositeCorner = corners[(index + 2) % corners.length];
    const icon = L.divIcon({ className: "handle", iconSize: [11, 11] });
    const handle = L.marker(corner, { icon, draggable: true, keyboard: false, zIndexOffset: 5000 });
    const getDraggedBounds = () => L.latLngBounds(handle.getLatLng(), oppositeCorner);
    const saveResize = () => saveEdit({ do: "resize", region: regionId, box: convertToBox(getDraggedBounds()) });
    handle.on("drag", () => outline.setBounds(getDraggedBounds()).addTo(selectionLayers));
    handle.on("dragend", () => enqueueTask(() => saveResize().finally(renderSelection)));
    handle.addTo(selectionLayers);
  }
}

function revealBoxes(boxes, zoom) {
  const bounds = boxes.map(convertToBounds).reduce((union, other) => union.extend(other));
  if (zoom) {
    const maxZoom = Math.min(0, getPageZoom() + READABLE_ZOOM_LEVELS);
    map.fitBounds(bounds, { padding: [50, 50], maxZoom, animate: false });
  } else if (!map.getBounds().intersects(bounds.pad(-0.3))) {
    map.panTo(bounds.getCenter(), { animate: false });
  }
}

function renderSelection({ boxes = [], zoom = false } = {}) {
  selectionLayers.clearLayers();
  for (const outline of findElements("#viewer path[data-region]")) {
    outline.classList.toggle("selected", outline.dataset.region === state.selectedId);
  }
  for (const { regionId, box } of state.highlights) {
    if (state.page.regions[regionId]) L.rectangle(convertToBounds(box), HIGHLIGHT_STYLE).addTo(selectionLayers);
  }
  if (state.selectedId && !state.prompt) drawResizeHandles(state.selectedId);
  if (boxes.length) revealBoxes(boxes, zoom);
}

function startDrawingBox({ latlng: start, originalEvent }) {
  if (!state.prompt?.expectsBox) return;
  originalEvent.preventDefault();
  const outline = L.rectangle([start, start], DRAW_OUTLINE_STYLE).addTo(selectionLayers);
  const updateOutline = (event) => outline.setBounds([start, map.mouseEventToLatLng(event)]);
  function finishDrawing() {
    document.removeEventListener("mousemove", updateOutline);
    enqueueTask(() => state.prompt && resolvePrompt(convertToBox(outline.getBounds())));
  }
  document.addEventListener("mousemove", updateOutline);
  document.addEventListener("mouseup", finishDrawing, { once: true });
}

function renderPage(isDifferentPage) {
  renderMissingScanBanner(); // before the page is fitted, because it changes the viewer's height
  if (isDifferentPage) {
    for (const layerGroup of [backgroundLayers, regionLayers, selectionLayers]) layerGroup.clearLayers();
    map.invalidateSize();
    fitPage();
  }
  renderBackground(backgroundLayers, ZOOM_RANGE, isDifferentPage);
  renderRegions(regionLayers);
}

/** In the overview of a dense page, only the first region of each article shows its number. */
function updateNumberVisibility() {
  const isDense = Object.keys(state.page.regions).length > MAX_SPARSE_PAGE_REGIONS;
  viewerElement.classList.toggle("overview", isDense && map.getZoom() < getPageZoom() + OVERVIEW_ZOOM_LEVELS);
}

function updatePromptMode() {
  viewerElement.classList.toggle("prompting", Boolean(state.prompt));
  if (state.prompt?.expectsBox) map.dragging.disable();
  else map.dragging.enable();
  renderSelection();
}

map.on("mousedown", startDrawingBox);
map.on("zoomend", updateNumberVisibility);
subscribe("page", renderPage);
subscribe("selection", renderSelection);
subscribe("prompt", updatePromptMode);
new ResizeObserver(() => state.page && map.invalidateSize({ pan: false })).observe(viewerElement);
