"""Read a layout file, whether it is PAGE or ALTO."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from lxml import etree

from broadsheet import limits
from broadsheet.errors import InputError
from broadsheet.formats.alto.reader import read_alto_document
from broadsheet.formats.layout_document import LayoutDocument, create_source
from broadsheet.formats.page.reader import read_page_document
from broadsheet.formats.xml_parser import get_local_name, get_text, read_root_tag
from broadsheet.formats.yolo.class_list import is_label_file
from broadsheet.model import Page
from broadsheet.model.layout_file import LayoutFormat

PAGE_ROOT_TAG = "PcGts"
ALTO_ROOT_TAG = "alto"
METS_ROOT_TAG = "mets"
FORMATS_BY_ROOT_TAG = {PAGE_ROOT_TAG: LayoutFormat.PAGE, ALTO_ROOT_TAG: LayoutFormat.ALTO}
MAX_HEADER_ELEMENTS = 100_000


def detect_layout_format(path: Path) -> LayoutFormat | None:
    """Return None for a file of another kind, and INVALID for an XML file whose root element cannot be read."""
    if path.suffix.lower() != ".xml":
        return LayoutFormat.YOLO if is_label_file(path) else None
    try:
        return FORMATS_BY_ROOT_TAG.get(read_root_tag(path))
    except InputError:
        return LayoutFormat.INVALID


def read_layout_document(path: Path) -> LayoutDocument:
    root_tag = read_root_tag(path)
    if root_tag == PAGE_ROOT_TAG:
        return read_page_document(path)
    if root_tag == ALTO_ROOT_TAG:
        return read_alto_document(path)
    raise InputError(path, f"neither PAGE nor ALTO: its root element is {root_tag!r}")


def read_layout(path: Path) -> Page:
    return read_layout_document(path).page


def read_declared_scan_path(path: Path) -> Path:
    """Return the scan that a layout file names, parsing no further than its Page element.

    A damaged file names none. It is reported later, when the whole file is read.
    """
    image_name = ""
    with suppress(OSError, ValueError, etree.XMLSyntaxError), path.open("rb") as file:
        limits.FILE_MEGABYTES.check(path.stat().st_size / 1e6)
        events = etree.iterparse(file, ("start",), resolve_entities=False, no_network=True)
        for _, element in islice(events, MAX_HEADER_ELEMENTS):
            if get_local_name(element) == "Page":
                alto_name = element.getroottree().find("{*}Description/{*}sourceImageInformation/{*}fileName")
                image_name = element.get("imageFilename") or get_text(alto_name)
                break
    return Path(create_source(path, image_name).path)
