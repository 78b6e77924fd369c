"""Classify recognized lines as text, ornamental borders, unreadable text or noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from broadsheet.geometry import Box, compute_centerline
from broadsheet.imaging.line_crop import crop_line
from broadsheet.imaging.normalized_page import NormalizedPage
from broadsheet.model import Line, Problem, Region, Rule
from broadsheet.protocols import UNCERTAIN_LINE_CONFIDENCE

MIN_WORD_CONFIDENCE = 0.6
MIN_WORD_CHARACTERS = 3
MIN_BORDER_WIDTH_LINE_HEIGHTS = 6
MIN_BORDER_AUTOCORRELATION = 0.78
"""Letter-spaced capitals and typewritten text reach about 0.65, and ornamental borders exceed 0.8."""
CENTRAL_PEAK_END_AUTOCORRELATION = 0.1
MIN_BORDER_PERIODS = 3
CROP_HEIGHT_PIXELS = 16
CROP_MARGIN_PIXELS = 3


class FilteredLines(NamedTuple):
    """The regions with only their text lines, a separator per border, and a problem per unreadable line."""

    regions: list[Region]
    borders: list[Rule]
    problems: list[Problem]


def filter_lines(
    normalized_page: NormalizedPage, detected_regions: Sequence[Region], recognized_regions: Sequence[Region]
) -> FilteredLines:
    """Remove the lines that are not text, and the regions that this empties.

    `detected_regions` come from layout detection, and `recognized_regions` are the same regions with their text.
    """
    regions = []
    borders = []
    problems = []
    for detected_region, recognized_region in zip(detected_regions, recognized_regions, strict=True):
        text_lines = []
        for detected_line, recognized_line in zip(detected_region.lines, recognized_region.lines, strict=True):
            if not _has_confident_word(recognized_line) and _is_border(normalized_page, detected_line):
                borders.append(Rule(*compute_centerline(detected_line.polygon)))
            elif recognized_line.text:
                text_lines.append(recognized_line)
            elif detected_line.confidence >= UNCERTAIN_LINE_CONFIDENCE:
                box = Box.from_points(detected_line.polygon)
                problems.append(Problem("unread", "ink that looks like text could not be read", box))
        if text_lines or not recognized_region.lines:
            regions.append(recognized_region.replace_lines(tuple(text_lines)))
    return FilteredLines(regions, borders, problems)


def _has_confident_word(line: Line) -> bool:
    return any(word.confidence > MIN_WORD_CONFIDENCE and len(word.text) >= MIN_WORD_CHARACTERS for word in line.words)


def _is_border(normalized_page: NormalizedPage, line: Line) -> bool:
    """Return whether `line` repeats one ornament, which gives its horizontal autocorrelation a second peak."""
    box = Box.from_points(line.polygon)
    if box.width < MIN_BORDER_WIDTH_LINE_HEIGHTS * box.height:
        return False
    crop = crop_line(normalized_page, line, CROP_HEIGHT_PIXELS)
    rows = crop.pixels[CROP_MARGIN_PIXELS:-CROP_MARGIN_PIXELS].astype(np.float32)
    width = rows.shape[1]
    power_spectra = abs(np.fft.rfft(rows - rows.mean(axis=1, keepdims=True), 2 * width)) ** 2
    autocorrelation = np.fft.irfft(power_spectra.sum(axis=0))[:width] / np.arange(width, 0, -1)
    variance = autocorrelation[0]
    is_past_central_peak = np.logical_or.accumulate(autocorrelation < CENTRAL_PEAK_END_AUTOCORRELATION * variance)
    is_period = (autocorrelation > MIN_BORDER_AUTOCORRELATION * variance) & is_past_central_peak
    return bool(is_period[: width // MIN_BORDER_PERIODS].any())
