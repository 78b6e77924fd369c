"""Build the JSON responses that the scripts in static/ read."""

from collections.abc import Sequence
from typing import Any

from broadsheet.formats.output_fields import format_issue_label
from broadsheet.geometry import Box
from broadsheet.index.article_text import locate_words
from broadsheet.index.database import Index
from broadsheet.index.listings import list_issues, load_queue
from broadsheet.index.review_flags import MIN_LINE_CONFIDENCE, ReviewFlag, find_open_flags
from broadsheet.index.schema import IssueDescription
from broadsheet.index.search import SearchResult
from broadsheet.index.tokenizer import Span
from broadsheet.model import Issue, Kind, Page, Region
from broadsheet.review.edit_session import OpenPage
from broadsheet.review.scan_lookup import MissingScanError, identify_scan
from broadsheet.review.undo_history import UndoHistory
from broadsheet.store.file_store import Store, compute_issue_key

MAX_LIST_ROWS = 100
"""Equal to `ISSUES_PER_REQUEST` in static/issue_list.js."""
MAX_LISTED_ERRORS = 3

type View = dict[str, Any]


def build_page_view(store: Store, open_page: OpenPage, history: UndoHistory) -> View:
    page = open_page.page
    issue = open_page.issue
    flags = sorted(find_open_flags(store, page, issue, open_page.correction), key=lambda flag: -flag.weight)
    return {
        "issueKey": compute_issue_key(open_page.stored_issue.name),
        "issueLabel": format_issue_label(issue),
        "name": page.source.name,
        "number": page.source.number,
        "pages": [{"number": other.source.number, "reviewState": other.review} for other in issue.pages],
        "version": open_page.version,
        "reviewState": page.review,
        "canUndo": bool(history.undo_stack),
        "canRedo": bool(history.redo_stack),
        "size": page.size,
        "quarterTurns": page.quarter_turns,
        **_build_scan_fields(page),
        "error": page.problems[0].message if page.is_unreadable else "",
        "direction": page.direction,
        "kinds": list(Kind),
        "regions": {region.id: _build_region_view(region) for region in page.regions},
        "parts": _build_part_views(page, issue),
        "flags": [_build_flag_view(flag) for flag in flags],
    }


def build_highlight_views(issue: Issue, article_id: str, spans: Sequence[Span]) -> list[View]:
    """Return the locations of the printed words in the `spans` of a search hit."""
    locations = [location for item in issue.items if item.id == article_id for location in locate_words(item, spans)]
    return [{"regionId": region_id, "lineIndex": line_index, "box": box} for region_id, line_index, box in locations]


def build_queue_view(index: Index, kind: str) -> View:
    queue = load_queue(index, kind, MAX_LIST_ROWS)
    return {
        "flags": [_build_issue_fields(issue) | _build_flag_view(flag) for issue, flag in queue.entries],
        "flagCount": queue.flag_count,
        "pageCount": queue.page_count,
        "approvedCount": queue.approved_count,
        "errors": index.list_errors()[:MAX_LISTED_ERRORS],
    }


def build_issue_views(index: Index, offset: int) -> list[View]:
    return [
        {
            **_build_issue_fields(issue),
            "firstPageNumber": issue.pages[0].number,
            "pageCount": page_count,
            "approvedCount": approved_count,
        }
        for issue, page_count, approved_count in list_issues(index, MAX_LIST_ROWS, offset)
    ]


def build_search_view(result: SearchResult) -> View:
    hits = [hit.to_json() | {"issueKey": compute_issue_key(hit.issue.name), "spans": hit.spans} for hit in result.hits]
    return {"hits": hits, "matchCount": result.match_count, "isTruncated": result.is_truncated}


def _build_issue_fields(issue: IssueDescription) -> View:
    return {"issueKey": compute_issue_key(issue.name), "issueLabel": issue.label}


def _build_scan_fields(page: Page) -> View:
    """Return the version that makes image URLs cacheable, or the reason why the page has no scan."""
    try:
        return {"scanVersion": str(identify_scan(page).modification_time_ns), "missingScanReason": ""}
    except MissingScanError as error:
        return {"scanVersion": "", "missingScanReason": str(error)}


def _build_part_views(page: Page, issue: Issue) -> list[View]:
    page_numbers = {region.id: other.source.number for other in issue.pages for region in other.regions}
    item_indices = {region.id: index for index, item in enumerate(issue.items) for region in item.regions}
    last_ids = {part.regions[0]: part.regions[-1] for other in issue.pages for part in other.parts if part.regions}

    def build_link_view(region_id: str, evidence: str) -> View:
        return {"pageNumber": page_numbers[region_id], "regionId": region_id, "evidence": evidence}

    outgoing = {link.source: build_link_view(link.target, link.evidence) for link in issue.links}
    incoming = {link.target: build_link_view(last_ids[link.source], link.evidence) for link in issue.links}
    return [
        {
            "regionIds": part.regions,
            "joins": part.joins,
            "itemIndex": item_indices[part.regions[0]],
            "role": issue.items[item_indices[part.regions[0]]].role,
            "outgoingLink": outgoing.get(part.regions[0]),
            "incomingLink": incoming.get(part.regions[0]),
        }
        for part in page.parts
        if part.regions
    ]


def _build_region_view(region: Region) -> View:
    lines = [
        {
            "text": line.text,
            "box": Box.from_points(line.polygon),
            "hasLowConfidence": line.confidence < MIN_LINE_CONFIDENCE,
        }
        for line in region.lines
    ]
    return {"kind": region.kind, "polygon": region.polygon, "box": region.box, "lang": region.language, "lines": lines}


def _build_flag_view(flag: ReviewFlag) -> View:
    return {
        "pageNumber": flag.page_number,
        "name": flag.name,
        "kind": flag.kind,
        "weight": flag.weight,
        "reason": flag.reason,
        "regionIds": flag.region_ids,
        "box": flag.box,
        "lineIndex": flag.line_index,
    }
