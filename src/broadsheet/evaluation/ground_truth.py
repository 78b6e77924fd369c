"""Load ground truth from PAGE files. The files of one directory are the pages of one issue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from broadsheet.discovery.scan_lookup import find_scan
from broadsheet.errors import InputError
from broadsheet.evaluation.metrics.line_matching import AnnotatedRegion
from broadsheet.formats.layout_reader import PAGE_ROOT_TAG
from broadsheet.formats.page.reader import read_page_document_without_words
from broadsheet.formats.xml_parser import read_root_tag
from broadsheet.model import Page
from broadsheet.model.merge import rename_regions
from broadsheet.utils.paths import compute_natural_sort_key, list_files


@dataclass(frozen=True)
class AnnotatedPage:
    """The content of the PAGE file at `path`.

    `page` has no words, and its region ids are unique within the issue. `text_regions` is in reading order.
    `is_transcribed` is true if the transcriptions cover the entire page.
    """

    path: Path
    page: Page
    text_regions: list[AnnotatedRegion]
    is_transcribed: bool


type Dataset = Sequence[Sequence[AnnotatedPage]]
"""The annotated pages of each of several issues, which are scored together."""


def find_page_files(path: Path) -> list[Path]:
    """Return the PAGE files under the directory `path`, or `path` itself if it is a PAGE file."""
    if not path.exists():
        raise InputError(path, "no such directory")
    candidates = [file for file in list_files(path) if file.suffix.lower() == ".xml"] if path.is_dir() else [path]
    return [file for file in candidates if read_root_tag(file) == PAGE_ROOT_TAG]


def read_ground_truth(directories: Sequence[Path]) -> list[list[AnnotatedPage]]:
    """Return the pages of each issue under `directories`."""
    issues = []
    for directory in directories:
        paths = find_page_files(directory)
        if not paths:
            raise InputError(directory, "no PAGE files in this directory")
        paths.sort(key=lambda path: compute_natural_sort_key(path.parent))
        for _, issue_paths in groupby(paths, key=lambda path: path.parent):
            issues.append([read_annotated_page(path, page_number) for page_number, path in enumerate(issue_paths, 1)])
    return issues


def read_annotated_page(path: Path, page_number: int = 1) -> AnnotatedPage:
    """Read one PAGE file, and point the page's source at its scan if the scan can be found."""
    document = read_page_document_without_words(path)
    page = rename_regions(document.page, lambda region_id: f"p{page_number}_{region_id}")
    original_ids = [region.id for region in document.page.regions]
    text_regions = [
        AnnotatedRegion.from_region(
            region,
            article=document.article_ids.get(original_id),
            is_ordered=original_id in document.ordered_region_ids,
            transcription=document.transcriptions.get(original_id, ""),
        )
        for region, original_id in zip(page.regions, original_ids, strict=True)
        if original_id in document.text_region_ids
    ]
    scan_path = find_scan(path, [Path(page.source.path)]) or page.source.path
    source = replace(page.source, path=str(scan_path), number=page_number)
    return AnnotatedPage(path, replace(page, source=source), text_regions, document.is_fully_transcribed)
