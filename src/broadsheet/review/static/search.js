// The sidebar's full-text search.

import { fetchJson, getPageUrl } from "./api.js";
import { createElement, findElement, formatCount } from "./dom.js";
import { createCitation, createListRow, renderRows } from "./sidebar.js";
import { openPage, selectRegion, state } from "./state.js";

const MAX_HEADLINE_CHARACTERS = 80;

const section = findElement("#search");
const form = findElement("#search form");
const summary = findElement("#search .summary");

async function showHit(hit) {
  await openPage(hit.issueKey, hit.page);
  const parameters = new URLSearchParams({ article: hit.article, spans: JSON.stringify(hit.spans) });
  state.highlights = await fetchJson(`${getPageUrl(state.page)}/highlights?${parameters}`);
  const firstOnPage = state.highlights.find(({ regionId }) => state.page.regions[regionId]);
  selectRegion(firstOnPage?.regionId, { boxes: firstOnPage ? [firstOnPage.box] : [], zoom: true });
}

function createHitRow(hit) {
  const [before, match, after] = hit.snippet;
  return createListRow(
    () => showHit(hit),
    createElement("b", { dir: "auto" }, hit.headline.slice(0, MAX_HEADLINE_CHARACTERS)),
    createElement("span", { dir: "auto" }, before, createElement("mark", {}, match), after),
    createCitation(hit.title || hit.issue, hit.date, `page ${hit.page}`),
  );
}

async function loadHits(parameters, offset) {
  try {
    const { hits, matchCount, isTruncated } = await fetchJson(`api/search?${parameters}&offset=${offset}`);
    const count = formatCount(matchCount, "article");
    summary.textContent = isTruncated ? `More than ${count}` : count;
    const nextOffset = offset + hits.length;
    const loadMore = nextOffset < matchCount ? () => loadHits(parameters, nextOffset) : null;
    renderRows(section, hits.map(createHitRow), offset, loadMore);
  } catch (error) {
    summary.textContent = error.message;
    renderRows(section, [], 0, null);
  }
}

form.onsubmit = (event) => {
  event.preventDefault();
  loadHits(new URLSearchParams(new FormData(form)), 0);
};
section.addEventListener("tabshown", () => form.q.select());
