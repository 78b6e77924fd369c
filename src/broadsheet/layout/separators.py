"""Detect printed separators in the component view, so that they can be removed from the text that touches them."""

from dataclasses import dataclass

import cv2
import numpy as np

from broadsheet.geometry import Array
from broadsheet.layout.components import COMPONENT_LETTER_HEIGHT, Components, apply_morphology

MIN_LENGTH_PIXELS = 5 * COMPONENT_LETTER_HEIGHT
MAX_THICKNESS_PIXELS = 1.3 * COMPONENT_LETTER_HEIGHT
MAX_GAP_PIXELS = 1.5 * COMPONENT_LETTER_HEIGHT
MIN_ASPECT_RATIO = 14
MIN_TEXT_FILL_RATIO = 0.2
MIN_TEXT_SHORT_SIDE_PIXELS = 0.45 * COMPONENT_LETTER_HEIGHT
COLUMN_STRIDE = 4
"""Subsampling the columns by this factor makes openings with a long kernel fast."""


@dataclass(frozen=True)
class Separators:
    """Masks of the separators, and their `endpoints` of shape (n, 2, 2): separator, endpoint, (x, y)."""

    horizontal_mask: Array
    vertical_mask: Array
    endpoints: Array


def detect_separators(foreground: Array, faint_foreground: Array) -> Separators:
    """Trace separators in `faint_foreground`, a mask with a lighter threshold, as they print fainter than letters."""
    components = Components.from_mask(foreground)
    long_side = np.maximum(components.width, components.height)
    short_side = np.minimum(components.width, components.height)
    # The stems of a headline and the merged serifs of a word are long and straight too, so text is removed first.
    is_text = (components.fill_ratio > MIN_TEXT_FILL_RATIO) & (short_side > MIN_TEXT_SHORT_SIDE_PIXELS)
    is_text &= long_side < MIN_ASPECT_RATIO * short_side
    text_mask = apply_morphology(components.create_mask(is_text), cv2.MORPH_DILATE, 3, 3)
    non_text_mask = (faint_foreground > text_mask).view(np.uint8)
    horizontal_mask, horizontal_endpoints = _detect_horizontal_separators(non_text_mask)
    transposed_mask, transposed_endpoints = _detect_horizontal_separators(cv2.transpose(non_text_mask))
    endpoints = np.concatenate([horizontal_endpoints, transposed_endpoints[..., ::-1]])
    return Separators(horizontal_mask, cv2.transpose(transposed_mask), endpoints)


def find_horizontal_endpoints(components: Components, is_selected: Array) -> Array:
    """Return the midpoints of the left and right edges of the selected components, with shape (n, 2, 2)."""
    endpoints = []
    for label in np.flatnonzero(is_selected):
        left, top, right, bottom = components.boxes[label]
        for x in (left, right - 1):
            rows = np.flatnonzero(components.labels[top:bottom, x] == label)
            endpoints.append((x, top + rows.mean()))
    return np.array(endpoints).reshape(-1, 2, 2)


def _detect_horizontal_separators(foreground: Array) -> tuple[Array, Array]:
    """Return the mask and the endpoints of the horizontal separators."""
    # The dilation lets a thin separator deviate from its row by one pixel. It adds 2 pixels to the thickness.
    dilated = apply_morphology(foreground, cv2.MORPH_DILATE, 3, 3)
    subsampled = np.ascontiguousarray(apply_morphology(dilated, cv2.MORPH_ERODE, COLUMN_STRIDE, 1)[:, ::COLUMN_STRIDE])
    long_runs = apply_morphology(subsampled, cv2.MORPH_OPEN, MIN_LENGTH_PIXELS / COLUMN_STRIDE, 1)
    components = Components.from_mask(apply_morphology(long_runs, cv2.MORPH_CLOSE, MAX_GAP_PIXELS / COLUMN_STRIDE, 1))
    max_thickness = np.minimum(MAX_THICKNESS_PIXELS, components.width * COLUMN_STRIDE / MIN_ASPECT_RATIO)
    is_separator = (components.area > 0) & (components.mean_thickness - 2 < max_thickness)
    mask = np.repeat(components.create_mask(is_separator), COLUMN_STRIDE, axis=1)[:, : foreground.shape[1]]
    return np.ascontiguousarray(mask), find_horizontal_endpoints(components, is_separator) * (COLUMN_STRIDE, 1)
