"""The edits that the browser sends. `apply` returns the page's new correction, or raises UsageError."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Annotated

from msgspec import Meta, Struct

from broadsheet.errors import UsageError
from broadsheet.geometry import Box
from broadsheet.model import Issue, Kind, Link, Page, Region
from broadsheet.model.link_anchors import MANUAL_LINK_EVIDENCE, Jump, create_jump, create_page_jumps, is_reachable
from broadsheet.review.line_editing import replace_line_text
from broadsheet.review.region_operations import (
    count_excluded_lines,
    create_region_id,
    remove_region,
    replace_region,
    reshape_region,
)
from broadsheet.store.corrections import Correction
from broadsheet.utils.messages import format_count

MIN_REGION_SIDE = 4
"""In the page's unit."""
CONTROL_CHARACTER_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f]")
JSON_FIELD_NAMES = {"region_id": "region", "target_id": "target", "line_index": "line", "flag_name": "flag"}

type BoundedText = Annotated[str, Meta(max_length=2000)]
type RecognizeRegion = Callable[[Page, Box], Region | None]
"""Returns a region with the lines that it recognizes in a box of the page's scan, or None if there is no scan."""


@dataclass(frozen=True)
class EditContext:
    """The current correction of a page, and its `issue` with all corrections applied."""

    correction: Correction
    issue: Issue
    recognize: RecognizeRegion

    @property
    def page(self) -> Page:
        return self.correction.page

    def replace_page(self, page: Page) -> Correction:
        return replace(self.correction, page=page)

    def convert_to_jumps(self, links: Iterable[Link]) -> tuple[Jump, ...]:
        """Return those of `links` that leave the page, in the form in which a correction stores them."""
        return create_page_jumps(self.page, replace(self.issue, links=tuple(links)))


class _BaseEdit(Struct, tag_field="do", rename=JSON_FIELD_NAMES, forbid_unknown_fields=True, frozen=True):
    """The scripts in static/ select a subclass by its tag, in the JSON field `do`."""


class ArrangeRegions(_BaseEdit, tag="arrange", frozen=True):
    """Reorder regions, and split or merge articles. `parts` lists the region ids of each article."""

    parts: list[list[str]]

    def apply(self, context: EditContext) -> Correction:
        listed_ids = sorted(region_id for part in self.parts for region_id in part)
        if listed_ids != sorted(region.id for region in context.page.regions):
            raise UsageError(f"The new order must list each region of page {context.page.source.number} exactly once.")
        return context.replace_page(context.page.with_parts(self.parts))


class LinkArticles(_BaseEdit, tag="link", frozen=True):
    """Continue the article of `region_id` in that of `target_id`, which is on another page."""

    region_id: str
    target_id: str

    def apply(self, context: EditContext) -> Correction:
        source_part = _get_part(context.page, self.region_id)
        target_page = next((page for page in context.issue.pages if _has_region(page.regions, self.target_id)), None)
        if target_page is None or target_page.source == context.page.source:
            raise UsageError(
                f"Region {self.target_id!r} is not on another page of the issue. Within a page, merge the articles."
            )
        target_part = _get_part(target_page, self.target_id)
        other_links = [link for link in context.issue.links if link.source != source_part[0].id]
        if any(link.target == target_part[0].id and link.evidence == MANUAL_LINK_EVIDENCE for link in other_links):
            raise UsageError(f"Another article is already linked to region {self.target_id!r}: unlink it first.")
        if is_reachable(other_links, target_part[0].id, source_part[0].id):
            raise UsageError(f"A link to region {self.target_id!r} would make the article continue in itself.")
        jump = create_jump(context.page, source_part, target_page, target_part)
        return replace(context.correction, jumps=(*context.convert_to_jumps(other_links), jump))


class UnlinkArticle(_BaseEdit, tag="unlink", frozen=True):
    region_id: str

    def apply(self, context: EditContext) -> Correction:
        source_id = _get_part(context.page, self.region_id)[0].id
        other_links = [link for link in context.issue.links if link.source != source_id]
        if len(other_links) == len(context.issue.links):
            raise UsageError(f"The article of region {self.region_id!r} has no link to another page.")
        return replace(context.correction, jumps=context.convert_to_jumps(other_links))


class ClassifyRegion(_BaseEdit, tag="classify", frozen=True):
    region_id: str
    kind: Kind

    def apply(self, context: EditContext) -> Correction:
        region = replace(_get_region(context.page, self.region_id), kind=self.kind)
        return context.replace_page(replace_region(context.page, region))


class DrawRegion(_BaseEdit, tag="draw", frozen=True):
    box: Box

    def apply(self, context: EditContext) -> Correction:
        page = context.page
        box = _clip_to_page(self.box, page)
        region = Region(create_region_id(page, context.issue), Kind.PARAGRAPH, box.corners)
        return context.replace_page(reshape_region(page, region, box, context.recognize(page, box)))


class ResizeRegion(_BaseEdit, tag="resize", frozen=True):
    region_id: str
    box: Box

    def apply(self, context: EditContext) -> Correction:
        page = context.page
        region = _get_region(page, self.region_id)
        box = _clip_to_page(self.box, page)
        if region.kind == Kind.PICTURE and not region.lines:
            return context.replace_page(replace_region(page, replace(region, polygon=box.corners)))
        recognized = context.recognize(page, box)
        if recognized is None and (excluded_count := count_excluded_lines(page, region, box)):
            raise UsageError(
                f"The new box leaves out {format_count(excluded_count, 'line')}, and there is no scan to read the text "
                "from again. First draw a region around that text, or delete it."
            )
        return context.replace_page(reshape_region(page, region, box, recognized))


class RereadRegion(_BaseEdit, tag="reread", frozen=True):
    """Replace all of a region's text with the result of recognizing it again."""

    region_id: str

    def apply(self, context: EditContext) -> Correction:
        region = _get_region(context.page, self.region_id)
        recognized = context.recognize(context.page, region.box)
        if recognized is None:
            raise UsageError(f"Page {context.page.source.number} has no scan, so its regions cannot be read again.")
        if not recognized.lines:
            raise UsageError(f"No text was recognized in region {region.id!r}, so it is unchanged.")
        emptied = replace(region, lines=())
        page = replace_region(context.page, emptied)
        return context.replace_page(reshape_region(page, emptied, region.box, recognized, take_other_lines=False))


class DeleteRegion(_BaseEdit, tag="delete", frozen=True):
    region_id: str

    def apply(self, context: EditContext) -> Correction:
        region = _get_region(context.page, self.region_id)
        return context.replace_page(remove_region(context.page, region.id))


class RetypeLine(_BaseEdit, tag="retype", frozen=True):
    """Replace a line's text. Empty `text` deletes the line, and a region without lines gets its first."""

    region_id: str
    line_index: Annotated[int, Meta(ge=0)]
    text: BoundedText

    def apply(self, context: EditContext) -> Correction:
        page = context.page
        region = _get_region(page, self.region_id)
        if self.line_index >= max(1, len(region.lines)):
            raise UsageError(f"Region {region.id!r} has no line {self.line_index + 1}.")
        text = " ".join(self.text.split())
        if match := CONTROL_CHARACTER_PATTERN.search(text):
            raise UsageError(f"The text contains the control character {match[0]!r}.")
        return context.replace_page(replace_region(page, replace_line_text(page, region, self.line_index, text)))


class SettleFlag(_BaseEdit, tag="settle", frozen=True):
    """Record that the reviewer checked a flag and found no error."""

    flag_name: BoundedText

    def apply(self, context: EditContext) -> Correction:
        settled = dict.fromkeys([*context.correction.settled, self.flag_name])
        return replace(context.correction, settled=tuple(settled))


class ApprovePage(_BaseEdit, tag="approve", frozen=True):
    """Give or withdraw approval. Approval also fixes the links that leave the page."""

    approved: bool

    def apply(self, context: EditContext) -> Correction:
        jumps = context.convert_to_jumps(context.issue.links) if self.approved else context.correction.jumps
        return replace(context.correction, approved=self.approved, jumps=jumps)


class Reset(_BaseEdit, tag="reset", frozen=True):
    """Discard all corrections of the page."""


class Undo(_BaseEdit, tag="undo", frozen=True):
    pass


class Redo(_BaseEdit, tag="redo", frozen=True):
    pass


type RegionEdit = ClassifyRegion | DrawRegion | ResizeRegion | RereadRegion | DeleteRegion | RetypeLine
type PageEdit = ArrangeRegions | LinkArticles | UnlinkArticle | SettleFlag | ApprovePage
type Edit = RegionEdit | PageEdit | Reset | Undo | Redo


def _has_region(regions: Iterable[Region], region_id: str) -> bool:
    return any(region.id == region_id for region in regions)


def _get_part(page: Page, region_id: str) -> list[Region]:
    for part in page.ordered_parts:
        if _has_region(part, region_id):
            return part
    raise UsageError(f"Page {page.source.number} has no region {region_id!r}.")


def _get_region(page: Page, region_id: str) -> Region:
    return next(region for region in _get_part(page, region_id) if region.id == region_id)


def _clip_to_page(box: Box, page: Page) -> Box:
    """Clip a box that exceeds the right or bottom edge by less than `MIN_REGION_SIDE`, and reject any other misfit."""
    width, height = page.size
    fits_horizontally = 0 <= box.left <= box.right - MIN_REGION_SIDE < width
    fits_vertically = 0 <= box.top <= box.bottom - MIN_REGION_SIDE < height
    if not (fits_horizontally and fits_vertically):
        raise UsageError(
            f"The box {list(box)} must lie within the page of {width}x{height} and measure at least "
            f"{MIN_REGION_SIDE} on each side (unit: {page.unit})."
        )
    return Box(box.left, box.top, min(box.right, width - 1), min(box.bottom, height - 1))
