"""Distribute a model's running text over a page's lines, by aligning it with the local recognizer's text."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from broadsheet.engines.base import LineResults
from broadsheet.engines.tiles import Tile, estimate_character_count
from broadsheet.geometry import Box
from broadsheet.model import Line, Word
from broadsheet.model.reflow import LINE_END_HYPHEN_PATTERN
from broadsheet.ocr.bidi import has_right_to_left
from broadsheet.ocr.language_detection import detect_script
from broadsheet.outside.faults import FallbackReason, NoAnswerError

MIN_RELIABLE_CONFIDENCE = 0.9
"""Local text with this mean confidence is used for verification even if the response is in another script."""
MIN_LINE_SIMILARITY = 0.55
"""The required similarity to a local line of confidence 1. It is scaled by the square of the line's confidence."""
MIN_LINE_LENGTH_RATIO = 0.6
MAX_LINE_LENGTH_RATIO = 1.6
LINE_LENGTH_TOLERANCE_CHARACTERS = 2
MAX_WORD_BOUNDARY_DISTANCE_CHARACTERS = 8

SHINGLE_CHARACTERS = 24
MIN_LOOP_LENGTH_RATIO = 1.1
MIN_LOOP_EXCESS_SHINGLES = 100
LOCAL_CHARACTERS_PER_EXCESS_SHINGLE = 10


class TextAligner:
    """Aligns sections of one response with the lines of `tile`. The constructor rejects a `response_text` that loops.

    `is_verifiable` is true if lines are compared with the local text. It is false only if the local text has low
    confidence and is in a different script from the response.
    """

    def __init__(self, tile: Tile, response_text: str) -> None:
        self._lines = tile.local_result.lines
        confidences = [line.confidence for line in tile.lines]
        mean_confidence = np.average(confidences, weights=tile.local_result.text_sizes[tile.line_indices])
        is_reliable = bool(mean_confidence >= MIN_RELIABLE_CONFIDENCE)
        local_script = detect_script(" ".join(line.text for line in tile.lines))
        self.is_verifiable = is_reliable or local_script == detect_script(response_text)
        local_text = " ".join(self._get_local_texts(tile.line_indices.tolist()).values())
        if _is_looping(" ".join(response_text.split()), local_text):
            raise NoAnswerError(FallbackReason.LOOPING)

    def align_text(self, line_indices: Sequence[int], text: str) -> LineResults:
        """Return the lines among `line_indices` for which `text` has a plausible segment.

        A segment is dropped if it differs too much from the local text in length or content, so that a model can
        neither truncate a line nor hallucinate one. A line's confidence is the similarity of the two texts.
        """
        local_texts = self._get_local_texts(line_indices)
        if not local_texts:
            return {}
        segments = _split_at_line_ends(" ".join(text.split()), list(local_texts.values()))
        line_results = {}
        for (index, local_text), segment in zip(local_texts.items(), segments, strict=True):
            line = self._lines[index]
            similarity = Levenshtein.normalized_similarity(local_text.casefold(), segment.casefold())
            is_similar = not self.is_verifiable or similarity >= MIN_LINE_SIMILARITY * line.confidence**2
            if segment and is_similar and _has_plausible_length(segment, local_text):
                line_results[index] = _replace_line_text(line, segment, round(similarity, 3))
        return line_results

    def _get_local_texts(self, line_indices: Sequence[int]) -> dict[int, str]:
        """Return the local text of each line, by index.

        In print that the local recognizer can read, a line without text is an ornament or a stain, and is omitted.
        In other print it gets a placeholder of its estimated length.
        """
        local_texts = {}
        for index in line_indices:
            line = self._lines[index]
            if line.text:
                local_texts[index] = line.text
            elif not self.is_verifiable:
                local_texts[index] = "?" * estimate_character_count(line)
        return local_texts


def find_word_boundary(text: str, index: int) -> int:
    """Return the nearest index that follows a space or is an end of `text`, or `index` itself if none is near."""
    first_index = max(0, index - MAX_WORD_BOUNDARY_DISTANCE_CHARACTERS)
    last_index = min(len(text), index + MAX_WORD_BOUNDARY_DISTANCE_CHARACTERS)
    boundaries = (
        candidate
        for candidate in range(first_index, last_index + 1)
        if candidate in (0, len(text)) or text[candidate - 1] == " "
    )
    return min(boundaries, key=lambda boundary: abs(boundary - index), default=index)


def _is_looping(response_text: str, local_text: str) -> bool:
    """Printed text repeats too, especially in tables, so a loop must also make the response longer than the print."""
    if len(response_text) <= MIN_LOOP_LENGTH_RATIO * len(local_text):
        return False
    allowed_excess = max(MIN_LOOP_EXCESS_SHINGLES, len(local_text) // LOCAL_CHARACTERS_PER_EXCESS_SHINGLE)
    return _count_repeated_shingles(response_text) > _count_repeated_shingles(local_text) + allowed_excess


def _count_repeated_shingles(text: str) -> int:
    return len(text) - len({text[start : start + SHINGLE_CHARACTERS] for start in range(len(text))})


def _has_plausible_length(segment: str, local_text: str) -> bool:
    min_length = MIN_LINE_LENGTH_RATIO * len(local_text) - LINE_LENGTH_TOLERANCE_CHARACTERS
    max_length = MAX_LINE_LENGTH_RATIO * len(local_text) + LINE_LENGTH_TOLERANCE_CHARACTERS
    return min_length <= len(segment) <= max_length


def _split_at_line_ends(text: str, local_texts: Sequence[str]) -> list[str]:
    """Return one segment of `text` for each local line. Models dehyphenate words, so line-end hyphens are restored."""
    opcodes = Levenshtein.opcodes(" ".join(local_texts), text)
    local_offsets = [0, *(opcode.src_end for opcode in opcodes)]
    text_offsets = [0, *(opcode.dest_end for opcode in opcodes)]
    local_line_ends = list(accumulate(len(local_text) + 1 for local_text in local_texts[:-1]))
    line_ends = np.interp(local_line_ends, local_offsets, text_offsets).round().astype(int).tolist()
    hyphens = [_find_line_end_hyphen(local_text) for local_text in local_texts]
    split_indices = [
        end if hyphen else find_word_boundary(text, end) for end, hyphen in zip(line_ends, hyphens[:-1], strict=True)
    ]
    boundaries = [0, *accumulate(split_indices, max), len(text)]

    segments = []
    for (start, end), hyphen in zip(pairwise(boundaries), hyphens, strict=True):
        segment = text[start:end]
        ends_inside_word = segment[-1:].isalpha() and text[end : end + 1].isalpha()
        segments.append(segment.strip() + hyphen if ends_inside_word else segment.strip())
    return segments


def _find_line_end_hyphen(text: str) -> str:
    match = LINE_END_HYPHEN_PATTERN.search(text)
    return match[0].strip() if match else ""


def _replace_line_text(line: Line, text: str, confidence: float) -> Line:
    """The model returns no word boxes, so they are estimated with the same width for every character."""
    left, top, right, bottom = Box.from_points(line.polygon)
    start_x, end_x = (right, left) if has_right_to_left(text) else (left, right)
    character_edges = np.linspace(start_x, end_x, len(text) + 1).astype(int).tolist()
    words = []
    for match in re.finditer(r"\S+", text):
        word_left, word_right = sorted((character_edges[match.start()], character_edges[match.end()]))
        words.append(Word(match[0], Box(word_left, top, word_right, bottom), confidence))
    return replace(line, text=text, words=tuple(words), confidence=confidence)
