"""The hidden directory in which a run keeps its state, as plain files that are each written atomically.

version                the version of this layout; without it, the store needs migration
plan.jsonl             a PlannedIssue on each line: every issue that the output directory should hold
pages/KEY.jsonl.gz     a PageSummary, then the page as it was processed, before linking
pages/KEY.failed       a PageFailure
issues/NAME.record     an IssueRecord
written/               the manifests of the result files
retired.json           what the last change of the plan has made obsolete, until it is deleted
unplaced.json          the corrections that fit no page
runs/                  locks and temporary files
index/                 the index for search and review, and a marker for each issue that has changed since

Corrections cannot be regenerated, so they lie outside it, as NAME.corrections.
"""

import gzip
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from broadsheet.errors import InputError, OutputError
from broadsheet.model import Issue, Page
from broadsheet.model.merge import make_region_ids_unique, replace_source
from broadsheet.store import serialization
from broadsheet.store.corrections import (
    CORRECTIONS_SUFFIX,
    Correction,
    decode_correction,
    fit_correction,
)
from broadsheet.store.page_summary import PageSummary
from broadsheet.store.records import IssueRecord, LinkedPage, PageFailure, PlannedIssue
from broadsheet.store.serialization import StoredPage
from broadsheet.utils.fingerprints import hash_bytes
from broadsheet.utils.paths import join_inside, join_strings_inside, write_atomically

STORE_DIRECTORY_NAME = ".broadsheet"
UNFINISHED_ISSUE_MESSAGE = "the issue is not finished: run `broadsheet read` or `order` to its end first"
DAMAGED_FILE_ERRORS = OSError, EOFError, ValueError, zlib.error
PAGE_PATH_PATTERN = STORE_DIRECTORY_NAME + "/pages/{}.jsonl.gz"
GZIP_LEVEL = 1
GZIP_WINDOW_BITS = 16 + zlib.MAX_WBITS
SUMMARY_CHUNK_BYTES = 2048


class DamagedPageError(InputError):
    """A stored page cannot be loaded."""


@dataclass(frozen=True)
class Store:
    """Files are written in `temp_directory`, which a run's lock provides, and then renamed."""

    output_directory: Path
    temp_directory: Path | None = None

    @property
    def directory(self) -> Path:
        return self.output_directory / STORE_DIRECTORY_NAME

    @cached_property
    def root(self) -> str:
        """The normalized path of the output directory, to which stored paths are relative."""
        return os.path.abspath(self.output_directory)

    @property
    def lock_directory(self) -> Path:
        return self.directory / "runs"

    @property
    def plan_path(self) -> Path:
        return self.directory / "plan.jsonl"

    @property
    def change_marker_directory(self) -> Path:
        return self.directory / "index" / "changed"

    def get_page_path(self, key: str) -> Path:
        return join_inside(self.output_directory, PAGE_PATH_PATTERN.format(key))

    def get_failure_path(self, key: str) -> Path:
        return join_inside(self.output_directory, f"{STORE_DIRECTORY_NAME}/pages/{key}.failed")

    def get_record_path(self, issue_name: str) -> Path:
        return join_inside(self.output_directory, f"{STORE_DIRECTORY_NAME}/issues/{issue_name}.record")

    def get_correction_path(self, page_name: str) -> Path:
        return join_inside(self.output_directory, page_name + CORRECTIONS_SUFFIX)

    def load_plan(self) -> Iterator[PlannedIssue]:
        try:
            with self.plan_path.open("rb") as file:
                yield from (serialization.decode_planned_issue(line, self.root) for line in file)
        except FileNotFoundError:
            return
        except DAMAGED_FILE_ERRORS as error:
            advice = "delete it and run `broadsheet read` or `order` again, which keeps the pages that are done"
            raise InputError(self.plan_path, f"cannot be read ({error}): {advice}") from error

    def has_moved(self) -> bool:
        """Whether the plan was saved while the output directory had another path."""
        with suppress(*DAMAGED_FILE_ERRORS), self.plan_path.open("rb") as file:
            return serialization.decode_plan_root(file.readline()) != self.root
        return False

    def save_plan(self, issues: Iterable[PlannedIssue]) -> None:
        lines = (serialization.encode_planned_issue(issue, self.root) for issue in issues)
        write_atomically(self.plan_path, lines, self.temp_directory)

    def load_summary(self, key: str) -> PageSummary | None:
        """Every run calls this for every page, so it avoids the overhead of `Path` and `gzip.open`."""
        decompressor = zlib.decompressobj(GZIP_WINDOW_BITS)
        data = b""
        path = join_strings_inside(self.root, PAGE_PATH_PATTERN.format(key))
        with suppress(*DAMAGED_FILE_ERRORS), open(path, "rb", buffering=0) as file:
            while b"\n" not in data and (chunk := file.read(SUMMARY_CHUNK_BYTES)):
                data += decompressor.decompress(chunk)
            return serialization.decode_summary(data.partition(b"\n")[0])
        return None

    def save_page(self, key: str, stored_page: StoredPage, summary: PageSummary) -> None:
        data = serialization.encode_summary(summary) + serialization.encode_page(stored_page)
        write_atomically(self.get_page_path(key), gzip.compress(data, GZIP_LEVEL, mtime=0), self.temp_directory)

    def load_failure(self, key: str) -> PageFailure | None:
        return _load_if_valid(self.get_failure_path(key), serialization.decode_failure)

    def save_failure(self, key: str, failure: PageFailure) -> None:
        write_atomically(self.get_failure_path(key), serialization.encode_failure(failure), self.temp_directory)

    def delete_failure(self, key: str) -> None:
        with suppress(OSError):
            self.get_failure_path(key).unlink()

    def load_record(self, issue_name: str) -> IssueRecord | None:
        return _load_if_valid(self.get_record_path(issue_name), partial(serialization.decode_record, root=self.root))

    def load_finished_record(self, issue_name: str) -> IssueRecord:
        record = self.load_record(issue_name)
        if record is None or not record.is_loadable:
            raise InputError(self.output_directory / issue_name, UNFINISHED_ISSUE_MESSAGE)
        return record

    def save_record(self, issue_name: str, record: IssueRecord) -> None:
        data = serialization.encode_record(record, self.root)
        with self.mark_changed(issue_name):
            write_atomically(self.get_record_path(issue_name), data, self.temp_directory)

    def load_correction_bytes(self, page_name: str) -> bytes | None:
        path = join_strings_inside(self.root, page_name + CORRECTIONS_SUFFIX)
        try:
            with open(path, "rb") as file:
                return file.read()
        except FileNotFoundError, NotADirectoryError:
            return None
        except OSError as error:
            raise InputError(path, str(error.strerror)) from error

    def save_correction_bytes(self, issue_name: str, page_name: str, data: bytes | None) -> None:
        """Write the page's corrections file, or for None, delete it."""
        path = self.get_correction_path(page_name)
        with self.mark_changed(issue_name):
            if data is not None:
                write_atomically(path, data, self.temp_directory)
                return
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise OutputError(f"{path}: cannot be removed: {error.strerror}") from error

    def compute_corrections_fingerprint(self, record: IssueRecord) -> str:
        """Return a hash of the issue's corrections files, or an empty string if it has none."""
        contents = (self.load_correction_bytes(page.source.name) for page in record.pages)
        existing_contents = [data for data in contents if data is not None]
        return hash_bytes(b"".join(existing_contents)) if existing_contents else ""

    def load_correction(self, linked_page: LinkedPage, page: Page, data: bytes | None = None) -> Correction | None:
        """Return the correction that applies to the uncorrected `page`. Pass its file's `data` if that is at hand."""
        if linked_page.fingerprint is None:
            return None
        page_name = linked_page.source.name
        if data is None:
            data = self.load_correction_bytes(page_name)
        if data is None:
            return None
        correction = decode_correction(data, self.get_correction_path(page_name))
        return fit_correction(correction, page, linked_page)

    def load_pages(self, record: IssueRecord) -> list[StoredPage]:
        """Return the issue's uncorrected pages, with their current sources, unique region ids and linked parts."""
        stored_pages = list(map(self.load_page, record.pages))
        pages = make_region_ids_unique([stored_page.page for stored_page in stored_pages])
        return [
            stored_page._replace(page=page if linked.parts is None else replace(page, parts=linked.parts))
            for page, stored_page, linked in zip(pages, stored_pages, record.pages, strict=True)
        ]

    def load_issue(self, record: IssueRecord) -> Issue:
        """Return the issue without its corrections."""
        return build_issue(record, self.load_pages(record))

    def load_corrections(self, record: IssueRecord, issue: Issue) -> list[Correction | None]:
        """Return the correction, if any, of each page of the uncorrected `issue`."""
        return list(map(self.load_correction, record.pages, issue.pages, strict=True))

    @contextmanager
    def mark_changed(self, issue_name: str) -> Iterator[None]:
        """Tell the index, if there is one: before the change in case of a crash, and after in case of a race."""
        marker_path = self.change_marker_directory / compute_issue_key(issue_name)
        with suppress(OSError):
            marker_path.touch()
        yield
        with suppress(OSError):
            marker_path.touch()

    def load_page(self, linked_page: LinkedPage) -> StoredPage:
        """Return the page as it was processed, with its current source."""
        source = linked_page.source
        if linked_page.fingerprint is None:
            return StoredPage(Page.from_failure(source, linked_page.failure))
        path = self.get_page_path(linked_page.key)
        try:
            summary_line, page_line = gzip.decompress(path.read_bytes()).split(b"\n", 1)
            summary = serialization.decode_summary(summary_line)
            stored_page = serialization.decode_page(page_line, summary)
        except DAMAGED_FILE_ERRORS as error:
            cause = "the stored page is missing or damaged: run `broadsheet read` or `order` again"
            raise DamagedPageError(path, cause) from error
        if summary.fingerprint != linked_page.fingerprint:
            raise InputError(path, "the page has been read again, and its issue is not finished: let the run finish")
        page = stored_page.page
        if linked_page.layout_file:
            # An imported page keeps its file's ids, and its source is its scan.
            scan_source = replace(source, path=linked_page.layout_file.scan_path, frame=page.source.frame)
            return stored_page._replace(page=replace(page, source=scan_source))
        return stored_page._replace(page=replace_source(page, source))


def build_issue(record: IssueRecord, stored_pages: Iterable[StoredPage]) -> Issue:
    return Issue(tuple(stored_page.page for stored_page in stored_pages), record.links, record.metadata)


def compute_issue_key(issue_name: str) -> str:
    """Return an identifier of the issue that is safe in file names and URLs."""
    return hash_bytes(ascii(issue_name).encode())


def find_store(directory: Path) -> Store | None:
    """Return the store of the output directory that is, or contains, `directory`."""
    absolute_directory = Path(os.path.abspath(directory))
    candidates = map(Store, [absolute_directory, *absolute_directory.parents])
    return next((store for store in candidates if store.plan_path.is_file()), None)


def open_store(output_directory: Path) -> Store:
    """Return the store of a whole output directory, whose run may still be planning. Raises InputError."""
    store = Store(Path(os.path.abspath(output_directory)))
    if store.plan_path.is_file() or store.lock_directory.is_dir():
        return store
    if output_directory.is_dir() and (enclosing_store := find_store(output_directory)):
        raise InputError(
            output_directory, f"this is part of an output directory: give {enclosing_store.output_directory}"
        )
    raise InputError(
        output_directory, "no run of `broadsheet read` or `order` has stored its results in this directory"
    )


def _load_if_valid[T](path: Path, decode: Callable[[bytes], T]) -> T | None:
    """A damaged file counts as missing, because the next run writes it again."""
    with suppress(*DAMAGED_FILE_ERRORS):
        return decode(path.read_bytes())
    return None
