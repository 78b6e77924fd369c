"""Find the elements of a PAGE file that count as regions, in the file's reading order."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from broadsheet import limits
from broadsheet.formats.xml_ids import make_ids_unique
from broadsheet.formats.xml_parser import Element, get_local_name, parse_number_attribute
from broadsheet.model import Kind

KINDS_BY_REGION_TAG = {
    **dict.fromkeys(["ImageRegion", "GraphicRegion", "LineDrawingRegion", "ChartRegion", "MapRegion"], Kind.PICTURE),
    **dict.fromkeys(["MathsRegion", "ChemRegion", "MusicRegion"], Kind.PICTURE),
    "TableRegion": Kind.TABLE,
    "AdvertRegion": Kind.ADVERTISEMENT,
}
"""The elements, besides TextRegion, that count as regions."""


class PageRegions(NamedTuple):
    """The region `elements` and their unique `ids`. The file's ReadingOrder lists the first `ordered_count`."""

    page_element: Element
    elements: list[Element]
    ids: list[str]
    ordered_count: int


def find_page_regions(root: Element) -> PageRegions:
    page_element = root.find("{*}Page")
    if page_element is None:
        raise ValueError(f"its root element, {get_local_name(root)!r}, has no Page")
    ranks: dict[str, int] = {}
    for reading_order in page_element.iterchildren("{*}ReadingOrder"):
        for region_id in _iterate_references(reading_order):
            ranks.setdefault(region_id, len(ranks))
    ranked_regions = sorted(_iterate_ranked_regions(page_element, ranks, math.inf), key=lambda pair: pair[0])
    limits.REGIONS.check(len(ranked_regions))
    elements = [element for _, element in ranked_regions]
    ids = make_ids_unique(element.get("id") for element in elements)
    ordered_count = sum(rank < math.inf for rank, _ in ranked_regions)
    return PageRegions(page_element, elements, ids, ordered_count)


def parse_index(element: Element) -> float:
    """Return the `index` attribute, by which PAGE orders siblings, or 0 if it is absent."""
    return parse_number_attribute(element, "index")


def _iterate_references(group: Element) -> Iterator[str]:
    """Yield region ids depth first. The members of an unordered group keep their document order."""
    for member in sorted(group.iterchildren("{*}*"), key=parse_index):
        if region_id := member.get("regionRef"):
            yield region_id
        yield from _iterate_references(member)


def _iterate_ranked_regions(
    parent: Element, ranks: dict[str, int], parent_rank: float
) -> Iterator[tuple[float, Element]]:
    """Yield each region with its rank in the reading order, which is infinite if it is not listed.

    A container is replaced by the regions inside it, which inherit its rank. A table or advertisement is not split.
    """
    for child in parent.iterchildren("{*}*"):
        tag = get_local_name(child)
        rank = ranks.get(child.get("id", ""), parent_rank)
        if tag in KINDS_BY_REGION_TAG or (tag == "TextRegion" and not _is_container(child)):
            yield rank, child
        elif tag.endswith("Region"):
            yield from _iterate_ranked_regions(child, ranks, rank)


def _is_container(text_region: Element) -> bool:
    return text_region.find("{*}TextLine") is None and text_region.find("{*}TextRegion") is not None
