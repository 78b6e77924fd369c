"""The index file, and how it tracks the store. It holds nothing that cannot be rebuilt."""

import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from broadsheet.errors import OutputError
from broadsheet.index.schema import (
    ARTICLE_ID_BITS,
    SCHEMA,
    SCHEMA_VERSION,
    IssueDescription,
    IssueRows,
    PageDescription,
    StaleIssue,
)
from broadsheet.index.tokenizer import normalize_title
from broadsheet.store.correction_files import DirectoryListing, get_file_statuses, get_page_name, take_snapshot
from broadsheet.store.file_store import compute_issue_key, open_store
from broadsheet.utils.fingerprints import read_file_status
from broadsheet.utils.json_codec import decode_json, encode_json
from broadsheet.utils.paths import ensure_writable
from broadsheet.version import __version__

logger = logging.getLogger(__name__)

BUSY_TIMEOUT_SECONDS = 60
ISSUES_PER_COMMIT = 200
VERSIONED_FILE_PATTERNS = "[0-9]*.sqlite", "[0-9]*.sqlite-journal", "[0-9]*.lock"
UPSERT_ISSUE = """
INSERT INTO issues (key, title, date, page_count, description, is_stale, fingerprint, approved_count)
VALUES (?, ?, ?, ?, ?, 1, '', 0)
ON CONFLICT (key) DO UPDATE SET (title, date, page_count, description, is_stale)
    = (excluded.title, excluded.date, excluded.page_count, excluded.description, 1)
"""
MARK_ISSUE_OF_PAGE = "UPDATE issues SET is_stale = 1 WHERE key IN (SELECT issue_key FROM pages WHERE name = ?)"
MARK_ISSUES_WITH_PAGE_FLAGS = (
    "UPDATE issues SET is_stale = 1 WHERE id IN (SELECT issue_id FROM flags WHERE kind = 'page')"
)

type RowBuilder = Callable[[Sequence[StaleIssue]], Iterable[IssueRows | None]]
"""Returns the rows of each issue in order, or None for an issue whose rows are current."""


class Index:
    """The index of one output directory. Each call opens its own connection, so threads may share an instance."""

    def __init__(self, output_directory: Path) -> None:
        self.store = open_store(output_directory)
        self._directory = self.store.change_marker_directory.parent
        self.path = self._directory / f"{__version__}-schema{SCHEMA_VERSION}.sqlite"
        ensure_writable(self.store.change_marker_directory)

    @contextmanager
    def connect(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection, and commit if the block succeeds."""
        try:
            with closing(sqlite3.connect(self.path, timeout=BUSY_TIMEOUT_SECONDS)) as connection, connection:
                yield connection
        except sqlite3.DatabaseError as error:
            raise OutputError(f"{self.path}: {error}. If the index is damaged, delete it to rebuild it.") from error

    def mark_all_stale(self) -> None:
        """Make the next update check every issue, because a file that was edited by hand leaves no change marker."""
        with self._lock_for_update() as connection:
            connection.execute("UPDATE issues SET is_stale = 1")

    def mark_changed_corrections(self) -> None:
        """Mark as stale the issues whose corrections files were restored, edited or deleted outside the desk."""
        with self._lock_for_update() as connection:
            row = connection.execute("SELECT snapshot FROM corrections").fetchone()
            old_snapshot = decode_json(row[0], dict[str, DirectoryListing]) if row else {}
            snapshot = take_snapshot(self.store, old_snapshot)
            if snapshot == old_snapshot:
                return
            changed_files = get_file_statuses(snapshot).items() ^ get_file_statuses(old_snapshot).items()
            page_names = {get_page_name(file_name) for file_name, _ in changed_files}
            connection.executemany(MARK_ISSUE_OF_PAGE, [(encode_json(name),) for name in page_names])
            if changed_files:  # a file that was set aside is listed with another page
                connection.execute(MARK_ISSUES_WITH_PAGE_FLAGS)
            connection.execute("DELETE FROM corrections")
            connection.execute("INSERT INTO corrections VALUES (?)", (encode_json(snapshot),))

    def update(self, build_rows: RowBuilder) -> None:
        """Replace the rows of the issues that changed. `build_rows` is not called if there are none."""
        with self._lock_for_update() as connection:
            self._synchronize_plan(connection)
            self._consume_change_markers(connection)
            stale_issues = _find_stale_issues(connection)
            if not stale_issues:
                return
            logger.debug("checking %d stale issues for %s", len(stale_issues), self.path)
            results = zip(stale_issues, build_rows(list(stale_issues.values())), strict=True)
            for done_count, (issue_id, rows) in enumerate(results, 1):
                connection.execute("UPDATE issues SET is_stale = 0 WHERE id = ?", (issue_id,))
                if rows is not None:
                    _replace_rows(connection, issue_id, rows)
                if done_count % ISSUES_PER_COMMIT == 0:
                    connection.commit()

    def find_issue(self, key: str) -> IssueDescription | None:
        with self.connect() as connection:
            row = connection.execute("SELECT description FROM issues WHERE key = ?", (key,)).fetchone()
        return decode_json(row[0], IssueDescription) if row else None

    def list_errors(self) -> list[str]:
        """Return the error message of each issue that could not be indexed."""
        with self.connect() as connection:
            rows = connection.execute("SELECT error FROM issues WHERE error IS NOT NULL").fetchall()
        return [decode_json(error, str) for (error,) in rows]

    @contextmanager
    def _lock_for_update(self) -> Iterator[sqlite3.Connection]:
        with FileLock(self._directory / "update.lock"), self.connect() as connection:
            self._delete_other_versions()
            connection.executescript(SCHEMA)
            yield connection

    def _delete_other_versions(self) -> None:
        """Delete the index files of other versions, which would miss the change markers that this one consumes."""
        for pattern in VERSIONED_FILE_PATTERNS:
            for path in self._directory.glob(pattern):
                if not path.name.startswith(self.path.name):
                    logger.debug("deleting %s, which belongs to another version of the index", path)
                    with suppress(OSError):
                        path.unlink()

    def _consume_change_markers(self, connection: sqlite3.Connection) -> None:
        markers = list(self.store.change_marker_directory.glob("*"))
        connection.executemany("UPDATE issues SET is_stale = 1 WHERE key = ?", [(marker.name,) for marker in markers])
        connection.commit()  # before the markers are deleted, so that a crash loses no change
        for marker in markers:
            with suppress(OSError):
                marker.unlink()

    def _synchronize_plan(self, connection: sqlite3.Connection) -> None:
        """If the store's plan changed, mark all its issues as stale and delete those that it no longer lists."""
        plan_fingerprint = read_file_status(self.store.plan_path)
        if connection.execute("SELECT fingerprint FROM plan").fetchone() == (plan_fingerprint,):
            return
        obsolete_ids = dict(connection.execute("SELECT key, id FROM issues"))
        connection.execute("DELETE FROM pages")
        for issue in self.store.load_plan():
            key = compute_issue_key(issue.name)
            obsolete_ids.pop(key, None)
            title = issue.metadata.get("title")
            date = issue.metadata.get("date")
            pages = [PageDescription(source.number, source.name) for source in issue.sources]
            description = encode_json(IssueDescription(issue.name, title or "", date or "", pages))
            searchable_title = normalize_title(issue.name if title is None else title)
            connection.execute(UPSERT_ISSUE, (key, searchable_title, date, len(pages), description))
            connection.executemany(
                "INSERT OR IGNORE INTO pages VALUES (?, ?)", [(encode_json(page.name), key) for page in pages]
            )
        for issue_id in obsolete_ids.values():
            _replace_rows(connection, issue_id, IssueRows())
            connection.execute("DELETE FROM issues WHERE id = ?", (issue_id,))
        connection.execute("DELETE FROM plan")
        connection.execute("INSERT INTO plan VALUES (?)", (plan_fingerprint,))


def _find_stale_issues(connection: sqlite3.Connection) -> dict[int, StaleIssue]:
    """Return the stale issues by row id."""
    rows = connection.execute("SELECT id, description, page_count, fingerprint FROM issues WHERE is_stale = 1")
    return {
        issue_id: StaleIssue(decode_json(description, IssueDescription).name, page_count, fingerprint)
        for issue_id, description, page_count, fingerprint in rows
    }


def _replace_rows(connection: sqlite3.Connection, issue_id: int, rows: IssueRows) -> None:
    start_rowid = issue_id << ARTICLE_ID_BITS
    end_rowid = (issue_id + 1) << ARTICLE_ID_BITS
    articles = [
        (start_rowid + 2 * index + article.has_article_role, article.tokens, article.content)
        for index, article in enumerate(rows.articles)
    ]
    connection.execute("DELETE FROM articles WHERE rowid >= ? AND rowid < ?", (start_rowid, end_rowid))
    connection.executemany("INSERT INTO articles (rowid, tokens, content) VALUES (?, ?, ?)", articles)
    connection.execute("DELETE FROM flags WHERE issue_id = ?", (issue_id,))
    connection.executemany("INSERT INTO flags VALUES (?, ?, ?, ?)", [(issue_id, *flag) for flag in rows.flags])
    # A message is stored as JSON because it may name a file that is not UTF-8.
    error = encode_json(rows.error) if rows.error else None
    connection.execute(
        "UPDATE issues SET (fingerprint, approved_count, error) = (?, ?, ?) WHERE id = ?",
        (rows.fingerprint, rows.approved_count, error, issue_id),
    )
