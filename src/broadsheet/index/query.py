"""Parse and validate a search query."""

import re
from dataclasses import dataclass
from datetime import date

from broadsheet.errors import UsageError
from broadsheet.index.tokenizer import normalize_title, normalize_word

MAX_QUERY_CHARACTERS = 500
MIN_PREFIX_LETTERS = 2
QUOTE_SUBSTITUTIONS = str.maketrans(dict.fromkeys("“”„«»", '"'))
HYPHEN_PATTERN = re.compile("[-‐‑֊]")
PERIOD_PATTERN = re.compile(r"\d{4}(-\d\d){0,2}")

type Phrase = tuple[str, ...]
"""Consecutive tokens. One that ends in * is a prefix."""
type Term = list[Phrase]
"""Alternatives, of which an article must contain one."""


@dataclass(frozen=True)
class Query:
    """An article matches if it contains all `terms` and passes each filter that is not empty.

    `title` is a normalized substring of the newspaper's title. `since` and `until` are years, months or days in ISO
    format, and are inclusive.
    """

    terms: list[Term]
    title: str
    since: str
    until: str


def parse_query(text: str, title: str = "", since: str = "", until: str = "") -> Query:
    """Parse `text`, made of words, "phrases", prefixes* and this|that, and the filters. Raises UsageError."""
    return Query(_parse_terms(text), _parse_title(title), _parse_period(since), _parse_period(until))


def _parse_terms(text: str) -> list[Term]:
    if len(text) > MAX_QUERY_CHARACTERS:
        raise UsageError(f"The query has {len(text)} characters; the maximum is {MAX_QUERY_CHARACTERS}.")
    segments = text.translate(QUOTE_SUBSTITUTIONS).replace('"*', '*"').split('"')
    if len(segments) % 2 == 0:
        raise UsageError(f"A quotation mark in the query {text!r} is not closed.")
    quoted_phrases = segments[1::2]
    unquoted_words = " ".join(segments[::2]).split()
    terms = list(filter(None, map(_parse_term, [*quoted_phrases, *unquoted_words])))
    if not terms:
        raise UsageError(f'The query {text!r} has no letters or digits. Give a word, a "phrase" or a prefix*.')
    return terms


def _parse_term(text: str) -> Term:
    # Reflowing may have removed a hyphen that fell on a line end, so the spelling without it matches too.
    spellings = [*text.split("|"), *HYPHEN_PATTERN.sub("", text).split("|")]
    distinct_phrases = dict.fromkeys(map(_parse_phrase, spellings))
    return [phrase for phrase in distinct_phrases if phrase]


def _parse_phrase(text: str) -> Phrase:
    tokens = []
    for word in text.split():
        word_tokens = list(filter(None, normalize_word(word).split("-")))
        if "*" in word:
            if "*" in word.rstrip("*") or not word_tokens or len(word_tokens[-1]) < MIN_PREFIX_LETTERS:
                raise UsageError(f"{word!r}: a * must end the word and follow at least {MIN_PREFIX_LETTERS} letters.")
            word_tokens[-1] += "*"
        tokens += word_tokens
    return tuple(tokens)


def _parse_title(title: str) -> str:
    normalized = normalize_title(title)
    if title.strip() and not normalized:
        raise UsageError(f"The title {title!r} has no letters or digits.")
    return normalized


def _parse_period(text: str) -> str:
    period = text.strip()
    if period and not _is_valid_period(period):
        raise UsageError(f"{period!r} is not a date such as 1901, 1901-05 or 1901-05-03.")
    return period


def _is_valid_period(period: str) -> bool:
    if not PERIOD_PATTERN.fullmatch(period):
        return False
    first_day = f"{period}-01-01"[: len("YYYY-MM-DD")]
    try:
        date.fromisoformat(first_day)
    except ValueError:
        return False
    return True
