"""Estimate a page's letter height and the directions of its lines and columns from its connected components."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from broadsheet.geometry import Array, compute_weighted_median, make_rotation_matrix, transform_points
from broadsheet.imaging.binarization import binarize
from broadsheet.imaging.tiling import Tile, crop_box, iterate_tiles

MAX_LABELING_TILE_PIXELS = 8_000_000
LABELING_MARGIN_PIXELS = 128
"""Components of up to twice this size are measured exactly, wherever the tiles are cut."""

MIN_LETTER_SHORT_SIDE_PIXELS = 3
MIN_LETTER_LONG_SIDE_PIXELS = 5
MAX_LETTER_ASPECT_RATIO = 6
MAX_LETTER_FILL_RATIO = 0.8
PICTURE_TILES_PER_LONG_SIDE = 16
MIN_LETTERS_PER_DOT = 0.02
"""A page with fewer letters per halftone dot appears to be entirely a picture."""
FALLBACK_LONG_SIDE_LETTER_HEIGHTS = 120
"""The size assumed for a page that appears to be entirely a picture, so that layout detection can still search it."""
MAX_WEIGHTED_SIZE_PIXELS = 40

MIN_ROW_TEST_LETTERS = 50
MIN_PAGE_ROW_CONTRAST = 1.14
"""Noise and most dither reach 1.11, and poorly printed small type exceeds 1.25."""
MIN_TILE_ROW_TEST_LETTERS = 20
MIN_TILE_ROW_CONTRAST = 1.2

MAX_SKEW_DEGREES = 12.0
COARSE_STEP_DEGREES = 0.75
COARSE_ANGLES_DEGREES = np.add.outer(
    [0, 90], sorted(np.arange(-MAX_SKEW_DEGREES, MAX_SKEW_DEGREES + 0.1, COARSE_STEP_DEGREES), key=abs)
)
"""One row for level lines and one for sideways lines, each with the smallest correction first."""
COARSE_TILE_LETTER_SIZES = 20
FINE_TILE_LETTER_SIZES = 60
MAX_SKEW_SAMPLE_POINTS = 8000
MIN_SIDEWAYS_SHARPNESS_RATIO = 1.05

MAX_SHEAR_DEGREES = 2.0
SHEAR_STEP_DEGREES = 0.1
MAX_SHEAR_SAMPLE_POINTS = 60_000
MIN_SHEAR_EXTENT_LETTER_HEIGHTS = 40
MIN_SHEAR_SHARPNESS_RATIO = 1.2


@dataclass(frozen=True)
class SkewEstimate:
    """The corrections that deskew a page, and the height of its body letters in pixels.

    `rotation_degrees` is the clockwise rotation that levels the lines. `shear` is the shift in x per unit of y that
    then makes the columns vertical. `is_texture` means that the letter-shaped components are noise or dither, so the
    other fields are defaults.
    """

    letter_height: float
    rotation_degrees: float
    shear: float
    is_texture: bool = False


class _Candidates(NamedTuple):
    """Parallel arrays for the components that are shaped like letters or dots. Lengths are in pixels."""

    centers: Array
    width: Array
    height: Array
    is_letter: Array
    is_dot: Array


class _BodyLetters(NamedTuple):
    """`mask` selects candidates, and `coarse_scores` has the shape of `COARSE_ANGLES_DEGREES`."""

    mask: Array
    size_pixels: float
    coarse_scores: Array

    @property
    def has_rows(self) -> bool:
        return _compute_row_contrast(self.coarse_scores) > MIN_PAGE_ROW_CONTRAST


def estimate_skew(corrected: Array, use_second_orientation: bool = False) -> SkewEstimate | None:
    """Return the estimate for an illumination-corrected image, or None if no component is shaped like a letter.

    `use_second_orientation` selects the less likely of the horizontal and the vertical line direction.
    """
    foreground = binarize(corrected)
    page_long_side = max(foreground.shape)
    tiles = iterate_tiles(foreground.shape, MAX_LABELING_TILE_PIXELS, LABELING_MARGIN_PIXELS)
    candidates_by_tile = [_find_candidates(foreground, tile) for tile in tiles]
    candidates = _Candidates(*map(np.concatenate, zip(*candidates_by_tile, strict=True)))
    centers, width, height, is_letter, is_dot = candidates
    if not is_letter.any():
        return None

    # Merged halftone dots resemble letters, so tiles that are dominated by dots are excluded.
    tile_side = page_long_side / PICTURE_TILES_PER_LONG_SIDE
    tile_indices = _assign_tiles(centers, tile_side)
    is_text_tile = 2 * np.bincount(tile_indices, is_letter) > np.bincount(tile_indices, is_dot)
    is_letter &= is_text_tile[tile_indices]
    fallback = SkewEstimate(page_long_side / FALLBACK_LONG_SIDE_LETTER_HEIGHTS, 90.0 * use_second_orientation, 0.0)
    if is_letter.sum() < MIN_LETTERS_PER_DOT * is_dot.sum():
        return fallback

    body = _select_body_letters(candidates, is_letter)
    # Specks of noise and dither also resemble letters, and would enlarge the page, but they do not form rows.
    if body.mask.sum() >= MIN_ROW_TEST_LETTERS and body.size_pixels < fallback.letter_height and not body.has_rows:
        is_letter &= ~_classify_near_texture(centers, body, tile_side)
        if is_letter.sum() < MIN_ROW_TEST_LETTERS or not (body := _select_body_letters(candidates, is_letter)).has_rows:
            return replace(fallback, is_texture=True)

    rotation_degrees = _estimate_rotation(
        centers[body.mask] / body.size_pixels, body.coarse_scores, use_second_orientation
    )
    upright_height = height if abs(rotation_degrees) < 45 else width
    letter_height = float(np.mean(np.percentile(upright_height[body.mask], [35, 50, 65])))
    return SkewEstimate(letter_height, rotation_degrees, _estimate_shear(foreground, rotation_degrees, letter_height))


def _find_candidates(foreground: Array, tile: Tile) -> _Candidates:
    """Return the letters and the dots whose centers are in the core of `tile`."""
    mask = crop_box(foreground, tile.window)
    _, labels, stats, centroids = cv2.connectedComponentsWithStats(mask)
    centers = centroids[1:]  # Label 0 is the background.
    centers += tile.window[:2]
    width, height, area = stats[1:, 2:].T
    long_side = np.maximum(width, height)
    short_side = np.minimum(width, height)

    run_labels = np.asarray(labels, np.int32)[:, 1:][mask[:, 1:] > mask[:, :-1]]
    run_counts = np.bincount(run_labels, minlength=len(stats))[1:]
    is_candidate = (short_side >= MIN_LETTER_SHORT_SIDE_PIXELS) & (short_side < max(foreground.shape) / 8)
    is_candidate &= long_side < MAX_LETTER_ASPECT_RATIO * short_side
    is_candidate &= ((centers >= tile.core[:2]) & (centers < tile.core[2:])).all(axis=1)
    # A dot is roughly square, mostly filled, and has one foreground run per row.
    is_dot = is_candidate & (run_counts <= height) & (long_side < 1.5 * short_side) & (area > 0.5 * width * height)
    is_letter = is_candidate & ~is_dot & (long_side >= MIN_LETTER_LONG_SIDE_PIXELS)
    is_letter &= area < MAX_LETTER_FILL_RATIO * width * height
    return _Candidates(*(values[is_letter | is_dot] for values in (centers, width, height, is_letter, is_dot)))


def _select_body_letters(candidates: _Candidates, is_letter: Array) -> _BodyLetters:
    long_side = np.maximum(candidates.width, candidates.height)
    short_side = np.minimum(candidates.width, candidates.height)
    letter_size = _estimate_letter_size(long_side[is_letter], short_side[is_letter])
    mask = is_letter & (long_side > 0.55 * letter_size) & (short_side < 2.5 * letter_size)
    coarse_scores = _score_coarse_angles(candidates.centers[mask] / letter_size, COARSE_TILE_LETTER_SIZES)
    return _BodyLetters(mask, letter_size, coarse_scores)


def _classify_near_texture(centers: Array, body: _BodyLetters, tile_side: float) -> Array:
    """Return for each of `centers` whether it is in or next to a tile whose letters form no rows."""
    columns, rows = (centers // tile_side).astype(int).T
    is_texture = np.zeros((rows.max() + 1, columns.max() + 1), np.uint8)
    for row, column in np.ndindex(is_texture.shape):
        points = centers[body.mask & (rows == row) & (columns == column)]
        if len(points) >= MIN_TILE_ROW_TEST_LETTERS:
            scores = _score_coarse_angles(
                points % tile_side / body.size_pixels, math.ceil(tile_side / body.size_pixels)
            )
            is_texture[row, column] = _compute_row_contrast(scores) < MIN_TILE_ROW_CONTRAST
    # A narrow strip of texture at the edge of a tile resembles a row.
    return cv2.dilate(is_texture, np.ones((3, 3), np.uint8))[rows, columns] > 0


def _score_coarse_angles(centers: Array, tile_side: int) -> Array:
    return np.vectorize(_create_row_scorer(centers, tile_side), otypes=[float])(COARSE_ANGLES_DEGREES)


def _compute_row_contrast(coarse_scores: Array) -> float:
    """Return the ratio of the sharpest row profile to the median one, which is about 1 for random points."""
    return float(coarse_scores.max() / np.median(coarse_scores))


def _assign_tiles(points: Array, tile_side: float) -> Array:
    """Return a consecutive index for the square tile of each of `points`, which has shape (n, 2)."""
    tile_keys = (points // tile_side) @ [1, 1 << 20]
    return np.unique(tile_keys, return_inverse=True)[1]


def _estimate_letter_size(long_sides: Array, short_sides: Array) -> float:
    """Return the typical size of a letter in pixels, independent of the page's orientation."""
    # Blurred or bold letters merge, and the length of a word is not a letter size.
    sizes = np.minimum(long_sides, 1.5 * short_sides)
    # Larger components outweigh specks, but the cap stops a few very large ones from outweighing the text.
    weights = np.minimum(sizes, MAX_WEIGHTED_SIZE_PIXELS).astype(float) ** 1.5
    return compute_weighted_median(sizes, weights)


def _estimate_rotation(centers: Array, coarse_scores: Array, use_second_orientation: bool) -> float:
    """Return the rotation in degrees that gives the letters' `centers`, in letter sizes, the sharpest row profile.

    `coarse_scores`, from small tiles, precede a fine search in large ones. Ties go to the smallest correction.
    """
    level_score, sideways_score = coarse_scores.max(axis=1)
    is_sideways = sideways_score > MIN_SIDEWAYS_SHARPNESS_RATIO * level_score
    direction_index = int(is_sideways != use_second_orientation)
    coarse_angle = COARSE_ANGLES_DEGREES[direction_index, coarse_scores[direction_index].argmax()]

    score_fine = _create_row_scorer(centers, FINE_TILE_LETTER_SIZES)
    fine_offsets = np.array(sorted(np.arange(-10, 11) / 10, key=abs))
    return round(float(max(coarse_angle + fine_offsets, key=score_fine)), 2)


def _create_row_scorer(centers: Array, tile_side: int) -> Callable[[float], float]:
    """Return a function from a rotation in degrees to the sharpness of the row profile of `centers`.

    `centers` and `tile_side` are in letter sizes. Every tile has a separate profile, because the lines of adjacent
    columns are not aligned.
    """
    bins_per_letter = 3
    bins_per_tile = 4 * bins_per_letter * tile_side  # Leaves space for a tile at any rotation.
    tile_indices = _assign_tiles(centers, tile_side)
    tile_stride = -(-len(centers) // MAX_SKEW_SAMPLE_POINTS)
    is_sampled = tile_indices % tile_stride == 0
    points_in_tile = centers[is_sampled] % tile_side
    sampled_tile_indices = np.unique(tile_indices[is_sampled], return_inverse=True)[1]
    tile_offsets = (sampled_tile_indices + 0.5) * bins_per_tile

    def score_rotation(degrees: float) -> float:
        rotated_ys = transform_points(make_rotation_matrix(degrees), points_in_tile)[:, 1]
        positions = tile_offsets + bins_per_letter * rotated_ys
        lower_bins = positions.astype(int)
        fractions = positions - lower_bins
        histogram = np.bincount(np.r_[lower_bins, lower_bins + 1], np.r_[1 - fractions, fractions])
        profile = np.convolve(histogram, [1, 3, 1])
        return float(profile @ profile)

    return score_rotation


def _estimate_shear(foreground: Array, rotation_degrees: float, letter_height: float) -> float:
    """Return the shear that gives the sharpest column profile, or 0 if none is clearly better than no shear.

    Paper stretches and cameras tilt, so columns are not always perpendicular to lines.
    """
    x_step = max(1, round(letter_height / 4))
    y_step = 3 * x_step + 1
    sample = cv2.findNonZero(np.ascontiguousarray(foreground[::y_step, ::x_step]))
    if sample is None:
        return 0.0
    points = sample.reshape(-1, 2)[:: len(sample) // MAX_SHEAR_SAMPLE_POINTS + 1]
    # Without jitter, the pixel grid itself would give the sharpest profile.
    points = (points + np.random.default_rng(0).random(points.shape)) * [x_step, y_step]
    bins_per_letter = 2
    xs, ys = transform_points(make_rotation_matrix(rotation_degrees), points).T * bins_per_letter / letter_height
    if np.ptp(ys) < MIN_SHEAR_EXTENT_LETTER_HEIGHTS * bins_per_letter:
        return 0.0

    def score_shear(shear: float) -> float:
        sheared_xs = xs + shear * ys
        profile = np.bincount((sheared_xs - sheared_xs.min()).astype(int))
        return float(np.square(np.diff(profile, prepend=0, append=0)).sum())

    shears = np.tan(np.radians(np.arange(-MAX_SHEAR_DEGREES, MAX_SHEAR_DEGREES + 0.01, SHEAR_STEP_DEGREES)))
    best_shear = max(shears, key=score_shear)
    return float(best_shear) if score_shear(best_shear) > MIN_SHEAR_SHARPNESS_RATIO * score_shear(0) else 0.0
