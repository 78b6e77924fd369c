"""Write a page as ALTO 4.2, the newest version that eScriptorium imports."""

from itertools import zip_longest
from pathlib import PurePath

from lxml import etree

from broadsheet.formats.alto.hyphenation import Hyphenation, PageHyphenations, find_hyphenations
from broadsheet.formats.output_fields import get_language_tag, get_line_words, is_textless_picture
from broadsheet.formats.xml_builder import (
    SCHEMA_LOCATION_ATTRIBUTE,
    add_element,
    add_markup,
    escape_xml,
    serialize_new_tree,
)
from broadsheet.formats.xml_parser import Element
from broadsheet.geometry import Box, Polygon
from broadsheet.model import Issue, Line, Page, Region, Word
from broadsheet.version import __version__

ALTO_NAMESPACE = "http://www.loc.gov/standards/alto/ns-v4#"
ALTO_VERSION = "4.2"
ALTO_SCHEMA_LOCATION = f"{ALTO_NAMESPACE} http://www.loc.gov/standards/alto/v4/alto-4-2.xsd"
ALTO_PATH_PATTERN = "{}.alto.xml"


def write_alto(page: Page, issue: Issue) -> bytes:
    root = etree.Element(f"{{{ALTO_NAMESPACE}}}alto", nsmap={None: ALTO_NAMESPACE}, SCHEMAVERSION=ALTO_VERSION)
    root.set(SCHEMA_LOCATION_ATTRIBUTE, ALTO_SCHEMA_LOCATION)
    _add_description(root, page)
    tags = add_element(root, "Tags")
    for kind in sorted({region.kind for region in page.regions}):
        add_element(tags, "OtherTag", ID=f"kind_{kind}", LABEL=str(kind), DESCRIPTION=f"block type {kind}")
    print_space = _add_print_space(root, page)
    hyphenations = find_hyphenations(page, issue)
    rotation_degrees = 90 * page.quarter_turns
    for part in page.ordered_parts:
        for region, next_region in zip_longest(part, part[1:]):
            block = _add_block(print_space, region, next_region, rotation_degrees)
            _add_lines(block, region, hyphenations)
    for number, rule in enumerate(page.rules, 1):
        box_attributes = _get_box_attributes(Box.from_points((rule.start, rule.end)))
        add_element(print_space, "GraphicalElement", ID=f"s{page.source.number}_{number}", **box_attributes)
    return serialize_new_tree(root)


def get_alto_page_id(page: Page) -> str:
    """Return the ID of the Page element that `write_alto` writes."""
    return f"page_{page.source.number}"


def _add_description(root: Element, page: Page) -> None:
    description = add_element(root, "Description")
    add_element(description, "MeasurementUnit", page.unit)
    add_element(add_element(description, "sourceImageInformation"), "fileName", PurePath(page.source.path).name)
    processing = add_element(description, "Processing", ID=f"processing_{page.source.number}")
    add_element(processing, "processingCategory", "contentGeneration")
    for message in dict.fromkeys(problem.message for problem in page.problems):
        add_element(processing, "processingStepDescription", f"problem: {message}")
    settings = "; ".join(f"{name}: {value}" for name, value in page.settings.items())
    add_element(processing, "processingStepSettings", settings)
    software = add_element(processing, "processingSoftware")
    add_element(software, "softwareName", "Broadsheet")
    add_element(software, "softwareVersion", __version__)


def _add_print_space(root: Element, page: Page) -> Element:
    width, height = page.size
    layout = add_element(root, "Layout")
    page_element = add_element(
        layout, "Page", ID=get_alto_page_id(page), PHYSICAL_IMG_NR=page.source.number, WIDTH=width, HEIGHT=height
    )
    return add_element(page_element, "PrintSpace", **_get_box_attributes(Box(0, 0, width, height)))


def _add_block(print_space: Element, region: Region, next_region: Region | None, rotation_degrees: int) -> Element:
    is_illustration = is_textless_picture(region)
    block = add_element(
        print_space,
        "Illustration" if is_illustration else "TextBlock",
        ID=region.id,
        **_get_box_attributes(region.box),
        ROTATION=rotation_degrees or None,
        TAGREFS=f"kind_{region.kind}",
        IDNEXT=next_region.id if next_region else None,
        LANG=None if is_illustration else get_language_tag(region),
    )
    add_element(add_element(block, "Shape"), "Polygon", POINTS=_format_points(region.polygon))
    return block


def _add_lines(block: Element, region: Region, hyphenations: PageHyphenations) -> None:
    region_id = escape_xml(region.id)
    lines = []
    for index, line in enumerate(region.lines):
        at_start = hyphenations.at_line_start.get((region.id, index))
        at_end = hyphenations.at_line_end.get((region.id, index))
        lines.append(_format_line(line, f"{region_id}_l{index + 1}", at_start, at_end))
    add_markup(block, "".join(lines))


def _format_line(line: Line, line_id: str, at_start: Hyphenation | None, at_end: Hyphenation | None) -> str:
    """Return the line's markup, given the hyphenated words at its two ends. `line_id` is already escaped."""
    box = Box.from_points(line.polygon)
    words = get_line_words(line) or (Word("", box, line.confidence),)  # The schema requires a String.
    word_count = at_end.word_count if at_end else len(words)
    strings = []
    for number, word in enumerate(words[:word_count], 1):
        content = word.text
        substitution = ""
        if at_end and number == word_count:
            content = at_end.first_half
            substitution = f' SUBS_TYPE="HypPart1" SUBS_CONTENT="{escape_xml(at_end.full_word)}"'
        elif at_start and number == 1:
            substitution = f' SUBS_TYPE="HypPart2" SUBS_CONTENT="{escape_xml(at_start.full_word)}"'
        strings.append(
            f'<String ID="{line_id}_w{number}"{_format_box(word.box)} CONTENT="{escape_xml(content)}"'
            f' WC="{word.confidence}"{substitution}/>'
        )
    hyphen = ""
    if at_end:
        is_detached = word_count < len(words)
        hyphen_box = _format_box(words[-1].box) if is_detached else ""
        hyphen = f'<HYP{hyphen_box} CONTENT="{escape_xml(at_end.hyphen)}"/>'
    baseline = f' BASELINE="{_format_points(line.baseline)}"' if line.baseline else ""
    shape = f'<Shape><Polygon POINTS="{_format_points(line.polygon)}"/></Shape>'
    return f'<TextLine ID="{line_id}"{_format_box(box)}{baseline}>{shape}{"<SP/>".join(strings)}{hyphen}</TextLine>'


def _get_box_attributes(box: Box) -> dict[str, int]:
    return {"HPOS": box.left, "VPOS": box.top, "WIDTH": box.width, "HEIGHT": box.height}


def _format_box(box: Box) -> str:
    """Return the attributes of `_get_box_attributes` as markup, with a leading space."""
    left, top, right, bottom = box
    return f' HPOS="{left}" VPOS="{top}" WIDTH="{right - left}" HEIGHT="{bottom - top}"'


def _format_points(polygon: Polygon) -> str:
    return " ".join(f"{x} {y}" for x, y in polygon)
