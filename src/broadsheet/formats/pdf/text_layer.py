"""Lay a region's words over their positions on the scan, so that every PDF reader extracts them in reading order."""

import math
from collections.abc import Callable, Sequence

from broadsheet.formats.output_fields import get_line_words
from broadsheet.formats.pdf.font import DESCENT, UNITS_PER_EM, InvisibleFont
from broadsheet.formats.pdf.right_to_left import format_rtl_run, has_rtl_letters, split_by_direction
from broadsheet.formats.pdf.word_layout import MIN_WORD_GAP_EMS, Baseline, TextSpan, fit_words
from broadsheet.formats.xml_builder import sanitize_text
from broadsheet.geometry import Point
from broadsheet.model import Line, Region, Word

VISIBLE_FONT_OPERANDS = "0 Tr /Courier"
COURIER_GLYPH_WIDTH_EMS = 0.6
# Readers see two lines as distinct if their baselines are farther apart than both of these.
MIN_LINE_DISTANCE_SMALLER_FONT_EMS = 0.82
MIN_LINE_DISTANCE_LARGER_FONT_EMS = 0.6
LINE_BREAK_OFFSET_EMS = 2

type PointTransform = Callable[[Point], tuple[float, float]]


class TextLayer:
    """Formats the text of one page as content stream operators. Regions must be given in reading order.

    `to_points` maps pixels to points on the upright page, where y grows upward. With `is_visible`, for a page without
    a scan, the lines that Courier can encode are displayed.
    """

    def __init__(self, to_points: PointTransform, font: InvisibleFont, is_visible: bool) -> None:
        self._to_points = to_points
        self._font = font
        self._is_visible = is_visible
        self._previous_y = -math.inf
        self._previous_font_size = 0.0
        self._previous_right = 0.0

    def format_region(self, region: Region) -> str:
        return "".join(map(self._format_line, region.lines))

    def _format_line(self, line: Line) -> str:
        words = [self._convert_word(word) for word in get_line_words(line)]
        if not words:
            return ""
        text = " ".join(word.text for word in words)
        is_bidirectional = has_rtl_letters(text)
        baseline = _compute_baseline(line, self._to_points, force_horizontal=is_bidirectional)
        line_break = self._separate_from_previous_line(words, baseline)
        if self._is_visible:
            encoded_text = text.encode("cp1252", "ignore")
            if len(encoded_text) == len(text):
                return line_break + _format_visible_line(encoded_text, words, baseline)
        if is_bidirectional:
            return line_break + self._format_bidirectional_line(words, baseline)
        return line_break + _format_ltr_run(words, baseline, self._font)

    def _convert_word(self, word: Word) -> TextSpan:
        box = word.box
        x0, _ = self._to_points((box.left, box.top))
        x1, _ = self._to_points((box.right, box.bottom))
        return TextSpan(" ".join(sanitize_text(word.text).split()), min(x0, x1), max(x0, x1))

    def _format_bidirectional_line(self, words: Sequence[TextSpan], baseline: Baseline) -> str:
        """Return the line with a line break at each change of direction.

        PDFium picks one direction for a line by majority, and reverses the words that run in the other.
        """
        operators: list[str] = []
        for is_rtl, run in split_by_direction(words):
            if operators:
                operators.append(self._format_line_break(run[0].left, baseline.intercept, baseline.font_size))
            format_run = format_rtl_run if is_rtl else _format_ltr_run
            operators.append(format_run(run, baseline, self._font))
        return "".join(operators)

    def _separate_from_previous_line(self, words: list[TextSpan], baseline: Baseline) -> str:
        """Return a line break if readers would merge this line with the previous one and sort their words.

        This may also move the first of `words`, in place. The line is recorded as the previous one.
        """
        left = words[0].left
        y = baseline.compute_y(left)
        smaller_size, larger_size = sorted((self._previous_font_size, baseline.font_size))
        min_distance = max(
            MIN_LINE_DISTANCE_SMALLER_FONT_EMS * smaller_size, MIN_LINE_DISTANCE_LARGER_FONT_EMS * larger_size
        )
        line_break = ""
        if abs(self._previous_y - y) <= min_distance:
            line_break = self._format_line_break(left, self._previous_y, larger_size)
            min_gap = 2 * MIN_WORD_GAP_EMS * self._previous_font_size
            if abs(left - self._previous_right) < min_gap:  # Poppler would still join the two words.
                words[0] = words[0]._replace(left=self._previous_right + min_gap)
        self._previous_y = y
        self._previous_font_size = baseline.font_size
        self._previous_right = words[-1].right
        return line_break

    def _format_line_break(self, x: float, y: float, font_size: float) -> str:
        """Return a space below `y`, or above it at the bottom of the page, which makes readers end the line."""
        offset = LINE_BREAK_OFFSET_EMS * font_size
        baseline = Baseline(y - offset if y > offset else y + offset, slope=0, font_size=1)
        code, _ = self._font.encode_text(" ", MIN_WORD_GAP_EMS)
        return f"{baseline.format_text_start(x)} <{code}> Tj ET\n"


def _format_ltr_run(words: Sequence[TextSpan], baseline: Baseline, font: InvisibleFont) -> str:
    """Return one text object. PDFium sorts objects that start at one height, which would mix a skewed page's lines."""
    font_size, words = fit_words(words, baseline.font_size)
    operands = []
    pen_x = words[0].left
    for index, (text, left, right) in enumerate(words):
        if index:
            gap_ems = (left - pen_x) / font_size
            space_code, space_width_ems = font.encode_text(" ", gap_ems)
            operands.append(f"<{space_code}>{round(UNITS_PER_EM * (space_width_ems - gap_ems))}")
        codes, width_ems = font.encode_text(text, (right - left) / font_size)
        operands.append(f"<{codes}>")
        pen_x = left + width_ems * font_size
    text_start = baseline._replace(font_size=font_size).format_text_start(words[0].left)
    return f"{text_start} [{''.join(operands)}] TJ ET\n"


def _format_visible_line(encoded_text: bytes, words: Sequence[TextSpan], baseline: Baseline) -> str:
    left = min(word.left for word in words)
    right = max(word.right for word in words)
    font_size = min(baseline.font_size, max(1, right - left) / (len(encoded_text) * COURIER_GLYPH_WIDTH_EMS))
    text_start = baseline._replace(font_size=font_size).format_text_start(left, VISIBLE_FONT_OPERANDS)
    return f"{text_start} <{encoded_text.hex()}> Tj ET\n"


def _compute_baseline(line: Line, to_points: PointTransform, force_horizontal: bool) -> Baseline:
    """Return the baseline and font size at which the glyphs fill the height of the line's polygon."""
    points = [to_points(point) for point in line.baseline or line.polygon]
    x0, y0 = min(points)
    x1, y1 = max(points)
    has_usable_slope = line.baseline and abs(y1 - y0) < (x1 - x0) / 3
    slope = (y1 - y0) / (x1 - x0) if has_usable_slope else 0.0
    intercepts = [y - slope * x for x, y in map(to_points, line.polygon)]
    font_size = max(1.0, max(intercepts) - min(intercepts))
    intercept = min(intercepts) - font_size * DESCENT / UNITS_PER_EM
    if force_horizontal:
        return Baseline(intercept + slope * (x0 + x1) / 2, 0, font_size)
    return Baseline(intercept, slope, font_size)
