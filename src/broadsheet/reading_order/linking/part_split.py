"""Find a page's continuation markers, and split its parts so that each marker ends or starts its part."""

from broadsheet.geometry import Box
from broadsheet.model import NON_ARTICLE_KINDS, Kind, Page, Region
from broadsheet.reading_order.continuity.normalization import compute_normalized_boxes
from broadsheet.reading_order.linking.continuation_markers import ContinuationMarker, MarkerKind, MarkerMatcher

type MarkersByRegion = dict[str, list[ContinuationMarker]]

NON_TEXT_KINDS = NON_ARTICLE_KINDS | {Kind.PICTURE, Kind.CAPTION}
"""Regions of these kinds are not part of an article's running text."""
MAX_LEADING_LINES = 4
"""A `continued_from` marker is within this many first lines, as a library's block may hold a headline above it."""
MAX_SHORT_LINE_FRACTION = 0.85
MAX_SHORT_REGION_LINES = 2
MIN_ATTACHMENT_GAP_MARKER_HEIGHTS = -1
MAX_ATTACHMENT_GAP_MARKER_HEIGHTS = 3
MARKER_JOIN_CONFIDENCE = 0.9


def find_continuation_markers(page: Page, matcher: MarkerMatcher) -> MarkersByRegion:
    """Return the markers by region id: `continued_from` on one of the first lines, the other kinds on the last line."""
    markers_by_region = {}
    for region in page.regions:
        lines = [line.text for line in region.lines if line.text]
        leading_markers = filter(None, map(matcher.find_marker, _select_leading_lines(lines)))
        trailing_markers = filter(None, map(matcher.find_marker, lines[-1:]))
        markers = [marker for marker in leading_markers if marker.kind == "continued_from"]
        markers += [marker for marker in trailing_markers if marker.kind != "continued_from"]
        if markers:
            markers_by_region[region.id] = markers
    return markers_by_region


def split_parts_at_markers(page: Page, markers_by_region: MarkersByRegion) -> Page:
    """Return the page with a new part at each `continued_from` marker and after each `continued_on` marker."""
    if not markers_by_region:
        return page
    regions_by_id = {region.id: region for region in page.regions}

    def has_marker(region_id: str, kind: MarkerKind) -> bool:
        return any(marker.kind == kind for marker in markers_by_region.get(region_id, ()))

    parts: list[list[str]] = []
    for original_part in page.parts:
        part: list[str] = []
        for region_id in original_part.regions:
            if has_marker(region_id, "continued_from"):
                # The titles just before the marker are the headline of the continuation.
                split_index = len(part)
                while split_index and regions_by_id[part[split_index - 1]].kind == Kind.TITLE:
                    split_index -= 1
                parts.append(part[:split_index])
                part = part[split_index:]
            elif part and has_marker(part[-1], "continued_on") and regions_by_id[region_id].kind not in NON_TEXT_KINDS:
                parts.append(part)
                part = []
            part.append(region_id)
        parts.append(part)

    boxes = compute_normalized_boxes(page)
    for region_id, markers in markers_by_region.items():
        _attach_isolated_marker(page, boxes, parts, regions_by_id[region_id], markers[0])
    return page.with_parts(parts, MARKER_JOIN_CONFIDENCE)


def _select_leading_lines(lines: list[str]) -> list[str]:
    """Return the first lines that may be a marker. In running text, brackets or a short length must set them apart."""
    if len(lines) <= MAX_SHORT_REGION_LINES:
        return lines
    max_short_length = MAX_SHORT_LINE_FRACTION * max(map(len, lines))
    return [line for line in lines[:MAX_LEADING_LINES] if "(" in line or len(line) < max_short_length]


def _attach_isolated_marker(
    page: Page, boxes: dict[str, Box], parts: list[list[str]], marker_region: Region, marker: ContinuationMarker
) -> None:
    """Merge a marker's part, if it has no other body text, with the adjacent part that the marker refers to.

    That part is below a `continued_from` marker and above any other. `parts` is modified in place, and `boxes` are in
    normalized coordinates.
    """
    marker_part = next(part for part in parts if marker_region.id in part)
    body_ids = {region.id for region in page.regions if region.kind not in NON_TEXT_KINDS and region.kind != Kind.TITLE}
    body_ids.discard(marker_region.id)
    if len(marker_region.lines) > MAX_SHORT_REGION_LINES or not body_ids.isdisjoint(marker_part):
        return
    precedes_text = marker.kind == "continued_from"
    marker_box = boxes[marker_region.id]
    nearest_part = None
    nearest_gap: float = MAX_ATTACHMENT_GAP_MARKER_HEIGHTS
    for part in parts:
        part_body_ids = [region_id for region_id in part if region_id in body_ids]
        if not part_body_ids:
            continue
        box = boxes[part_body_ids[0] if precedes_text else part_body_ids[-1]]
        distance = box.top - marker_box.bottom if precedes_text else marker_box.top - box.bottom
        gap = distance / max(1, marker_box.height)
        overlaps_horizontally = box.left < marker_box.right and box.right > marker_box.left
        if overlaps_horizontally and MIN_ATTACHMENT_GAP_MARKER_HEIGHTS < gap < nearest_gap:
            nearest_part = part
            nearest_gap = gap
    if nearest_part is not None:
        nearest_part[:] = marker_part + nearest_part if precedes_text else nearest_part + marker_part
        marker_part.clear()
