// The commands that keys and buttons run. Each has a `label`, `keys` and a `run` function. It may also have a
// `toolbar`, the selector of its button's parent, and an `isEnabled` predicate.

import { findElement } from "./dom.js";
import { editLine } from "./line_editor.js";
import { showNextFlag } from "./queue.js";
import { mergeWithPreviousArticle, moveArticle, moveRegion, setNextRegion, splitArticle } from "./reordering.js";
import { showTab } from "./sidebar.js";
import {
  cancelPrompt, findSelectedPart, getOrderedIds, openPage, promptForBox, promptForRegion, resolvePrompt, saveEdit,
  selectRegion, state,
} from "./state.js";
import { followLink } from "./text_panel.js";
import { fitPage, getCenterBox, moveBoxEdges, zoomBy } from "./viewer.js";

const REGION_TOOLBAR = "#region-toolbar";
const PAGE_TOOLBAR = "#page-toolbar";
const EDGE_KEYS = [
  { key: "ArrowLeft", startEdge: "left", endEdge: "right", steps: -1 },
  { key: "ArrowRight", startEdge: "left", endEdge: "right", steps: 1 },
  { key: "ArrowUp", startEdge: "top", endEdge: "bottom", steps: -1 },
  { key: "ArrowDown", startEdge: "top", endEdge: "bottom", steps: 1 },
];

const hasSelection = () => Boolean(state.selectedId);
const findCurrentFlag = () => state.page.flags.find((flag) => flag.name === state.currentFlag?.name);
const findSelectedLink = () => findSelectedPart()?.outgoingLink ?? findSelectedPart()?.incomingLink;

function moveSelection(offset) {
  const regionIds = getOrderedIds();
  const index = regionIds.indexOf(state.selectedId) + offset;
  selectRegion(regionIds[Math.max(0, Math.min(regionIds.length - 1, index))]);
}

async function openAdjacentPage(offset) {
  const { pages, number, issueKey } = state.page;
  const adjacentPage = pages[pages.findIndex((page) => page.number === number) + offset];
  if (adjacentPage) await openPage(issueKey, adjacentPage.number);
}

function promptForLinkTarget(regionId) {
  const sourcePage = state.page;
  const message = "Turn to the page where the article goes on, and click it there, or select it and press Enter.";
  promptForRegion(message, async (targetId) => {
    await saveEdit({ do: "link", region: regionId, target: targetId }, sourcePage);
    selectRegion(regionId);
  });
}

function promptForNewRegion() {
  const message = "Drag a box on the page. Enter takes the unread ink that is shown, or else the middle of the view.";
  promptForBox(message, async (box) => {
    const previousIds = new Set(getOrderedIds());
    await saveEdit({ do: "draw", box });
    selectRegion(getOrderedIds().find((regionId) => !previousIds.has(regionId)));
  });
}

function promptForNextRegion(regionId) {
  const pageName = state.page.name;
  promptForRegion("Click the region that follows this one, or select it and press Enter.", (nextId) => {
    if (state.page.name !== pageName) throw new Error("That region is on another page: use Link.");
    return setNextRegion(regionId, nextId);
  });
}

/** Resolves the open prompt, or else opens the line editor on the selected region. */
async function handleEnter() {
  if (state.prompt?.expectsBox) {
    await resolvePrompt(findCurrentFlag()?.box ?? getCenterBox());
  } else if (state.prompt && hasSelection()) {
    await resolvePrompt(state.selectedId);
  } else if (hasSelection()) {
    const highlight = state.highlights.find(({ regionId }) => regionId === state.selectedId);
    editLine(state.selectedId, highlight?.lineIndex ?? 0);
  }
}

async function deleteRegion(regionId) {
  const regionIds = getOrderedIds();
  const index = regionIds.indexOf(regionId);
  await saveEdit({ do: "delete", region: regionId });
  selectRegion(regionIds[index + 1] ?? regionIds[index - 1], { boxes: [] });
}

async function settleCurrentFlag() {
  await saveEdit({ do: "settle", flag: state.currentFlag.name });
  await showNextFlag();
}

async function resetPage() {
  if (confirm("Drop all corrections of this page? Undo brings them back.")) await saveEdit({ do: "reset" });
}

/** Returns a toolbar command that calls `run` with the id of the selected region. */
function createRegionCommand(label, keys, run, isEnabled = hasSelection) {
  return { label, keys, toolbar: REGION_TOOLBAR, isEnabled, run: () => run(state.selectedId) };
}

function createResizeCommand(keys, edge, steps) {
  function run() {
    const box = moveBoxEdges(state.page.regions[state.selectedId].box, { [edge]: steps });
    return saveEdit({ do: "resize", region: state.selectedId, box });
  }
  return { label: `Move the ${edge} edge`, keys, isEnabled: hasSelection, run };
}

function createPageCommand(label, keys, run, isEnabled) {
  return { label, keys, toolbar: PAGE_TOOLBAR, isEnabled, run };
}

const toggleApproval = () => saveEdit({ do: "approve", approved: state.page.reviewState !== "approved" });
const unlinkArticle = (regionId) => saveEdit({ do: "unlink", region: regionId });

export const approveCommand = createPageCommand("Approve", ["A"], toggleApproval);

export const commands = [
  { label: "Next doubt", keys: ["N"], toolbar: REGION_TOOLBAR, run: showNextFlag },
  { label: "Looks right", keys: ["O"], toolbar: REGION_TOOLBAR, isEnabled: findCurrentFlag, run: settleCurrentFlag },
  createRegionCommand("Earlier", ["Alt+ArrowUp"], (regionId) => moveRegion(regionId, -1)),
  createRegionCommand("Later", ["Alt+ArrowDown"], (regionId) => moveRegion(regionId, 1)),
  createRegionCommand("Then read…", ["T"], promptForNextRegion),
  createRegionCommand("Split", ["S"], splitArticle),
  createRegionCommand("Merge", ["M"], mergeWithPreviousArticle),
  createRegionCommand("Article earlier", ["Alt+Shift+ArrowUp"], (regionId) => moveArticle(regionId, -1)),
  createRegionCommand("Article later", ["Alt+Shift+ArrowDown"], (regionId) => moveArticle(regionId, 1)),
  createRegionCommand("Link…", ["L"], promptForLinkTarget, () => hasSelection() && state.page.pages.length > 1),
  createRegionCommand("Unlink", ["U"], unlinkArticle, () => findSelectedPart()?.outgoingLink),
  { label: "Draw…", keys: ["D"], toolbar: REGION_TOOLBAR, run: promptForNewRegion },
  createRegionCommand("Read again", ["R"], (regionId) => saveEdit({ do: "reread", region: regionId })),
  createRegionCommand("Delete", ["Delete", "Backspace"], deleteRegion),
  createRegionCommand("Correct text", ["Enter"], handleEnter, () => hasSelection() || state.prompt),

  createPageCommand("Undo", ["Ctrl+Z"], () => saveEdit({ do: "undo" }), () => state.page.canUndo),
  createPageCommand("Redo", ["Ctrl+Y", "Ctrl+Shift+Z"], () => saveEdit({ do: "redo" }), () => state.page.canRedo),
  createPageCommand("Reset", [], resetPage, () => state.page.reviewState),
  approveCommand,
  createPageCommand("Keys", ["?"], () => findElement("#help").showModal()),

  { label: "Next region", keys: ["ArrowDown", "J"], run: () => moveSelection(1) },
  { label: "Previous region", keys: ["ArrowUp", "K"], run: () => moveSelection(-1) },
  { label: "Next page", keys: ["PageDown"], run: () => openAdjacentPage(1) },
  { label: "Previous page", keys: ["PageUp"], run: () => openAdjacentPage(-1) },
  { label: "Follow the jump", keys: ["G"], isEnabled: findSelectedLink, run: () => followLink(findSelectedLink()) },
  { label: "Choose the class", keys: ["C"], isEnabled: hasSelection, run: () => findElement("#kind").focus() },
  ...EDGE_KEYS.flatMap(({ key, startEdge, endEdge, steps }) => [
    createResizeCommand([`Shift+${key}`], endEdge, steps),
    createResizeCommand([`Ctrl+Shift+${key}`], startEdge, steps),
  ]),
  { label: "Zoom in", keys: ["+", "="], run: () => zoomBy(1) },
  { label: "Zoom out", keys: ["-"], run: () => zoomBy(-1) },
  { label: "Whole page", keys: ["0"], run: fitPage },
  { label: "Search", keys: ["/"], run: () => showTab("search") },
  { label: "Cancel", keys: ["Escape"], run: cancelPrompt },
];
