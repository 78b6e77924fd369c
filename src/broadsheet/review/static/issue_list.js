// The sidebar's list of issues, with the number of approved pages in each.

import { fetchJson } from "./api.js";
import { createElement, findElement, formatCount } from "./dom.js";
import { createListRow, renderRows } from "./sidebar.js";
import { openPage, reportError } from "./state.js";

const ISSUES_PER_REQUEST = 100; // MAX_LIST_ROWS in review/views.py

const section = findElement("#issues");

function createIssueRow(issue) {
  return createListRow(
    () => openPage(issue.issueKey, issue.firstPageNumber),
    createElement("span", { dir: "auto" }, issue.issueLabel),
    createElement("small", {}, `${issue.approvedCount} of ${formatCount(issue.pageCount, "page")} approved`),
  );
}

async function loadIssues(offset) {
  const issues = await fetchJson(`api/issues?offset=${offset}`);
  const loadMore = issues.length === ISSUES_PER_REQUEST ? () => loadIssues(offset + ISSUES_PER_REQUEST) : null;
  renderRows(section, issues.map(createIssueRow), offset, loadMore);
}

section.addEventListener("tabshown", () => loadIssues(0).catch(reportError));
