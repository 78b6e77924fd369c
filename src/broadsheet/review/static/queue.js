// The sidebar's review queue: the open flags, in descending order of weight.

import { fetchJson } from "./api.js";
import { createElement, findElement, formatCount, showNotice } from "./dom.js";
import { createCitation, createListRow, showTab } from "./sidebar.js";
import { openPage, reportError, selectRegion, state, subscribe } from "./state.js";

const form = findElement("#queue form");
const visitedFlagIds = new Set();
let flags = [];
let latestRequestId = 0;

const getFlagId = (flag) => flag && `${flag.issueKey}/${flag.pageNumber}/${flag.name}`;

/** Returns the highlight of a line, or of the entire region if it has no such line. */
function createHighlight(regionId, lineIndex) {
  const region = state.page.regions[regionId];
  return { regionId, lineIndex, box: (region.lines[lineIndex] ?? region).box };
}

async function showFlag(flag) {
  visitedFlagIds.add(getFlagId(flag));
  await openPage(flag.issueKey, flag.pageNumber);
  const { regions } = state.page;
  const regionIds = flag.regionIds.filter((regionId) => regions[regionId]);
  const highlights = regionIds.map((regionId, index) => {
    const isBeforeJoin = flag.kind === "join" && index === 0;
    return createHighlight(regionId, isBeforeJoin ? regions[regionId].lines.length - 1 : (flag.lineIndex ?? 0));
  });
  const hasFlaggedLine = Boolean(regions[regionIds[0]]?.lines[flag.lineIndex]);
  state.currentFlag = flag;
  state.highlights = flag.kind === "join" || hasFlaggedLine ? highlights : [];
  const boxes = flag.box ? [flag.box] : highlights.map(({ box }) => box);
  selectRegion(flag.regionIds.at(-1), { boxes, zoom: true });
  renderQueue();
}

function createFlagRow(flag) {
  const reason = createElement("span", {}, flag.reason);
  const row = createListRow(() => showFlag(flag), reason, createCitation(flag.issueLabel, `page ${flag.pageNumber}`));
  row.firstChild.classList.toggle("current", getFlagId(flag) === getFlagId(state.currentFlag));
  return row;
}

function renderQueue() {
  findElement("#queue ol").replaceChildren(...flags.map(createFlagRow));
  findElement("#queue .current")?.scrollIntoView({ block: "nearest" });
}

function getPageFlags(page, kind) {
  const matching = page.flags.filter((flag) => !kind || flag.kind === kind);
  return matching.map((flag) => ({ ...flag, issueKey: page.issueKey }));
}

/** Fetches and renders the flags that pass the form's filters, and returns them. */
export async function loadQueue() {
  latestRequestId += 1;
  const requestId = latestRequestId;
  const kind = form.kind.value;
  const { page } = state;
  const queue = await fetchJson(`api/queue?kind=${kind}`);
  if (requestId !== latestRequestId) return flags;
  const isPageOnly = form.pageOnly.checked && page;
  flags = isPageOnly ? getPageFlags(page, kind) : queue.flags;
  findElement("#queue .summary").textContent = [
    `${formatCount(isPageOnly ? flags.length : queue.flagCount, "doubt")}, worst first.`,
    `${queue.approvedCount} of ${formatCount(queue.pageCount, "page")} approved.`,
    ...queue.errors.map((error) => `Left out: ${error}`),
  ].join(" ");
  renderQueue();
  return flags;
}

/** Shows the first flag that has not been visited, and starts over once all have been. */
export async function showNextFlag() {
  await loadQueue();
  const isVisited = (flag) => visitedFlagIds.has(getFlagId(flag));
  if (flags.every(isVisited)) visitedFlagIds.clear();
  const nextFlag = flags.find((flag) => !isVisited(flag));
  showTab("queue");
  if (nextFlag) await showFlag(nextFlag);
  else showNotice("No doubts are left.");
}

const reloadQueue = () => loadQueue().catch(reportError);

form.onchange = ({ target }) => {
  target.blur();
  reloadQueue();
};
subscribe("saved", reloadQueue);
subscribe("page", (isDifferentPage) => {
  if (isDifferentPage && form.pageOnly.checked) reloadQueue();
});
