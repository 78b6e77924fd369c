"""Write an issue as JSON Lines, with one record for each article or other item."""

import json
from typing import Any

from broadsheet.model import Article, Issue

LINE_SEPARATOR_ESCAPES = {code_point: f"\\u{code_point:04x}" for code_point in (0x85, 0x2028, 0x2029)}
"""JSON allows these characters in a string, but some readers split lines at them."""


def write_jsonl(issue: Issue) -> bytes:
    """Return the articles, followed by the items of every other `role`."""
    join_confidences = _collect_join_confidences(issue)
    link_evidence = {link.target: link.evidence for link in issue.links}
    lines = []
    for item in sorted(issue.items, key=lambda item: item.role != "article"):
        record = _build_record(item, issue, join_confidences, link_evidence)
        lines.append(json.dumps(record, ensure_ascii=False) + "\n")
    return "".join(lines).translate(LINE_SEPARATOR_ESCAPES).encode(errors="backslashreplace")


def _collect_join_confidences(issue: Issue) -> dict[str, float]:
    """Return, by region id, the confidence that the region continues the previous region of its item."""
    confidences: dict[str, float] = {}
    for page in issue.pages:
        for part in page.parts:
            confidences.update(zip(part.regions[1:], part.joins, strict=False))
    return confidences | {link.target: link.confidence for link in issue.links}


def _build_record(
    item: Article, issue: Issue, join_confidences: dict[str, float], link_evidence: dict[str, str]
) -> dict[str, Any]:
    boxes = []
    jumps = []
    for region, page_number in zip(item.regions, item.region_pages, strict=True):
        join = join_confidences.get(region.id)
        boxes.append({"page": page_number, "region": region.id, "kind": region.kind, "box": region.box, "join": join})
        if region.id in link_evidence:
            jumps.append({"page": page_number, "evidence": link_evidence[region.id]})
    return {
        "id": item.id,
        "role": item.role,
        "issue": {"name": issue.pages[0].source.issue, **issue.metadata},
        "headline": item.headline,
        "byline": item.byline,
        "text": item.text,
        "captions": item.captions,
        "pages": item.pages,
        "boxes": boxes,
        "jumps": jumps,
    }
