"""Detect the gutters between columns, which can be narrower than the spaces between words."""

import cv2
import numpy as np

from broadsheet.geometry import Array
from broadsheet.layout.components import COMPONENT_LETTER_HEIGHT, Components, IntegralImage, apply_morphology

ROW_STRIDE = 4
"""Rows are max-pooled by this factor, because a gutter needs full resolution only across its width."""

GUTTER_SIZES_PIXELS = (
    (0.4 * COMPONENT_LETTER_HEIGHT, 17 * COMPONENT_LETTER_HEIGHT),
    (0.9 * COMPONENT_LETTER_HEIGHT, 7 * COMPONENT_LETTER_HEIGHT),
)
"""Pairs of a minimum width and the minimum length of the adjacent straight margin. Narrow gutters must be longer."""
MAX_MARGIN_DISTANCE_PIXELS = 0.6 * COMPONENT_LETTER_HEIGHT
MAX_MARGIN_GAP_PIXELS = 3.5 * COMPONENT_LETTER_HEIGHT
"""Spans the leading and one indented line."""
MAX_GUTTER_GAP_PIXELS = 2.5 * COMPONENT_LETTER_HEIGHT
"""A blot or a stray letter does not end a gutter."""

MAX_RIVER_LENGTH_PIXELS = 22 * COMPONENT_LETTER_HEIGHT
MAX_WORD_SPACE_PIXELS = 2 * COMPONENT_LETTER_HEIGHT
MAX_LEADING_PIXELS = 1.4 * COMPONENT_LETTER_HEIGHT
RIVER_WINDOW_X_MARGIN_PIXELS = 3 * COMPONENT_LETTER_HEIGHT
RIVER_WINDOW_Y_MARGIN_PIXELS = 2 * COMPONENT_LETTER_HEIGHT
MIN_RIVER_TEXT_FRACTION = 0.72


def detect_gutters(letter_mask: Array) -> Array:
    """Return a mask of the gutters, with the same shape as `letter_mask`."""
    dilated = apply_morphology(letter_mask, cv2.MORPH_DILATE, 1, ROW_STRIDE)
    foreground = np.ascontiguousarray(dilated[ROW_STRIDE // 2 :: ROW_STRIDE])
    if foreground.size == 0:
        return np.zeros_like(letter_mask)
    gutters = np.zeros_like(foreground)
    for min_width, min_length in GUTTER_SIZES_PIXELS:
        gutters |= _find_vertical_whitespace(foreground, min_width, min_length)
    gutters = _remove_rivers(gutters, foreground)
    gutters = apply_morphology(gutters, cv2.MORPH_CLOSE, 1, MAX_GUTTER_GAP_PIXELS / ROW_STRIDE)
    return cv2.resize(gutters, letter_mask.shape[::-1], interpolation=cv2.INTER_NEAREST)


def _find_vertical_whitespace(foreground: Array, min_width: float, min_length: float) -> Array:
    """Return a mask of the whitespace that is `min_width` pixels wide beside a margin `min_length` pixels long."""
    whitespace = 1 - apply_morphology(foreground, cv2.MORPH_DILATE, min_width, 1)
    max_distance = int(min_width / 2 + MAX_MARGIN_DISTANCE_PIXELS)
    kernel = np.ones((1, max_distance + 1), np.uint8)
    margins = np.zeros_like(foreground)
    for anchor_x in (0, max_distance):  # Left margins, then right margins.
        adjacent_whitespace = cv2.dilate(foreground, kernel, anchor=(anchor_x, 0)) & whitespace
        closed = apply_morphology(adjacent_whitespace, cv2.MORPH_CLOSE, 1, MAX_MARGIN_GAP_PIXELS / ROW_STRIDE)
        margins |= apply_morphology(closed & whitespace, cv2.MORPH_OPEN, 1, min_length / ROW_STRIDE)
    return _fill_vertical_runs(margins, whitespace)


def _fill_vertical_runs(seeds: Array, whitespace: Array) -> Array:
    """Return a mask of the vertical runs of `whitespace` that contain a pixel of `seeds`."""
    height, width = whitespace.shape
    column_major = cv2.transpose(whitespace).ravel()
    is_run_start = np.diff(column_major, prepend=np.uint8(0)) != 0
    is_run_start[::height] = True
    run_starts = np.flatnonzero(is_run_start)
    run_lengths = np.diff(run_starts, append=column_major.size)
    has_seed = np.maximum.reduceat(cv2.transpose(seeds).ravel(), run_starts)
    return cv2.transpose(np.repeat(has_seed, run_lengths).reshape(width, height))


def _remove_rivers(gutters: Array, foreground: Array) -> Array:
    """Remove rivers: word spaces that align by coincidence, forming a short gap with dense text at both ends."""
    components = Components.from_mask(gutters)
    row_count, column_count = foreground.shape
    lefts = (components.left - RIVER_WINDOW_X_MARGIN_PIXELS).clip(0)
    rights = (components.right + RIVER_WINDOW_X_MARGIN_PIXELS).clip(0, column_count)
    margin_rows = RIVER_WINDOW_Y_MARGIN_PIXELS // ROW_STRIDE
    # Word spaces and leading are filled, so that only wider whitespace counts as a break in the text.
    text_mask = apply_morphology(foreground, cv2.MORPH_DILATE, MAX_WORD_SPACE_PIXELS, 1)
    text_integral = IntegralImage(apply_morphology(text_mask, cv2.MORPH_CLOSE, 1, MAX_LEADING_PIXELS / ROW_STRIDE))
    min_text_pixels = MIN_RIVER_TEXT_FRACTION * (rights - lefts) * 2 * margin_rows

    is_river = components.height * ROW_STRIDE < MAX_RIVER_LENGTH_PIXELS
    for end_rows in (components.top, components.bottom):
        tops = (end_rows - margin_rows).clip(0)
        bottoms = (end_rows + margin_rows).clip(0, row_count)
        is_river &= text_integral.count_pixels(lefts, tops, rights, bottoms) > min_text_pixels
    return components.create_mask(~is_river & (components.area > 0))
