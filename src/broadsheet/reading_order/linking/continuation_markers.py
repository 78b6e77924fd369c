"""Recognize continuation markers ("jump notes") such as "continued on page 4", despite OCR errors."""

import re
import tomllib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal, get_args

import msgspec
from rapidfuzz import fuzz, process

from broadsheet.errors import wrap_input_errors
from broadsheet.utils.text_io import read_text

type MarkerKind = Literal["continued_on", "continued_from", "next_issue"]
"""The values are also the keys of a jump notes file."""

BUILTIN_PHRASES_PATH = Path(__file__).with_name("continuation_markers.toml")
BRACKETED_TEXT_PATTERN = re.compile(r"[(\[{][^(\[{]{4,60}?(?:[)\]}]|$)")
MARKER_HINT_PATTERN = re.compile(r"[\d)\]]|^\S+ \S+$")
"""A line that starts in lowercase needs a digit, a closing bracket or exactly two words to be a marker."""
TOKEN_PATTERN = re.compile(r"\d+[^\W\d_]*|[^\W\d_]+")
ORDINAL_PATTERN = re.compile(r"(\d{1,3})[^\W\d_]{0,4}")
MAX_MARKER_CHARACTERS = 60
MIN_SIMILARITY_PERCENT = 86
MIN_BRACKETED_SIMILARITY_PERCENT = 72
MAX_SHORT_PHRASE_LETTERS = 11
"""A phrase this short also resembles running text, so it needs a closer match."""
MIN_SHORT_BRACKETED_SIMILARITY_PERCENT = 78


@dataclass(frozen=True)
class ContinuationMarker:
    """`text` is the marker as it was recognized, and `page_number` the page that it names, if any."""

    kind: MarkerKind
    text: str
    page_number: int | None


class _LanguagePhrases(msgspec.Struct, forbid_unknown_fields=True):
    """One table of a jump notes file. `pages` lists the words for page 1, for page 2, and so on."""

    continued_on: list[str] = []
    continued_from: list[str] = []
    next_issue: list[str] = []
    pages: list[list[str]] = []


class MarkerMatcher:
    """Matches lines fuzzily against the phrases of all `languages`."""

    def __init__(self, languages: Sequence[_LanguagePhrases]) -> None:
        self._page_numbers_by_word: dict[str, int] = {}
        for language in languages:
            for page_number, words in enumerate(language.pages, 1):
                self._page_numbers_by_word |= dict.fromkeys(map(_normalize_word, words), page_number)
        self._kinds_by_phrase: dict[str, MarkerKind] = {}
        for language in languages:
            for kind in get_args(MarkerKind.__value__):
                for phrase in getattr(language, kind):
                    letters, _ = self._parse_text(phrase)
                    self._kinds_by_phrase[letters] = kind
        self._phrases = [phrase for phrase in self._kinds_by_phrase if phrase]

    def find_marker(self, line: str) -> ContinuationMarker | None:
        """Return a marker that is in brackets, or that is an entire short line and not just the end of a sentence."""
        candidates = BRACKETED_TEXT_PATTERN.findall(line)
        if len(line) <= MAX_MARKER_CHARACTERS and (not line[:1].islower() or MARKER_HINT_PATTERN.search(line)):
            candidates.append(line)
        for text in candidates:
            if marker := self._match_text(text):
                return marker
        return None

    def _match_text(self, text: str) -> ContinuationMarker | None:
        letters, page_number = self._parse_text(text)
        is_bracketed = text[:1] in "([{" or text.rstrip(". ")[-1:] in ")]}"
        min_similarity = MIN_BRACKETED_SIMILARITY_PERCENT if is_bracketed else MIN_SIMILARITY_PERCENT
        best_match = process.extractOne(letters, self._phrases, scorer=fuzz.ratio, score_cutoff=min_similarity)
        if not best_match:
            return None
        phrase, similarity, _ = best_match
        is_reliable = (
            len(phrase) > MAX_SHORT_PHRASE_LETTERS
            or (is_bracketed and similarity >= MIN_SHORT_BRACKETED_SIMILARITY_PERCENT)
            or (similarity == 100 and (page_number or not text.islower()))
        )
        return ContinuationMarker(self._kinds_by_phrase[phrase], text, page_number) if is_reliable else None

    def _parse_text(self, text: str) -> tuple[str, int | None]:
        """Return the normalized letters of the words that are not page numbers, and the first page number."""
        words = []
        page_numbers = []
        for token in TOKEN_PATTERN.findall(unicodedata.normalize("NFC", text)):
            if page_number := self._parse_page_number(token):
                page_numbers.append(page_number)
            else:
                words.append(_normalize_word(token))
        return "".join(words), page_numbers[0] if page_numbers else None

    def _parse_page_number(self, token: str) -> int | None:
        if ordinal := ORDINAL_PATTERN.fullmatch(token):
            return int(ordinal[1])
        # A single letter numbers a page only in uppercase.
        if len(token) > 1 or token.isupper():
            return self._page_numbers_by_word.get(_normalize_word(token))
        return None


def load_marker_matcher(jump_notes: Path | None) -> MarkerMatcher:
    """Return a matcher for the built-in phrases, and for those of the TOML file `jump_notes`."""
    with wrap_input_errors(jump_notes, "not a TOML file of jump notes"):
        return _build_matcher(read_text(jump_notes) if jump_notes else "")


@lru_cache(2)
def _build_matcher(user_toml: str) -> MarkerMatcher:
    languages: list[_LanguagePhrases] = []
    for toml_text in BUILTIN_PHRASES_PATH.read_text("utf-8"), user_toml:
        languages += msgspec.convert(tomllib.loads(toml_text), dict[str, _LanguagePhrases]).values()
    return MarkerMatcher(languages)


@lru_cache(1 << 14)
def _normalize_word(word: str) -> str:
    """Return the letters of `word`, without case and diacritics."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", word.casefold())))
