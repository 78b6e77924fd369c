"""Open pages and apply edits to them. Each edit is saved before its result is returned."""

import hashlib
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from broadsheet.errors import BroadsheetError, UsageError
from broadsheet.index.database import Index
from broadsheet.index.stored_issue import StoredIssue
from broadsheet.model import Issue, Page
from broadsheet.review.edits import Edit, EditContext, RecognizeRegion, Redo, Reset, Undo
from broadsheet.review.undo_history import Snapshot, UndoHistory
from broadsheet.store.correction_files import set_aside
from broadsheet.store.corrections import Correction, apply_corrections, encode_correction
from broadsheet.store.file_store import Store
from broadsheet.store.locks import lock_corrections
from broadsheet.utils.fingerprints import read_file_status

logger = logging.getLogger(__name__)

MAX_PAGES_WITH_HISTORY = 20
MAX_CACHED_ISSUES = 4


class NotFoundError(BroadsheetError):
    """The output directory has no such issue or page."""


class ConflictError(BroadsheetError):
    """The page has changed since the client loaded it."""


@dataclass(frozen=True)
class OpenPage:
    """A page of an `issue` that has its corrections applied.

    `correction` is None although there is a `snapshot` if the corrections file belongs to another scan.
    """

    stored_issue: StoredIssue
    issue: Issue
    page_index: int
    correction: Correction | None
    snapshot: Snapshot

    @property
    def page(self) -> Page:
        return self.issue.pages[self.page_index]

    @cached_property
    def version(self) -> str:
        """A hash that changes with the corrections file, and when the page is read again."""
        state = self.stored_issue.encode_page_state(self.page_index) + (self.snapshot or b"")
        return hashlib.sha256(state).hexdigest()[:16]


class _CachedCorrection(NamedTuple):
    file_status: str | None = None
    snapshot: Snapshot = None
    correction: Correction | None = None


class _CachedIssue:
    """An uncorrected issue, and the latest correction of each of its pages."""

    def __init__(self, store: Store, stored_issue: StoredIssue) -> None:
        self._store = store
        self._stored_issue = stored_issue
        self.uncorrected = stored_issue.load_uncorrected()
        self._corrections = [_CachedCorrection()] * len(self.uncorrected.pages)

    def load_corrections(self, open_index: int) -> list[_CachedCorrection]:
        """The open page's file is always read, as an edit may replace it. Others are if their status differs."""
        for index, (page, cached) in enumerate(zip(self.uncorrected.pages, self._corrections, strict=True)):
            file_status = read_file_status(self._store.get_correction_path(page.source.name))
            if file_status != cached.file_status or index == open_index:
                snapshot = self._store.load_correction_bytes(page.source.name)
                correction = cached.correction
                if snapshot != cached.snapshot:
                    correction = None if snapshot is None else self._stored_issue.load_correction(index, page, snapshot)
                self._corrections[index] = _CachedCorrection(file_status, snapshot, correction)
        return list(self._corrections)


class EditSession:
    """Edits the pages of one output directory. `on_issue_changed` receives the issue's name after each edit."""

    def __init__(self, index: Index, recognize: RecognizeRegion, on_issue_changed: Callable[[str], None]) -> None:
        self._index = index
        self._store = index.store
        self._recognize = recognize
        self._on_issue_changed = on_issue_changed
        # By page name, least recently edited first: a history, and the page version for which it is valid.
        self._histories: dict[str, tuple[UndoHistory, str]] = {}
        self._edit_lock = threading.Lock()
        self._load_issue = lru_cache(MAX_CACHED_ISSUES)(partial(_CachedIssue, index.store))

    def load_uncorrected_page(self, issue_key: str, page_number: int) -> Page:
        stored_issue, page_index = self._find_page(issue_key, page_number)
        return self._load_issue(stored_issue).uncorrected.pages[page_index]

    def open_page(self, issue_key: str, page_number: int) -> OpenPage:
        stored_issue, page_index = self._find_page(issue_key, page_number)
        cached_issue = self._load_issue(stored_issue)
        entries = cached_issue.load_corrections(page_index)
        issue = apply_corrections(cached_issue.uncorrected, [entry.correction for entry in entries])
        return OpenPage(stored_issue, issue, page_index, entries[page_index].correction, entries[page_index].snapshot)

    def get_history(self, open_page: OpenPage) -> UndoHistory:
        """Return the page's history, which is empty if anything but this session has changed the page since."""
        match self._histories.get(open_page.page.source.name):
            case history, version if version == open_page.version:
                return history
        return UndoHistory(open_page.snapshot)

    def apply_edit(self, issue_key: str, page_number: int, version: str, edit: Edit) -> OpenPage:
        """Save `edit` and return the new page. Raises ConflictError if `version` is not the page's current one."""
        # The file lock excludes a second server, and a run that is moving corrections.
        with self._edit_lock, lock_corrections(self._store):
            before = self.open_page(issue_key, page_number)
            if version != before.version:
                raise ConflictError("This page was changed in another tab, or read again. Your edit was not saved.")
            if before.page.is_unreadable:
                raise UsageError(f"Page {page_number} could not be read, so it cannot be edited.")
            page_name = before.page.source.name
            logger.debug("applying %r to page %s", edit, page_name)
            history = self._advance_history(before, edit)
            if before.snapshot and not before.correction:  # they are another page's
                set_aside(self._store, page_name, before.snapshot)
            self._store.save_correction_bytes(before.stored_issue.name, page_name, history.current)
            after = self.open_page(issue_key, page_number)
            self._remember_history(after, history)
        self._on_issue_changed(before.stored_issue.name)
        return after

    def _advance_history(self, open_page: OpenPage, edit: Edit) -> UndoHistory:
        history = self.get_history(open_page)
        match edit:
            case Undo():
                return history.undo()
            case Redo():
                return history.redo()
            case Reset():
                return history.push(None)
        correction = open_page.correction or open_page.stored_issue.create_correction(
            open_page.page_index, open_page.page
        )
        context = EditContext(correction, open_page.issue, self._recognize)
        return history.push(encode_correction(edit.apply(context)))

    def _remember_history(self, open_page: OpenPage, history: UndoHistory) -> None:
        page_name = open_page.page.source.name
        self._histories.pop(page_name, None)
        self._histories[page_name] = history, open_page.version
        if len(self._histories) > MAX_PAGES_WITH_HISTORY:
            del self._histories[next(iter(self._histories))]

    def _find_page(self, issue_key: str, page_number: int) -> tuple[StoredIssue, int]:
        """Return the issue and the page's index in it."""
        description = self._index.find_issue(issue_key)
        if description is None:
            raise NotFoundError(f"The output directory has no issue with the key {issue_key!r}.")
        stored_issue = StoredIssue(self._store, description.name)
        page_numbers = [source.number for source in stored_issue.sources]
        if page_number not in page_numbers:
            raise NotFoundError(f"Issue {description.name} has no page {page_number}.")
        return stored_issue, page_numbers.index(page_number)
