// The tabs of the sidebar, and the list elements that they share.

import { createElement, findElement, findElements } from "./dom.js";
import { enqueueTask, reportError } from "./state.js";

const tabButtons = findElements("[data-tab]");

/** Shows the section whose id is `tabName`, and dispatches the event "tabshown" on it. */
export function showTab(tabName) {
  for (const button of tabButtons) {
    const isActive = button.dataset.tab === tabName;
    button.ariaPressed = String(isActive);
    findElement(`#${button.dataset.tab}`).hidden = !isActive;
  }
  findElement(`#${tabName}`).dispatchEvent(new Event("tabshown"));
}

export function createListRow(onClick, ...children) {
  return createElement("li", {}, createElement("button", { onclick: () => enqueueTask(onClick) }, ...children));
}

export function createCitation(...fields) {
  return createElement("small", { dir: "auto" }, fields.filter(Boolean).join(", "));
}

/** Appends `rows` to a section's list, or replaces it if `offset` is 0. `loadMore` is null after the last rows. */
export function renderRows(section, rows, offset, loadMore) {
  const list = section.querySelector("ol");
  if (offset === 0) list.replaceChildren();
  list.append(...rows);
  const moreButton = section.querySelector(".load-more");
  moreButton.hidden = !loadMore;
  moreButton.onclick = () => loadMore().catch(reportError);
}

for (const button of tabButtons) button.onclick = () => showTab(button.dataset.tab);
