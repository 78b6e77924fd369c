"""Join letters into rows by run-length smoothing, with a maximum gap that scales with the letter height."""

import numpy as np

from broadsheet.geometry import Array
from broadsheet.layout.components import COMPONENT_LETTER_HEIGHT, Components, IntegralImage, find_row_neighbors
from broadsheet.utils.arrays import label_connected_components

MAX_GAP_LETTER_HEIGHTS = 4.2
MAX_HEADLINE_GAP_LETTER_HEIGHTS = 2.4
MAX_HEIGHT_RATIO = 2.3
MIN_VERTICAL_OVERLAP_RATIO = 0.5
MIN_HEADLINE_HEIGHT_PIXELS = 1.6 * COMPONENT_LETTER_HEIGHT
MIN_HEADLINE_LOWERCASE_HEIGHT_PIXELS = 1.25 * COMPONENT_LETTER_HEIGHT
MAX_WORD_SPACE_LETTER_HEIGHTS = 0.8


def smooth_runs(components: Components, is_letter: Array, separators: IntegralImage, gutters: IntegralImage) -> Array:
    """Return for each label the lowest label in its row. Rows do not cross vertical `separators` or `gutters`."""
    pairs = np.array(find_row_neighbors(components.labels[::3], is_letter))
    left_labels, right_labels = pairs
    gaps = components.left[right_labels] - components.right[left_labels]
    min_heights, max_heights = np.sort(components.height[pairs], axis=0)
    mean_heights = (min_heights + max_heights) / 2
    overlap_tops = components.top[pairs].max(axis=0)
    overlap_bottoms = components.bottom[pairs].min(axis=0)
    max_gaps = np.where(
        min_heights > MIN_HEADLINE_HEIGHT_PIXELS,
        MAX_HEADLINE_GAP_LETTER_HEIGHTS * min_heights,
        MAX_GAP_LETTER_HEIGHTS * mean_heights,
    )
    is_joined = (gaps <= max_gaps) & (max_heights <= MAX_HEIGHT_RATIO * min_heights)
    is_joined &= overlap_bottoms - overlap_tops >= MIN_VERTICAL_OVERLAP_RATIO * min_heights

    center_xs = (components.left + components.width // 2)[pairs]
    gap_boxes = center_xs.min(axis=0), overlap_tops, center_xs.max(axis=0) + 1, overlap_bottoms
    # A word space in a headline can coincide with the gutter between the columns that the headline spans.
    is_headline = (min_heights > MIN_HEADLINE_LOWERCASE_HEIGHT_PIXELS) & (max_heights > MIN_HEADLINE_HEIGHT_PIXELS)
    is_headline_space = is_headline & (gaps < MAX_WORD_SPACE_LETTER_HEIGHTS * mean_heights)
    is_joined &= separators.count_pixels(*gap_boxes) == 0
    is_joined &= (gutters.count_pixels(*gap_boxes) == 0) | is_headline_space
    return label_connected_components(components.label_count, left_labels[is_joined], right_labels[is_joined])
