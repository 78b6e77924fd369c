"""Label the lines in the network's line mask: split components that touch, and merge fragments of one line.

All masks here have shape (pixel rows, cell columns), so heights are in pixels and widths are in cells.
"""

import cv2
import numpy as np

from broadsheet.geometry import Array
from broadsheet.layout.components import Components, apply_morphology, find_row_neighbors
from broadsheet.layout.network.channels import ASCENT_CHANNEL, CELL_SIZE, VERTICAL_SEPARATOR_CHANNEL, VIEW_LETTER_HEIGHT
from broadsheet.layout.network.segmenter import Segmentation
from broadsheet.model import Kind
from broadsheet.utils.arrays import label_connected_components

MASK_THRESHOLD = 0.45
LOW_MASK_THRESHOLD = 0.2
CONFIDENT_MASK_THRESHOLD = 0.85
MIN_COMPONENT_AREA = 4

MAX_GUTTER_WIDTH_CELLS = 7
GUTTER_WINDOW_PIXELS = 10 * VIEW_LETTER_HEIGHT + 1
MIN_GUTTER_GAP_PIXELS = 1.6 * VIEW_LETTER_HEIGHT
"""The number of rows in the window that have a gap in the same column."""
MAX_GUTTER_TEXT_LETTER_HEIGHTS = 2
MIN_SEPARATOR_LENGTH_CELLS = 8 * VIEW_LETTER_HEIGHT / CELL_SIZE
SEPARATOR_DILATION_CELLS = 3 * VIEW_LETTER_HEIGHT / CELL_SIZE

SPLIT_ATTEMPTS = (MASK_THRESHOLD, 7), (0.6, 11), (0.75, 15)
"""Increasingly strict attempts to split two lines: a threshold, and the width in cells of the connections to remove."""
MAX_SPLIT_TEXT_LETTER_HEIGHTS = 3
MAX_RUNS_PER_COLUMN = 1.1
EXTRA_RUN_TOLERANCE = 3

MIN_VERTICAL_OVERLAP_RATIO = 0.6
MAX_FRAGMENT_THICKNESS_RATIO = 2.2
MAX_HEADLINE_THICKNESS_RATIO = 1.5
MIN_HEADLINE_THICKNESS_PIXELS = 1.15 * VIEW_LETTER_HEIGHT


def label_lines(segmentation: Segmentation) -> Array:
    """Return an array in which the lines are numbered from 1 and the background is 0."""
    is_boundary = _find_column_boundaries(segmentation)
    components = _split_touching_lines(segmentation, segmentation.line_probabilities * ~is_boundary)
    is_line = components.area >= MIN_COMPONENT_AREA
    line_pairs = _find_line_fragment_pairs(segmentation, components, is_line, is_boundary)
    headline_pairs = _find_headline_fragment_pairs(components, is_line, is_boundary)
    merged_labels = label_connected_components(components.label_count, *np.hstack([line_pairs, headline_pairs]))
    consecutive_labels = np.unique(np.where(is_line, merged_labels, 0), return_inverse=True)[1]
    return consecutive_labels.astype(np.int32).take(components.labels)


def _find_column_boundaries(segmentation: Segmentation) -> Array:
    """Return a mask of where the network is uncertain, and a separator or aligned gaps indicate a gutter."""
    probabilities = segmentation.line_probabilities
    mask = (probabilities > MASK_THRESHOLD).view(np.uint8)
    gaps = apply_morphology(mask, cv2.MORPH_CLOSE, MAX_GUTTER_WIDTH_CELLS, 1) - mask
    is_gutter = cv2.boxFilter(gaps, -1, (1, GUTTER_WINDOW_PIXELS), normalize=False) > MIN_GUTTER_GAP_PIXELS
    is_gutter &= _is_text_smaller_than(segmentation, MAX_GUTTER_TEXT_LETTER_HEIGHTS) & ~_is_table(segmentation)

    separators = (segmentation.logits[VERTICAL_SEPARATOR_CHANNEL] > 0).view(np.uint8)
    separators = apply_morphology(separators, cv2.MORPH_OPEN, 1, MIN_SEPARATOR_LENGTH_CELLS)
    separators = apply_morphology(separators, cv2.MORPH_DILATE, 1, SEPARATOR_DILATION_CELLS)
    is_separator = _expand_to_pixel_rows(separators) > 0

    # Every mask has low probabilities at its top and bottom edges, so uncertainty is measured at its vertical maximum.
    is_uncertain = apply_morphology(probabilities, cv2.MORPH_DILATE, 1, VIEW_LETTER_HEIGHT) < CONFIDENT_MASK_THRESHOLD
    return (is_separator | is_gutter) & is_uncertain


def _split_touching_lines(segmentation: Segmentation, probabilities: Array) -> Components:
    """Return the components of the mask, with stricter thresholds applied to those that contain two lines.

    A line has one vertical run of pixels per column, so a component with two runs in many columns contains two lines.
    """
    mask = (probabilities > MASK_THRESHOLD).view(np.uint8)
    components = Components.from_mask(mask, connectivity=4)
    is_splittable = _is_text_smaller_than(segmentation, MAX_SPLIT_TEXT_LETTER_HEIGHTS)
    for threshold, connection_width in SPLIT_ATTEMPTS:
        is_run_start = (mask[1:] > mask[:-1]) & is_splittable[1:]
        run_counts = np.bincount(components.labels[1:][is_run_start], minlength=components.label_count)
        has_two_lines = run_counts > MAX_RUNS_PER_COLUMN * components.width + EXTRA_RUN_TOLERANCE
        if not has_two_lines.any():
            break
        strict_mask = apply_morphology((probabilities > threshold).view(np.uint8), cv2.MORPH_OPEN, connection_width, 1)
        mask = np.where(components.create_mask(has_two_lines), strict_mask, mask)
        components = Components.from_mask(mask, connectivity=4)
    return components


def _find_line_fragment_pairs(
    segmentation: Segmentation, components: Components, is_line: Array, is_boundary: Array
) -> Array:
    """Return the label pairs, with shape (2, n), that are connected by a low-probability mask or by a table."""
    is_passable = ((segmentation.line_probabilities > LOW_MASK_THRESHOLD) | _is_table(segmentation)) & ~is_boundary
    pairs = _find_unobstructed_pairs(components, is_line, is_passable)
    left_labels, right_labels = pairs
    is_consecutive = components.left[right_labels] >= components.right[left_labels] - 1
    return pairs[:, is_consecutive & _is_aligned_pair(components, pairs, MAX_FRAGMENT_THICKNESS_RATIO)]


def _find_headline_fragment_pairs(components: Components, is_line: Array, is_boundary: Array) -> Array:
    """Return the pairs of large components, with shape (2, n), that are closer than two headlines' masks can be."""
    pairs = _find_unobstructed_pairs(components, is_line, ~is_boundary)
    left_labels, right_labels = pairs
    min_thicknesses = components.mean_thickness[pairs].min(axis=0)
    gap_pixels = (components.left[right_labels] - components.right[left_labels]) * CELL_SIZE
    is_close = gap_pixels < min_thicknesses + 2
    is_large = min_thicknesses > MIN_HEADLINE_THICKNESS_PIXELS
    return pairs[:, is_close & is_large & _is_aligned_pair(components, pairs, MAX_HEADLINE_THICKNESS_RATIO)]


def _find_unobstructed_pairs(components: Components, is_line: Array, is_passable: Array) -> Array:
    """Return the left and right labels, with shape (2, n), of the pairs with only passable pixels between in a row."""
    obstacle_label = components.label_count
    labels = np.where(is_passable, components.labels, obstacle_label)
    pairs = np.array(find_row_neighbors(labels, np.r_[is_line, True]))
    return pairs[:, (pairs != obstacle_label).all(axis=0)]


def _is_aligned_pair(components: Components, pairs: Array, max_thickness_ratio: float) -> Array:
    """Return for each pair whether its components have similar thicknesses and overlap vertically."""
    min_thicknesses, max_thicknesses = np.sort(components.mean_thickness[pairs], axis=0)
    overlaps = components.bottom[pairs].min(axis=0) - components.top[pairs].max(axis=0)
    is_similar = max_thicknesses < max_thickness_ratio * min_thicknesses
    return is_similar & (overlaps > MIN_VERTICAL_OVERLAP_RATIO * min_thicknesses)


def _is_text_smaller_than(segmentation: Segmentation, letter_heights: float) -> Array:
    return _expand_to_pixel_rows(segmentation.logits[ASCENT_CHANNEL] < np.log(letter_heights))


def _is_table(segmentation: Segmentation) -> Array:
    return _expand_to_pixel_rows(segmentation.get_kind_probabilities(Kind.TABLE) > 0.5)


def _expand_to_pixel_rows(cell_values: Array) -> Array:
    return np.repeat(cell_values, CELL_SIZE, axis=0)
