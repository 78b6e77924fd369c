// The bottom layer of the viewer: the tiles of the scan, or the page's text on a blank page if there is no scan.

import { fetchJson, getPageUrl } from "./api.js";
import { convertToBounds, getPageBounds } from "./coordinates.js";
import { findElement } from "./dom.js";
import { reportError, state } from "./state.js";

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const FONT_SIZE_LINE_HEIGHTS = 0.85;
const MIN_CHARACTER_WIDTH_EMS = 0.3; // the font shrinks rather than being compressed further
const MAX_CHARACTER_WIDTH_EMS = 0.9; // a short text in a wide box is not stretched further

const viewerElement = findElement("#viewer");
const missingScanBanner = findElement("#missing-scan");
let renderedScanKey = "";

function createTileLayer(page, zoomRange) {
  // A tile has two image pixels per screen pixel, which keeps small type sharp.
  const layer = L.tileLayer(`${getPageUrl(page)}/tiles/{level}/{x}/{y}?scan=${page.scanVersion}`, {
    ...zoomRange,
    level: ({ z }) => -z - 1,
    maxNativeZoom: -1,
    bounds: getPageBounds(),
    noWrap: true,
  });
  layer.once("load", () => {
    viewerElement.dataset.loadedPage = page.name;
  });
  // An <img> does not expose the server's error message, so the tile is requested again.
  layer.once("tileerror", ({ tile }) => fetchJson(tile.src).catch(reportError));
  // Images load only after the regions and text are rendered. This makes the server decode the scan meanwhile.
  layer.once("tileloadstart", ({ tile }) => tile.src && fetch(tile.src).catch(() => {}));
  return layer;
}

function createSvgElement(tag, attributes) {
  const element = document.createElementNS(SVG_NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** Returns an SVG text element that is fitted to the line's box. */
function createLineText({ text, box }) {
  const bounds = convertToBounds(box);
  const width = bounds.getEast() - bounds.getWest();
  const height = bounds.getNorth() - bounds.getSouth();
  const fontSize = Math.min(FONT_SIZE_LINE_HEIGHTS * height, width / (MIN_CHARACTER_WIDTH_EMS * text.length));
  const center = bounds.getCenter();
  const element = createSvgElement("text", {
    x: center.lng,
    y: -center.lat,
    "font-size": fontSize,
    textLength: Math.min(width, MAX_CHARACTER_WIDTH_EMS * fontSize * text.length),
    lengthAdjust: "spacingAndGlyphs",
  });
  element.textContent = text;
  return element;
}

function createTextLayer(page) {
  const bounds = getPageBounds();
  const svg = createSvgElement("svg", { viewBox: `0 0 ${bounds.getEast()} ${-bounds.getSouth()}` });
  const lines = Object.values(page.regions).flatMap((region) => region.lines);
  svg.append(...lines.filter((line) => line.text).map(createLineText));
  return L.svgOverlay(svg, bounds, { pane: "tilePane", className: "blank-page" });
}

export function renderMissingScanBanner() {
  const { page } = state;
  missingScanBanner.hidden = Boolean(page.error || page.scanVersion);
  missingScanBanner.querySelector("small").textContent = page.missingScanReason;
}

/** Updates `layerGroup` for the open page. Tiles are kept across edits, and the text is redrawn after each one. */
export function renderBackground(layerGroup, zoomRange, isDifferentPage) {
  const { page } = state;
  const scanKey = `${page.scanVersion} ${page.size}`;
  if (page.scanVersion && !isDifferentPage && scanKey === renderedScanKey) return;
  renderedScanKey = scanKey;
  layerGroup.clearLayers();
  delete viewerElement.dataset.loadedPage;
  if (!page.error) layerGroup.addLayer(page.scanVersion ? createTileLayer(page, zoomRange) : createTextLayer(page));
}
