"""Split the lines of a block into paragraphs and headings."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from broadsheet.geometry import Array
from broadsheet.layout.line_fitting import FittedLine
from broadsheet.model import Direction, Kind

MARGIN_WINDOW_RADIUS_LINES = 4
MIN_INDENT_ASCENTS = 0.6
MIN_CENTERED_INSET_ASCENTS = 1.2
MAX_CENTERED_ASYMMETRY_ASCENTS = 1.2
MIN_SHORT_LINE_INSET_ASCENTS = 1
MIN_LAST_LINE_INSET_ASCENTS = 5
MIN_LAST_LINE_ASYMMETRY_ASCENTS = 4
"""The indent of a paragraph's last line is at least this much below `MIN_LAST_LINE_INSET_ASCENTS`."""
MAX_PITCH_RATIO = 1.35
MAX_BODY_ASCENT_RATIO = 1.5

MIN_LARGE_HEADING_ASCENT_RATIO = 1.35
MAX_LARGE_HEADING_LINES = 6
MAX_SMALL_HEADING_LINES = 3
MIN_BOLD_STROKE_RATIO = 1.2
MIN_UPPERCASE_HEIGHT_ASCENTS = 0.9
MIN_UPPERCASE_LETTERS = 6


@dataclass(frozen=True)
class BodyTextMetrics:
    """The ascent and the stroke width, in pixels, of a page's body text."""

    ascent: float
    stroke_width: float

    @classmethod
    def from_lines(cls, lines: list[FittedLine]) -> BodyTextMetrics:
        """Return the medians over `lines`, weighted by their letter counts."""
        metrics = [(line.ascent, line.stroke_width) for line in lines]
        letter_counts = [line.letter_count for line in lines]
        return cls(*np.median(np.repeat(metrics, letter_counts, axis=0), axis=0))


@dataclass(frozen=True)
class Paragraph:
    """A paragraph or a heading. `runs_on` has the same meaning as in `Region`."""

    lines: list[FittedLine]
    kind: Kind
    runs_on: bool


def split_paragraphs(lines: list[FittedLine], body: BodyTextMetrics, direction: Direction) -> list[Paragraph]:
    """Split `lines`, ordered from top to bottom, at wide line spacing and at changes of alignment."""
    ascent = float(np.median([line.ascent for line in lines]))
    left_insets = _measure_insets(np.array([line.left for line in lines])) / ascent
    right_insets = _measure_insets(np.array([-line.right for line in lines])) / ascent
    indents, end_insets = (left_insets, right_insets) if direction == "ltr" else (right_insets, left_insets)
    is_centered = (indents > MIN_CENTERED_INSET_ASCENTS) & (end_insets > MIN_CENTERED_INSET_ASCENTS)
    is_centered &= abs(indents - end_insets) < MAX_CENTERED_ASYMMETRY_ASCENTS
    is_flush = indents < MIN_INDENT_ASCENTS
    is_short = end_insets > MIN_SHORT_LINE_INSET_ASCENTS
    is_last_line = end_insets > MIN_LAST_LINE_INSET_ASCENTS
    is_last_line &= indents + MIN_LAST_LINE_ASYMMETRY_ASCENTS < MIN_LAST_LINE_INSET_ASCENTS

    # Element i of `pitches` and `is_break` refers to the boundary between lines i and i + 1.
    pitches = np.diff([line.curve[0] for line in lines])
    median_pitch = np.median(pitches) if len(pitches) else 0
    is_break = pitches > MAX_PITCH_RATIO * median_pitch
    is_body_text = ascent < MAX_BODY_ASCENT_RATIO * body.ascent and is_flush.mean() > 0.5
    if is_body_text:
        starts_indent = ~is_flush[1:] & ~is_centered[1:] & (is_flush[:-1] | is_short[:-1])
        is_break |= starts_indent | (is_centered[1:] != is_centered[:-1]) | is_last_line[:-1]
    break_indices = (np.flatnonzero(is_break) + 1).tolist()

    paragraphs = []
    for start, stop in pairwise([0, *break_indices, len(lines)]):
        paragraph_lines = lines[start:stop]
        is_set_apart = bool(is_centered[start:stop].all()) or not break_indices
        if _is_heading(paragraph_lines, body, is_set_apart):
            paragraphs.append(Paragraph(paragraph_lines, Kind.TITLE, runs_on=False))
        else:
            paragraphs.append(Paragraph(paragraph_lines, Kind.PARAGRAPH, runs_on=bool(is_flush[start])))
    return paragraphs


def _measure_insets(edge_xs: Array) -> Array:
    """Return each line's distance from the margin of its neighboring lines, because a column can be slanted."""
    padded = np.pad(edge_xs, MARGIN_WINDOW_RADIUS_LINES, "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * MARGIN_WINDOW_RADIUS_LINES + 1)
    # With enough lines, the margin is the second smallest value, which ignores one outlier.
    margin_rank = 1 if len(edge_xs) > MARGIN_WINDOW_RADIUS_LINES else 0
    return edge_xs - np.sort(windows, axis=1)[:, margin_rank]


def _is_heading(lines: list[FittedLine], body: BodyTextMetrics, is_set_apart: bool) -> bool:
    """`is_set_apart` is true if the lines are centered or form an entire block."""
    metrics = [(line.ascent, line.letter_height, line.stroke_width) for line in lines]
    ascent, letter_height, stroke_width = np.median(metrics, axis=0)
    if ascent > MIN_LARGE_HEADING_ASCENT_RATIO * body.ascent:
        return len(lines) <= MAX_LARGE_HEADING_LINES
    if len(lines) > MAX_SMALL_HEADING_LINES or not is_set_apart:
        return False
    is_bold = stroke_width > MIN_BOLD_STROKE_RATIO * body.stroke_width
    is_uppercase = letter_height > MIN_UPPERCASE_HEIGHT_ASCENTS * ascent
    return bool(is_bold or (is_uppercase and lines[0].letter_count >= MIN_UPPERCASE_LETTERS))
