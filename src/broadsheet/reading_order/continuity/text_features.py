"""Features of the first and the last line of a text, which show whether a sentence crosses a join."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from broadsheet.geometry import Array
from broadsheet.model.reflow import LINE_END_HYPHEN_PATTERN, SENTENCE_END_PATTERN
from broadsheet.reading_order.continuity.features import UNKNOWN, Features

MAX_LINE_CHARACTERS = 200
LINE_PREFIX_CHARACTERS = 8
LINE_SUFFIX_CHARACTERS = 6
LOWERCASE_AFTER_SENTENCE_END_SCORE = -3
LETTER_PATTERN = re.compile(r"[^\W\d_]")
FIRST_WORD_PATTERN = re.compile(r"\W?([^\W\d_]{2})")
RUN_IN_HEADING_PATTERN = re.compile(r".{3,45}?[.,:)] ?[—–-]+ ?\S")


class _FirstLineFeatures(NamedTuple):
    """The field names are stored feature names."""

    lower: bool
    """The first letter, wherever it stands, is lowercase."""
    lower_word: bool
    """The line starts with two lowercase letters, after at most one punctuation mark."""
    digit: bool
    dash: bool
    """The line starts with a dash or a quotation mark."""
    capitals: float
    """The fraction of the letters that are uppercase."""
    first_capitals: float
    """The same fraction among the first few characters."""
    first_closed: bool
    """The line ends a sentence."""
    run_in_head: bool
    """The line starts with a heading or a dateline, as in "Paris, 3 May. — The"."""


class _LastLineFeatures(NamedTuple):
    """The field names are stored feature names. Each says how the line ends."""

    split: bool
    """It ends in a hyphenated word."""
    closed: bool
    """It ends a sentence."""
    comma: bool
    letter: bool
    bracket: bool
    colon: bool
    last_capitals: float
    """The fraction of the letters that are uppercase."""


def compute_text_start_features(texts: Sequence[str]) -> Features:
    """Return features of the first line of each text. They are `UNKNOWN` for an empty text."""
    return _compute_features(texts, _analyze_first_line, _FirstLineFeatures._fields)


def compute_text_end_features(texts: Sequence[str]) -> Features:
    """Return features of the last line of each text. They are `UNKNOWN` for an empty text."""
    return _compute_features(texts, _analyze_last_line, _LastLineFeatures._fields)


def score_sentence_flow(ends_sentence: Array, ends_hyphenated: Array, starts_lowercase: Array) -> Array:
    """Return a score above 0 where an unfinished sentence meets a lowercase word, and below 0 if only one holds.

    The arguments are the features `closed` and `split` of the first texts, and `lower_word` of the second.
    """
    incompleteness = 1 - ends_sentence + ends_hyphenated
    lowercase_scores = np.where(incompleteness > 0, incompleteness, LOWERCASE_AFTER_SENTENCE_END_SCORE)
    scores = np.where(starts_lowercase > 0, lowercase_scores, -incompleteness)
    return np.where((ends_sentence != UNKNOWN) & (starts_lowercase != UNKNOWN), scores, UNKNOWN)


def _compute_features(
    texts: Sequence[str], analyze_text: Callable[[str], Sequence[float]], names: Sequence[str]
) -> Features:
    rows = [analyze_text(text) if text else [UNKNOWN] * len(names) for text in texts]
    return dict(zip(names, np.array(rows, float).reshape(-1, len(names)).T, strict=True))


def _analyze_first_line(text: str) -> _FirstLineFeatures:
    line = text[:MAX_LINE_CHARACTERS].partition("\n")[0]
    first_letter = LETTER_PATTERN.search(line)
    first_word = FIRST_WORD_PATTERN.match(line)
    return _FirstLineFeatures(
        lower=bool(first_letter and first_letter[0].islower()),
        lower_word=bool(first_word and first_word[1].islower()),
        digit=line.lstrip("[(")[:1].isdigit(),
        dash=line[:1] in '—–-«„"“',
        capitals=_compute_uppercase_fraction(line),
        first_capitals=_compute_uppercase_fraction(line[:LINE_PREFIX_CHARACTERS]),
        first_closed=bool(SENTENCE_END_PATTERN.search(line[-LINE_SUFFIX_CHARACTERS:])),
        run_in_head=bool(RUN_IN_HEADING_PATTERN.match(line)),
    )


def _analyze_last_line(text: str) -> _LastLineFeatures:
    line = text[-MAX_LINE_CHARACTERS:].rpartition("\n")[2]
    # After an Armenian letter, a colon stands for the Armenian full stop.
    follows_armenian_letter = "Ա" <= line[:-1].rstrip()[-1:] <= "և"
    return _LastLineFeatures(
        split=bool(LINE_END_HYPHEN_PATTERN.search(line[-LINE_SUFFIX_CHARACTERS:])),
        closed=bool(SENTENCE_END_PATTERN.search(line[-LINE_SUFFIX_CHARACTERS:])),
        comma=line[-1] in ",;՝",
        letter=line[-1].isalpha(),
        bracket=")" in line[-2:],
        colon=line[-1] == ":" and not follows_armenian_letter,
        last_capitals=_compute_uppercase_fraction(line),
    )


def _compute_uppercase_fraction(text: str) -> float:
    return sum(map(str.isupper, text)) / max(1, sum(map(str.isalpha, text)))
