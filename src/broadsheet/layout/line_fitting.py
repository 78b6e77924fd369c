"""Split the letters of a text block into lines, and fit each line with a baseline that follows the page's warp."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from broadsheet.geometry import Array
from broadsheet.model import Line
from broadsheet.utils.arrays import compute_group_boxes, compute_group_quantiles, fit_group_parabolas

MAX_STRAIGHT_SAG_ASCENTS = 0.05
CURVED_BASELINE_SEGMENTS = 4
MIN_ASCENT_PIXELS = 2
MIN_DESCENT_ASCENTS = 0.15

MAX_COMPONENT_LETTER_HEIGHTS = 2.1
"""A taller component joins letters of two lines."""
SPLIT_PART_LETTER_HEIGHTS = 1.2
SPLIT_PART_WEIGHT = 0.3
MAX_WEIGHTED_WIDTH_LETTER_HEIGHTS = 4
MAX_LINE_DISTANCE_LETTER_HEIGHTS = 0.8

BINS_PER_LETTER_HEIGHT = 10
PROFILE_SIGMA_BINS = 0.27 * BINS_PER_LETTER_HEIGHT
MIN_PEAK_WEIGHT = 0.06
STRIP_WIDTH_LETTER_HEIGHTS = 7
MAX_STRIP_SHIFT_BINS = 4
CORRELATION_WINDOW_BINS = 12 * BINS_PER_LETTER_HEIGHT

INITIAL_BASELINE_QUANTILE = 0.4
"""Up to half of the letters may have descenders, so the initial baseline is above the median of their bottoms."""
BASELINE_SIGMAS_LETTER_HEIGHTS = 0.2, 0.12, 0.1
"""One per iteration of the reweighted fit. The decreasing values suppress outliers gradually."""
PREVIOUS_BASELINE_WEIGHT = 0.02
MIN_BASELINE_LETTER_HEIGHTS = 0.6
"""Shorter components do not contribute to the baseline."""
MAX_BASELINE_OFFSET_LETTER_HEIGHTS = 0.15
ASCENT_QUANTILE = 0.93
DESCENT_QUANTILE = 0.95


@dataclass
class FittedLine:
    """A text line with a parabolic baseline, in the pixels of the view in which it was detected.

    `curve` holds the constant, linear and quadratic coefficients of the baseline's y as a function of x - `center`.
    `confidence` is the probability that the line is text. The fields after it are set only for a line that was fitted
    to letters; `regularity` is the fraction of those letters that rest on the baseline.
    """

    left: float
    right: float
    center: float
    curve: tuple[float, float, float]
    ascent: float
    descent: float
    confidence: float = 1.0
    letter_height: float = 0.0
    letter_count: int = 0
    regularity: float = 0.0
    stroke_width: float = 0.0

    @property
    def width(self) -> float:
        return self.right - self.left

    def get_baseline_y(self, x: float) -> float:
        center_y, slope, curvature = self.curve
        return center_y + (x - self.center) * (slope + curvature * (x - self.center))

    def to_line(self, scale: float) -> Line:
        """Return the line in normalized coordinates. `scale` is in normalized units per pixel of the view."""
        width = self.width
        sag = abs(self.curve[2]) * width**2 / 4
        segment_count = CURVED_BASELINE_SEGMENTS if sag > MAX_STRAIGHT_SAG_ASCENTS * self.ascent else 1
        xs = [self.left + width * index / segment_count for index in range(segment_count + 1)]
        baseline = tuple((round(x * scale), round(self.get_baseline_y(x) * scale)) for x in xs)
        ascent = round(max(self.ascent, MIN_ASCENT_PIXELS) * scale)
        descent = round(max(self.descent, MIN_DESCENT_ASCENTS * self.ascent) * scale)
        top_edge = [(x, y - ascent) for x, y in baseline]
        bottom_edge = [(x, y + descent) for x, y in reversed(baseline)]
        return Line((*top_edge, *bottom_edge), baseline, confidence=self.confidence)


class _Letters(NamedTuple):
    """`boxes` has shape (n, 4) and the others (n,). `is_intact` is false for the parts of a split component."""

    boxes: Array
    stroke_widths: Array
    is_intact: Array


def fit_lines(boxes: Array, stroke_widths: Array, letter_height: float) -> list[FittedLine]:
    """Return the lines of one block from top to bottom.

    `boxes`, of shape (n, 4), and `stroke_widths`, of shape (n,), describe the block's letters, and `letter_height` is
    their typical height. All are in pixels.
    """
    letters = _split_tall_components(boxes, stroke_widths, letter_height)
    xs, ys = (letters.boxes[:, :2] + letters.boxes[:, 2:]).T / 2
    widths, heights = (letters.boxes[:, 2:] - letters.boxes[:, :2]).T
    width_weights = np.minimum(widths, MAX_WEIGHTED_WIDTH_LETTER_HEIGHTS * letter_height) / letter_height
    height_weights = np.where(letters.is_intact, (heights / letter_height).clip(0, 1) ** 3, SPLIT_PART_WEIGHT)
    weights = width_weights * height_weights

    warp_offsets = _estimate_warp(xs / letter_height, ys / letter_height, weights) * letter_height
    dewarped_ys = ys - warp_offsets
    line_ys = _find_line_centers(dewarped_ys / letter_height, weights) * letter_height
    nearest_lines = np.searchsorted((line_ys[1:] + line_ys[:-1]) / 2, dewarped_ys)
    is_on_line = abs(dewarped_ys - line_ys[nearest_lines]) < MAX_LINE_DISTANCE_LETTER_HEIGHTS * letter_height
    if not is_on_line.any():
        return []
    line_indices = np.unique(nearest_lines[is_on_line], return_inverse=True)[1]
    assigned_letters = _Letters(*(values[is_on_line] for values in letters))
    return _fit_baselines(assigned_letters, warp_offsets[is_on_line], line_indices, letter_height)


def _split_tall_components(boxes: Array, stroke_widths: Array, letter_height: float) -> _Letters:
    """Replace each component that joins two lines with one letter at its top and another at its bottom."""
    is_tall = boxes[:, 3] - boxes[:, 1] > MAX_COMPONENT_LETTER_HEIGHTS * letter_height
    upper_parts = boxes[is_tall].astype(float)
    upper_parts[:, 3] = upper_parts[:, 1] + SPLIT_PART_LETTER_HEIGHTS * letter_height
    lower_parts = boxes[is_tall].astype(float)
    lower_parts[:, 1] = lower_parts[:, 3] - SPLIT_PART_LETTER_HEIGHTS * letter_height
    split_boxes = np.vstack([boxes[~is_tall], upper_parts, lower_parts])
    return _Letters(
        boxes=split_boxes,
        stroke_widths=np.r_[stroke_widths[~is_tall], stroke_widths[is_tall], stroke_widths[is_tall]],
        is_intact=np.arange(len(split_boxes)) < (~is_tall).sum(),
    )


def _compute_profiles(ys: Array, strip_indices: Array, weights: Array) -> tuple[Array, Array]:
    """Return smoothed histograms of `ys`, in letter heights, with shape (bins, strips), and the bin of each letter."""
    bin_indices = np.rint((ys - ys.min() + 1) * BINS_PER_LETTER_HEIGHT).astype(int)
    bin_count = bin_indices.max() + BINS_PER_LETTER_HEIGHT + 1
    strip_count = strip_indices.max() + 1
    counts = np.bincount(bin_indices * strip_count + strip_indices, weights, bin_count * strip_count)
    kernel_size = 1, 2 * BINS_PER_LETTER_HEIGHT + 1
    profiles = cv2.GaussianBlur(counts.reshape(bin_count, strip_count), kernel_size, 0, sigmaY=PROFILE_SIGMA_BINS)
    return profiles, bin_indices


def _estimate_warp(xs: Array, ys: Array, weights: Array) -> Array:
    """Return the vertical displacement of the lines at each letter. Coordinates and result are in letter heights.

    The block is divided into vertical strips, and the row profile of each strip is correlated with that of the next.
    """
    strip_count = round(np.ptp(xs) / STRIP_WIDTH_LETTER_HEIGHTS)
    if strip_count < 2:
        return np.zeros_like(xs)
    strip_positions = (xs - xs.min()) / np.ptp(xs) * (strip_count - 1e-6)
    profiles, bin_indices = _compute_profiles(ys, strip_positions.astype(int), weights)
    bin_count = len(profiles)

    shifts = np.arange(-MAX_STRIP_SHIFT_BINS, MAX_STRIP_SHIFT_BINS + 1)
    next_profiles = np.pad(profiles[:, 1:], ((MAX_STRIP_SHIFT_BINS, MAX_STRIP_SHIFT_BINS), (0, 0)))
    products = np.hstack([profiles[:, :-1] * next_profiles[start : start + bin_count] for start in range(len(shifts))])
    correlations = cv2.blur(products, (1, CORRELATION_WINDOW_BINS), borderType=cv2.BORDER_CONSTANT)
    correlations = correlations.reshape(bin_count, len(shifts), -1)  # Bin, shift, pair of strips.
    # The high power approximates an argmax. The added constant keeps strips with few letters level.
    relative_correlations = correlations / (correlations.max(axis=1, keepdims=True) + 1e-9)
    shift_weights = np.where(correlations > 1e-3, relative_correlations**12, 0) + 1e-9
    steps = np.einsum("s,bsk->bk", shifts, shift_weights) / shift_weights.sum(axis=1) / BINS_PER_LETTER_HEIGHT

    offsets = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))
    offsets -= offsets.mean(axis=1, keepdims=True)
    # Interpolate linearly between the centers of the strips.
    left_strips = (strip_positions - 0.5).astype(int).clip(0, strip_count - 2)
    fractions = strip_positions - 0.5 - left_strips
    return offsets[bin_indices, left_strips] + fractions * steps[bin_indices, left_strips]


def _find_line_centers(ys: Array, weights: Array) -> Array:
    """Return the sorted peaks of the row profile of `ys`, at least one letter height apart, in letter heights."""
    profiles, _ = _compute_profiles(ys, np.zeros(len(ys), int), weights)
    profile = profiles[:, 0]
    local_maxima = np.flatnonzero((profile[1:-1] > profile[:-2]) & (profile[1:-1] >= profile[2:])) + 1
    is_suppressed = np.zeros(len(profile), bool)
    peak_bins: list[int] = []
    for bin_index in local_maxima[np.argsort(-profile[local_maxima])].tolist():
        if not is_suppressed[bin_index] and (not peak_bins or profile[bin_index] > MIN_PEAK_WEIGHT):
            peak_bins.append(bin_index)
            is_suppressed[max(0, bin_index - BINS_PER_LETTER_HEIGHT) : bin_index + BINS_PER_LETTER_HEIGHT + 1] = True
    return np.sort(peak_bins or [int(profile.argmax())]) / BINS_PER_LETTER_HEIGHT + ys.min() - 1


def _fit_baselines(
    letters: _Letters, warp_offsets: Array, line_indices: Array, letter_height: float
) -> list[FittedLine]:
    """Fit a parabola to the bottoms of each line's letters by iteratively reweighted least squares."""
    lefts, tops, rights, bottoms = letters.boxes.T
    line_lefts, _, line_rights, _ = compute_group_boxes(letters.boxes, line_indices).T
    line_centers = (line_lefts + line_rights) / 2
    x_unit = 10 * letter_height  # The unit that the regularization in `fit_group_parabolas` assumes.
    xs = ((lefts + rights) / 2 - line_centers[line_indices]) / x_unit
    x_powers = xs[:, None] ** np.arange(3)

    initial_ys = compute_group_quantiles(bottoms - warp_offsets, line_indices, INITIAL_BASELINE_QUANTILE)
    baseline_ys = initial_ys[line_indices] + warp_offsets
    is_full_height = letters.is_intact & (bottoms - tops > MIN_BASELINE_LETTER_HEIGHTS * letter_height)
    for sigma in BASELINE_SIGMAS_LETTER_HEIGHTS:
        residuals = (bottoms - baseline_ys) / (sigma * letter_height)
        inlier_weights = np.where(is_full_height, np.exp(-0.5 * residuals**2), 0)
        weights = inlier_weights + PREVIOUS_BASELINE_WEIGHT
        target_ys = (inlier_weights * bottoms + PREVIOUS_BASELINE_WEIGHT * baseline_ys) / weights
        curves = fit_group_parabolas(xs, target_ys, weights, line_indices)
        baseline_ys = (curves[line_indices] * x_powers).sum(axis=1)

    ascents = baseline_ys - tops
    descents = bottoms - baseline_ys
    is_on_baseline = letters.is_intact & (abs(descents) < MAX_BASELINE_OFFSET_LETTER_HEIGHTS * letter_height)
    letter_counts = np.bincount(line_indices)
    return create_fitted_lines(
        left=line_lefts,
        right=line_rights,
        center=line_centers,
        curve=curves / x_unit ** np.arange(3),
        ascent=compute_group_quantiles(ascents, line_indices, ASCENT_QUANTILE),
        descent=compute_group_quantiles(descents, line_indices, DESCENT_QUANTILE),
        letter_height=compute_group_quantiles(ascents, line_indices, 0.5),
        letter_count=letter_counts,
        regularity=np.bincount(line_indices, is_on_baseline) / letter_counts,
        stroke_width=compute_group_quantiles(letters.stroke_widths, line_indices, 0.5),
    )


def create_fitted_lines(**fields: Array) -> list[FittedLine]:
    """Return n lines from arrays of length n, each named after a field of `FittedLine`."""
    rows = zip(*(values.tolist() for values in fields.values()), strict=True)
    return [FittedLine(**dict(zip(fields, row, strict=True))) for row in rows]
