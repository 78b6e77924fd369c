"""Convert Broadsheet's PAGE and ALTO into the variants that other programs write.

Each variant is a function that takes the root element, which it may modify, and returns the file's bytes.
"""

import re
from functools import partial
from itertools import batched, groupby

from lxml import etree

PAGE_NAMESPACE_PATTERN = "http://schema.primaresearch.org/PAGE/gts/pagecontent/{}"
ALTO_NAMESPACE_PATTERN = "http://www.loc.gov/standards/alto/ns-v{}#"
ALTO_BOX_ATTRIBUTES = "HPOS", "VPOS", "WIDTH", "HEIGHT"
UNITS_PER_PIXEL_AT_300_DPI = {"pixel": 1, "mm10": 254 / 300, "inch1200": 4}


def serialize_to_text(root):
    return etree.tostring(root, encoding="unicode")


def serialize_to_bytes(root):
    return serialize_to_text(root).encode()


def create_element(root, tag, **attributes):
    """Return a detached element in the namespace of `root`."""
    return etree.Element(etree.QName(root.nsmap[None], tag), attributes)


def replace_namespace(namespace, root):
    return serialize_to_text(root).replace(root.nsmap[None], namespace).replace(' xmlns=""', "").encode()


def add_namespace_prefix(root):
    return re.sub(r"<(/?)(?=\w)", r"<\1ns0:", serialize_to_text(root)).replace("xmlns=", "xmlns:ns0=").encode()


def encode_with_crlf(actual_encoding, declared_encoding, root):
    text = f'<?xml version="1.0" encoding="{declared_encoding}"?>\n{serialize_to_text(root)}'
    return text.replace("\n", "\r\n").encode(actual_encoding, "xmlcharrefreplace")


def insert_comments(root):
    """Put a comment into every element, in the middle of any text, and refer to a missing DTD and stylesheet."""
    for element in list(root.iter("{*}*")):
        comment = etree.Comment("checked")
        if element.text and element.text.strip():
            comment.tail = element.text[1:]
            element.text = element.text[:1]
        element.insert(0, comment)
    return b'<!DOCTYPE x SYSTEM "absent.dtd"><?xml-stylesheet href="absent.xsl"?>' + serialize_to_bytes(root)


def replace_ids_with_numbers(root):
    numbers_by_id = {element_id: number for number, element_id in enumerate(root.xpath("//@id | //@ID"))}
    pattern = re.compile(r'\b(id|ID|regionRef|IDNEXT|TAGREFS)="(.*?)"')
    return pattern.sub(lambda match: f'{match[1]}="{numbers_by_id[match[2]]}"', serialize_to_text(root)).encode()


def convert_to_page_2010(root):
    for shape in root.xpath("//*[@points]"):
        for point in shape.attrib.pop("points").split():
            x, y = point.split(",")
            shape.append(create_element(root, "Point", x=x, y=y))
    return replace_namespace(PAGE_NAMESPACE_PATTERN.format("2010-03-19"), root)


def get_index(element):
    return int(element.get("index"))


def nest_reading_order_groups(version, root):
    """Put the regions into groups of three, in reverse document order. The last group is unordered."""
    outer_group = root.find(".//{*}OrderedGroup")
    region_ids = [reference.get("regionRef") for reference in sorted(outer_group, key=get_index)]
    del outer_group[:]
    batches = list(batched(region_ids, 3, strict=False))
    for group_index, batch in enumerate(batches):
        is_last = group_index == len(batches) - 1
        tag = "UnorderedGroupIndexed" if is_last else "OrderedGroupIndexed"
        group = create_element(root, tag, id=f"g{group_index}", index=str(group_index))
        outer_group.insert(0, group)
        for index, region_id in enumerate(batch):
            if is_last:
                group.append(create_element(root, "RegionRef", regionRef=region_id))
            else:
                group.insert(0, create_element(root, "RegionRefIndexed", index=str(index), regionRef=region_id))
    return replace_namespace(PAGE_NAMESPACE_PATTERN.format(version), root)


def find_article_id(region):
    match = re.search(r"structure \{id:(\w+)", region.get("custom", ""))
    return match[1] if match else None


def nest_regions(root):
    """Wrap each run of an article's regions in a container, which alone is in the order and names the article."""
    references_by_id = {reference.get("regionRef"): reference for reference in root.iter("{*}RegionRefIndexed")}
    regions = [region for region in root.iterfind("{*}Page/{*}TextRegion") if region.get("id") in references_by_id]
    for article_id, group in groupby(regions, find_article_id):
        members = list(group)
        references = [references_by_id[member.get("id")] for member in members]
        is_consecutive = get_index(references[-1]) - get_index(references[0]) == len(members) - 1
        if not article_id or not is_consecutive:
            continue
        container_id = "in_" + members[0].get("id")
        custom = f"structure {{type:article; id:{article_id};}}"
        container = create_element(root, "TextRegion", id=container_id, custom=custom)
        container.append(create_element(root, "Coords", points=members[0].find("{*}Coords").get("points")))
        members[0].addprevious(container)
        container.extend(members)
        references[0].set("regionRef", container_id)
        for reference in references[1:]:
            reference.getparent().remove(reference)
        for element in container.xpath("*/descendant-or-self::*[@custom]"):
            element.set("custom", re.sub(r"structure \{.*?\}", "", element.get("custom")))
    return serialize_to_bytes(root)


def reverse_indexed_lines(root):
    """Give each line its `index`, and reverse the lines in the document."""
    for region in root.iter("{*}TextRegion"):
        for index, line in enumerate(region.findall("{*}TextLine")):
            line.set("index", str(index))
            region.insert(1, line)
    return serialize_to_bytes(root)


def convert_to_legacy_alto(version, unit, units_per_pixel, root):
    """Keep boxes but no polygons, write coordinates with decimals, and reduce each baseline to its y coordinate."""
    etree.strip_elements(root, "{*}Shape")
    root.find(".//{*}MeasurementUnit").text = unit
    for element in root.iter("{*}*"):
        for name in ALTO_BOX_ATTRIBUTES:
            if value := element.get(name):
                element.set(name, f"{int(value) * units_per_pixel:.2f}")
        if baseline := element.get("BASELINE"):
            element.set("BASELINE", f"{int(baseline.split()[1]) * units_per_pixel:.2f}")
    return replace_namespace(ALTO_NAMESPACE_PATTERN.format(version), root)


def wrap_in_composed_blocks(root):
    """Wrap pairs of distant blocks in two levels of ComposedBlock, like columns that articles cross."""
    blocks = root.findall(".//{*}PrintSpace/{*}TextBlock")
    pair_count = len(blocks) // 2
    for index in range(pair_count):
        outer = create_element(root, "ComposedBlock", ID=f"outer{index}", TYPE="column")
        inner = create_element(root, "ComposedBlock", ID=f"inner{index}")
        blocks[index].addprevious(outer)
        outer.append(inner)
        inner.extend([blocks[index], blocks[index + pair_count]])
    return serialize_to_bytes(root)


def remove_hyphens_and_spaces(root):
    etree.strip_elements(root, "{*}HYP", "{*}SP")
    return serialize_to_bytes(root)


XML_VARIANTS = {
    "no namespace": partial(replace_namespace, ""),
    "prefixed": add_namespace_prefix,
    "UTF-8 with BOM": partial(encode_with_crlf, "utf-8-sig", "UTF-8"),
    "UTF-16": partial(encode_with_crlf, "utf-16", "UTF-16"),
    "UTF-16 big-endian": partial(encode_with_crlf, "utf-16-be", "UTF-16"),
    "UTF-16 from Notepad": partial(encode_with_crlf, "utf-16", "UTF-8"),
    "Latin-1": partial(encode_with_crlf, "latin-1", "ISO-8859-1"),
    "comments": insert_comments,
    "numbered ids": replace_ids_with_numbers,
}
PAGE_VARIANTS = {
    **XML_VARIANTS,
    "2010": convert_to_page_2010,
    **{
        f"{version} in groups": partial(nest_reading_order_groups, version)
        for version in ("2013-07-15", "2017-07-15", "2019-07-15")
    },
    "nested regions": nest_regions,
    "indexed lines": reverse_indexed_lines,
}
ALTO_VARIANTS = {
    **XML_VARIANTS,
    **{
        f"{version} in {unit}": partial(convert_to_legacy_alto, version, unit, units_per_pixel)
        for version in (2, 3, 4)
        for unit, units_per_pixel in UNITS_PER_PIXEL_AT_300_DPI.items()
    },
    "composed": wrap_in_composed_blocks,
    "implied hyphens": remove_hyphens_and_spaces,
}
