"""Convert the approved pages of output directories into ordinary ground truth: PAGE files beside their scans."""

import atexit
import logging
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from random import Random
from typing import NamedTuple

from broadsheet.errors import InputError
from broadsheet.formats.page.writer import write_page_xml
from broadsheet.imaging.decode import read_scan_size
from broadsheet.model import Issue, Page, Source
from broadsheet.store.file_store import Store
from broadsheet.store.records import PlannedIssue
from broadsheet.store.stored_issues import find_planned_issues, load_stored_issue
from broadsheet.utils.messages import format_count
from broadsheet.utils.paths import write_atomically

logger = logging.getLogger(__name__)

MAX_LISTED_PAGES = 5


class ReviewSplit(StrEnum):
    """The use of an approved page. Pages are held out singly, because an archive may have only one newspaper title.

    Each value names the subdirectory that the pages are written to.
    """

    TRAINING = "approved"
    HELD_OUT = "held-out"


@dataclass(frozen=True)
class GroundTruth:
    """`paths` are the input paths, with a temporary directory of approved pages in place of each output directory."""

    paths: list[Path]
    review_splits_by_scan: dict[Path, ReviewSplit]

    def get_review_split(self, source: Source) -> ReviewSplit | None:
        """Return None if `source` is not the scan of an approved page."""
        return self.review_splits_by_scan.get(Path(source.path))


class _ApprovedPage(NamedTuple):
    page: Page
    issue: Issue
    issue_number: int


def resolve_ground_truth(paths: Sequence[Path], held_out_fraction: float = 0, seed: int = 0) -> GroundTruth:
    """Write the approved pages of each output directory among `paths` to a directory that is deleted at exit.

    `held_out_fraction` of each directory's approved pages are held out.
    """
    resolved_paths = []
    review_splits: dict[Path, ReviewSplit] = {}
    for path in paths:
        if not (stored_run := find_planned_issues(path)):
            resolved_paths.append(path)
            continue
        pages = _load_approved_pages(*stored_run)
        if not pages:
            raise InputError(path, "no page of this output directory is approved: approve some in `broadsheet review`")
        held_out_indices = _choose_held_out_indices(len(pages), held_out_fraction, seed)
        logger.info(_format_summary(path, pages, held_out_indices))
        temp_directory = _create_temp_directory(path)
        review_splits |= _write_pages(pages, set(held_out_indices), temp_directory)
        resolved_paths.append(temp_directory)
    return GroundTruth(resolved_paths, review_splits)


def format_name_list(names: Sequence[str], max_count: int) -> str:
    """Join the first `max_count` of `names` with commas, and add an ellipsis if there are more."""
    if len(names) > max_count:
        names = [*names[:max_count], "..."]
    return ", ".join(names)


def _load_approved_pages(store: Store, planned_issues: Sequence[PlannedIssue]) -> list[_ApprovedPage]:
    corrected_issues = [
        load_stored_issue(store, planned_issue.name)
        for planned_issue in planned_issues
        if any(store.get_correction_path(source.name).exists() for source in planned_issue.sources)
    ]
    return [
        _ApprovedPage(page, issue, issue_number)
        for issue_number, issue in enumerate(corrected_issues, 1)
        for page in issue.pages
        if page.is_approved
    ]


def _choose_held_out_indices(page_count: int, fraction: float, seed: int) -> list[int]:
    """At least one page is left for training. Otherwise, a non-zero `fraction` holds out at least one."""
    if not fraction:
        return []
    held_out_count = min(page_count - 1, max(1, round(fraction * page_count)))
    return sorted(Random(seed).sample(range(page_count), held_out_count))


def _format_summary(output_directory: Path, pages: Sequence[_ApprovedPage], held_out_indices: Sequence[int]) -> str:
    summary = f"{output_directory}: {format_count(len(pages), 'approved page')}."
    if held_out_indices:
        names = [pages[index].page.source.name for index in held_out_indices]
        summary += f" Held out: {format_name_list(names, MAX_LISTED_PAGES)}"
    return summary


def _create_temp_directory(output_directory: Path) -> Path:
    """The result has the name of `output_directory`, because reports name a dataset after its directory."""
    parent = tempfile.mkdtemp(prefix="broadsheet-")
    atexit.register(shutil.rmtree, parent, ignore_errors=True)
    return Path(parent, output_directory.resolve().name or "approved")


def _write_pages(
    pages: Sequence[_ApprovedPage], held_out_indices: set[int], directory: Path
) -> dict[Path, ReviewSplit]:
    """Return the split of each page, by the path of the link to its scan."""
    review_splits = {}
    for index, (page, issue, issue_number) in enumerate(pages):
        review_split = ReviewSplit.HELD_OUT if index in held_out_indices else ReviewSplit.TRAINING
        name = f"{index + 1}-{Path(page.source.name).name.replace('.', '_')}"
        scan_link = _write_page(page, issue, directory / review_split / f"issue{issue_number}" / name)
        review_splits[scan_link] = review_split
    return review_splits


def _write_page(page: Page, issue: Issue, stem: Path) -> Path:
    """Write a PAGE file and a symbolic link to its scan, and return the link.

    Separators and zones are omitted, because the review does not check them.
    """
    scan = Path(page.source.path)
    if read_scan_size(scan, page.source.frame) != page.size:
        raise InputError(scan, "the scan has changed size since it was read: run `broadsheet read` again")
    scan_link = stem.with_suffix(scan.suffix)
    ground_truth_page = replace(page, source=replace(page.source, path=str(scan_link)), rules=(), zones=())
    write_atomically(stem.with_suffix(".xml"), write_page_xml(ground_truth_page, issue))
    scan_link.symlink_to(scan)
    return scan_link
