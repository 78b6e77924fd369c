"""Write a new reading order and new articles into an existing PAGE file, and leave the rest of it unchanged."""

from collections import defaultdict
from pathlib import Path

from broadsheet.formats.layout_document import sort_by_reading_order
from broadsheet.formats.page.custom_attribute import (
    ARTICLE_TAG_PATTERN,
    READING_ORDER_TAG_PATTERN,
    format_article_tag,
    format_reading_order_tag,
    set_custom_tags,
)
from broadsheet.formats.page.regions import KINDS_BY_REGION_TAG, find_page_regions
from broadsheet.formats.page.writer import add_reading_order
from broadsheet.formats.xml_builder import serialize_parsed_tree
from broadsheet.formats.xml_ids import reserve_id
from broadsheet.formats.xml_parser import Element, open_xml
from broadsheet.model import Issue, Page

TAGS_BEFORE_READING_ORDER = "{*}AlternativeImage", "{*}Border", "{*}PrintSpace"
"""The children of Page that the schema puts before ReadingOrder."""


def rewrite_page_xml(path: Path, page: Page, issue: Issue) -> bytes:
    """Return the file at `path` with the order and articles of `page`, which must have been read from it."""
    with open_xml(path, "PAGE XML") as root:
        regions = find_page_regions(root)
        elements_by_id = sort_by_reading_order(regions.elements, page)
        for element, unique_id in zip(regions.elements, regions.ids, strict=True):
            element.set("id", unique_id)
        _remove_article_tags(regions.page_element)
        for index, (region_id, element) in enumerate(elements_by_id.items()):
            _tag_region(element, index, issue.article_id_by_region.get(region_id))
        ordered_regions = list(elements_by_id.values())
        _reorder_elements(regions.page_element, ordered_regions)
        _replace_reading_order(regions.page_element, ordered_regions)
        return serialize_parsed_tree(root)


def _remove_article_tags(page_element: Element) -> None:
    tags = ["{*}" + name for name in ("TextLine", "TextRegion", *KINDS_BY_REGION_TAG)]
    for element in page_element.iter(*tags):
        set_custom_tags(element, ARTICLE_TAG_PATTERN.sub("", element.get("custom", "")))


def _tag_region(region: Element, index: int, article_id: str | None) -> None:
    article_tag = format_article_tag(article_id)
    other_tags = READING_ORDER_TAG_PATTERN.sub("", region.get("custom", ""))
    set_custom_tags(region, format_reading_order_tag(index), other_tags, article_tag)
    if article_tag:
        for line in region.iter("{*}TextLine"):
            set_custom_tags(line, line.get("custom", ""), article_tag)


def _reorder_elements(page_element: Element, ordered_regions: list[Element]) -> None:
    """Permute the regions among their siblings. A container is not split, and is ranked by its first region."""
    ordered_children_by_parent: dict[Element, dict[Element, None]] = defaultdict(dict)
    for element in ordered_regions:
        while element is not page_element and (parent := element.getparent()) is not None:
            ordered_children_by_parent[parent][element] = None
            element = parent
    for parent, ordered_children in ordered_children_by_parent.items():
        replacements = iter(ordered_children)
        parent[:] = [next(replacements) if child in ordered_children else child for child in parent]


def _replace_reading_order(page_element: Element, ordered_regions: list[Element]) -> None:
    for old_order in page_element.findall("{*}ReadingOrder"):
        page_element.remove(old_order)
    if not ordered_regions:
        return
    region_ids = []
    for region in ordered_regions:
        for element in (region, *region.iterdescendants("{*}TextRegion")):
            if region_id := element.get("id"):
                region_ids.append(region_id)
    reserved_ids = set(page_element.xpath("//*/@id[starts-with(., 'order')]"))
    reading_order = add_reading_order(page_element, reserve_id("order", reserved_ids), region_ids)
    preceding_indices = map(page_element.index, page_element.iterchildren(*TAGS_BEFORE_READING_ORDER))
    page_element.insert(max(preceding_indices, default=-1) + 1, reading_order)
