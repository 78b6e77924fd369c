"""Convert the network's line mask to text lines with baselines, sizes, kinds and confidences.

Lengths are in pixels of the network's view. The mask has one row per pixel and one column per cell.
"""

from dataclasses import dataclass

import numpy as np

from broadsheet.geometry import Array
from broadsheet.layout.line_fitting import FittedLine, create_fitted_lines
from broadsheet.layout.network.channels import (
    ASCENT_CHANNEL,
    CELL_KINDS,
    CELL_SIZE,
    DESCENT_CHANNEL,
    HORIZONTAL_SEPARATOR_CHANNEL,
    LINE_END_PIXELS,
    LINE_MASK_BOTTOM_ASCENTS,
    LINE_MASK_INSET_ASCENTS,
    LINE_MASK_TOP_ASCENTS,
    REGION_START_CHANNEL,
    VIEW_LETTER_HEIGHT,
)
from broadsheet.layout.network.line_labeling import label_lines
from broadsheet.layout.network.segmenter import Segmentation
from broadsheet.model import Kind
from broadsheet.protocols import UNCERTAIN_LINE_CONFIDENCE
from broadsheet.utils.arrays import apply_sigmoid, fit_group_parabolas

LINE_MASK_HEIGHT_ASCENTS = LINE_MASK_TOP_ASCENTS - LINE_MASK_BOTTOM_ASCENTS
LINE_MASK_CENTER_ASCENTS = (LINE_MASK_TOP_ASCENTS + LINE_MASK_BOTTOM_ASCENTS) / 2
LOG_ASCENT_RANGE = -2, 4
DESCENT_RANGE_ASCENTS = 0.12, 0.7
FIT_BATCH_LINES = 1000
"""Fitting needs about 100 bytes per mask pixel."""

MIN_MASTHEAD_ASCENT_PIXELS = 12 * VIEW_LETTER_HEIGHT
"""The network sees too little context around larger type to classify it, so such a line is a title."""
WEIGHTS_BY_KIND: dict[Kind | None, float] = {Kind.ADVERTISEMENT: 0.12, Kind.METADATA: 0.2, Kind.RUNNING_TITLE: 0.4}
"""These kinds remove text from its article, so they require more evidence."""
KIND_WEIGHTS = np.array([WEIGHTS_BY_KIND.get(kind, 1) for kind in CELL_KINDS])

# A line's confidence rises from 0 to 1 over this range of its mean mask probability.
CONFIDENCE_RAMP_START = 0.5
CONFIDENCE_RAMP_WIDTH = 0.25
PROBABILITY_BONUS_PER_ASCENT = 0.02
MAX_BONUS_WIDTH_ASCENTS = 5
FULL_CONFIDENCE_THICKNESS_RATIO = 0.65
MAX_SEPARATOR_FRACTION = 0.35


@dataclass(frozen=True)
class ExtractedLines:
    """The n lines of a page, with the network's predictions for them.

    `labels` has the shape of the line mask and holds each line's index plus 1. `start_probabilities`, of shape (n,),
    are for starting a region. `kind_probabilities` has shape (n, len(CELL_KINDS)).
    """

    lines: list[FittedLine]
    labels: Array
    start_probabilities: Array
    kind_probabilities: Array


class _MaskPixels:
    """The labeled pixels of the line mask, as parallel arrays of shape (pixel count,)."""

    def __init__(self, labels: Array, line_probabilities: Array) -> None:
        self.rows, self.columns = np.nonzero(labels)
        self.xs = (self.columns + 0.5) * CELL_SIZE
        self.line_indices = labels[self.rows, self.columns] - 1
        self.probabilities = line_probabilities[self.rows, self.columns]

    def sample_cells(self, cell_values: Array) -> Array:
        """Return the value of `cell_values`, of shape (cell rows, cell columns), at each pixel."""
        return cell_values[self.rows // CELL_SIZE, self.columns]

    def compute_column_ranges(self) -> tuple[Array, Array]:
        """Return the first and the last column of each line."""
        last_columns = np.zeros(self.line_indices.max() + 1, self.columns.dtype)
        np.maximum.at(last_columns, self.line_indices, self.columns)
        first_columns = last_columns.copy()
        np.minimum.at(first_columns, self.line_indices, self.columns)
        return first_columns, last_columns

    def average_by_line(self, values: Array, weights: Array | None = None) -> Array:
        """Return each line's weighted mean of the per-pixel `values`. The default weights are the probabilities."""
        if weights is None:
            weights = self.probabilities
        return np.bincount(self.line_indices, values * weights) / np.bincount(self.line_indices, weights)

    def average_cells_by_line(self, cell_values: Array, weights: Array | None = None) -> Array:
        return self.average_by_line(self.sample_cells(cell_values), weights)


def extract_lines(segmentation: Segmentation) -> ExtractedLines:
    """Return one line for every labeled component of the line mask."""
    labels = label_lines(segmentation)
    line_probabilities = segmentation.line_probabilities
    pixels = _MaskPixels(labels, line_probabilities)
    if not len(pixels.rows):
        return ExtractedLines([], labels, np.zeros(0), np.zeros((0, len(CELL_KINDS))))

    log_ascents = pixels.average_cells_by_line(segmentation.logits[ASCENT_CHANNEL])
    ascents = VIEW_LETTER_HEIGHT * np.exp(log_ascents.clip(*LOG_ASCENT_RANGE))
    descents = ascents * pixels.average_cells_by_line(segmentation.logits[DESCENT_CHANNEL]).clip(*DESCENT_RANGE_ASCENTS)

    first_columns, last_columns = pixels.compute_column_ranges()
    centers = (first_columns + last_columns + 1) * CELL_SIZE / 2
    ys, masses = _compute_subpixel_centroids(pixels, line_probabilities * (labels == 0))
    curves = _fit_centerlines(pixels, ys, masses, centers, ascents)
    lefts = _locate_mask_ends(line_probabilities, curves, centers, first_columns, x_direction=-1)
    rights = _locate_mask_ends(line_probabilities, curves, centers, last_columns, x_direction=1)
    curves[:, 0] += LINE_MASK_CENTER_ASCENTS * ascents  # From the center of the mask down to the baseline.

    thicknesses = np.bincount(pixels.line_indices, masses) / (last_columns - first_columns + 1)
    thickness_ratios = thicknesses / (LINE_MASK_HEIGHT_ASCENTS * ascents)
    lines = create_fitted_lines(
        left=lefts - LINE_MASK_INSET_ASCENTS * ascents,
        right=rights + LINE_MASK_INSET_ASCENTS * ascents,
        center=centers,
        curve=curves,
        ascent=ascents,
        descent=descents,
        confidence=_compute_confidences(segmentation, pixels, (rights - lefts) / ascents, thickness_ratios),
    )
    return ExtractedLines(
        lines,
        labels,
        _compute_start_probabilities(segmentation, pixels, lefts, rights),
        _compute_kind_probabilities(segmentation, pixels, ascents),
    )


def _compute_subpixel_centroids(pixels: _MaskPixels, unlabeled_probabilities: Array) -> tuple[Array, Array]:
    """Return the y and the probability mass of each pixel together with its unlabeled vertical neighbors.

    The low probabilities just outside a mask locate it to a fraction of a pixel.
    """
    padded = np.pad(unlabeled_probabilities, ((1, 1), (0, 0)))
    above = padded[pixels.rows, pixels.columns]
    below = padded[pixels.rows + 2, pixels.columns]
    masses = pixels.probabilities + above + below
    return pixels.rows + 0.5 + (below - above) / masses, masses


def _fit_centerlines(pixels: _MaskPixels, ys: Array, masses: Array, centers: Array, ascents: Array) -> Array:
    """Return the coefficients, with shape (n, 3), of each mask's centerline as a function of x - center."""
    line_indices = pixels.line_indices
    # `fit_group_parabolas` assumes that x is in tens of letters, and that a letter has a total weight of about 1.
    x_units = 10 * ascents
    xs = (pixels.xs - centers[line_indices]) / x_units[line_indices]
    weights = masses * CELL_SIZE / (ascents**2)[line_indices] * 2
    curves = []
    for start in range(0, len(centers), FIT_BATCH_LINES):
        batch = np.flatnonzero((line_indices >= start) & (line_indices < start + FIT_BATCH_LINES))
        curves.append(fit_group_parabolas(xs[batch], ys[batch], weights[batch], line_indices[batch] - start))
    return np.vstack(curves) / x_units[:, None] ** np.arange(3)


def _locate_mask_ends(
    line_probabilities: Array, curves: Array, centers: Array, end_columns: Array, x_direction: int
) -> Array:
    """Return the x at which each mask ends, from the probabilities of its last cell and the next in `x_direction`."""
    row_count, column_count = line_probabilities.shape
    x_offsets = (end_columns + 0.5) * CELL_SIZE - centers
    rows = (curves * x_offsets[:, None] ** np.arange(3)).sum(axis=1).astype(int).clip(0, row_count - 1)
    next_columns = (end_columns + x_direction).clip(0, column_count - 1)
    covered_cells = line_probabilities[rows, end_columns] + line_probabilities[rows, next_columns]
    return (end_columns + 0.5 + x_direction * (covered_cells.clip(0.5, 1.5) - 0.5)) * CELL_SIZE


def _compute_confidences(
    segmentation: Segmentation, pixels: _MaskPixels, relative_widths: Array, thickness_ratios: Array
) -> Array:
    """Return the probability that each line is text.

    `relative_widths` are in ascents. `thickness_ratios` compare each mask's thickness with that implied by its ascent.
    """
    # A long mask with a low probability is still a line, whereas a thin fragment of a large mask is not.
    width_bonuses = PROBABILITY_BONUS_PER_ASCENT * relative_widths.clip(0, MAX_BONUS_WIDTH_ASCENTS)
    margins = pixels.average_by_line(pixels.probabilities) - CONFIDENCE_RAMP_START + width_bonuses
    thickness_factors = (thickness_ratios / FULL_CONFIDENCE_THICKNESS_RATIO).clip(0, 1) ** 2
    confidences = (margins / CONFIDENCE_RAMP_WIDTH).clip(0, 1) * thickness_factors
    # A row of ornaments is detected as both a separator and a line. It counts as text only if it is recognized well.
    is_on_separator = pixels.sample_cells(segmentation.logits[HORIZONTAL_SEPARATOR_CHANNEL]) > 0
    is_separator = pixels.average_by_line(is_on_separator) > MAX_SEPARATOR_FRACTION
    return np.where(is_separator, confidences.clip(0, UNCERTAIN_LINE_CONFIDENCE), confidences)


def _compute_start_probabilities(segmentation: Segmentation, pixels: _MaskPixels, lefts: Array, rights: Array) -> Array:
    """Return the probability that each line starts a region. The channel is trained only near the ends of lines."""
    end_distances = np.minimum(pixels.xs - lefts[pixels.line_indices], rights[pixels.line_indices] - pixels.xs)
    is_near_end = end_distances < LINE_END_PIXELS
    weights = pixels.probabilities * (is_near_end + 1e-6)
    return apply_sigmoid(pixels.average_cells_by_line(segmentation.logits[REGION_START_CHANNEL], weights))


def _compute_kind_probabilities(segmentation: Segmentation, pixels: _MaskPixels, ascents: Array) -> Array:
    means = [pixels.average_cells_by_line(probabilities) for probabilities in segmentation.kind_probabilities]
    scores = np.stack(means, axis=1) * KIND_WEIGHTS
    scores[ascents > MIN_MASTHEAD_ASCENT_PIXELS, CELL_KINDS.index(Kind.TITLE)] += 1
    return scores / scores.sum(axis=1, keepdims=True)
