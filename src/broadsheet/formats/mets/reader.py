"""Read an issue from METS: the files of its pages in order, the kinds of their blocks, and its metadata."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from broadsheet import limits
from broadsheet.formats.xml_parser import Element, get_text, open_xml, parse_number_attribute
from broadsheet.imaging.file_types import MEDIA_TYPES
from broadsheet.model import Kind
from broadsheet.model.class_aliases import find_kind_by_alias
from broadsheet.utils.paths import find_file_variant

HREF_ATTRIBUTE = "{http://www.w3.org/1999/xlink}href"
MODS_PATHS_BY_METADATA_KEY = {
    "title": ".//{*}titleInfo/{*}title",
    "date": ".//{*}dateIssued",
    "edition": ".//{*}originInfo/{*}edition",
    "issue": ".//{*}part/{*}detail[@type='issue']/{*}number",
}


@dataclass(frozen=True)
class MetsPage:
    """The files that METS lists for one page, any of which may not exist.

    `region_kinds_by_layout` maps each ALTO or PAGE file to the kinds of its blocks, by block id.
    """

    region_kinds_by_layout: dict[Path, dict[str, Kind]]
    scan_paths: tuple[Path, ...]


@dataclass(frozen=True)
class MetsDocument:
    """An issue's pages in order, and its metadata. The date is not normalized."""

    pages: tuple[MetsPage, ...]
    metadata: dict[str, str]


def read_mets(path: Path) -> MetsDocument:
    with open_xml(path, "METS") as root:
        paths_by_id = {
            file.get("ID", ""): _resolve_href(path, location.get(HREF_ATTRIBUTE, ""))
            for file in root.iter("{*}file")
            for location in file.iterchildren("{*}FLocat")
        }
        layouts = {file_id: file for file_id, file in paths_by_id.items() if file.suffix.lower() == ".xml"}
        scans = {file_id: file for file_id, file in paths_by_id.items() if file.suffix.lower() in MEDIA_TYPES}
        if not layouts:
            raise ValueError("it names no ALTO or PAGE files")
        file_ids_by_page = _group_file_ids_by_page(root, layouts.keys())
        limits.PAGES.check(len(file_ids_by_page))
        kinds_by_file_id = _parse_region_kinds(root)
        pages = []
        for file_ids in file_ids_by_page:
            kinds = {layouts[file_id]: kinds_by_file_id[file_id] for file_id in file_ids if file_id in layouts}
            scan_paths = tuple(scans[file_id] for file_id in file_ids if file_id in scans)
            pages.append(MetsPage(kinds, scan_paths))
        return MetsDocument(tuple(pages), _parse_metadata(root))


def _resolve_href(mets_path: Path, href: str) -> Path:
    """Return a local path for `href`, which is never fetched.

    If it points outside the directory of the METS file, its file name is looked up in that directory.
    """
    path = Path(unquote(re.sub(r"^file:(//)?", "", href)).replace("\\", "/"))
    is_external = "://" in href.removeprefix("file://") or path.anchor or ".." in path.parts
    relative_path = path.name if is_external else str(path)
    return find_file_variant(mets_path.parent, relative_path) or mets_path.parent / relative_path


def _group_file_ids_by_page(root: Element, layout_ids: Collection[str]) -> list[list[str]]:
    """Return the file ids of each page, in page order.

    A layout file that the physical structMap omits becomes a separate page at the end.
    """
    divisions: list[Element] = []
    for structure_map in root.iterchildren("{*}structMap"):
        if structure_map.get("TYPE", "physical").lower() == "physical":
            divisions += (division for division in structure_map.iter("{*}div") if division.find("{*}fptr") is not None)
    groups = []
    unassigned_ids = set(layout_ids)
    for division in sorted(divisions, key=lambda division: parse_number_attribute(division, "ORDER", len(divisions))):
        pointers = division.iterchildren("{*}fptr")
        file_ids = [element.get("FILEID", "") for pointer in pointers for element in pointer.iter("{*}*")]
        if not unassigned_ids.isdisjoint(file_ids):
            unassigned_ids.difference_update(file_ids)
            groups.append(file_ids)
    return groups + [[file_id] for file_id in layout_ids if file_id in unassigned_ids]


def _parse_region_kinds(root: Element) -> dict[str, dict[str, Kind]]:
    """Return the kinds of blocks by file id and block id, for blocks that are not paragraphs.

    docWorks points at blocks from its logical divisions. The British Library links those to `pagearea` divisions, which
    have the same ids as their blocks.
    """
    logical_divisions = _parse_structure_links(root)
    kinds_by_file_id: dict[str, dict[str, Kind]] = defaultdict(dict)
    for area in root.iterfind(".//{*}area[@BEGIN]"):
        ancestors = list(area.iterancestors("{*}div"))
        if not ancestors:
            continue
        division = ancestors[0]
        outermost_first = logical_divisions.get(division), *reversed(ancestors)
        labels = [element.get("TYPE", "") for element in outermost_first if element is not None]
        if division.get("TYPE") == "pagearea":
            labels.append(division.get("LABEL", ""))
        kinds = [kind for kind in map(find_kind_by_alias, labels) if kind and kind != Kind.PARAGRAPH]
        if kinds:
            kind = Kind.CAPTION if Kind.CAPTION in kinds else kinds[0]
            block_ids = area.get("BEGIN", ""), division.get("ID", "")
            kinds_by_file_id[area.get("FILEID", "")] |= dict.fromkeys(block_ids, kind)
    return kinds_by_file_id


def _parse_structure_links(root: Element) -> dict[Element | None, Element | None]:
    """Map each division in a link group to the group's first member, the logical division. A broken link is None."""
    divisions_by_id = {division.get("ID"): division for division in root.iter("{*}div")}
    logical_divisions: dict[Element | None, Element | None] = {}
    for group in root.iter("{*}smLinkGrp"):
        links = group.iterchildren("{*}smLocatorLink")
        members = [divisions_by_id.get(link.get(HREF_ATTRIBUTE, "").lstrip("#")) for link in links]
        for member in members[1:]:
            logical_divisions[member] = members[0]
    return logical_divisions


def _parse_metadata(root: Element) -> dict[str, str]:
    values = {key: get_text(root.find(mods_path)) for key, mods_path in MODS_PATHS_BY_METADATA_KEY.items()}
    return {key: value for key, value in values.items() if value}
