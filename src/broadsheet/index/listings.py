"""List the review queue and the issues of an index."""

from typing import NamedTuple

from broadsheet.index.database import Index
from broadsheet.index.review_flags import ReviewFlag
from broadsheet.index.schema import IssueDescription
from broadsheet.utils.json_codec import decode_json

# CROSS JOIN makes SQLite scan the flags in the order of their index, so that it can stop at the limit.
SELECT_FLAGS = """
SELECT description, flag FROM flags CROSS JOIN issues ON issue_id = id
WHERE ? IN ('', kind) ORDER BY weight DESC LIMIT ?
"""
SELECT_ISSUES = "SELECT description, page_count, approved_count FROM issues ORDER BY id LIMIT ? OFFSET ?"


class QueueEntry(NamedTuple):
    issue: IssueDescription
    flag: ReviewFlag


class ReviewQueue(NamedTuple):
    """`flag_count` includes the flags beyond the limit. The page counts cover the entire output directory."""

    entries: list[QueueEntry]
    flag_count: int
    page_count: int
    approved_count: int


class IssueProgress(NamedTuple):
    issue: IssueDescription
    page_count: int
    approved_count: int


def load_queue(index: Index, kind: str, limit: int) -> ReviewQueue:
    """Return the `limit` flags of highest weight. `kind` is a `FlagKind` value, or empty for all kinds."""
    with index.connect() as connection:
        rows = connection.execute(SELECT_FLAGS, (kind, limit)).fetchall()
        (flag_count,) = connection.execute("SELECT count(*) FROM flags WHERE ? IN ('', kind)", (kind,)).fetchone()
        totals = connection.execute("SELECT total(page_count), total(approved_count) FROM issues").fetchone()
    entries = [QueueEntry(decode_json(issue, IssueDescription), decode_json(flag, ReviewFlag)) for issue, flag in rows]
    page_count, approved_count = map(int, totals)
    return ReviewQueue(entries, flag_count, page_count, approved_count)


def list_issues(index: Index, limit: int, offset: int) -> list[IssueProgress]:
    with index.connect() as connection:
        rows = connection.execute(SELECT_ISSUES, (limit, offset)).fetchall()
    return [
        IssueProgress(decode_json(issue, IssueDescription), page_count, approved_count)
        for issue, page_count, approved_count in rows
    ]
