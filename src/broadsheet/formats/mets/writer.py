"""Write an issue as METS in the common docWorks profile: articles across pages, which point into ALTO files."""

import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from pathlib import Path
from urllib.parse import quote

from lxml import etree

from broadsheet.formats.alto.writer import ALTO_PATH_PATTERN, get_alto_page_id
from broadsheet.formats.mets.mods import ARTICLE_RECORD_ID_PATTERN, ISSUE_RECORD_ID, MODS_NAMESPACE, add_mods_records
from broadsheet.formats.output_fields import format_issue_label, get_issue_name
from broadsheet.formats.xml_builder import SCHEMA_LOCATION_ATTRIBUTE, add_element, serialize_new_tree
from broadsheet.formats.xml_parser import Element
from broadsheet.imaging.file_types import MEDIA_TYPES
from broadsheet.model import Article, Issue, Kind, Page, Region
from broadsheet.version import __version__

METS_NAMESPACE = "http://www.loc.gov/METS/"
XLINK_NAMESPACE = "http://www.w3.org/1999/xlink"
SCHEMA_LOCATIONS = (
    f"{METS_NAMESPACE} http://www.loc.gov/standards/mets/mets.xsd"
    f" {MODS_NAMESPACE} http://www.loc.gov/standards/mods/mods.xsd"
)
IMAGE_FILE_ID_PATTERN = "IMG{:05}"
ALTO_FILE_ID_PATTERN = "ALTO{:05}"
DIVISION_TYPES_BY_ROLE = {"article": "ARTICLE", "advertisement": "ADVERTISEMENT", "picture": "ILLUSTRATION"}
DIVISION_TYPES_BY_KIND = {
    Kind.PARAGRAPH: ("PARAGRAPH", "TEXT"),
    Kind.TITLE: ("PARAGRAPH", "PARAGRAPH_TITLE"),
    Kind.SIGNATURE: ("AUTHOR",),
    Kind.TABLE: ("TABLE",),
    Kind.PICTURE: ("IMAGE",),
    Kind.CAPTION: ("CAPTION",),
    Kind.RUNNING_TITLE: ("RUNNING_TITLE",),
    Kind.PAGE_NUMBER: ("PAGE_NUMBER",),
    Kind.MARGINALIA: ("MARGINALIA",),
}
"""The types of the nested divisions around a region, outermost first."""


def write_mets(issue: Issue, alto_ids: Mapping[str, str] | None = None) -> bytes:
    """Return the METS file.

    To point into ALTO files that another program wrote, `alto_ids` maps Broadsheet's page and region ids to theirs.
    """
    alto_ids = alto_ids or {}
    namespaces = {"mets": METS_NAMESPACE, "mods": MODS_NAMESPACE, "xlink": XLINK_NAMESPACE}
    root = etree.Element(f"{{{METS_NAMESPACE}}}mets", nsmap=namespaces, TYPE="Newspaper")
    root.set("LABEL", format_issue_label(issue))
    root.set(SCHEMA_LOCATION_ATTRIBUTE, SCHEMA_LOCATIONS)
    agent = add_element(add_element(root, "metsHdr"), "agent", ROLE="CREATOR", TYPE="OTHER", OTHERTYPE="SOFTWARE")
    add_element(agent, "name", f"Broadsheet {__version__}")
    add_mods_records(root, issue)
    _add_file_section(root, issue)
    _add_physical_map(root, issue, alto_ids)
    _LogicalMapBuilder(issue, alto_ids).add_map(root)
    return serialize_new_tree(root)


def _add_file_section(root: Element, issue: Issue) -> None:
    section = add_element(root, "fileSec")
    image_group = add_element(section, "fileGrp", ID="IMGGRP", USE="Images")
    alto_group = add_element(section, "fileGrp", ID="ALTOGRP", USE="Text")
    page_counts_by_scan = Counter(page.source.path for page in issue.pages)
    mets_directory = posixpath.dirname(get_issue_name(issue))
    for page in issue.pages:
        source = page.source
        if media_type := _get_image_media_type(page):
            href = Path(source.path).absolute().as_uri()
            if page_counts_by_scan[source.path] > 1:
                href += f"#page={source.frame + 1}"
            _add_file(image_group, IMAGE_FILE_ID_PATTERN.format(source.number), media_type, href)
        if not page.is_unreadable:
            alto_path = posixpath.relpath("/" + ALTO_PATH_PATTERN.format(source.name), "/" + mets_directory)
            href = quote(alto_path, errors="surrogateescape")
            _add_file(alto_group, ALTO_FILE_ID_PATTERN.format(source.number), "text/xml", href)


def _add_file(group: Element, file_id: str, media_type: str, href: str) -> None:
    file = add_element(group, "file", ID=file_id, MIMETYPE=media_type)
    add_element(file, "FLocat", LOCTYPE="URL").set(f"{{{XLINK_NAMESPACE}}}href", href)


def _add_physical_map(root: Element, issue: Issue, alto_ids: Mapping[str, str]) -> None:
    """Append the structMap of pages. An unreadable page keeps its division, which points at its image only."""
    structure_map = add_element(root, "structMap", LABEL="Physical Structure", TYPE="PHYSICAL")
    issue_division = add_element(
        structure_map, "div", ID="DIVP1", LABEL=format_issue_label(issue), TYPE="Newspaper", DMDID=ISSUE_RECORD_ID
    )
    for division_number, page in enumerate(issue.pages, 2):
        page_number = page.source.number
        page_division = add_element(
            issue_division,
            "div",
            ID=f"DIVP{division_number}",
            ORDER=page_number,
            ORDERLABEL=page_number,
            LABEL=page_number,
            TYPE="TITLE_PAGE" if page_number == 1 else "CONTENT_PAGE",
        )
        parallel_files = add_element(add_element(page_division, "fptr"), "par")
        if _get_image_media_type(page):
            add_element(parallel_files, "area", FILEID=IMAGE_FILE_ID_PATTERN.format(page_number))
        if not page.is_unreadable:
            page_id = get_alto_page_id(page)
            _add_alto_area(parallel_files, page_number, alto_ids.get(page_id, page_id))


def _add_alto_area(parent: Element, page_number: int, element_id: str) -> None:
    """Append a pointer to an element of a page's ALTO file, or to the entire file if `element_id` is empty."""
    reference = {"BETYPE": "IDREF", "BEGIN": element_id} if element_id else {}
    add_element(parent, "area", FILEID=ALTO_FILE_ID_PATTERN.format(page_number), **reference)


def _get_image_media_type(page: Page) -> str | None:
    """Return the media type of the page's source, or None if that is not a scan."""
    return MEDIA_TYPES.get(Path(page.source.path).suffix.lower())


class _LogicalMapBuilder:
    """Builds the structMap of items. It points at every region once, and at an item's regions in reading order."""

    def __init__(self, issue: Issue, alto_ids: Mapping[str, str]) -> None:
        self._issue = issue
        self._alto_ids = alto_ids
        self._page_numbers = {region.id: page.source.number for page in issue.pages for region in page.regions}
        self._division_numbers = count(1)
        self._article_numbers = count(1)

    def add_map(self, root: Element) -> None:
        structure_map = add_element(root, "structMap", LABEL="Logical Structure", TYPE="LOGICAL")
        label = format_issue_label(self._issue)
        newspaper = self._add_division(structure_map, "Newspaper", LABEL=label)
        volume = self._add_division(newspaper, "VOLUME", LABEL=label)
        issue_division = self._add_division(volume, "ISSUE", LABEL=label, DMDID=ISSUE_RECORD_ID)
        self._add_role_section(issue_division, "TITLE_SECTION", "masthead")
        content = self._add_division(issue_division, "CONTENT")
        for item in self._issue.items:
            if item.role in DIVISION_TYPES_BY_ROLE:
                self._add_item(content, item)
        self._add_role_section(issue_division, "PAGE_FURNITURE", "furniture")

    def _add_role_section(self, issue_division: Element, division_type: str, role: str) -> None:
        """Append one division for the regions of all items with this `role`, if there are any."""
        regions = [region for item in self._issue.items if item.role == role for region in item.regions]
        if not regions:
            return
        section = self._add_division(issue_division, division_type)
        types_by_kind = DIVISION_TYPES_BY_KIND | {Kind.TITLE: ("HEADLINE",)}
        for order, region in enumerate(regions, 1):
            self._add_region(section, region, types_by_kind.get(region.kind, ("TEXTBLOCK",)), order)

    def _add_item(self, content: Element, item: Article) -> None:
        record_id = ARTICLE_RECORD_ID_PATTERN.format(next(self._article_numbers)) if item.role == "article" else None
        division_type = DIVISION_TYPES_BY_ROLE[item.role]
        division = self._add_division(content, division_type, DMDID=record_id, LABEL=item.headline or None)
        heading_regions = _list_heading_regions(item)
        if heading_regions:
            heading = self._add_division(division, "HEADING")
            for order, region in enumerate(heading_regions, 1):
                self._add_region(heading, region, ("TITLE" if region.kind == Kind.TITLE else "AUTHOR",), order)
        remaining_regions = item.regions[len(heading_regions) :]
        if remaining_regions and item.role != "picture":
            division = self._add_division(self._add_division(division, "BODY"), "BODY_CONTENT")
        for order, region in enumerate(remaining_regions, 1):
            self._add_region(division, region, DIVISION_TYPES_BY_KIND.get(region.kind, ("TEXT",)), order)

    def _add_region(self, parent: Element, region: Region, division_types: Sequence[str], order: int) -> None:
        """Append nested divisions of these types, the innermost of which points at the region's ALTO block."""
        division = self._add_division(parent, division_types[0], ORDER=order)
        for division_type in division_types[1:]:
            division = self._add_division(division, division_type)
        block_id = self._alto_ids.get(region.id, region.id)
        _add_alto_area(add_element(division, "fptr"), self._page_numbers[region.id], block_id)

    def _add_division(self, parent: Element, division_type: str, **attributes: object) -> Element:
        return add_element(parent, "div", ID=f"DIVL{next(self._division_numbers)}", TYPE=division_type, **attributes)


def _list_heading_regions(item: Article) -> list[Region]:
    """Return the headline and byline regions that precede the item's first body region, picture or caption."""
    body_ids = {region.id for region in item.body}

    def is_heading(region: Region) -> bool:
        return region.id not in body_ids and region.kind not in (Kind.PICTURE, Kind.CAPTION)

    return list(takewhile(is_heading, item.regions))
