"""Position the words of a line on the PDF page. Coordinates are in points, and y grows upward."""

import math
from collections.abc import Sequence
from typing import NamedTuple

MIN_WORD_GAP_EMS = 0.2
"""Poppler joins words that are closer."""
MIN_GLYPH_WIDTH_EMS = 0.15
"""Poppler treats narrower glyphs as overprinted duplicates."""
MIN_WIDTH_SLACK_FACTOR = 1.5
"""The font shrinks until a line is this much wider than its minimum, which leaves room to align its words."""
MIN_FONT_SIZE_POINTS = 0.01

INVISIBLE_FONT_OPERANDS = "3 Tr /Blank"


class TextSpan(NamedTuple):
    """A word or a part of one, and its horizontal extent."""

    text: str
    left: float
    right: float


class Baseline(NamedTuple):
    """The line y = intercept + slope * x, and the size of the font on it."""

    intercept: float
    slope: float
    font_size: float

    def compute_y(self, x: float) -> float:
        return self.intercept + self.slope * x

    def format_text_start(self, x: float, font_operands: str = INVISIBLE_FONT_OPERANDS) -> str:
        """Return the operators that begin a text object at `x`. `font_operands` are a rendering mode and a font."""
        return f"BT {font_operands} {self.font_size:.2f} Tf 1 {self.slope:.4f} 0 1 {x:.2f} {self.compute_y(x):.2f} Tm"


def fit_words(words: Sequence[TextSpan], max_font_size: float) -> tuple[float, list[TextSpan]]:
    """Return a font size, and `words` moved as little as possible to run left to right with gaps, within their line."""
    line_left = min(word.left for word in words)
    line_width = max(max(word.right for word in words) - line_left, 1.0)
    min_width_ems = MIN_GLYPH_WIDTH_EMS * sum(len(word.text) for word in words) + MIN_WORD_GAP_EMS * (len(words) - 1)
    font_size = min(max_font_size, line_width / (MIN_WIDTH_SLACK_FACTOR * min_width_ems))
    font_size = max(MIN_FONT_SIZE_POINTS, round(font_size, 2))
    gap = MIN_WORD_GAP_EMS * font_size

    min_left = line_left
    remaining_min_width = min_width_ems * font_size
    next_lefts = [*(word.left for word in words[1:]), math.inf]
    fitted_words = []
    for (text, left, right), next_left in zip(words, next_lefts, strict=True):
        min_width = MIN_GLYPH_WIDTH_EMS * font_size * len(text)
        max_left = line_left + line_width - remaining_min_width
        left = min(max(left, min_left), max_left)
        right = max(left + min_width, min(right, next_left - gap, max_left + min_width))
        fitted_words.append(TextSpan(text, left, right))
        min_left = right + gap
        remaining_min_width = remaining_min_width - min_width - gap
    return font_size, fitted_words
