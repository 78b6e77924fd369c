"""Write a page as PAGE XML 2019."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import PurePath

from lxml import etree

from broadsheet.formats.output_fields import is_textless_picture
from broadsheet.formats.page.custom_attribute import TAGS_BY_LABEL_ORIGIN, format_article_tag, format_reading_order_tag
from broadsheet.formats.xml_builder import (
    SCHEMA_LOCATION_ATTRIBUTE,
    add_element,
    add_markup,
    escape_xml,
    serialize_new_tree,
)
from broadsheet.formats.xml_parser import Element
from broadsheet.geometry import Box, Point
from broadsheet.model import Issue, Kind, Line, Page, Region
from broadsheet.model.language import LANGUAGE_NAME_BY_TAG
from broadsheet.version import __version__

PAGE_NAMESPACE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15"
TEXT_TYPES_BY_KIND = {
    Kind.PARAGRAPH: "paragraph",
    Kind.TITLE: "heading",
    Kind.RUNNING_TITLE: "header",
    Kind.PAGE_NUMBER: "page-number",
    Kind.SIGNATURE: "credit",
    Kind.MARGINALIA: "marginalia",
    Kind.CAPTION: "caption",
}
"""PAGE has no text type for the remaining kinds, so they get the type `other` and a `role` tag in `custom`."""
SCRIPTS_BY_LANGUAGE_TAG = {
    "hy": "Armn - Armenian",
    "de-Latf": "Latf - Latin (Fraktur variant)",
    **dict.fromkeys(["en", "fr", "de", "it", "es", "pt", "nl", "sv", "da"], "Latn - Latin"),
}


def write_page_xml(page: Page, issue: Issue) -> bytes:
    root = etree.Element(f"{{{PAGE_NAMESPACE}}}PcGts", nsmap={None: PAGE_NAMESPACE})
    root.set(SCHEMA_LOCATION_ATTRIBUTE, f"{PAGE_NAMESPACE} {PAGE_NAMESPACE}/pagecontent.xsd")
    _add_metadata(root, page)
    page_element = _add_page(root, page)
    page_number = page.source.number
    regions = page.ordered_regions
    if regions:
        add_reading_order(page_element, f"order{page_number}", (region.id for region in regions))
    for index, region in enumerate(regions):
        _add_region(page_element, region, index, issue.article_id_by_region.get(region.id))
    for number, rule in enumerate(page.rules, 1):
        separator = add_element(page_element, "SeparatorRegion", id=f"s{page_number}_{number}")
        _add_coords(separator, (rule.start, rule.end))
    for number, zone in enumerate(page.zones, 1):
        zone_element = add_element(page_element, "CustomRegion", id=f"z{page_number}_{number}", type="zone")
        _add_coords(zone_element, zone.polygon, zone.confidence)
    return serialize_new_tree(root)


def add_reading_order(page_element: Element, group_id: str, region_ids: Iterable[str]) -> Element:
    """Append a ReadingOrder with one ordered group, and return it."""
    reading_order = add_element(page_element, "ReadingOrder")
    group = add_element(reading_order, "OrderedGroup", id=group_id)
    for index, region_id in enumerate(region_ids):
        add_element(group, "RegionRefIndexed", index=index, regionRef=region_id)
    return reading_order


def _add_metadata(root: Element, page: Page) -> None:
    metadata = add_element(root, "Metadata")
    add_element(metadata, "Creator", f"Broadsheet {__version__}")
    timestamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S")
    add_element(metadata, "Created", timestamp)
    add_element(metadata, "LastChange", timestamp)
    problems = [("problem", problem.message) for problem in page.problems]
    for name, value in [*page.settings.items(), ("frame", str(page.source.frame)), *problems]:
        add_element(metadata, "MetadataItem", type="other", name=name, value=value)


def _add_page(root: Element, page: Page) -> Element:
    return add_element(
        root,
        "Page",
        imageFilename=PurePath(page.source.path).name,
        imageWidth=page.size[0],
        imageHeight=page.size[1],
        orientation=f"{page.orientation:g}",
        readingDirection="right-to-left" if page.direction == "rtl" else "left-to-right",
        custom=TAGS_BY_LABEL_ORIGIN.get(page.labels),
    )


def _add_region(page_element: Element, region: Region, index: int, article_id: str | None) -> None:
    article_suffix = f" {format_article_tag(article_id)}" if article_id else ""
    custom = format_reading_order_tag(index) + article_suffix
    if is_textless_picture(region):
        element = add_element(page_element, "ImageRegion", id=region.id, custom=custom)
        _add_coords(element, region.polygon, region.confidence)
        return
    if region.kind not in TEXT_TYPES_BY_KIND:
        custom += f" role {{name:{region.kind};}}"
    element = add_element(
        page_element,
        "TextRegion",
        id=region.id,
        custom=custom,
        type=TEXT_TYPES_BY_KIND.get(region.kind, "other"),
        primaryLanguage=LANGUAGE_NAME_BY_TAG.get(region.language),
        primaryScript=SCRIPTS_BY_LANGUAGE_TAG.get(region.language),
    )
    _add_coords(element, region.polygon, region.confidence)
    region_id = escape_xml(region.id)
    lines = [
        _format_line(line, f"{region_id}_l{line_index + 1}", format_reading_order_tag(line_index) + article_suffix)
        for line_index, line in enumerate(region.lines)
    ]
    add_markup(element, "".join(lines))
    add_element(add_element(element, "TextEquiv"), "Unicode", region.text)


def _add_coords(element: Element, points: Iterable[Point], confidence: float = 1) -> None:
    add_element(element, "Coords", points=_format_points(points), conf=confidence if confidence < 1 else None)


def _format_line(line: Line, line_id: str, custom: str) -> str:
    """Return the line's markup. `line_id` is already escaped."""
    words = [
        f'<Word id="{line_id}_w{index + 1}" custom="{format_reading_order_tag(index)}">'
        f'<Coords points="{_format_corners(word.box)}"/>{_format_text_equiv(word.text, word.confidence)}</Word>'
        for index, word in enumerate(line.words)
    ]
    baseline = f'<Baseline points="{_format_points(line.baseline)}"/>' if line.baseline else ""
    return (
        f'<TextLine id="{line_id}" custom="{escape_xml(custom)}"><Coords points="{_format_points(line.polygon)}"/>'
        f"{baseline}{''.join(words)}{_format_text_equiv(line.text, line.confidence)}</TextLine>"
    )


def _format_text_equiv(text: str, confidence: float) -> str:
    return f'<TextEquiv conf="{confidence}"><Unicode>{escape_xml(text)}</Unicode></TextEquiv>'


def _format_points(points: Iterable[Point]) -> str:
    """Return a `points` attribute that meets the schema: at least two points, and no negative coordinate."""
    pairs = [f"{x if x > 0 else 0},{y if y > 0 else 0}" for x, y in points]
    if len(pairs) == 1:
        pairs.append(pairs[0])
    return " ".join(pairs)


def _format_corners(box: Box) -> str:
    """Return `_format_points(box.corners)`, faster."""
    if min(box) < 0:
        return _format_points(box.corners)
    left, top, right, bottom = map(str, box)
    return f"{left},{top} {right},{top} {right},{bottom} {left},{bottom}"
