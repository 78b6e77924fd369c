"""Read the blocks, lines, words and separators of an ALTO file of any version, in the file's unit of measurement."""

from dataclasses import replace
from pathlib import Path

from broadsheet import limits
from broadsheet.formats.alto.regions import find_alto_regions
from broadsheet.formats.layout_document import LayoutDocument, check_content_limits, create_source
from broadsheet.formats.xml_ids import make_ids_valid
from broadsheet.formats.xml_parser import (
    Element,
    get_local_name,
    get_text,
    open_xml,
    parse_confidence,
    parse_integer_attributes,
    parse_number_attribute,
    parse_points,
)
from broadsheet.geometry import Box, Polygon, compute_centerline
from broadsheet.model import Kind, Line, Page, Part, Region, Rule, Unit, Word, compute_bounding_polygon
from broadsheet.model.language import LANGUAGE_NAME_BY_TAG, LANGUAGE_TAG_BY_CODE

PLAIN_HYPHEN_CONTENTS = "", "\xad", "173", "45"
"""The values of a HYP element's CONTENT that mean "-". Some programs write the character's code."""


def read_alto_document(path: Path) -> LayoutDocument:
    with open_xml(path, "ALTO") as root:
        page_element, blocks, original_ids, kinds = find_alto_regions(root)
        check_content_limits(page_element, "String", "POINTS")
        separators = list(page_element.iter("{*}GraphicalElement"))
        limits.RULES.check(len(separators))
        region_ids = make_ids_valid(original_ids)
        image_reference = get_text(root.find("{*}Description/{*}sourceImageInformation/{*}fileName"))
        unit = get_text(root.find("{*}Description/{*}MeasurementUnit"))
        width, height = parse_integer_attributes(page_element, ("WIDTH", "HEIGHT"))
        page = Page(
            create_source(path, image_reference),
            (width, height),
            orientation=_parse_orientation(blocks),
            direction="rtl" if any(block.get("BASEDIRECTION") == "rtl" for block in blocks) else "ltr",
            regions=tuple(map(_parse_region, blocks, region_ids, kinds, strict=True)),
            rules=tuple(Rule(*compute_centerline(_parse_box(separator).corners)) for separator in separators),
            parts=tuple(Part((region_id,)) for region_id in region_ids),
            unit=Unit(unit) if unit in Unit else Unit.PIXEL,
        )
        image_number = page_element.get("PHYSICAL_IMG_NR", "")
        return LayoutDocument(
            page=page,
            original_region_ids=tuple(original_ids),
            original_page_id=page_element.get("ID", ""),
            physical_page_number=int(image_number) if image_number.isdecimal() else 0,
        )


def _parse_orientation(blocks: list[Element]) -> float:
    """Return the ROTATION that all blocks have, in degrees within (-180, 180], or 0 if they differ."""
    rotations = {parse_number_attribute(block, "ROTATION") % 360 for block in blocks}
    if len(rotations) != 1:
        return 0.0
    return 180.0 - (180 - rotations.pop()) % 360


def _parse_region(block: Element, region_id: str, kind: Kind) -> Region:
    lines = tuple(map(_parse_line, block.iter("{*}TextLine")))
    polygon = _parse_polygon(block)
    if not polygon:
        polygon = compute_bounding_polygon(lines) if lines else _parse_box(block).corners
    language = block.get("LANG") or block.get("language", "")
    if language not in LANGUAGE_NAME_BY_TAG:
        language = LANGUAGE_TAG_BY_CODE.get(language, "")
    return Region(region_id, kind, polygon, lines, language=language)


def _parse_line(element: Element) -> Line:
    polygon = _parse_polygon(element) or _compute_word_bounds(element).corners
    box = Box.from_points(polygon)
    words = _parse_words(element, box)
    text = " ".join([word.text for word in words]).strip()
    return Line(polygon, _parse_baseline(element, box), text, words)


def _parse_baseline(line: Element, line_box: Box) -> Polygon:
    text = line.get("BASELINE", "").strip()
    if text and " " not in text and "," not in text:
        # Before version 4.2, BASELINE is a single y coordinate.
        text = f"{line_box.left} {text} {line_box.right} {text}"
    return parse_points(text, line)


def _parse_words(line: Element, line_box: Box) -> tuple[Word, ...]:
    """Return the line's words. The last one includes the line's hyphen, which some files only imply by SUBS_TYPE."""
    words = []
    last_string = None
    hyphen = None
    for child in line.iterchildren("{*}String", "{*}HYP"):
        content = child.get("CONTENT", "")
        if get_local_name(child) == "String":
            box = _parse_box(child) if child.get("WIDTH") else line_box
            words.append(Word(content, box, parse_confidence(child, "WC")))
            last_string = child
        else:
            hyphen = "-" if content in PLAIN_HYPHEN_CONTENTS else content
    if last_string is None:
        return ()
    last_text = words[-1].text
    if hyphen is None and last_string.get("SUBS_TYPE") == "HypPart1" and last_text[-1:].isalnum():
        hyphen = "-"
    if hyphen and not last_text.endswith(hyphen):
        words[-1] = replace(words[-1], text=last_text + hyphen)
    return tuple(words)


def _parse_polygon(element: Element) -> Polygon:
    """Return the element's polygon, or else the corners of its box, or () if it has neither."""
    for shape in element.iterchildren("{*}Shape"):
        for polygon in shape.iterchildren("{*}Polygon"):
            if points := parse_points(polygon.get("POINTS", ""), polygon):
                return points
    return _parse_box(element).corners if element.get("WIDTH") else ()


def _compute_word_bounds(line: Element) -> Box:
    points = [point for word in line.iterchildren("{*}String") for point in _parse_polygon(word)]
    return Box.from_points(points) if points else _parse_box(line)


def _parse_box(element: Element) -> Box:
    """Return the element's box. A negative width or height counts as 0."""
    left, top, width, height = parse_integer_attributes(element, ("HPOS", "VPOS", "WIDTH", "HEIGHT"))
    right = left + width if width > 0 else left
    bottom = top + height if height > 0 else top
    return Box(left, top, right, bottom)
