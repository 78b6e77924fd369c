"""Run a query against the index, rank the matching articles, and extract their snippets."""

import re
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from broadsheet.index.database import Index
from broadsheet.index.query import Phrase, Query
from broadsheet.index.schema import ARTICLE_ID_BITS, ArticleContent, IssueDescription
from broadsheet.index.tokenizer import Span, count_letters
from broadsheet.utils.json_codec import decode_json

MAX_RANKED_MATCHES = 2000
"""Ranking takes time for each match, so only the first matches of a query with more are ranked."""
MAX_SPANS_PER_HIT = 50
SNIPPET_CONTEXT_WORDS = 10


class Snippet(NamedTuple):
    before: str
    match: str
    after: str


@dataclass(frozen=True)
class Hit:
    """A matching article. The page and the `snippet` are those of its first match; `spans` locate its matches."""

    issue: IssueDescription
    page_number: int
    article_id: str
    headline: str
    snippet: Snippet
    spans: list[Span]

    @property
    def page_name(self) -> str:
        return next((page.name for page in self.issue.pages if page.number == self.page_number), self.issue.name)

    def to_json(self) -> dict[str, object]:
        """Return a line of `search --json`. Its keys are public."""
        return {
            "issue": self.issue.name,
            "title": self.issue.title,
            "date": self.issue.date,
            "page": self.page_number,
            "name": self.page_name,
            "article": self.article_id,
            "headline": self.headline,
            "snippet": self.snippet,
        }


@dataclass(frozen=True)
class SearchResult:
    """If `is_truncated`, there are more than `match_count` matches, and the others were not counted or ranked."""

    hits: list[Hit]
    match_count: int
    is_truncated: bool


class _Match(NamedTuple):
    """A lower BM25 `score` is better."""

    score: float
    rowid: int


def search_articles(index: Index, query: Query, limit: int = 20, offset: int = 0) -> SearchResult:
    """Return up to `limit` hits, best first, after skipping `offset` of them."""
    max_ranked = max(MAX_RANKED_MATCHES, offset + limit)
    pattern = re.compile("|".join(_format_regex_phrase(phrase) for term in query.terms for phrase in term))
    with index.connect() as connection:
        matches = _find_matches(connection, query, max_ranked + 1)
        ranked = sorted(matches[:max_ranked], key=_compute_rank_key)
        hits = [_load_hit(connection, match.rowid, pattern) for match in ranked[offset : offset + limit]]
    return SearchResult(hits, len(ranked), len(matches) > max_ranked)


def _compute_rank_key(match: _Match) -> tuple[bool, _Match]:
    # Running heads and advertisements are short, so BM25 alone would rank them above every article.
    has_article_role = match.rowid & 1
    return not has_article_role, match


def _find_matches(connection: sqlite3.Connection, query: Query, limit: int) -> list[_Match]:
    fts_terms = [" OR ".join(map(_format_fts_phrase, term)) for term in query.terms]
    fts_query = " AND ".join(f"({term})" for term in fts_terms)
    filter_clause, filter_values = _build_issue_filter(query)
    # Unlike `rank`, bm25() is computed only for the rows within the limit.
    sql = f"SELECT bm25(articles), rowid FROM articles WHERE articles MATCH ? {filter_clause} LIMIT ?"
    return list(map(_Match._make, connection.execute(sql, (fts_query, *filter_values, limit))))


def _format_fts_phrase(phrase: Phrase) -> str:
    # A token holds only letters and digits, so it cannot close its quotes.
    return " + ".join(f'"{token[:-1]}"*' if token.endswith("*") else f'"{token}"' for token in phrase)


def _format_regex_phrase(phrase: Phrase) -> str:
    """Return a pattern that finds `phrase` in `articles.tokens`, where spaces and hyphens delimit tokens."""
    return "(?<![^ -])" + "[ -]+".join(token.replace("*", "[^ -]*") for token in phrase) + "(?![^ -])"


def _build_issue_filter(query: Query) -> tuple[str, list[str]]:
    """Return an SQL clause and its values. An issue dated by month or year matches every period that overlaps it."""
    value_by_condition = {
        "instr(title, ?)": query.title,
        "date >= substr(?, 1, length(date))": query.since,
        "date <= ? || '~'": query.until,  # ~ sorts after every date that starts with the period
    }
    active = {condition: value for condition, value in value_by_condition.items() if value}
    if not active:
        return "", []
    clause = f"AND rowid >> {ARTICLE_ID_BITS} IN (SELECT id FROM issues WHERE {' AND '.join(active)})"
    return clause, list(active.values())


def _load_hit(connection: sqlite3.Connection, rowid: int, pattern: re.Pattern[str]) -> Hit:
    tokens, content_blob = connection.execute(
        "SELECT tokens, content FROM articles WHERE rowid = ?", (rowid,)
    ).fetchone()
    issue_id = rowid >> ARTICLE_ID_BITS
    (issue_blob,) = connection.execute("SELECT description FROM issues WHERE id = ?", (issue_id,)).fetchone()
    content = decode_json(content_blob, ArticleContent)
    words = content.text.split(" ")
    word_ranges = [
        range(tokens.count(" ", 0, match.start()), tokens.count(" ", 0, match.end()) + 1)
        for match in islice(pattern.finditer(tokens), MAX_SPANS_PER_HIT)
    ]
    spans = _convert_to_spans(words, word_ranges)
    return Hit(
        issue=decode_json(issue_blob, IssueDescription),
        page_number=_find_page_number(content, offset=spans[0][0]),
        article_id=content.id,
        headline=content.headline,
        snippet=_extract_snippet(words, word_ranges[0]),
        spans=spans,
    )


def _convert_to_spans(words: Sequence[str], word_ranges: Sequence[range]) -> list[Span]:
    """Convert ascending ranges of indices in `words` to letter offsets."""
    spans = []
    offset = 0
    previous_start = 0
    for word_range in word_ranges:
        offset += count_letters("".join(words[previous_start : word_range.start]))
        length = count_letters("".join(words[word_range.start : word_range.stop]))
        spans.append((offset, offset + length))
        previous_start = word_range.start
    return spans


def _find_page_number(content: ArticleContent, offset: int) -> int:
    ends = content.region_ends
    return next((end for end in ends if end.offset > offset), ends[-1]).page_number


def _extract_snippet(words: Sequence[str], match: range) -> Snippet:
    before = words[max(0, match.start - SNIPPET_CONTEXT_WORDS) : match.start]
    after = words[match.stop : match.stop + SNIPPET_CONTEXT_WORDS]
    return Snippet(" ".join([*before, ""]), " ".join(words[match.start : match.stop]), " ".join(["", *after]))
