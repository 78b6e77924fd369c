"""Read the regions, lines, words, separators, zones and order of a PAGE XML file of any version from 2010 on."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from lxml import etree

from broadsheet import limits
from broadsheet.formats.layout_document import LayoutDocument, check_content_limits, create_source
from broadsheet.formats.page.custom_attribute import TAGS_BY_LABEL_ORIGIN, find_article_id, parse_custom_tags
from broadsheet.formats.page.regions import KINDS_BY_REGION_TAG, find_page_regions, parse_index
from broadsheet.formats.xml_ids import make_ids_valid
from broadsheet.formats.xml_parser import (
    Element,
    get_local_name,
    get_text,
    open_xml,
    parse_confidence,
    parse_coordinates,
    parse_number_attribute,
    parse_points,
    strip_namespace,
)
from broadsheet.geometry import Box, Polygon, compute_centerline
from broadsheet.model import Kind, LabelOrigin, Line, Page, Part, Region, Rule, Word, Zone, compute_bounding_polygon
from broadsheet.model.class_aliases import find_kind_by_alias
from broadsheet.model.language import LANGUAGE_NAME_BY_TAG

LANGUAGE_TAG_BY_NAME = {name: tag for tag, name in LANGUAGE_NAME_BY_TAG.items() if "-" not in tag}

type ChildrenByTag = dict[str, list[Element]]


@dataclass(frozen=True, kw_only=True)
class PageXmlDocument(LayoutDocument):
    """A PAGE file, with the annotations that evaluation needs. All region ids are those in `page`.

    `article_ids` maps a region to its article. `ordered_region_ids` are those that the ReadingOrder lists, and
    `text_region_ids` the TextRegion elements. `is_fully_transcribed` is set if the transcriptions cover the page.
    """

    article_ids: dict[str, str]
    ordered_region_ids: frozenset[str]
    text_region_ids: frozenset[str]
    is_fully_transcribed: bool


def read_page_xml(path: Path) -> Page:
    """Return the page. Its source is the image that the file names, assumed to be in the same directory."""
    return read_page_document(path).page


def read_page_document(path: Path) -> PageXmlDocument:
    with open_xml(path, "PAGE XML") as root:
        return _parse_document(path, root)


def read_page_document_without_words(path: Path) -> PageXmlDocument:
    """Read the file, skipping the words of every line that has a text itself, which is several times faster."""
    with open_xml(path, "PAGE XML") as root:
        for line in list(root.iter("{*}TextLine")):
            if _parse_transcription(line):
                etree.strip_elements(line, "{*}Word")
        return _parse_document(path, root)


def _parse_document(path: Path, root: Element) -> PageXmlDocument:
    regions = find_page_regions(root)
    check_content_limits(regions.page_element, "Word", "points")
    region_ids = make_ids_valid(regions.ids)
    elements_by_id = dict(zip(region_ids, regions.elements, strict=True))
    article_ids = {}
    transcriptions = {}
    text_region_ids = set()
    for region_id, element in elements_by_id.items():
        if article_id := find_article_id(element):
            article_ids[region_id] = article_id
        if text := _parse_transcription(element):
            transcriptions[region_id] = text
        if get_local_name(element) == "TextRegion":
            text_region_ids.add(region_id)
    return PageXmlDocument(
        page=_parse_page(path, root, regions.page_element, elements_by_id, article_ids),
        original_region_ids=tuple(regions.ids),
        transcriptions=transcriptions,
        article_ids=article_ids,
        ordered_region_ids=frozenset(region_ids[: regions.ordered_count]),
        text_region_ids=frozenset(text_region_ids),
        is_fully_transcribed="complete:true" in regions.page_element.get("custom", ""),
    )


def _parse_page(
    path: Path, root: Element, page_element: Element, elements_by_id: dict[str, Element], article_ids: dict[str, str]
) -> Page:
    separators = list(page_element.iter("{*}SeparatorRegion"))
    zones = page_element.findall("{*}CustomRegion[@type='zone']")
    limits.RULES.check(len(separators) + len(zones))
    frame_item = root.find("{*}Metadata/{*}MetadataItem[@name='frame']")
    frame = 0 if frame_item is None else int(parse_number_attribute(frame_item, "value"))
    width = int(parse_number_attribute(page_element, "imageWidth"))
    height = int(parse_number_attribute(page_element, "imageHeight"))
    # Consecutive regions of one article form a part. The tuple key keeps a region outside any article on its own.
    part_groups = groupby(elements_by_id, lambda region_id: article_ids.get(region_id, (region_id,)))
    custom = page_element.get("custom", "")
    return Page(
        create_source(path, page_element.get("imageFilename", ""), frame),
        (width, height),
        orientation=parse_number_attribute(page_element, "orientation", 0.0),
        direction="rtl" if page_element.get("readingDirection") == "right-to-left" else "ltr",
        regions=tuple(_parse_region(element, region_id) for region_id, element in elements_by_id.items()),
        rules=tuple(Rule(*compute_centerline(_parse_coords(separator)[0])) for separator in separators),
        zones=tuple(Zone(*_parse_coords(zone)) for zone in zones),
        parts=tuple(Part(tuple(region_ids)) for _, region_ids in part_groups),
        labels=next((origin for origin, tag in TAGS_BY_LABEL_ORIGIN.items() if tag in custom), LabelOrigin.REAL),
    )


def _parse_region(element: Element, region_id: str) -> Region:
    lines = tuple(map(_parse_line, _list_line_elements(element)))
    if lines and not _parse_child_points(_group_children(element), "Coords"):
        polygon = compute_bounding_polygon(lines)
        confidence = 1.0
    else:
        polygon, confidence = _parse_coords(element)
    kind = _parse_kind(element)
    return Region(region_id, kind, polygon, lines, confidence=confidence, language=_parse_language(element))


def _parse_language(region: Element) -> str:
    """Return the region's language tag, or "" if Broadsheet does not know the language."""
    tag = LANGUAGE_TAG_BY_NAME.get(region.get("primaryLanguage", ""), "")
    if region.get("primaryScript", "").startswith("Latf"):
        tag += "-Latf"
    return tag if tag in LANGUAGE_NAME_BY_TAG else ""


def _parse_kind(region: Element) -> Kind:
    """Return the region's kind. One without a class inherits that of the nearest enclosing region."""
    if kind := KINDS_BY_REGION_TAG.get(get_local_name(region)):
        return kind
    for element in (region, *region.iterancestors("{*}TextRegion")):
        role = next(parse_custom_tags(element, "role"), {})
        label = role.get("name") or element.get("type") or "other"
        if label != "other":
            if kind := find_kind_by_alias(label):
                return kind
            raise ValueError(f"line {element.sourceline} has the unknown class {label!r}; known are {', '.join(Kind)}")
        # Transkribus and eScriptorium store the class here. Users also define their own, so unknown ones are ignored.
        for structure in parse_custom_tags(element, "structure"):
            if kind := find_kind_by_alias(structure.get("type", "")):
                return kind
    return Kind.PARAGRAPH


def _list_line_elements(region: Element) -> list[Element]:
    """Return the lines in order. `index` counts within one parent, such as one cell of a table."""
    sibling_groups = groupby(region.iter("{*}TextLine"), lambda line: line.getparent())
    return [line for _, siblings in sibling_groups for line in sorted(siblings, key=parse_index)]


def _parse_line(element: Element) -> Line:
    children = _group_children(element)
    baseline = _parse_child_points(children, "Baseline")
    polygon = _parse_child_points(children, "Coords") or baseline
    if not polygon:
        raise _create_missing_points_error(element)
    words = tuple([_parse_word(word, polygon) for word in children.get("Word", ())])
    text, confidence = _parse_text_equivs(children.get("TextEquiv"))
    return Line(polygon, baseline, text or " ".join(word.text for word in words).strip(), words, confidence)


def _parse_word(element: Element, line_polygon: Polygon) -> Word:
    """Return the word. One without points gets the box of its line."""
    children = _group_children(element)
    text, confidence = _parse_text_equivs(children.get("TextEquiv"))
    if "Coords" in children:
        coords = children["Coords"][0]
        if coordinates := parse_coordinates(_get_points_text(coords), coords):
            xs = coordinates[::2]
            ys = coordinates[1::2]
            return Word(text, Box(min(xs), min(ys), max(xs), max(ys)), confidence)
    return Word(text, Box.from_points(line_polygon), confidence)


def _group_children(element: Element) -> ChildrenByTag:
    """Group the children by local name. One pass is several times faster than a search for each tag."""
    children: ChildrenByTag = {}
    for child in element:
        children.setdefault(strip_namespace(child.tag), []).append(child)
    return children


def _parse_transcription(element: Element) -> str:
    """Return the text that is set on the element itself."""
    text, _ = _parse_text_equivs(list(element.iterchildren("{*}TextEquiv")))
    return text


def _parse_text_equivs(text_equivs: list[Element] | None) -> tuple[str, float]:
    """Return the text and confidence of the main TextEquiv, which is the one with the lowest index."""
    if not text_equivs:
        return "", 1.0
    main = min(text_equivs, key=parse_index) if len(text_equivs) > 1 else text_equivs[0]
    text = ""
    for child in main:  # Unicode follows PlainText, and so takes precedence.
        if strip_namespace(child.tag) in ("PlainText", "Unicode"):
            text = get_text(child) or text
    return text, parse_confidence(main, "conf")


def _parse_coords(element: Element) -> tuple[Polygon, float]:
    """Return the polygon and the confidence of the element's Coords child, which must have points."""
    children = _group_children(element)
    polygon = _parse_child_points(children, "Coords")
    if not polygon:
        raise _create_missing_points_error(element)
    return polygon, parse_confidence(children["Coords"][0], "conf")


def _create_missing_points_error(element: Element) -> ValueError:
    return ValueError(f"line {element.sourceline} has no points in its Coords")


def _parse_child_points(children: ChildrenByTag, tag: str) -> Polygon:
    if tag not in children:
        return ()
    shape = children[tag][0]
    return parse_points(_get_points_text(shape), shape)


def _get_points_text(shape: Element) -> str:
    """Return the `points` attribute, or its equivalent from the Point children of versions before 2013."""
    if text := shape.get("points"):
        return text
    return " ".join(f"{point.get('x')},{point.get('y')}" for point in shape.iterchildren("{*}Point"))
