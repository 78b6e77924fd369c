"""Access to a finished issue in the store. It hides the fields of the store's records from index/ and review/."""

from functools import cached_property
from typing import override

from broadsheet.model import Issue, Page, Source
from broadsheet.store.correction_files import load_unplaced_files
from broadsheet.store.corrections import Correction
from broadsheet.store.file_store import Store
from broadsheet.utils.fingerprints import hash_values
from broadsheet.utils.json_codec import encode_json


class StoredIssue:
    """Instances are equal if they load the same uncorrected issue, so they can serve as cache keys."""

    def __init__(self, store: Store, name: str) -> None:
        """Raises InputError if the issue is not finished."""
        self.name = name
        self._store = store
        self._record = store.load_finished_record(name)

    @property
    def sources(self) -> list[Source]:
        return [page.source for page in self._record.pages]

    def compute_fingerprint(self) -> str:
        """Return a string that changes whenever the issue or one of its corrections does."""
        unplaced_files = [entry for entry in load_unplaced_files(self._store) if entry.issue == self.name]
        corrections_fingerprint = self._store.compute_corrections_fingerprint(self._record)
        return hash_values(self._record.fingerprint, corrections_fingerprint, unplaced_files)

    def load_uncorrected(self) -> Issue:
        return self._store.load_issue(self._record)

    def load_correction(self, page_index: int, uncorrected: Page, data: bytes | None = None) -> Correction | None:
        """Return the page's correction, or None if it has none or it belongs to another scan.

        `data` is the content of the corrections file, if the caller has read it already.
        """
        return self._store.load_correction(self._record.pages[page_index], uncorrected, data)

    def create_correction(self, page_index: int, page: Page) -> Correction:
        """Return a correction that changes nothing yet."""
        linked_page = self._record.pages[page_index]
        return Correction(page, linked_page.file_fingerprint, first_seen=linked_page.first_seen_ms)

    def encode_page_state(self, page_index: int) -> bytes:
        """Return bytes that change whenever the page is read or linked with another result."""
        return encode_json(self._record.pages[page_index])

    @cached_property
    def _identity(self) -> bytes:
        """The record without the fields that every export changes."""
        record = self._record
        return encode_json((record.fingerprint, record.metadata, record.pages, record.links))

    @override
    def __eq__(self, other: object) -> bool:
        return isinstance(other, StoredIssue) and self._identity == other._identity

    @override
    def __hash__(self) -> int:
        return hash(self._identity)
