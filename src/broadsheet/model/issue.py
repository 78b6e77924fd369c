"""Define an issue, and assemble its articles from the parts of its pages and the links between them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain, groupby
from typing import Literal, NamedTuple

from broadsheet.geometry import Box
from broadsheet.model.byline import is_byline
from broadsheet.model.page import Page
from broadsheet.model.reflow import reflow_text
from broadsheet.model.region import FURNITURE_KINDS, Kind, Region

type Role = Literal["article", "advertisement", "picture", "masthead", "furniture"]

BODY_KINDS = frozenset({Kind.PARAGRAPH, Kind.TABLE, Kind.SIGNATURE})
MAX_MASTHEAD_TOP_PAGE_HEIGHTS = 0.25


@dataclass(frozen=True, slots=True)
class Link:
    """The part that starts with region `source` continues in the part that starts with region `target`."""

    source: str
    target: str
    evidence: str
    confidence: float = 1.0


class _Sections(NamedTuple):
    headline: list[Region]
    byline: list[Region]
    body: list[Region]
    captions: list[Region]


@dataclass(frozen=True)
class Article:
    """One item of an issue: an article or, as `role` says, an advertisement, picture, masthead or page furniture.

    `regions` are in reading order, and `region_pages` holds the page number of each.
    """

    id: str
    regions: tuple[Region, ...]
    region_pages: tuple[int, ...] = ()
    role: Role = "article"

    @property
    def pages(self) -> tuple[int, ...]:
        """The distinct page numbers, in reading order."""
        return tuple(dict.fromkeys(self.region_pages))

    @property
    def headline(self) -> str:
        return " ".join(reflow_text(self._sections.headline).split())

    @property
    def byline(self) -> str:
        return " ".join(reflow_text(self._sections.byline).split())

    @property
    def body(self) -> tuple[Region, ...]:
        """All regions but those of the headline, the byline, the pictures and the captions."""
        return tuple(self._sections.body)

    @property
    def text(self) -> str:
        """The reflowed text of `body`."""
        return reflow_text(self.body)

    @property
    def captions(self) -> tuple[str, ...]:
        return tuple(text for region in self._sections.captions if (text := reflow_text([region])))

    @cached_property
    def _sections(self) -> _Sections:
        """A byline precedes or ends the body. A name inside the body signs a letter or quotation, and stays there."""
        sections = _Sections([], [], [], [])
        for region in self.regions:
            is_before_body = not sections.body and self.role == "article"
            if region.kind in (Kind.CAPTION, Kind.PICTURE):
                sections.captions.append(region)
            elif is_before_body and is_byline(region):
                sections.byline.append(region)
            elif is_before_body and region.kind == Kind.TITLE:
                sections.headline.append(region)
            else:
                sections.body.append(region)
        if not sections.byline and len(sections.body) > 1 and sections.body[-1].kind == Kind.SIGNATURE:
            sections.byline.append(sections.body.pop())
        return sections


class _PagePart(NamedTuple):
    page: Page
    regions: list[Region]


class MergedIssue(NamedTuple):
    """What merging changed about one issue: its own metadata, and the suffix that its region ids gained."""

    metadata: dict[str, str]
    id_suffix: str


@dataclass(frozen=True)
class Issue:
    """The pages of one issue, the links between their parts, and metadata such as the title and date.

    If several issues were merged into this one, `merged_issues` has each by name, so that they can be split again.
    """

    pages: tuple[Page, ...]
    links: tuple[Link, ...] = ()
    metadata: dict[str, str] = field(default_factory=dict)
    merged_issues: dict[str, MergedIssue] = field(default_factory=dict, repr=False)

    @cached_property
    def articles(self) -> tuple[Article, ...]:
        """The `items` whose role is "article"."""
        return tuple(item for item in self.items if item.role == "article")

    @cached_property
    def items(self) -> tuple[Article, ...]:
        """The chains of linked parts, of every role, in the order of their first parts. Each region is in one item."""
        parts = [_PagePart(page, regions) for page in self.pages for regions in page.ordered_parts if regions]
        index_by_id = {part.regions[0].id: index for index, part in enumerate(parts)}
        successors = {
            index_by_id[link.source]: index_by_id[link.target]
            for link in self.links
            if link.source in index_by_id and link.target in index_by_id
        }
        continuations = set(successors.values())
        unassigned_parts = dict(enumerate(parts))
        item_by_start = {}
        # Continuations come last, so that one starts an item only if its links form a cycle.
        for start in sorted(unassigned_parts, key=continuations.__contains__):
            linked_parts = []
            index: int | None = start
            while index in unassigned_parts:
                linked_parts.append(unassigned_parts.pop(index))
                index = successors.get(index)
            if linked_parts:
                item_by_start[start] = _create_item(linked_parts)
        return tuple(item_by_start[start] for start in sorted(item_by_start))

    @cached_property
    def item_windows_by_page(self) -> dict[int, list[tuple[Region, ...]]]:
        """By page number, each item's regions on that page together with those on its previous and next page."""
        windows = defaultdict(list)
        for item in self.items:
            runs = [(page_number, len(list(run))) for page_number, run in groupby(item.region_pages)]
            # The padding gives the first and last run an empty neighbor.
            boundaries = [0, 0, *accumulate(length for _, length in runs), len(item.regions)]
            for index, (page_number, _) in enumerate(runs):
                windows[page_number].append(item.regions[boundaries[index] : boundaries[index + 3]])
        return dict(windows)

    @cached_property
    def article_id_by_region(self) -> dict[str, str]:
        """The article id for each region id. Regions of other items are absent."""
        return {region.id: article.id for article in self.articles for region in article.regions}

    @property
    def text(self) -> str:
        return "\n\n".join(text for page in self.pages if (text := page.text))

    def get_links_from(self, page: Page) -> tuple[Link, ...]:
        """Return the links whose source is on `page`, in the order of `links`."""
        indexed_links = chain.from_iterable(self._indexed_links_by_source.get(region.id, ()) for region in page.regions)
        return tuple(link for _, link in sorted(indexed_links))

    @cached_property
    def _indexed_links_by_source(self) -> dict[str, list[tuple[int, Link]]]:
        indexed_links = defaultdict(list)
        for index, link in enumerate(self.links):
            indexed_links[link.source].append((index, link))
        return dict(indexed_links)


def infer_role(regions: Sequence[Region], page: Page) -> Role:
    """Return the role of an item from the kinds of its regions. Titles with no body, high on `page`, are a masthead."""
    kinds = {region.kind for region in regions}
    if kinds & BODY_KINDS:
        return "article"
    if Kind.ADVERTISEMENT in kinds:
        return "advertisement"
    if kinds <= FURNITURE_KINDS:
        return "furniture"
    if kinds & {Kind.PICTURE, Kind.CAPTION}:
        return "article" if Kind.TITLE in kinds else "picture"
    is_near_top = min(_get_upright_top(region.box, page) for region in regions) < MAX_MASTHEAD_TOP_PAGE_HEIGHTS
    return "masthead" if Kind.METADATA in kinds or is_near_top else "article"


def _get_upright_top(box: Box, page: Page) -> float:
    """Return the distance from the top of the upright page to `box`, in page heights."""
    width, height = max(page.size[0], 1), max(page.size[1], 1)
    distances = box.top / height, box.left / width, 1 - box.bottom / height, 1 - box.right / width
    return distances[page.quarter_turns]


def _create_item(parts: Sequence[_PagePart]) -> Article:
    regions = tuple(region for part in parts for region in part.regions)
    region_pages = tuple(part.page.source.number for part in parts for _ in part.regions)
    return Article(_make_article_id(regions[0].id), regions, region_pages, infer_role(regions, parts[0].page))


def _make_article_id(first_region_id: str) -> str:
    """Return `a1_7` for `r1_7`. PAGE readers accept only letters, digits and underscores in an article id."""
    escaped_id = re.sub(r"\W", lambda match: f"_{ord(match[0]):x}_", first_region_id)
    return "a" + escaped_id[1:] if re.match(r"r\d", escaped_id) else "a_" + escaped_id
