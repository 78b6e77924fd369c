"""Export imported pages. A file that is written in the format that it came in keeps everything but its order."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from broadsheet.discovery.input_files import list_dependencies
from broadsheet.errors import InputError
from broadsheet.formats.alto.rewriter import rewrite_alto
from broadsheet.formats.alto.writer import get_alto_page_id
from broadsheet.formats.layout_reader import read_layout_document
from broadsheet.formats.mets.writer import write_mets
from broadsheet.formats.page.rewriter import rewrite_page_xml
from broadsheet.formats.registry import FORMATS, Format, IssueFormat, PageFormat
from broadsheet.model import Issue, Page
from broadsheet.model.layout_file import ElementIds, LayoutFile, LayoutFormat
from broadsheet.store.stored_issues import ImportedFile, LoadedIssue
from broadsheet.utils.fingerprints import hash_file
from broadsheet.utils.paths import join_inside

REWRITERS: dict[str, Callable[[Path, Page, Issue], bytes]] = {
    LayoutFormat.PAGE: rewrite_page_xml,
    LayoutFormat.ALTO: rewrite_alto,
}


def list_input_formats(layout_files: Iterable[LayoutFile]) -> list[str]:
    """Return the names of the output formats that these files came in."""
    names = set()
    for layout_file in layout_files:
        names.add(layout_file.format.value)
        if layout_file.mets_path:
            names.update(["alto", "mets"])
    return [name for name in FORMATS if name in names]


def list_input_paths(loaded: LoadedIssue) -> list[str]:
    """Return every file that the issue's imported pages were made from."""
    return [
        path
        for imported in loaded.imported_files.values()
        for path in (imported.path, *list_dependencies(imported.path, imported.layout_file))
    ]


def adapt_format(name: str, base_format: Format, loaded: LoadedIssue, output_directory: Path) -> Format:
    """Return `base_format` with a writer that rewrites the issue's own PAGE or ALTO files, or points METS at them."""
    if isinstance(base_format, PageFormat) and name in REWRITERS:
        return replace(base_format, write=partial(_write_page_file, name, base_format, loaded, output_directory))
    if isinstance(base_format, IssueFormat) and name == "mets":
        return replace(base_format, write=partial(write_mets, alto_ids=_map_alto_ids(loaded, output_directory)))
    return base_format


def _write_page_file(
    name: str, base_format: PageFormat, loaded: LoadedIssue, output_directory: Path, page: Page, issue: Issue
) -> bytes | None:
    """The input is parsed again, which is quick. A whole issue's XML trees would take ten times its files' size."""
    imported = _find_original(name, page, loaded, output_directory)
    if imported and not _is_unchanged(imported):
        cause = "it has changed or is gone since it was imported. Put it back, or run `broadsheet order` again"
        raise InputError(imported.path, cause)
    if imported and not imported.has_edited_regions:
        return REWRITERS[name](Path(imported.path), page, issue)
    return base_format.write(page, issue)


def _find_original(name: str, page: Page, loaded: LoadedIssue, output_directory: Path) -> ImportedFile | None:
    """Return the page's input if it is in format `name`, and either it or an earlier rewrite of it is at hand.

    Such a rewrite may be the last copy of what the input held, so nothing else may replace it.
    """
    imported = loaded.imported_files.get(page.source.name)
    if not imported or imported.layout_file.format != name:
        return None
    output_path = join_inside(output_directory, FORMATS[name].path_pattern.format(page.source.name))
    return imported if _is_unchanged(imported) or _has_original_ids(output_path, imported) else None


def _has_original_ids(path: Path, imported: ImportedFile) -> bool:
    """Whether the file at `path` is a rewrite of the input. Broadsheet's own writers give other ids."""
    try:
        document = read_layout_document(path)
    except InputError:
        return False
    ids = imported.element_ids or ElementIds("", ())
    return document.original_page_id == ids.page and set(ids.regions) <= set(document.original_region_ids)


def _is_unchanged(imported: ImportedFile) -> bool:
    return hash_file(imported.path) == imported.file_hash


def _map_alto_ids(loaded: LoadedIssue, output_directory: Path) -> dict[str, str]:
    """Map the ids of pages and regions to those that their rewritten ALTO files keep."""
    alto_ids = {}
    for page in loaded.issue.pages:
        imported = _find_original(LayoutFormat.ALTO, page, loaded, output_directory)
        if imported and imported.element_ids and not imported.has_edited_regions:
            alto_ids[get_alto_page_id(page)] = imported.element_ids.page
            alto_ids.update(zip((region.id for region in page.regions), imported.element_ids.regions, strict=True))
    return alto_ids
