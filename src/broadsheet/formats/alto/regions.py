"""Find the blocks of an ALTO file that count as regions, and their kinds."""

from collections.abc import Iterator
from typing import NamedTuple

from broadsheet import limits
from broadsheet.formats.xml_ids import make_ids_unique
from broadsheet.formats.xml_parser import Element, get_local_name
from broadsheet.model import Kind
from broadsheet.model.class_aliases import find_kind_by_alias

INDIVISIBLE_KINDS = Kind.ADVERTISEMENT, Kind.PICTURE, Kind.TABLE
"""A ComposedBlock of one of these kinds is one region. Any other is replaced by the blocks inside it."""
KINDS_BY_MARGIN_TAG = {
    **dict.fromkeys(["TopMargin", "BottomMargin"], Kind.RUNNING_TITLE),
    **dict.fromkeys(["LeftMargin", "RightMargin", "InnerMargin", "OuterMargin"], Kind.MARGINALIA),
}


class AltoRegions(NamedTuple):
    """The `blocks` that count as regions, in document order, with their unique `ids` and their `kinds`."""

    page_element: Element
    blocks: list[Element]
    ids: list[str]
    kinds: list[Kind]


def find_alto_regions(root: Element) -> AltoRegions:
    page_elements = root.findall("{*}Layout/{*}Page")
    if len(page_elements) != 1:
        raise ValueError(f"it has {len(page_elements)} Page elements, and each page needs a file of its own")
    [page_element] = page_elements
    labels_by_tag_id = {tag.get("ID", ""): tag.get("LABEL", "") for tag in root.iterfind("{*}Tags/{*}*")}
    kinds_by_block = dict(_iterate_blocks(page_element, labels_by_tag_id, Kind.PARAGRAPH))
    limits.REGIONS.check(len(kinds_by_block))
    ids = make_ids_unique(block.get("ID") for block in kinds_by_block)
    return AltoRegions(page_element, list(kinds_by_block), ids, list(kinds_by_block.values()))


def _iterate_blocks(
    parent: Element, labels_by_tag_id: dict[str, str], parent_kind: Kind
) -> Iterator[tuple[Element, Kind]]:
    """Yield each region's block and kind. A block without a known TYPE or tag inherits `parent_kind`."""
    for child in parent.iterchildren("{*}*"):
        tag = get_local_name(child)
        tag_labels = [labels_by_tag_id.get(tag_id, "") for tag_id in child.get("TAGREFS", "").split()]
        labeled_kinds = filter(None, map(find_kind_by_alias, [child.get("TYPE", ""), *tag_labels]))
        kind = next(labeled_kinds, KINDS_BY_MARGIN_TAG.get(tag, parent_kind))
        if tag == "Illustration":
            yield child, Kind.PICTURE
        elif tag == "TextBlock" or (tag == "ComposedBlock" and kind in INDIVISIBLE_KINDS):
            yield child, kind
        else:
            yield from _iterate_blocks(child, labels_by_tag_id, kind)
