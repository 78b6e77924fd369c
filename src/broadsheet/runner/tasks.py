"""The functions that workers run. An error of one page or issue comes back as a Failure, and does not stop the run."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from broadsheet.discovery.scans import try_list_frames
from broadsheet.errors import InputError, OutputError
from broadsheet.execution.scheduler import Failure
from broadsheet.imaging.decode import open_scan
from broadsheet.imaging.identification import compute_scan_identity
from broadsheet.model.identity import PageIdentity
from broadsheet.pipeline.page_processor import PageProcessor, ProcessedPage
from broadsheet.store.file_store import DamagedPageError, Store
from broadsheet.store.page_summary import PageSummary
from broadsheet.store.records import IssueRecord, LinkState, PlannedPage
from broadsheet.store.serialization import StoredPage
from broadsheet.utils.fingerprints import hash_file

SINGLE_FRAME = (0,)
"""Shared by all single-page scans, to save memory."""


def map_files[T](function: Callable[[str], T], paths: Sequence[str]) -> list[tuple[str, T]]:
    return [(path, function(path)) for path in paths]


def list_scan_frames(path: str) -> tuple[int, ...]:
    frames = tuple(try_list_frames(path))
    return SINGLE_FRAME if frames == SINGLE_FRAME else frames


def identify_file(path: str) -> PageIdentity | None:
    """Return the identity of the file's first page, or None if it is no scan."""
    with suppress(InputError):
        return compute_scan_identity(open_scan(Path(path)).pixels)
    return None


def process_page(processor: PageProcessor, page: PlannedPage, threads: int) -> ProcessedPage:
    return processor.process_page(page.source, page.layout_file, threads)


def process_and_store_page(
    store: Store, processor: PageProcessor, page: PlannedPage, threads: int
) -> PageSummary | Failure:
    if not store.plan_path.exists():
        raise OutputError(
            f"{store.output_directory}: a worker cannot see this directory. All machines need it at the same path."
        )
    result = process_page(processor, page, threads)
    if result.page.is_unreadable:
        return Failure(result.page.problems[0].message)
    summary = PageSummary.from_page(result.page, page.fingerprint, result.warnings, hash_file(page.source.path))
    store.save_page(page.key, StoredPage(result.page, result.element_ids), summary)
    return summary


def link_stored_issue(store: Store, processor: PageProcessor, record: IssueRecord) -> IssueRecord | Failure:
    """Return `record` with the issue's links, and with the parts that linking changed."""
    try:
        unlinked_issue = store.load_issue(record)
    except DamagedPageError as error:
        with suppress(OSError):
            os.unlink(error.path)  # so that the next run processes the page again
        return Failure(str(error))
    issue, has_pending_retries = processor.finalize_issue(unlinked_issue)
    linked_pages = tuple(
        linked_page if page.parts == unlinked_page.parts else replace(linked_page, parts=page.parts)
        for linked_page, unlinked_page, page in zip(record.pages, unlinked_issue.pages, issue.pages, strict=True)
    )
    link_state = LinkState.RETRY_PENDING if has_pending_retries else LinkState.LINKED
    return replace(record, pages=linked_pages, links=issue.links, link_state=link_state)
