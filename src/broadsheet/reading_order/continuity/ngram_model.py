"""A character n-gram model that scores how well one text continues another.

It is estimated from the very texts that are to be joined. It therefore works for any script, and knows the spelling and
the OCR errors of the page or issue.
"""

import re
from collections.abc import Sequence

import numpy as np

from broadsheet.geometry import Array
from broadsheet.model.reflow import LINE_END_HYPHEN_PATTERN
from broadsheet.reading_order.continuity.features import UNKNOWN

CONTEXT_CHARACTERS = 4
"""The length of the context before a join, and so the longest context of an n-gram."""
LOOKAHEAD_CHARACTERS = 3
"""The number of characters that are scored after a join."""
HYPHEN_SEARCH_CHARACTERS = 12
BACKOFF_PSEUDOCOUNT = 4.0
UNIGRAM_PSEUDOCOUNT = 0.5
ASSUMED_ALPHABET_SIZE = 100
MIN_LOG_ODDS = -8
MAX_LOG_ODDS = 12
MIN_HASH_BITS = 10
MAX_HASH_BITS = 22
HASH_MULTIPLIER = np.uint32(0x9E3779B1)
HYPHENATED_LINE_BREAK_PATTERN = re.compile(r" ?[-‐‑¬⸗֊\xad=]+\n")


class NgramModel:
    """Hashed counts of the n-grams of `texts`, which `unwrap_lines` has joined into one line each."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._has_text = np.array([bool(text) for text in texts], bool)
        self._contexts = encode_code_points("".join(map(_extract_context, texts))).reshape(-1, CONTEXT_CHARACTERS)
        lookaheads = "".join(text[:LOOKAHEAD_CHARACTERS].ljust(LOOKAHEAD_CHARACTERS) for text in texts)
        self._lookaheads = encode_code_points(lookaheads).reshape(-1, LOOKAHEAD_CHARACTERS)
        code_points = encode_code_points("\0".join(texts))
        self._character_count = len(code_points)
        self._hash_bits = np.uint32(np.clip(len(code_points).bit_length() + 2, MIN_HASH_BITS, MAX_HASH_BITS))
        self._counts_by_context_length = []
        hashes = np.zeros(len(code_points), np.uint32)
        for context_length in range(CONTEXT_CHARACTERS + 1):
            ngram_count = max(0, len(code_points) - context_length)
            hashes = (hashes[:ngram_count] + code_points[context_length:]) * HASH_MULTIPLIER
            counts = np.bincount(self._compute_buckets(hashes), minlength=1 << int(self._hash_bits))
            self._counts_by_context_length.append(counts)

    def score_joins(self, first: Array, second: Array) -> Array:
        """Return the log odds that each `second` text starts after its `first` text, against anywhere else.

        Both arrays hold text indices and have shape (n,). The result is `UNKNOWN` where either text is empty.
        """
        windows = np.hstack([self._contexts[first], self._lookaheads[second]])
        counts = self._count_ngrams(windows)
        is_hyphenated = windows[:, CONTEXT_CHARACTERS - 1] != ord(" ")
        unigram_total = self._character_count + UNIGRAM_PSEUDOCOUNT * ASSUMED_ALPHABET_SIZE
        log_odds = np.zeros(len(windows))
        for offset in range(LOOKAHEAD_CHARACTERS):
            position = CONTEXT_CHARACTERS + offset
            # The baseline's context is only the second text itself, and the space before it if there is one.
            baseline_context_lengths = offset + 1 - is_hyphenated
            probabilities = (counts[0][:, position] + UNIGRAM_PSEUDOCOUNT) / unigram_total
            for context_length in range(1, CONTEXT_CHARACTERS + 1):
                log_odds -= np.log(probabilities) * (baseline_context_lengths == context_length - 1)
                start = position - context_length
                smoothed_counts = counts[context_length][:, start] + BACKOFF_PSEUDOCOUNT * probabilities
                probabilities = smoothed_counts / (counts[context_length - 1][:, start] + BACKOFF_PSEUDOCOUNT)
            log_odds += np.log(probabilities)
        has_text = self._has_text[first] & self._has_text[second]
        return np.where(has_text, log_odds.clip(MIN_LOG_ODDS, MAX_LOG_ODDS), UNKNOWN)

    def _count_ngrams(self, windows: Array) -> list[Array]:
        """Return `counts`, where `counts[k][i, j]` is the count of the k + 1 characters from `windows[i, j]` on."""
        window_counts = []
        hashes = np.zeros_like(windows)
        for context_length, counts in enumerate(self._counts_by_context_length):
            hashes = (hashes[:, : windows.shape[1] - context_length] + windows[:, context_length:]) * HASH_MULTIPLIER
            window_counts.append(counts[self._compute_buckets(hashes)])
        return window_counts

    def _compute_buckets(self, hashes: Array) -> Array:
        return hashes >> (np.uint32(32) - self._hash_bits)


def unwrap_lines(text: str) -> str:
    """Return `text` as one line, with the words that line breaks split rejoined."""
    return HYPHENATED_LINE_BREAK_PATTERN.sub("", text).replace("\n", " ")


def encode_code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)


def _extract_context(text: str) -> str:
    """Return the characters that would precede a continuation: a final hyphen is removed, or else a space is added."""
    ending = text[-HYPHEN_SEARCH_CHARACTERS:]
    context = LINE_END_HYPHEN_PATTERN.sub("", ending)
    if context == ending:
        context += " "
    return context.rjust(CONTEXT_CHARACTERS)[-CONTEXT_CHARACTERS:]
