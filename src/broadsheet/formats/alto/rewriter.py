"""Write a new reading order and new articles into an existing ALTO file, and leave the rest of it unchanged."""

import re
from collections.abc import Iterable
from itertools import count, pairwise
from pathlib import Path

from lxml import etree

from broadsheet.formats.alto.regions import find_alto_regions
from broadsheet.formats.alto.writer import ALTO_NAMESPACE, ALTO_SCHEMA_LOCATION, ALTO_VERSION
from broadsheet.formats.layout_document import sort_by_reading_order
from broadsheet.formats.xml_builder import SCHEMA_LOCATION_ATTRIBUTE, add_element, serialize_parsed_tree
from broadsheet.formats.xml_ids import reserve_id
from broadsheet.formats.xml_parser import Element, open_xml
from broadsheet.model import Issue, Page

LEGACY_SCHEMA_LOCATION_ATTRIBUTE = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"


def rewrite_alto(path: Path, page: Page, issue: Issue) -> bytes:
    """Return the file at `path`, as ALTO 4, with the order and articles of `page`, which must have been read from it.

    ALTO's reading order is the document order of its blocks, and `IDNEXT` chains the blocks of an article.
    """
    with open_xml(path, "ALTO") as root:
        regions = find_alto_regions(root)
        blocks_by_id = sort_by_reading_order(regions.blocks, page)
        for block, unique_id in zip(regions.blocks, regions.ids, strict=True):
            block.set("ID", unique_id)
            for element in (block, *block.iterancestors("{*}ComposedBlock")):
                element.attrib.pop("IDNEXT", "")
        for part in page.parts:
            for region_id, next_region_id in pairwise(part.regions):
                blocks_by_id[region_id].set("IDNEXT", blocks_by_id[next_region_id].attrib["ID"])
        reserved_ids = set(root.xpath("//*/@ID", smart_strings=False))
        _reorder_blocks(blocks_by_id.values(), reserved_ids)
        for reading_order in root.iterchildren("{*}ReadingOrder"):
            _replace_reading_order(reading_order, blocks_by_id.values(), reserved_ids)
        if etree.QName(root).namespace == ALTO_NAMESPACE:
            return serialize_parsed_tree(root)
        return _serialize_as_version_4(root)


def _reorder_blocks(ordered_blocks: Iterable[Element], reserved_ids: set[str | None]) -> None:
    """Move the blocks into this order, each within its margin or print space and its ComposedBlock ancestors.

    Where the order leaves a ComposedBlock and later returns to it, it continues in a copy of that element.
    """
    # The ancestors, outermost first, are collected before anything moves.
    ancestors_by_block = {block: list(block.iterancestors("{*}ComposedBlock"))[::-1] for block in ordered_blocks}
    latest_copies: dict[Element, Element] = {}
    copy_numbers = count(2)
    for block, ancestors in ancestors_by_block.items():
        outermost = ancestors[0] if ancestors else block
        parent = next(outermost.iterancestors())
        for ancestor in ancestors:
            container = latest_copies.get(ancestor)
            if container is None:
                container = ancestor
                parent.append(container)
            elif container.getparent() is not parent or container.getnext() is not None:
                container = etree.SubElement(parent, ancestor.tag, ancestor.attrib)
                container.set("ID", reserve_id(f"{ancestor.get('ID', 'composed')}_{next(copy_numbers)}", reserved_ids))
            latest_copies[ancestor] = container
            parent = container
        parent.append(block)


def _replace_reading_order(
    reading_order: Element, ordered_blocks: Iterable[Element], reserved_ids: set[str | None]
) -> None:
    del reading_order[:]
    group = add_element(reading_order, "OrderedGroup", ID=reserve_id("order", reserved_ids))
    for number, block in enumerate(ordered_blocks, 1):
        add_element(group, "ElementRef", ID=reserve_id(f"order_{number}", reserved_ids), REF=block.get("ID"))


def _serialize_as_version_4(root: Element) -> bytes:
    """Version 4 has every element of the earlier versions, so only the namespace changes.

    lxml cannot change a namespace, so its declarations are replaced in the serialized bytes.
    """
    old_namespace = etree.QName(root).namespace or ""
    root.attrib.pop(LEGACY_SCHEMA_LOCATION_ATTRIBUTE, "")
    root.set(SCHEMA_LOCATION_ATTRIBUTE, ALTO_SCHEMA_LOCATION)
    root.set("SCHEMAVERSION", ALTO_VERSION)
    if not old_namespace and None not in root.nsmap:
        root.set("xmlns", "")
    declaration_pattern = rf'( xmlns(?::[^\s=]+)?)="{re.escape(old_namespace)}"'
    return re.sub(declaration_pattern.encode(), rf'\1="{ALTO_NAMESPACE}"'.encode(), serialize_parsed_tree(root))
