"""The tables of the index file, and the types of their rows and JSON blobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

SCHEMA_VERSION = 3
"""Increment this when a table or a blob changes, including `ReviewFlag` and the tokens. The index is then rebuilt."""

SCHEMA = """
CREATE TABLE IF NOT EXISTS plan (fingerprint TEXT);
CREATE TABLE IF NOT EXISTS corrections (snapshot BLOB);
CREATE TABLE IF NOT EXISTS pages (name BLOB PRIMARY KEY, issue_key TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS issues (
    id INTEGER PRIMARY KEY, key TEXT UNIQUE, title TEXT, date TEXT, is_stale INTEGER, fingerprint TEXT,
    page_count INTEGER, approved_count INTEGER, description BLOB, error BLOB);
CREATE INDEX IF NOT EXISTS stale_issues ON issues (is_stale);
CREATE INDEX IF NOT EXISTS issues_by_title_and_date ON issues (title, date);
CREATE INDEX IF NOT EXISTS failed_issues ON issues (id) WHERE error IS NOT NULL;
CREATE TABLE IF NOT EXISTS flags (issue_id INTEGER, kind TEXT, weight REAL, flag BLOB);
CREATE INDEX IF NOT EXISTS flags_by_issue ON flags (issue_id);
CREATE INDEX IF NOT EXISTS flags_by_weight ON flags (weight DESC, kind);
CREATE VIRTUAL TABLE IF NOT EXISTS articles USING fts5 (tokens, content UNINDEXED, tokenize = ascii, prefix = '2 3');
"""

ARTICLE_ID_BITS = 24
"""An article's rowid is its issue's id followed by this many bits. The lowest is set if its role is `article`."""


class PageDescription(NamedTuple):
    number: int
    name: str


@dataclass(frozen=True)
class IssueDescription:
    """The blob `issues.description`. `title` and `date` are empty if unknown."""

    name: str
    title: str
    date: str
    pages: list[PageDescription]

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.title, self.date])) or self.name


class RegionEnd(NamedTuple):
    """The letter offset in its article at which a region ends, and the region's page."""

    offset: int
    page_number: int


@dataclass(frozen=True)
class ArticleContent:
    """The blob `articles.content`. The nth word of `text` corresponds to the nth word of `articles.tokens`."""

    id: str
    headline: str
    text: str
    region_ends: list[RegionEnd]


class ArticleRow(NamedTuple):
    has_article_role: bool
    tokens: str
    content: bytes


class FlagRow(NamedTuple):
    kind: str
    weight: float
    flag: bytes


@dataclass(frozen=True)
class IssueRows:
    """All that the index holds for one issue. If the issue cannot be loaded, it has no rows and `error` says why."""

    fingerprint: str = ""
    articles: Sequence[ArticleRow] = ()
    flags: Sequence[FlagRow] = ()
    approved_count: int = 0
    error: str = ""


class StaleIssue(NamedTuple):
    """An issue that may have changed. `fingerprint` is that of its current rows, or empty if it has none."""

    name: str
    page_count: int
    fingerprint: str
