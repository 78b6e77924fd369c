"""Write a page as hOCR 1.2, in XHTML that an HTML parser reads identically.

HTML has no self-closing `<div/>` or `<span/>`, so every element without children is given an empty text.
"""

import re
from pathlib import PurePath
from urllib.parse import quote

from lxml import etree

from broadsheet.formats.output_fields import get_language_tag, get_line_words, is_textless_picture
from broadsheet.formats.xml_builder import add_element, add_markup, escape_xml
from broadsheet.formats.xml_parser import Element
from broadsheet.geometry import Box
from broadsheet.model import Issue, Line, Page, Region
from broadsheet.version import __version__

XHTML_NAMESPACE = "http://www.w3.org/1999/xhtml"
CAPABILITIES = "ocr_page ocr_carea ocr_par ocr_line ocrx_word ocr_photo ocr_separator ocrp_wconf ocrp_lang ocrp_dir"
PROPERTY_DELIMITER_PATTERN = re.compile(r'[";\\]')
"""Readers split the `title` attribute at these characters, even between quotes."""


def write_hocr(page: Page, issue: Issue) -> bytes:
    root = etree.Element(f"{{{XHTML_NAMESPACE}}}html", nsmap={None: XHTML_NAMESPACE})
    scan_filename = PurePath(page.source.path).name
    _add_head(root, scan_filename)
    image_name = PROPERTY_DELIMITER_PATTERN.sub(lambda match: quote(match[0]), scan_filename)
    page_number = page.source.number
    properties = f'image "{image_name}"; {_format_bbox(Box(0, 0, *page.size))}; ppageno {page_number - 1}'
    page_element = _add_hocr_element(add_element(root, "body"), "div", "ocr_page", f"page_{page_number}", properties)
    for region in page.ordered_regions:
        _add_region(page_element, region, page, issue.article_id_by_region.get(region.id))
    for number, rule in enumerate(page.rules, 1):
        bbox = _format_bbox(Box.from_points((rule.start, rule.end)))
        separator = _add_hocr_element(page_element, "div", "ocr_separator", f"s{page_number}_{number}", bbox)
        _prevent_self_closing(separator)
    _prevent_self_closing(page_element)
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, doctype="<!DOCTYPE html>", pretty_print=True)


def _add_head(root: Element, title: str) -> None:
    head = add_element(root, "head")
    add_element(head, "meta", content="text/html;charset=utf-8").set("http-equiv", "Content-Type")
    add_element(head, "title", title)
    add_element(head, "meta", name="ocr-system", content=f"Broadsheet {__version__}")
    add_element(head, "meta", name="ocr-capabilities", content=CAPABILITIES)


def _add_region(page_element: Element, region: Region, page: Page, article_id: str | None) -> None:
    hocr_class = "ocr_photo" if is_textless_picture(region) else "ocr_carea"
    bbox = _format_bbox(region.box)
    data_attributes = {"data-kind": str(region.kind), "data-article": article_id}
    area = _add_hocr_element(page_element, "div", hocr_class, region.id, bbox, **data_attributes)
    if not region.lines:
        _prevent_self_closing(area)
        return
    language = get_language_tag(region)
    paragraph = _add_hocr_element(area, "p", "ocr_par", f"{region.id}_p", bbox, lang=language, dir=page.direction)
    region_id = escape_xml(region.id)
    text_angle = 90 * page.quarter_turns
    lines = [_format_line(line, f"{region_id}_l{number}", text_angle) for number, line in enumerate(region.lines, 1)]
    add_markup(paragraph, "".join(lines))
    for line_element in paragraph:
        _prevent_self_closing(line_element)


def _format_line(line: Line, line_id: str, text_angle: int) -> str:
    """Return the line's markup. `line_id` is already escaped, and `text_angle` is in degrees."""
    box = Box.from_points(line.polygon)
    direction_property = f"; textangle {text_angle}" if text_angle else _format_baseline(line, box)
    words = [
        f'<span class="ocrx_word" id="{line_id}_w{number}"'
        f' title="{_format_bbox(word.box)}; x_wconf {round(100 * word.confidence)}">{escape_xml(word.text)}</span>'
        for number, word in enumerate(get_line_words(line), 1)
    ]
    properties = _format_bbox(box) + direction_property
    return f'<span class="ocr_line" id="{line_id}" title="{properties}">{"".join(words)}</span>'


def _format_baseline(line: Line, box: Box) -> str:
    """Return the `baseline` property, if any: the slope, and the y offset from the bottom left corner of `box`."""
    if len({x for x, _ in line.baseline}) < 2:
        return ""
    x0, y0 = min(line.baseline)
    x1, y1 = max(line.baseline)
    slope = (y1 - y0) / (x1 - x0)
    offset = round(y0 + slope * (box.left - x0) - box.bottom)
    return f"; baseline {slope:.4f} {offset}"


def _format_bbox(box: Box) -> str:
    left, top, right, bottom = box if min(box) >= 0 else (max(0, edge) for edge in box)
    return f"bbox {left} {top} {right} {bottom}"


def _add_hocr_element(
    parent: Element, tag: str, hocr_class: str, element_id: str, properties: str, **attributes: object
) -> Element:
    return add_element(parent, tag, **{"class": hocr_class}, id=element_id, title=properties, **attributes)


def _prevent_self_closing(element: Element) -> None:
    if not len(element):
        element.text = ""
