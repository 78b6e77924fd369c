// The panel that shows the page's articles as text, and reorders regions by drag and drop.

import { createElement, findElement, findElements, getPartColor } from "./dom.js";
import { editLine } from "./line_editor.js";
import { moveRegionNextTo } from "./reordering.js";
import {
  enqueueTask, getOrderedIds, handleRegionClick, hasFlaggedJoinBefore, openPage, selectRegion, state, subscribe,
} from "./state.js";

const panel = findElement("#text-panel");
let draggedId = null;

export async function followLink(link) {
  await openPage(state.page.issueKey, link.pageNumber);
  selectRegion(link.regionId, { zoom: true });
}

function createLinkButton(link, labelPrefix) {
  if (!link) return null;
  const properties = { className: "link", title: link.evidence, onclick: () => enqueueTask(() => followLink(link)) };
  return createElement("button", properties, `${labelPrefix} page ${link.pageNumber}`);
}

function enableDragAndDrop(block, regionId) {
  const isInLowerHalf = (event) => event.clientY > block.getBoundingClientRect().top + block.offsetHeight / 2;
  block.draggable = true;
  block.ondragstart = () => {
    draggedId = regionId;
  };
  block.ondragend = () => {
    draggedId = null;
  };
  block.ondragleave = () => block.classList.remove("drop-before", "drop-after");
  block.ondragover = (event) => {
    if (!draggedId || draggedId === regionId) return;
    event.preventDefault();
    block.classList.toggle("drop-after", isInLowerHalf(event));
    block.classList.toggle("drop-before", !isInLowerHalf(event));
  };
  block.ondrop = (event) => {
    event.preventDefault();
    const movedId = draggedId;
    const isAfter = isInLowerHalf(event);
    enqueueTask(() => moveRegionNextTo(movedId, regionId, isAfter));
  };
}

function createRegionBlock(regionId, orderNumber) {
  const { kind, lang, lines } = state.page.regions[regionId];
  const lineElements = lines.map((line, lineIndex) => {
    const className = line.hasLowConfidence ? "line low-confidence" : "line";
    const ondblclick = () => enqueueTask(() => editLine(regionId, lineIndex));
    return createElement("div", { className, dir: "auto", ondblclick }, line.text);
  });
  const numberLabel = createElement("small", {}, String(orderNumber));
  const kindLabel = kind !== "paragraph" || !lines.length ? createElement("i", {}, kind) : null;
  const properties = { className: `region ${kind}`, lang, onclick: () => handleRegionClick(regionId) };
  const block = createElement("div", properties, numberLabel, kindLabel, ...lineElements);
  block.dataset.region = regionId;
  enableDragAndDrop(block, regionId);
  return block;
}

function createArticleCard(part, orderNumbers) {
  const blocks = [];
  for (const [index, regionId] of part.regionIds.entries()) {
    if (index > 0 && hasFlaggedJoinBefore(regionId)) {
      blocks.push(createElement("div", { className: "join" }, `${Math.round(100 * part.joins[index - 1])}% sure`));
    }
    blocks.push(createRegionBlock(regionId, orderNumbers.get(regionId)));
  }
  const card = createElement(
    "article",
    {},
    createElement("h2", {}, part.role),
    createLinkButton(part.incomingLink, "Continued from"),
    ...blocks,
    createLinkButton(part.outgoingLink, "Continued on"),
  );
  card.style.setProperty("--color", getPartColor(part));
  return card;
}

function renderArticles(isDifferentPage) {
  const orderNumbers = new Map(getOrderedIds().map((regionId, index) => [regionId, index + 1]));
  panel.replaceChildren(...state.page.parts.map((part) => createArticleCard(part, orderNumbers)));
  if (isDifferentPage) panel.scrollTop = 0;
}

function renderSelection({ zoom }) {
  const blocksById = new Map(findElements("#text-panel .region").map((block) => [block.dataset.region, block]));
  for (const [regionId, block] of blocksById) block.classList.toggle("selected", regionId === state.selectedId);
  for (const line of findElements(".line.highlighted")) line.classList.remove("highlighted");
  for (const { regionId, lineIndex } of state.highlights) {
    blocksById.get(regionId)?.querySelectorAll(".line")[lineIndex]?.classList.add("highlighted");
  }
  const selectedBlock = blocksById.get(state.selectedId);
  if (!selectedBlock) return;
  if (zoom) {
    // Centering shows the lines on both sides of a join.
    (selectedBlock.querySelector(".highlighted") ?? selectedBlock.firstChild).scrollIntoView({ block: "center" });
  } else if (!selectedBlock.matches(":hover")) {
    selectedBlock.scrollIntoView({ block: "nearest" });
  }
}

subscribe("page", renderArticles);
subscribe("selection", renderSelection);
