"""Compute how far the runs on an output directory have got. The dataclasses' fields are `status --json`'s keys."""

import heapq
import os
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from broadsheet.errors import InputError, OutputError
from broadsheet.model import Source
from broadsheet.store.correction_files import UNPLACED_MESSAGE, load_unplaced_files
from broadsheet.store.corrections import decode_correction
from broadsheet.store.file_store import Store, open_store
from broadsheet.store.locks import START_MARKER_NAME, is_running, list_shards
from broadsheet.store.output_files import describe_conflicts
from broadsheet.store.page_summary import PageSummary
from broadsheet.store.records import LinkState, PlannedIssue, PlannedPage


@dataclass(frozen=True)
class Counts:
    total: int
    done: int
    failed: int
    pending: int


@dataclass(frozen=True)
class ErrorEntry:
    """`scan` is a page's input file, and is empty if `name` is an issue's."""

    name: str
    scan: str
    reason: str


@dataclass(frozen=True, order=True)
class DoubtfulPage:
    doubt: float
    name: str
    scan: str
    reasons: list[str]


@dataclass(frozen=True)
class Status:
    """The speed is the latest run's, with all its shards. `fallbacks` are where a remote model failed.

    `missing` are the issues and pages whose input files are gone, and `corrections` those that are not applied.
    """

    running: bool
    pages: Counts
    issues: Counts
    pages_per_second: float | None
    seconds_left: float | None
    failures: list[ErrorEntry]
    doubtful: list[DoubtfulPage]
    fallbacks: list[ErrorEntry]
    missing: list[ErrorEntry]
    corrections: list[ErrorEntry]


class _State(Enum):
    DONE = auto()
    FAILED = auto()
    PENDING = auto()


class _LatestRun(NamedTuple):
    """`start_time` is a Unix time."""

    is_running: bool
    start_time: float


def compute_status(output_directory: Path, max_doubtful_pages: int) -> Status:
    store = open_store(output_directory)
    latest_run = _find_latest_run(store)
    totals = _StatusAccumulator(store, latest_run.start_time, max_doubtful_pages)
    for issue in store.load_plan():
        totals.add_issue(issue)
    end_time = time.time() if latest_run.is_running else totals.last_page_time
    elapsed_seconds = end_time - latest_run.start_time
    pages = _summarize_states(totals.page_states)
    pages_per_second = None
    seconds_left = None if pages.pending else 0.0
    if totals.recent_page_count and elapsed_seconds > 0:
        speed = totals.recent_page_count / elapsed_seconds
        pages_per_second = round(speed, 4)
        seconds_left = round(pages.pending / speed, 1)
    unplaced_entries = [ErrorEntry(entry.file, "", UNPLACED_MESSAGE) for entry in load_unplaced_files(store)]
    return Status(
        running=latest_run.is_running,
        pages=pages,
        issues=_summarize_states(totals.issue_states),
        pages_per_second=pages_per_second,
        seconds_left=seconds_left,
        failures=totals.failures,
        doubtful=sorted(totals.doubtful_heap, reverse=True),
        fallbacks=totals.fallbacks,
        missing=totals.missing,
        corrections=[*unplaced_entries, *totals.unused_corrections],
    )


def _summarize_states(states: Counter[_State]) -> Counts:
    return Counts(states.total(), states[_State.DONE], states[_State.FAILED], states[_State.PENDING])


def _find_latest_run(store: Store) -> _LatestRun:
    """Return the run in progress, or else the last one. Shards with the same count are one run."""
    start_times = {}
    running_shards = []
    for shard in list_shards(store):
        with suppress(OSError):
            start_times[shard] = (shard.get_directory(store) / START_MARKER_NAME).stat().st_mtime
        with suppress(OutputError):  # a user with read-only access cannot test the lock
            if is_running(store, shard):
                running_shards.append(shard)
    if not start_times:
        return _LatestRun(bool(running_shards), time.time())
    latest_shard = max(start_times, key=start_times.__getitem__)
    sibling_start_times = [
        start_times[shard]
        for shard in running_shards or start_times
        if shard in start_times and shard.count == latest_shard.count
    ]
    return _LatestRun(bool(running_shards), min(sibling_start_times, default=start_times[latest_shard]))


@dataclass
class _StatusAccumulator:
    """A page is recent if it was stored after `run_start_time`."""

    store: Store
    run_start_time: float
    max_doubtful_pages: int
    page_states: Counter[_State] = field(default_factory=Counter)
    issue_states: Counter[_State] = field(default_factory=Counter)
    failures: list[ErrorEntry] = field(default_factory=list)
    doubtful_heap: list[DoubtfulPage] = field(default_factory=list)
    fallbacks: list[ErrorEntry] = field(default_factory=list)
    missing: list[ErrorEntry] = field(default_factory=list)
    unused_corrections: list[ErrorEntry] = field(default_factory=list)
    recent_page_count: int = 0
    last_page_time: float = 0

    def add_issue(self, issue: PlannedIssue) -> None:
        self._add_missing_files(issue)
        page_states = list(map(self._add_page, issue.pages))
        self.page_states.update(page_states)
        record = None if _State.PENDING in page_states else self.store.load_record(issue.name)
        if record is None:
            self.issue_states[_State.PENDING] += 1
            return
        if record.failure:
            self.failures.append(ErrorEntry(issue.name, "", record.failure))
        if record.conflicts:
            reason = describe_conflicts(self.store.output_directory, record.conflicts)
            self.failures.append(ErrorEntry(issue.name, "", reason))
        self.unused_corrections += (ErrorEntry(issue.name, "", warning) for warning in record.warnings)
        if record.link_state is LinkState.RETRY_PENDING:
            self.fallbacks.append(ErrorEntry(issue.name, "", "questions about its order are unanswered"))
        if record.failure or record.conflicts or _State.FAILED in page_states:
            self.issue_states[_State.FAILED] += 1
        else:
            self.issue_states[_State.DONE if record.is_exported_for(issue) else _State.PENDING] += 1

    def _add_missing_files(self, issue: PlannedIssue) -> None:
        missing_pages = [page for page in issue.pages if not os.path.exists(page.source.path)]
        if len(missing_pages) == len(issue.pages):
            self.missing.append(ErrorEntry(issue.name, "", "all the issue's files are gone"))
            return
        for pages, reason in (missing_pages, "the file is gone"), (issue.departed_pages, "it has left its issue"):
            self.missing += (ErrorEntry(page.source.name, page.source.label, reason) for page in pages)

    def _add_page(self, page: PlannedPage) -> _State:
        source = page.source
        summary = self.store.load_summary(page.key)
        if summary and summary.fingerprint == page.fingerprint:
            self._add_stored_page(page, summary)
            return _State.DONE
        failure = self.store.load_failure(page.key)
        if failure and failure.fingerprint == page.fingerprint:
            self.failures.append(ErrorEntry(source.name, source.label, failure.reason))
            return _State.FAILED
        return _State.PENDING

    def _add_stored_page(self, page: PlannedPage, summary: PageSummary) -> None:
        source = page.source
        if reasons := summary.fallback_reasons:
            self.fallbacks.append(ErrorEntry(source.name, source.label, "; ".join(reasons)))
        stored_time = self.store.get_page_path(page.key).stat().st_mtime
        if stored_time >= self.run_start_time:
            self.recent_page_count += 1
            self.last_page_time = max(self.last_page_time, stored_time)
        doubts = summary.compute_doubts()
        if doubts and not self._is_approved(source):
            total_doubt = round(min(1, sum(doubts.values())), 3)
            heapq.heappush(self.doubtful_heap, DoubtfulPage(total_doubt, source.name, source.label, list(doubts)))
            if len(self.doubtful_heap) > self.max_doubtful_pages:
                heapq.heappop(self.doubtful_heap)

    def _is_approved(self, source: Source) -> bool:
        with suppress(InputError):
            if data := self.store.load_correction_bytes(source.name):
                return decode_correction(data, self.store.get_correction_path(source.name)).approved
        return False
