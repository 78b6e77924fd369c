// The application state, the actions that change it, and the events that announce a change:
//   "page"       state.page was replaced; the detail says whether it is a different page
//   "selection"  the selection or the highlights changed; the detail is { boxes, zoom }, as for selectRegion
//   "prompt"     a prompt began or ended
//   "saved"      an edit was saved

import { HTTP_CONFLICT, fetchJson, getPageUrl } from "./api.js";
import { findElement, hideNotice, showNotice } from "./dom.js";

export const state = {
  page: null,
  selectedId: null,
  currentFlag: null,
  highlights: [], // of { regionId, lineIndex, box }
  prompt: null, // { onResult, expectsBox } while the user is asked for a region or a box
};

const events = new EventTarget();
let lastTask = Promise.resolve();
let pendingTaskCount = 0;

export const subscribe = (name, listener) => events.addEventListener(name, (event) => listener(event.detail));
const emitEvent = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

export const getOrderedIds = () => state.page.parts.flatMap((part) => part.regionIds);
export const findSelectedPart = () => state.page?.parts.find((part) => part.regionIds.includes(state.selectedId));
export const isBusy = () => pendingTaskCount > 0;

export function hasFlaggedJoinBefore(regionId) {
  return state.page.flags.some((flag) => flag.kind === "join" && flag.regionIds[1] === regionId);
}

/** Runs `task` after all earlier ones, so that each of several quick keystrokes acts on the result of the last. */
export function enqueueTask(task) {
  pendingTaskCount += 1;
  document.body.ariaBusy = "true";
  lastTask = lastTask.then(task).catch(reportError).finally(() => {
    pendingTaskCount -= 1;
    document.body.ariaBusy = String(isBusy());
  });
  return lastTask;
}

export function reportError(error) {
  const options = { isError: true };
  if (error.status === HTTP_CONFLICT) {
    options.buttonLabel = "Show the newer page";
    options.onClick = () => enqueueTask(() => openPage(state.page.issueKey, state.page.number));
  }
  showNotice(error.message, options);
}

function setPage(page) {
  const isDifferentPage = page.issueKey !== state.page?.issueKey || page.number !== state.page?.number;
  state.page = page;
  if (isDifferentPage) {
    Object.assign(state, { selectedId: null, currentFlag: null, highlights: [] });
    history.replaceState(null, "", `#${page.issueKey}/${page.number}`);
  }
  if (!page.regions[state.selectedId]) state.selectedId = null;
  emitEvent("page", isDifferentPage);
  emitEvent("selection", {});
}

export async function openPage(issueKey, number) {
  const page = await fetchJson(getPageUrl({ issueKey, number }));
  if (!state.prompt) showNotice(page.error, { isError: true });
  setPage(page);
}

/** Applies `edit` to `page`, which differs from the open page only for a link that began on another one. */
export async function saveEdit(edit, page = state.page) {
  const status = findElement("#save-status");
  status.textContent = "Saving…";
  try {
    setPage(await fetchJson(getPageUrl(page), { version: page.version, edit }));
  } catch (error) {
    status.textContent = "Not saved";
    throw error;
  }
  status.textContent = "Saved";
  hideNotice();
  emitEvent("saved");
}

/** Pans the viewer to `boxes`, by default the region's own. With `zoom`, it also zooms to fit them. */
export function selectRegion(regionId, { boxes, zoom = false } = {}) {
  const region = state.page.regions[regionId];
  state.selectedId = region ? regionId : null;
  emitEvent("selection", { boxes: boxes ?? (region ? [region.box] : []), zoom });
}

function setPrompt(message, prompt) {
  state.prompt = prompt;
  showNotice(message, { buttonLabel: "Cancel", onClick: cancelPrompt });
  emitEvent("prompt");
}

export const promptForRegion = (message, onResult) => setPrompt(message, { onResult, expectsBox: false });
export const promptForBox = (message, onResult) => setPrompt(message, { onResult, expectsBox: true });
export const cancelPrompt = () => setPrompt("", null);

export function resolvePrompt(result) {
  const { onResult } = state.prompt;
  cancelPrompt();
  return onResult(result);
}

export function handleRegionClick(regionId) {
  enqueueTask(() => (state.prompt && !state.prompt.expectsBox ? resolvePrompt(regionId) : selectRegion(regionId)));
}
