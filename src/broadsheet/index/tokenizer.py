"""Normalize words to the tokens of the index, and count the letters by which matches are located."""

import re
import unicodedata
from functools import lru_cache

# Accents; Armenian stress marks, which stand inside a word; Hebrew and Arabic vowels; and invisible characters.
IGNORED_CHARACTER_PATTERN = re.compile(
    "[\u0300-\u036f\u055b\u055c\u055e\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670\xad\u200b-\u200f]"
)
LETTER_SUBSTITUTIONS = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "ꝛ": "r"})
"""Letters that Unicode does not decompose."""
UNSPACED_SCRIPT_RANGES = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, kana and Han have no spaces between words, so each character is a token."""
INDIC_SCRIPT_RANGES = "\u0900-\u0963\u0970-\u0dff"
"""Their vowel signs are part of a word, although `re` does not count them as word characters."""
TOKEN_PATTERN = re.compile(f"[{UNSPACED_SCRIPT_RANGES}]|(?:[^\\W_{UNSPACED_SCRIPT_RANGES}]|[{INDIC_SCRIPT_RANGES}])+")
NON_LETTER_PATTERN = re.compile(r"[\W_]+")

type Span = tuple[int, int]
"""Start and end offsets in an article. They count only letters and digits, which reflowing does not change."""


@lru_cache(1 << 16)
def normalize_word(word: str) -> str:
    """Return the word's tokens, without case or diacritics, joined by hyphens: "O'Brien" gives "o-brien"."""
    decomposed = unicodedata.normalize("NFKD", word).casefold()
    normalized = IGNORED_CHARACTER_PATTERN.sub("", decomposed).translate(LETTER_SUBSTITUTIONS)
    return "-".join(TOKEN_PATTERN.findall(normalized))


def normalize_title(title: str) -> str:
    """Return the tokens of all the title's words, joined by hyphens."""
    return "-".join(filter(None, map(normalize_word, title.split())))


def count_letters(text: str) -> int:
    """Return the number of letters and digits, which is the unit of a `Span`."""
    return len(NON_LETTER_PATTERN.sub("", text))
