// The editor for the text of one line, below the line's image.

import { getPageUrl } from "./api.js";
import { findElement } from "./dom.js";
import { enqueueTask, saveEdit, selectRegion, state, subscribe } from "./state.js";

const LINE_OFFSET_BY_KEY = { Enter: 1, ArrowDown: 1, ArrowUp: -1 };

const editor = findElement("#editor");
const image = findElement("#editor img");
const input = findElement("#editor input");
let editedLine = null; // { regionId, lineIndex, originalText, pageUrl }

export const hasUnsavedText = () => Boolean(editedLine) && input.value !== editedLine.originalText;

/** Opens the editor. For a region without lines, it edits a new line that fills the region. */
export function editLine(regionId, lineIndex) {
  const { regions, scanVersion } = state.page;
  const region = regions[regionId];
  const { box, text = "" } = region.lines[lineIndex] ?? region;
  const pageUrl = getPageUrl(state.page);
  editedLine = { regionId, lineIndex, originalText: text, pageUrl };
  editor.hidden = false;
  image.hidden = !scanVersion;
  if (scanVersion) image.src = `${pageUrl}/line/${box.join("/")}?scan=${scanVersion}`;
  input.value = text;
  input.lang = region.lang;
  state.highlights = [{ regionId, lineIndex, box }];
  selectRegion(regionId, { boxes: [box] });
  input.focus();
}

function closeEditor() {
  editedLine = null;
  input.blur(); // a hidden input would keep receiving keys until the next frame
  editor.hidden = true;
  state.highlights = [];
  selectRegion(state.selectedId, { boxes: [] });
}

/**
 * Saves the line, then moves `lineOffset` lines, or closes the editor if that is 0. `isConfirmed` also saves an
 * unchanged line of low confidence, which clears its flag. If saving fails, the editor keeps the typed text.
 */
async function commitLine(lineOffset, isConfirmed = false) {
  if (!editedLine) return;
  const { regionId, lineIndex, originalText } = editedLine;
  const text = input.value;
  const line = state.page.regions[regionId]?.lines[lineIndex];
  const storedText = line?.text ?? "";
  const isModified = text !== originalText;
  if (isModified && storedText !== originalText) {
    editedLine.originalText = storedText;
    throw new Error(`This line has meanwhile become “${storedText}”. Press Enter to replace that, or Esc to keep it.`);
  }
  if (isModified || (isConfirmed && line?.hasLowConfidence)) {
    await saveEdit({ do: "retype", region: regionId, line: lineIndex, text });
  }
  // Empty text deletes the line, so the following line takes its index.
  const nextIndex = lineOffset > 0 && !text.trim() ? lineIndex : lineIndex + lineOffset;
  if (lineOffset && state.page.regions[regionId]?.lines[nextIndex]) editLine(regionId, nextIndex);
  else closeEditor();
}

input.onkeydown = (event) => {
  const lineOffset = LINE_OFFSET_BY_KEY[event.key];
  if (event.isComposing || !(lineOffset || event.key === "Escape")) return;
  event.preventDefault();
  event.stopPropagation();
  if (lineOffset) enqueueTask(() => commitLine(lineOffset, event.key === "Enter"));
  else closeEditor();
};

input.onblur = (event) => {
  // The editor stays open if the focus moves to another window or to the notice.
  const staysOpen = !document.hasFocus() || event.relatedTarget?.closest("#notice");
  if (editedLine && !staysOpen) enqueueTask(() => commitLine(0));
};

subscribe("page", () => {
  if (editedLine && editedLine.pageUrl !== getPageUrl(state.page)) closeEditor();
});
