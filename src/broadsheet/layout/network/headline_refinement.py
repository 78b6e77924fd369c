"""Fit large lines to their foreground pixels.

The network's error in a line's size is relative, so for a masthead it can amount to several lines of body text.
"""

import numpy as np

from broadsheet.geometry import Array
from broadsheet.imaging.binarization import binarize
from broadsheet.layout.components import Components
from broadsheet.layout.line_fitting import FittedLine
from broadsheet.layout.network.channels import LINE_MASK_BOTTOM_ASCENTS, LINE_MASK_TOP_ASCENTS, VIEW_LETTER_HEIGHT

MIN_HEADLINE_ASCENT_PIXELS = 2.4 * VIEW_LETTER_HEIGHT
MIN_LETTER_COUNT = 3
MIN_LETTER_HEIGHT_ASCENTS = 0.35
MAX_LETTER_HEIGHT_ASCENTS = 1.7
LINE_MASK_TOLERANCE_ASCENTS = 0.1

BASELINE_QUANTILE = 0.35
ASCENT_QUANTILE = 0.9
DESCENT_QUANTILE = 0.8
MAX_BASELINE_SHIFT_ASCENTS = 0.3
MIN_ASCENT_RATIO = 0.55
MAX_ASCENT_RATIO = 1.35

# The margins leave space for a period or a hyphen, which is too small to count as a letter.
LEFT_MARGIN_ASCENTS = 0.4
RIGHT_MARGIN_ASCENTS = 0.5


def refine_headline(line: FittedLine, view: Array) -> None:
    """Adjust `line` in place to the letters in `view`. A small line, or one without clear letters, is unchanged."""
    if line.ascent < MIN_HEADLINE_ASCENT_PIXELS:
        return
    letter_boxes = _find_letter_boxes(line, view)
    if len(letter_boxes) < MIN_LETTER_COUNT:
        return
    lefts, tops, rights, bottoms = letter_boxes.T
    baseline_ys = _get_baseline_ys(line, letter_boxes)
    baseline_shift = np.quantile(bottoms - baseline_ys, BASELINE_QUANTILE)
    ascent = np.quantile(baseline_ys + baseline_shift - tops, ASCENT_QUANTILE)
    is_shift_plausible = abs(baseline_shift) < MAX_BASELINE_SHIFT_ASCENTS * line.ascent
    if is_shift_plausible and MIN_ASCENT_RATIO < ascent / line.ascent < MAX_ASCENT_RATIO:
        center_y, slope, curvature = line.curve
        line.curve = center_y + float(baseline_shift), slope, curvature
        line.ascent = float(ascent)
        line.descent = float(np.quantile(bottoms - baseline_ys - baseline_shift, DESCENT_QUANTILE))
        line.left = max(line.left, lefts.min() - LEFT_MARGIN_ASCENTS * ascent)
        line.right = min(line.right, rights.max() + RIGHT_MARGIN_ASCENTS * ascent)


def _find_letter_boxes(line: FittedLine, view: Array) -> Array:
    """Return the boxes, with shape (n, 4), of the letter-sized components whose centers are in the line's mask."""
    end_ys = line.get_baseline_y(line.left), line.get_baseline_y(line.right)
    left = max(0, int(line.left))
    right = max(left, int(line.right))
    top = max(0, int(min(end_ys) - 1.5 * line.ascent))
    bottom = max(top, int(max(end_ys) + line.ascent))
    crop = view[top:bottom, left:right]
    if min(crop.shape) < VIEW_LETTER_HEIGHT:
        return np.zeros((0, 4))
    components = Components.from_mask(binarize(crop))
    is_letter_sized = components.height > MIN_LETTER_HEIGHT_ASCENTS * line.ascent
    is_letter_sized &= components.height < MAX_LETTER_HEIGHT_ASCENTS * line.ascent
    boxes = components.boxes[is_letter_sized] + (left, top, left, top)
    center_heights = (_get_baseline_ys(line, boxes) - (boxes[:, 1] + boxes[:, 3]) / 2) / line.ascent
    is_in_mask = center_heights > LINE_MASK_BOTTOM_ASCENTS - LINE_MASK_TOLERANCE_ASCENTS
    is_in_mask &= center_heights < LINE_MASK_TOP_ASCENTS + LINE_MASK_TOLERANCE_ASCENTS
    return boxes[is_in_mask]


def _get_baseline_ys(line: FittedLine, boxes: Array) -> Array:
    """Return the y of the baseline at the horizontal center of each box."""
    center_xs = (boxes[:, 0] + boxes[:, 2]) / 2
    return np.array([line.get_baseline_y(x) for x in center_xs.tolist()])
