"""Binarize a page in the component view, and split its foreground into separators, letters and punctuation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from broadsheet.geometry import Array
from broadsheet.imaging.binarization import binarize, compute_foreground_threshold
from broadsheet.imaging.normalized_page import NormalizedPage
from broadsheet.layout.components import COMPONENT_LETTER_HEIGHT, Components, IntegralImage
from broadsheet.layout.line_fitting import FittedLine
from broadsheet.layout.separators import Separators, detect_separators

# Otsu's threshold breaks hairlines, so it is raised by these fractions of its distance from white.
TEXT_THRESHOLD_OFFSET = 0.15
SEPARATOR_THRESHOLD_OFFSET = 0.45

MIN_LETTER_HEIGHT_PIXELS = 0.4 * COMPONENT_LETTER_HEIGHT
MAX_LETTER_HEIGHT_PIXELS = 35 * COMPONENT_LETTER_HEIGHT
MAX_LETTER_HEIGHT_WIDTH_RATIO = 12
LARGE_COMPONENT_PIXELS = 5 * COMPONENT_LETTER_HEIGHT
MIN_LARGE_LETTER_FILL_RATIO = 0.17
MAX_LARGE_LETTER_WIDTH_HEIGHT_RATIO = 25

MIN_PUNCTUATION_AREA_PIXELS = 3
MAX_PUNCTUATION_HEIGHT_PIXELS = 1.6 * COMPONENT_LETTER_HEIGHT
MAX_PUNCTUATION_WIDTH_PIXELS = 5 * COMPONENT_LETTER_HEIGHT
MIN_PUNCTUATION_SIZE_ASCENTS = 0.12
MAX_PUNCTUATION_DEPTH_ASCENTS = 0.2
MAX_PUNCTUATION_GAP_ASCENTS = 0.8
MAX_DASH_GAP_ASCENTS = 1.6


@dataclass(frozen=True)
class Foreground:
    """The foreground of a page. `mask` and `components` exclude the separators."""

    mask: Array
    components: Components
    separators: Separators

    @classmethod
    def from_page(cls, normalized_page: NormalizedPage) -> Foreground:
        view = normalized_page.get_view(COMPONENT_LETTER_HEIGHT)
        threshold = compute_foreground_threshold(view)
        foreground = binarize(view, threshold + TEXT_THRESHOLD_OFFSET * (255 - threshold))
        faint_foreground = binarize(view, threshold + SEPARATOR_THRESHOLD_OFFSET * (255 - threshold))
        separators = detect_separators(foreground, faint_foreground)
        mask = (foreground > (separators.horizontal_mask | separators.vertical_mask)).view(np.uint8)
        return cls(mask, Components.from_mask(mask), separators)

    @cached_property
    def is_letter(self) -> Array:
        """For each label, whether the component can define a line: not a speck, period, separator fragment or frame."""
        width = self.components.width
        height = self.components.height
        is_fragment = (width <= 2) | (height > MAX_LETTER_HEIGHT_WIDTH_RATIO * width)
        is_large = np.maximum(width, height) > LARGE_COMPONENT_PIXELS
        is_sparse = self.components.fill_ratio < MIN_LARGE_LETTER_FILL_RATIO
        is_flat = width > MAX_LARGE_LETTER_WIDTH_HEIGHT_RATIO * height
        is_frame = is_large & (is_sparse | is_flat)
        return (height >= MIN_LETTER_HEIGHT_PIXELS) & (height < MAX_LETTER_HEIGHT_PIXELS) & ~is_fragment & ~is_frame

    @cached_property
    def vertical_separator_integral(self) -> IntegralImage:
        return IntegralImage(self.separators.vertical_mask)

    @cached_property
    def stroke_widths(self) -> Array:
        """For each label, the mean length in pixels of the component's horizontal runs, which identifies bold type."""
        run_labels = self.components.labels[:, 1:][self.mask[:, 1:] > self.mask[:, :-1]]
        return self.components.area / np.bincount(run_labels, minlength=self.components.label_count).clip(1)

    def extend_over_punctuation(self, lines: list[FittedLine]) -> None:
        """Extend `lines` in place to include the periods, hyphens and quotation marks at their ends."""
        for line in lines:
            # Each end of the line is compared with the edge of a box that faces it: 2 is right, 0 is left.
            for end_x, edge_index in ((line.left, 2), (line.right, 0)):
                for left, top, right, bottom in self._find_punctuation(line, end_x, edge_index):
                    if max(right - left, bottom - top) < MIN_PUNCTUATION_SIZE_ASCENTS * line.ascent:
                        continue
                    span = min(left, int(end_x)), top, max(right, int(end_x)), bottom
                    if not self.vertical_separator_integral.has_pixels(*span):
                        line.left = min(line.left, left)
                        line.right = max(line.right, right)

    def _find_punctuation(self, line: FittedLine, end_x: float, edge_index: int) -> list[list[int]]:
        """Return the punctuation boxes at the height of `line` whose edge `edge_index` is near `end_x`."""
        baseline_y = line.get_baseline_y(end_x)
        start = self._punctuation_center_ys.searchsorted(baseline_y - line.ascent)
        stop = self._punctuation_center_ys.searchsorted(baseline_y + MAX_PUNCTUATION_DEPTH_ASCENTS * line.ascent)
        boxes = self._punctuation_boxes[start:stop]
        is_dash = boxes[:, 2] - boxes[:, 0] > line.ascent
        max_gaps = np.where(is_dash, MAX_DASH_GAP_ASCENTS, MAX_PUNCTUATION_GAP_ASCENTS) * line.ascent
        return boxes[abs(boxes[:, edge_index] - end_x) < max_gaps].tolist()

    @cached_property
    def _punctuation_boxes(self) -> Array:
        """The boxes of the small components that are not letters, sorted by the y of their centers."""
        components = self.components
        is_small = (components.height < MAX_PUNCTUATION_HEIGHT_PIXELS) & (
            components.width < MAX_PUNCTUATION_WIDTH_PIXELS
        )
        boxes = components.boxes[~self.is_letter & is_small & (components.area >= MIN_PUNCTUATION_AREA_PIXELS)]
        return boxes[np.argsort(boxes[:, 1] + boxes[:, 3])]

    @cached_property
    def _punctuation_center_ys(self) -> Array:
        return (self._punctuation_boxes[:, 1] + self._punctuation_boxes[:, 3]) / 2
