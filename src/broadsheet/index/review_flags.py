"""Find what a reviewer should check on a page, and rank it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

from broadsheet.geometry import Box
from broadsheet.model import Issue, Kind, Page, Region
from broadsheet.model.page import MIN_JOIN_CONFIDENCE
from broadsheet.model.reflow import LINE_END_HYPHEN_PATTERN, SENTENCE_END_PATTERN
from broadsheet.reading_order.linking.continuation_markers import load_marker_matcher
from broadsheet.reading_order.linking.part_split import find_continuation_markers
from broadsheet.store.correction_files import UNPLACED_MESSAGE, load_unplaced_files
from broadsheet.store.corrections import Correction, count_broken_jumps
from broadsheet.store.file_store import Store
from broadsheet.utils.messages import format_count

MIN_LINE_CONFIDENCE = 0.8
QUOTED_WORD_COUNT = 4

UNLINKED_MARKER_WEIGHT = 0.9
SINGLE_PAGE_MARKER_WEIGHT = 0.2
"""An issue of one page has nothing to link a continuation marker to."""
MIN_UNREAD_WEIGHT = 0.1
MAX_UNREAD_WEIGHT = 0.5
UNREAD_LETTERS_PER_WEIGHT = 50
MAX_TEXT_WEIGHT = 0.6
HALF_WEIGHT_ERROR_COUNT = 40
"""A region with this many expected character errors gets half of `MAX_TEXT_WEIGHT`."""
SMALL_PRINT_KINDS = Kind.ADVERTISEMENT, Kind.TABLE, Kind.METADATA, Kind.PICTURE, Kind.MARGINALIA
ERROR_COST_BY_KIND = {Kind.TITLE: 3.0} | dict.fromkeys(SMALL_PRINT_KINDS, 0.3)
"""The cost of a character error, relative to one in a paragraph."""


class FlagKind(StrEnum):
    """The values are stored in corrections, as the first word of a flag's name."""

    JOIN = "join"
    JUMP = "jump"
    UNREAD = "unread"
    TEXT = "text"
    PAGE = "page"


@dataclass(frozen=True)
class ReviewFlag:
    """An entry of the review queue.

    `weight` ranks flags, from 0 to 1; for a join it is the probability of an error. `region_ids` are the regions to
    display, of which the last is the one to edit, and `line_index` is a line of that region.
    """

    page_number: int
    kind: FlagKind
    weight: float
    reason: str
    region_ids: tuple[str, ...] = ()
    box: Box | None = None
    line_index: int | None = None

    @property
    def name(self) -> str:
        """The identifier that `Correction.settled` stores, such as "join 7 8". Its format must not change.

        It omits the page number, which may change, from ids such as r2_7 and p2_block. Other ids are kept in full.
        """
        page_prefix = rf"^(r{self.page_number}_(?=\d)|p{self.page_number}_(?=\D))"
        local_ids = [re.sub(page_prefix, "", region_id) for region_id in self.region_ids]
        return " ".join([self.kind, *local_ids, *map(str, self.box or ())])


class ArticleBoundary(NamedTuple):
    """The last region of an article and the first of the next. `reason` is the strongest evidence against the cut."""

    before: Region
    after: Region
    confidence: float
    reason: str


class _Evidence(NamedTuple):
    """An observation about an article boundary, and the confidence that it leaves in that boundary."""

    confidence: float
    reason: str


_NO_EVIDENCE = _Evidence(1.0, "")


def find_open_flags(store: Store, page: Page, issue: Issue, correction: Correction | None) -> list[ReviewFlag]:
    """Return the flags that the reviewer has not settled. `page` and `issue` have their corrections applied."""
    reasons = _describe_unused_corrections(store, page, issue, correction)
    flags = [ReviewFlag(page.source.number, FlagKind.PAGE, 1, reason) for reason in reasons]
    if not (correction and correction.approved):
        flags += [
            *_flag_joins(page),
            *_flag_article_boundaries(page, issue),
            *_flag_jumps(page, issue),
            *_flag_problems(page),
            *_flag_low_confidence_text(page),
        ]
    return [flag for flag in flags if not correction or flag.name not in correction.settled]


def find_article_boundaries(page: Page, issue: Issue) -> Iterator[ArticleBoundary]:
    """Yield the boundary between each pair of consecutive articles on `page`."""
    link_sources = {link.source for link in issue.links}
    link_targets = {link.target for link in issue.links}
    openings = {part.regions[0]: part.opening for part in page.parts if part.regions}
    articles = [part for part in page.ordered_parts if part and part[0].id in issue.article_id_by_region]
    for before, after in pairwise(articles):
        evidence = []
        if before[0].id not in link_sources:
            evidence.append(_assess_article_end(before[-1]))
        if after[0].id not in link_targets:
            evidence.append(_assess_article_start(after[0]))
            evidence.append(_Evidence(openings[after[0].id], "the second may continue an earlier story"))
        yield ArticleBoundary(before[-1], after[0], *min(evidence, default=_NO_EVIDENCE))


def _describe_unused_corrections(
    store: Store, page: Page, issue: Issue, correction: Correction | None
) -> Iterator[str]:
    for entry in load_unplaced_files(store):
        if (entry.issue, entry.page_number) == (page.source.issue, page.source.number):
            yield f"{entry.file}: {UNPLACED_MESSAGE}"
    if correction and count_broken_jumps(correction, issue):
        yield "A link that was set by hand is set aside, because its target has left the issue"
    if not correction and not page.is_unreadable and store.get_correction_path(page.source.name).exists():
        yield "The scan now shows another page, so its corrections are set aside"


def _assess_article_end(region: Region) -> _Evidence:
    if region.kind == Kind.TITLE:
        return _Evidence(0.6, "the first ends with a title")
    if region.kind != Kind.PARAGRAPH or len(region.lines) < 2 or SENTENCE_END_PATTERN.search(region.text):
        return _NO_EVIDENCE
    if LINE_END_HYPHEN_PATTERN.search(region.text):
        return _Evidence(0.3, "the first ends in a split word")
    return _Evidence(0.75, "the first has no full stop")


def _assess_article_start(region: Region) -> _Evidence:
    if region.kind != Kind.PARAGRAPH or not region.text:
        return _NO_EVIDENCE
    if region.text[0].islower() and len(region.lines) > 1:
        return _Evidence(0.3, "the second starts in mid-sentence")
    return _Evidence(0.75, "the second has no headline")


def _flag_joins(page: Page) -> Iterator[ReviewFlag]:
    for part, regions in zip(page.parts, page.ordered_parts, strict=True):
        for (before, after), confidence in zip(pairwise(regions), part.joins, strict=False):
            if confidence < MIN_JOIN_CONFIDENCE:
                yield _create_join_flag(page, before, after, confidence, f"Doubtful join, {confidence:.0%} sure")


def _flag_article_boundaries(page: Page, issue: Issue) -> Iterator[ReviewFlag]:
    for before, after, confidence, reason in find_article_boundaries(page, issue):
        if confidence < MIN_JOIN_CONFIDENCE:
            yield _create_join_flag(page, before, after, confidence, f"Doubtful cut between articles, as {reason}")


def _create_join_flag(page: Page, before: Region, after: Region, confidence: float, summary: str) -> ReviewFlag:
    reason = f"{summary}: {_quote_line(before, -1)} then {_quote_line(after, 0)}"
    return ReviewFlag(page.source.number, FlagKind.JOIN, 1 - confidence, reason, (before.id, after.id))


def _flag_jumps(page: Page, issue: Issue) -> Iterator[ReviewFlag]:
    """Flag low-confidence links, and continuation markers that have no link."""

    def create_flag(weight: float, reason: str, region_id: str) -> ReviewFlag:
        return ReviewFlag(page.source.number, FlagKind.JUMP, weight, reason, (region_id,))

    markers_by_region = find_continuation_markers(page, load_marker_matcher(None))
    links_by_source = {link.source: link for link in issue.links}
    link_targets = {link.target for link in issue.links}
    marker_weight = UNLINKED_MARKER_WEIGHT if len(issue.pages) > 1 else SINGLE_PAGE_MARKER_WEIGHT
    for region_ids in (part.regions for part in page.parts if part.regions):
        link = links_by_source.get(region_ids[0])
        if link and link.confidence < MIN_JOIN_CONFIDENCE:
            reason = f"Doubtful jump, {link.confidence:.0%} sure: {link.evidence}"
            yield create_flag(1 - link.confidence, reason, region_ids[-1])
        for region_id in region_ids:
            for marker in markers_by_region.get(region_id, ()):
                if marker.kind == "continued_on" and not link:
                    yield create_flag(marker_weight, f"Jump with no target: {marker.text}", region_id)
                elif marker.kind == "continued_from" and region_ids[0] not in link_targets:
                    yield create_flag(marker_weight, f"Jump with no beginning: {marker.text}", region_id)


def _flag_problems(page: Page) -> Iterator[ReviewFlag]:
    page_number = page.source.number
    for problem in page.problems:
        box = problem.box
        if problem.kind == "unread" and box:
            letter_count = max(box.width, box.height) / max(1, min(box.width, box.height))  # by aspect ratio
            weight = min(MAX_UNREAD_WEIGHT, MIN_UNREAD_WEIGHT + letter_count / UNREAD_LETTERS_PER_WEIGHT)
            yield ReviewFlag(page_number, FlagKind.UNREAD, weight, "Unread ink that looks like text", box=box)
        elif problem.kind in ("unreadable", "unrecognised"):
            reason = problem.message[:1].upper() + problem.message[1:]
            if box:
                yield ReviewFlag(page_number, FlagKind.TEXT, MAX_TEXT_WEIGHT, reason, box=box)
            else:
                yield ReviewFlag(page_number, FlagKind.PAGE, 1, reason)


def _flag_low_confidence_text(page: Page) -> Iterator[ReviewFlag]:
    for region in page.regions:
        lines = region.lines
        flagged = [index for index, line in enumerate(lines) if line.text and line.confidence < MIN_LINE_CONFIDENCE]
        if not flagged:
            continue
        _, worst_index = min((lines[index].confidence, index) for index in flagged)
        error_count = sum(len(lines[index].text) * (1 - lines[index].confidence) for index in flagged)
        error_count *= ERROR_COST_BY_KIND.get(region.kind, 1)
        weight = MAX_TEXT_WEIGHT * error_count / (error_count + HALF_WEIGHT_ERROR_COUNT)
        reason = f"Low-confidence text in {format_count(len(flagged), 'line')}: {_quote_line(region, worst_index)}"
        yield ReviewFlag(page.source.number, FlagKind.TEXT, weight, reason, (region.id,), line_index=worst_index)


def _quote_line(region: Region, line_index: int) -> str:
    """Quote the first words of a line, or its last words if `line_index` is negative."""
    if not region.lines:
        return f"a {region.kind}"
    words = region.lines[line_index].text.split()
    excerpt = words[-QUOTED_WORD_COUNT:] if line_index < 0 else words[:QUOTED_WORD_COUNT]
    # The bidi isolates keep right-to-left text from reordering the sentence around it.
    return f"“\u2068{' '.join(excerpt)}\u2069”"
