// Edits of the open page's reading order. `parts` is a list of articles, each a list of region ids.
// An `offset` is -1 for earlier and 1 for later.

import { saveEdit, state } from "./state.js";

/** Returns a copy of the order for the caller to modify, and the position of `regionId` in it. */
function copyOrder(regionId) {
  const parts = state.page.parts.map((part) => [...part.regionIds]);
  const partIndex = parts.findIndex((part) => part.includes(regionId));
  const part = parts[partIndex];
  return { parts, partIndex, part, regionIndex: part.indexOf(regionId) };
}

const saveOrder = (parts) => saveEdit({ do: "arrange", parts: parts.filter((part) => part.length) });

function createBoundaryError(noun, offset) {
  return new Error(`This ${noun} is the ${offset < 0 ? "first" : "last"} of the page.`);
}

/** At the start or end of its article, the region moves into the adjacent article. */
export function moveRegion(regionId, offset) {
  const { parts, partIndex, part, regionIndex } = copyOrder(regionId);
  const staysInPart = Boolean(part[regionIndex + offset]);
  const adjacentPart = parts[partIndex + offset];
  if (!staysInPart && !adjacentPart) throw createBoundaryError("region", offset);
  part.splice(regionIndex, 1);
  if (staysInPart) part.splice(regionIndex + offset, 0, regionId);
  else if (offset < 0) adjacentPart.push(regionId);
  else adjacentPart.unshift(regionId);
  return saveOrder(parts);
}

export function moveArticle(regionId, offset) {
  const { parts, partIndex, part } = copyOrder(regionId);
  if (!parts[partIndex + offset]) throw createBoundaryError("article", offset);
  parts.splice(partIndex, 1);
  parts.splice(partIndex + offset, 0, part);
  return saveOrder(parts);
}

export function moveRegionNextTo(regionId, targetId, isAfter) {
  const { parts, part, regionIndex } = copyOrder(regionId);
  part.splice(regionIndex, 1);
  const targetPart = parts.find((candidate) => candidate.includes(targetId));
  const targetIndex = targetPart.indexOf(targetId);
  targetPart.splice(isAfter ? targetIndex + 1 : targetIndex, 0, regionId);
  return saveOrder(parts);
}

/** Starts a new article at `regionId`. */
export function splitArticle(regionId) {
  const { parts, partIndex, part, regionIndex } = copyOrder(regionId);
  if (regionIndex === 0) throw new Error("An article starts here already.");
  parts.splice(partIndex + 1, 0, part.splice(regionIndex));
  return saveOrder(parts);
}

export function mergeWithPreviousArticle(regionId) {
  const { parts, partIndex, part } = copyOrder(regionId);
  if (partIndex === 0) throw new Error("No article comes before this one.");
  parts[partIndex - 1].push(...part.splice(0));
  return saveOrder(parts);
}

/**
 * Makes `nextId` follow `regionId`, along with the rest of its article unless it precedes `regionId` in that article.
 * If it comes from another article, the regions that followed `regionId` become an article of their own.
 */
export function setNextRegion(regionId, nextId) {
  if (nextId === regionId || !state.page.regions[nextId]) throw new Error("Choose another region of this page.");
  const { parts, partIndex, part, regionIndex } = copyOrder(regionId);
  const nextPart = parts.find((candidate) => candidate.includes(nextId));
  const nextIndex = nextPart.indexOf(nextId);
  const isSamePart = nextPart === part;
  const movedIds = nextPart.splice(nextIndex, isSamePart && nextIndex < regionIndex ? 1 : Infinity);
  const displacedIds = part.splice(part.indexOf(regionId) + 1, Infinity, ...movedIds);
  if (isSamePart) part.push(...displacedIds);
  else parts.splice(partIndex + 1, 0, displacedIds);
  return saveOrder(parts);
}
