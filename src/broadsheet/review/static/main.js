// The entry point: binds the commands to buttons and keys, updates the header, and opens the first page.

import { fetchJson } from "./api.js";
import { approveCommand, commands } from "./commands.js";
import { createElement, findElement } from "./dom.js";
import "./issue_list.js";
import { formatKeyCombination, getKeyCombination } from "./keyboard.js";
import { hasUnsavedText } from "./line_editor.js";
import { loadQueue, showNextFlag } from "./queue.js";
import "./search.js";
import { enqueueTask, isBusy, openPage, reportError, saveEdit, state, subscribe } from "./state.js";

const helpDialog = findElement("#help");
const kindSelect = findElement("#kind");
const pageSelect = findElement("#pages");
const buttonsByCommand = new Map();

function isCommandEnabled(command) {
  return Boolean(state.page && (!command.isEnabled || command.isEnabled()));
}

function runCommand(command) {
  enqueueTask(() => isCommandEnabled(command) && command.run());
}

function registerCommand(command) {
  const keys = command.keys.map(formatKeyCombination);
  const description = keys.join(" or ");
  if (keys.length) {
    const cells = [command.label, description].map((text) => createElement("td", {}, text));
    findElement("#help table").append(createElement("tr", {}, ...cells));
  }
  if (command.toolbar) {
    const keyHint = keys[0]?.length === 1 && createElement("kbd", { ariaHidden: "true" }, keys[0]);
    const properties = { title: description, onclick: () => runCommand(command) };
    const button = createElement("button", properties, command.label, keyHint);
    findElement(command.toolbar).append(button);
    buttonsByCommand.set(command, button);
  }
}

function handleKeyDown(event) {
  const { target } = event;
  const keys = getKeyCombination(event);
  if (target.matches("input, select")) {
    if (keys === "Escape" || (keys === "Enter" && target.matches("select"))) {
      event.preventDefault();
      target.blur();
    }
    return;
  }
  const command = commands.find((candidate) => candidate.keys.includes(keys));
  const pressesButton = keys === "Enter" && target.matches("button");
  if (command && !helpDialog.open && !pressesButton) {
    event.preventDefault();
    runCommand(command);
  }
}

function renderHeader() {
  const { page } = state;
  document.title = `${page.name} · Broadsheet review`;
  findElement("#issue-label").textContent = page.issueLabel;
  Object.assign(findElement("#review-state"), { textContent: page.reviewState, className: page.reviewState });
  const pageOptions = page.pages.map(({ number, reviewState }) => {
    const checkMark = reviewState === "approved" ? " ✓" : "";
    return new Option(`Page ${number}${checkMark}`, number, false, number === page.number);
  });
  pageSelect.replaceChildren(...pageOptions);
  if (!kindSelect.length) kindSelect.append(...page.kinds.map((kind) => new Option(kind)));
  const approveLabel = page.reviewState === "approved" ? "Withdraw approval" : "Approve";
  buttonsByCommand.get(approveCommand).firstChild.data = approveLabel;
}

function updateToolbars() {
  for (const [command, button] of buttonsByCommand) button.disabled = !isCommandEnabled(command);
  kindSelect.disabled = !state.selectedId;
  kindSelect.value = state.page.regions[state.selectedId]?.kind ?? "";
}

/** Opens the page in the URL's fragment, or else the first flag, or else the first issue. */
async function openInitialPage() {
  const [issueKey, pageNumber] = location.hash.slice(1).split("/");
  if (/^\w+$/.test(issueKey) && /^\d+$/.test(pageNumber)) {
    await openPage(issueKey, pageNumber).catch(reportError);
    await loadQueue();
  } else if ((await loadQueue()).length) {
    await showNextFlag();
  } else {
    const [issue] = await fetchJson("api/issues");
    if (issue) await openPage(issue.issueKey, issue.firstPageNumber);
  }
}

commands.forEach(registerCommand);
document.addEventListener("keydown", handleKeyDown);
document.addEventListener("click", (event) => {
  // A button that the mouse clicked must not keep the focus, or Enter would press it again.
  if (event.detail) event.target.closest("button")?.blur();
});
for (const select of [kindSelect, pageSelect]) {
  // Only the mouse releases the focus on a change. With the keyboard, it stays until Enter or Esc.
  select.onpointerdown = () => select.addEventListener("change", () => select.blur(), { once: true });
}
kindSelect.onchange = () => {
  const kind = kindSelect.value;
  enqueueTask(() => saveEdit({ do: "classify", region: state.selectedId, kind }));
};
pageSelect.onchange = () => {
  const pageNumber = pageSelect.value;
  enqueueTask(() => openPage(state.page.issueKey, pageNumber));
};
window.onbeforeunload = (event) => {
  if (isBusy() || hasUnsavedText()) event.preventDefault();
};
window.onhashchange = () => enqueueTask(openInitialPage);
subscribe("page", renderHeader);
subscribe("selection", updateToolbars);
subscribe("prompt", updateToolbars);
enqueueTask(openInitialPage);
