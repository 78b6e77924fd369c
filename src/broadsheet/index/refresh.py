"""Bring the index of an output directory up to date."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

from broadsheet.index.database import Index
from broadsheet.index.schema import IssueRows, StaleIssue
from broadsheet.store.file_store import Store
from broadsheet.utils.messages import format_count

logger = logging.getLogger(__name__)

MAX_SERIAL_PAGES = 200
"""Starting worker processes takes longer than indexing this many pages."""

type ProgressFactory = Callable[[int], AbstractContextManager[Callable[[], None]]]
"""Takes the number of issues, and yields the function to call after each of them."""


def _ignore_progress(total: int) -> AbstractContextManager[Callable[[], None]]:
    return nullcontext(lambda: None)


def open_index(
    output_directory: Path,
    jobs: int | None = 1,
    open_progress: ProgressFactory = _ignore_progress,
    *,
    check_all_issues: bool = False,
) -> Index:
    """Return the up-to-date index of `output_directory`, and log a warning if it has to omit issues.

    `check_all_issues` also detects changes to the store that left no marker, at the cost of reading every record.
    """
    index = Index(output_directory)
    if check_all_issues:
        index.mark_all_stale()
    index.mark_changed_corrections()
    refresh_index(index, jobs, open_progress)
    if errors := index.list_errors():
        logger.warning("left out %s. %s", format_count(len(errors), "issue"), errors[0])
    return index


def refresh_index(index: Index, jobs: int | None = 1, open_progress: ProgressFactory = _ignore_progress) -> None:
    """Index the issues that changed, on `jobs` cores or on all if it is None."""
    index.update(partial(_build_rows, index.store, jobs, open_progress))


def _build_rows(
    store: Store, jobs: int | None, open_progress: ProgressFactory, issues: Sequence[StaleIssue]
) -> Iterator[IssueRows | None]:
    # These imports load the linker and OpenCV, which a search on a current index does not need.
    from broadsheet.execution.pool import parallel_map
    from broadsheet.index.rows import build_issue_rows

    build = partial(build_issue_rows, store)
    new_page_count = sum(issue.page_count for issue in issues if not issue.fingerprint)
    results = parallel_map(build, issues, jobs) if new_page_count > MAX_SERIAL_PAGES else map(build, issues)
    with open_progress(len(issues)) as advance:
        for rows in results:
            yield rows
            advance()
