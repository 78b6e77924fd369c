"""Anchor links to positions on their pages, so that they survive new region ids, new parts and a second recognition."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from rapidfuzz import fuzz

from broadsheet.geometry import Box
from broadsheet.model.issue import Issue, Link
from broadsheet.model.page import Page
from broadsheet.model.region import Region
from broadsheet.model.text_overlap import list_words

MANUAL_LINK_EVIDENCE = "set in review"
ANCHOR_GRID_SIZE = 10_000
"""The width and height of every page in anchor coordinates, whatever the size of its scan."""
MIN_ANCHOR_OVERLAP = 0.5
"""The fraction of the smaller box that an anchor and a region must share to match."""
EXCERPT_WORDS = 30
MIN_EXCERPT_SIMILARITY_PERCENT = 75


@dataclass(frozen=True)
class Jump:
    """A link in anchor coordinates. The field names are keys in stored corrections.

    `leaves` holds the region boxes of the source part, in reverse reading order. `enters` holds those of the target
    part, in reading order, on the page with the digest `target`, which was named `page`. If no page has that digest,
    as after a rescan, `excerpt`, the first words of the target part, identifies it.
    """

    leaves: tuple[Box, ...]
    page: str
    enters: tuple[Box, ...]
    evidence: str = MANUAL_LINK_EVIDENCE
    confidence: float = 1.0
    target: str = ""
    excerpt: str = ""


def create_jump(
    source_page: Page,
    source_regions: Sequence[Region],
    target_page: Page,
    target_regions: Sequence[Region],
    evidence: str = MANUAL_LINK_EVIDENCE,
    confidence: float = 1.0,
) -> Jump:
    """Return the jump between two parts, each given as its regions in reading order."""
    source_anchors = tuple(_compute_anchor(region, source_page) for region in reversed(source_regions))
    target_anchors = tuple(_compute_anchor(region, target_page) for region in target_regions)
    excerpt = _compute_excerpt(target_regions)
    return Jump(
        source_anchors, target_page.source.name, target_anchors, evidence, confidence, target_page.digest, excerpt
    )


def identify_jump_target(jump: Jump, pages: Sequence[Page]) -> Jump:
    """Return `jump` with the current name, digest and text of its target, if that is among `pages`."""
    target_page = find_target_page(jump, pages)
    part = target_page and _find_anchored_part(target_page, jump.enters)
    if not target_page or not part:
        return jump
    return replace(jump, page=target_page.source.name, target=target_page.digest, excerpt=_compute_excerpt(part))


def find_target_page(jump: Jump, pages: Sequence[Page]) -> Page | None:
    """Return the page that `jump` enters: the same scan, or else one with the same text at the same position."""
    named_pages = [page for page in pages if page.source.name == jump.page]
    candidates = [*named_pages, *pages]
    if same_scan := next((page for page in candidates if jump.target and page.digest == jump.target), None):
        return same_scan
    if named_pages and not jump.target and not (jump.excerpt and named_pages[0].identity):
        return named_pages[0]  # Versions before 0.3.0 stored nothing but the name.
    return next((page for page in candidates if _has_excerpt(page, jump)), None)


def create_page_jumps(page: Page, issue: Issue) -> tuple[Jump, ...]:
    """Return a jump for each link of `issue` whose source is on `page`."""
    source_parts = {part[0].id: part for part in page.ordered_parts if part}
    links = [link for link in issue.get_links_from(page) if link.source in source_parts]
    if not links:
        return ()
    targets = {
        part[0].id: (target_page, part) for target_page in issue.pages for part in target_page.ordered_parts if part
    }
    return tuple(
        create_jump(page, source_parts[link.source], *targets[link.target], link.evidence, link.confidence)
        for link in links
        if link.target in targets
    )


def resolve_jumps(jumps: Iterable[tuple[Page, Jump]], pages: Sequence[Page]) -> tuple[Link, ...]:
    """Return the links for `jumps`, each of which is paired with its source page.

    A part has at most one link in and one out, and the links form no cycle. Manual jumps take precedence.
    """
    links = []
    successors: dict[str, str] = {}
    linked_targets: set[str] = set()
    for page, jump in sorted(jumps, key=lambda pair: pair[1].evidence != MANUAL_LINK_EVIDENCE):
        target_page = find_target_page(jump, pages)
        source_part = _find_anchored_part(page, jump.leaves)
        target_part = target_page and _find_anchored_part(target_page, jump.enters)
        if not source_part or not target_part:
            continue
        source, target = source_part[0].id, target_part[0].id
        if source in successors or target in linked_targets or _has_path(successors, target, source):
            continue
        links.append(Link(source, target, jump.evidence, jump.confidence))
        successors[source] = target
        linked_targets.add(target)
    return tuple(links)


def is_reachable(links: Iterable[Link], start: str | None, end: str) -> bool:
    """Return whether zero or more `links` lead from part `start` to part `end`, each named by its first region's id."""
    return _has_path({link.source: link.target for link in links}, start, end)


def _has_path(successors: Mapping[str, str], start: str | None, end: str) -> bool:
    current = start
    for _ in successors:  # The bound terminates a cycle.
        if not current or current == end:
            break
        current = successors.get(current)
    return current == end


def _compute_excerpt(regions: Sequence[Region]) -> str:
    return " ".join(list_words(regions)[:EXCERPT_WORDS])


def _has_excerpt(page: Page, jump: Jump) -> bool:
    """A new reading may group the regions in another way, so this takes all the text under the anchors."""
    region_anchors = [(_compute_anchor(region, page), region) for region in page.ordered_regions]
    regions = {
        region.id: region for anchor in jump.enters for box, region in region_anchors if _is_overlapping(anchor, box)
    }
    text = " ".join(list_words(regions.values()))
    if not jump.excerpt or 2 * len(text) < len(jump.excerpt):
        return False
    return fuzz.partial_ratio(jump.excerpt, text) >= MIN_EXCERPT_SIMILARITY_PERCENT


def _find_anchored_part(page: Page, anchors: Sequence[Box]) -> list[Region] | None:
    """Return the regions of the part that best matches the first of `anchors` to have any match."""
    region_anchors = [(_compute_anchor(region, page), part) for part in page.ordered_parts for region in part]
    for anchor in anchors:
        matches = [
            (anchor.compute_intersection_area(box) / max(1, anchor.area + box.area), part)
            for box, part in region_anchors
            if _is_overlapping(anchor, box)
        ]
        if matches:
            return max(matches, key=lambda match: match[0])[1]
    return None


def _is_overlapping(anchor: Box, box: Box) -> bool:
    return anchor.compute_intersection_area(box) >= MIN_ANCHOR_OVERLAP * min(anchor.area, box.area)


def _compute_anchor(region: Region, page: Page) -> Box:
    width, height = page.size
    extents = (width, height, width, height)
    return Box(*(ANCHOR_GRID_SIZE * edge // max(1, extent) for edge, extent in zip(region.box, extents, strict=True)))
