"""Connected components, morphology and integral images for binary masks of shape (height, width)."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from broadsheet.geometry import Array

COMPONENT_LETTER_HEIGHT = 12
"""The height of a body letter, in pixels, in the view on which letters and separators are analyzed as components."""


@dataclass(frozen=True)
class Components:
    """The connected components of a mask.

    `labels` has the shape of the mask. The other arrays are indexed by label and are in pixels. Label 0 is the
    background, which has no size.
    """

    labels: Array
    left: Array
    top: Array
    width: Array
    height: Array
    area: Array

    @classmethod
    def from_mask(cls, mask: Array, connectivity: int = 8) -> Components:
        _, labels, stats, _ = cv2.connectedComponentsWithStats(mask, connectivity=connectivity)
        stats[0] = 0
        return cls(labels, *np.ascontiguousarray(stats.T, dtype=np.int64))

    @property
    def label_count(self) -> int:
        """The number of labels, including the background."""
        return len(self.area)

    @property
    def right(self) -> Array:
        return self.left + self.width

    @property
    def bottom(self) -> Array:
        return self.top + self.height

    @cached_property
    def boxes(self) -> Array:
        """The bounding boxes, of shape (label_count, 4)."""
        return np.stack([self.left, self.top, self.right, self.bottom], axis=1)

    @property
    def fill_ratio(self) -> Array:
        """The fraction of its bounding box that each component covers."""
        return self.area / np.maximum(1, self.width * self.height)

    @property
    def mean_thickness(self) -> Array:
        """The mean number of pixels in a column of each component."""
        return self.area / np.maximum(1, self.width)

    def create_mask(self, is_selected: Array) -> Array:
        """Return a mask of the components for which `is_selected`, of shape (label_count,), is true."""
        return is_selected.astype(np.uint8).take(self.labels)


def apply_morphology(mask: Array, operation: int, width: float, height: float) -> Array:
    """Apply an OpenCV morphological `operation` with a rectangular kernel, made odd-sized so that nothing shifts."""
    return cv2.morphologyEx(mask, operation, np.ones((int(height) | 1, int(width) | 1), np.uint8))


def find_row_neighbors(labels: Array, is_included: Array) -> tuple[Array, Array]:
    """Return the left and the right label of every distinct pair that is consecutive in some row of `labels`.

    `is_included` is indexed by label. Other labels are skipped, and do not separate a pair.
    """
    label_count = len(is_included)
    flat_labels = labels.ravel()
    run_starts = np.r_[0, np.flatnonzero(flat_labels[1:] != flat_labels[:-1]) + 1]
    run_starts = run_starts[is_included[flat_labels[run_starts]]]
    run_labels = flat_labels[run_starts].astype(np.int64)
    run_rows = run_starts // labels.shape[1]
    is_pair = (run_rows[1:] == run_rows[:-1]) & (run_labels[1:] != run_labels[:-1])
    pair_keys = run_labels[:-1][is_pair] * label_count + run_labels[1:][is_pair]
    return np.divmod(np.unique(pair_keys), label_count)


class IntegralImage:
    """Counts the set pixels of a mask within any box in constant time."""

    def __init__(self, mask: Array) -> None:
        self._sums = cv2.integral(mask)

    def count_pixels(self, left: Array, top: Array, right: Array, bottom: Array) -> Array:
        """Return the count for each box. All arguments have shape (n,)."""
        sums = self._sums
        return sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]

    def has_pixels(self, left: int, top: int, right: int, bottom: int) -> bool:
        """Return whether one box contains a set pixel."""
        if left >= right:
            return False
        get_sum = self._sums.item
        return get_sum(bottom, right) - get_sum(top, right) - get_sum(bottom, left) + get_sum(top, left) > 0
