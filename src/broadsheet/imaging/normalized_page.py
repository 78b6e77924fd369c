"""Normalize a scan for reading: dark text on white, uniform illumination, level lines and a fixed letter height.

In normalized coordinates, the frame of all stages, the page is deskewed and body letters are
`NORMALIZED_LETTER_HEIGHT` units tall. A view is a rendering of the page in that frame at a chosen resolution.
"""

import logging
import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from broadsheet.geometry import (
    Array,
    Box,
    make_rotation_matrix,
    make_scale_matrix,
    make_translation_matrix,
    transform_points,
)
from broadsheet.imaging.binarization import correct_illumination, downsample, is_negative, smooth_bilevel
from broadsheet.imaging.decode import Scan
from broadsheet.imaging.dither import smooth_dither
from broadsheet.imaging.resampling import resample
from broadsheet.imaging.skew_estimation import SkewEstimate, estimate_skew

logger = logging.getLogger(__name__)

NORMALIZED_LETTER_HEIGHT = 48
"""The height of a body letter in normalized coordinates, which are finer than the pixels of any scan."""

INITIAL_ESTIMATION_PIXELS = 7_000_000
"""Skew is first estimated on a copy of at most this area."""
MAX_RETRY_PIXELS = 4 * INITIAL_ESTIMATION_PIXELS
"""An estimate from a larger copy than this is not repeated at a higher resolution."""
MIN_MEASURABLE_LETTER_PIXELS = 7
SUFFICIENT_LETTER_PIXELS = 17
"""A scan is downsampled as long as its letters stay at least this tall."""
MAX_AREA_SQUARE_LETTER_HEIGHTS = 500_000
"""Bounds the area of every view, even if dust is measured as letters. A dense broadsheet has about 125,000."""
ILLUMINATION_WINDOW_LETTER_HEIGHTS = 4
ILLUMINATION_WINDOWS_PER_LONG_SIDE = 40
"""Sets the window size while the letter height is still unknown."""
MIRRORED_EXIF_ORIENTATIONS = {2, 4, 5, 7}


@dataclass(frozen=True)
class NormalizedPage:
    """A page image with the transform from normalized coordinates to its pixels.

    `pixels` is the scan, downsampled by `downsample_factor` and illumination-corrected; `uncorrected_pixels` is the
    same image before that correction. Neither is ever rotated, so a view or a line crop is resampled only once.
    `to_pixels` is a 3x3 matrix, `size` is (width, height) in normalized units, and `orientation` is the clockwise
    rotation in degrees that makes the scan upright.
    """

    pixels: Array
    downsample_factor: int
    to_pixels: Array
    size: tuple[int, int]
    orientation: float
    uncorrected_pixels: Array | None = None
    _views_by_letter_height: dict[float, Array] = field(default_factory=dict, init=False)

    @property
    def to_scan(self) -> Array:
        """The 3x3 matrix from normalized coordinates to the pixels of the original scan."""
        return make_scale_matrix(self.downsample_factor, self.downsample_factor) @ self.to_pixels

    @cached_property
    def pixels_per_unit(self) -> float:
        """The length of one normalized unit in `pixels`."""
        return float(np.sqrt(abs(np.linalg.det(self.to_pixels))))

    def get_view(self, letter_height: float) -> Array:
        """Return the upright page with body letters `letter_height` pixels tall. The result is cached."""
        if letter_height not in self._views_by_letter_height:
            self._views_by_letter_height[letter_height] = self._render_view(letter_height / NORMALIZED_LETTER_HEIGHT)
        return self._views_by_letter_height[letter_height]

    def restore_illumination(self) -> NormalizedPage:
        """Return the page without illumination correction, for models that were trained on unprocessed scans."""
        if self.uncorrected_pixels is None:
            return self
        return replace(self, pixels=self.uncorrected_pixels)

    def rotate_180(self) -> NormalizedPage:
        """Return the page with its coordinates rotated by 180 degrees. The pixels are shared."""
        to_pixels = self.to_pixels @ make_translation_matrix(*self.size) @ make_scale_matrix(-1, -1)
        orientation = 180 - (-self.orientation) % 360  # In the range (-180, 180].
        return replace(self, to_pixels=to_pixels, orientation=round(orientation, 2))

    def _render_view(self, scale: float) -> Array:
        """`scale` is in view pixels per normalized unit."""
        factor = max(1, int(self.pixels_per_unit / scale + 0.25))
        to_downsampled = make_scale_matrix(1 / factor, 1 / factor) @ self.to_pixels
        size = [max(1, round(side * scale)) for side in self.size]
        return resample(downsample(self.pixels, factor), size, to_downsampled @ make_scale_matrix(1 / scale, 1 / scale))


def normalize_page(scan: Scan, use_second_orientation: bool = False) -> NormalizedPage | None:
    """Return the normalized page, or None if the scan contains no letters.

    `use_second_orientation` selects the less likely line direction, 90 degrees from the other. Only recognition can
    determine which of the two is correct, and whether the result is upside down.
    """
    gray = scan.pixels
    if min(gray.shape) < MIN_MEASURABLE_LETTER_PIXELS:
        return None
    gray = smooth_dither(gray)
    factor = int(np.ceil(np.sqrt(gray.size / INITIAL_ESTIMATION_PIXELS)))
    is_inverted = is_negative(downsample(gray, factor))
    while True:
        positive = _downsample_to_positive(gray, factor, is_inverted)
        window_pixels = max(positive.shape) / ILLUMINATION_WINDOWS_PER_LONG_SIDE
        estimate = estimate_skew(correct_illumination(positive, window_pixels), use_second_orientation)
        if estimate is None:
            logger.debug("No letter-shaped components; the page is treated as blank")
            return None
        is_measurable = estimate.letter_height >= MIN_MEASURABLE_LETTER_PIXELS and not estimate.is_texture
        if factor == 1 or is_measurable or positive.size > MAX_RETRY_PIXELS:
            break
        factor = math.ceil(factor / 2)

    del positive  # It can be as large as the scan.
    min_letter_height = np.sqrt(_compute_deskewed_area(scan.size, estimate) / MAX_AREA_SQUARE_LETTER_HEIGHTS)
    scan_letter_height = max(estimate.letter_height * factor, min_letter_height)
    downsample_factor = max(1, int(scan_letter_height / SUFFICIENT_LETTER_PIXELS))
    logger.debug(
        "Letter height %.1f px, rotation %.2f degrees, shear %.4f, negative %s, downsample factor %d",
        scan_letter_height,
        estimate.rotation_degrees,
        estimate.shear,
        is_inverted,
        downsample_factor,
    )
    return _build_normalized_page(
        _downsample_to_positive(gray, downsample_factor, is_inverted),
        downsample_factor,
        replace(estimate, letter_height=scan_letter_height / downsample_factor),
        is_mirrored=scan.exif_orientation in MIRRORED_EXIF_ORIENTATIONS,
    )


def _compute_deskewed_area(size: tuple[int, int], estimate: SkewEstimate) -> float:
    """Return the area of the deskewed scan's bounding box in pixels. For a narrow scan it is many times the scan's."""
    corners = transform_points(
        _make_shear_matrix(estimate.shear) @ make_rotation_matrix(estimate.rotation_degrees), Box(0, 0, *size).corners
    )
    return float(np.ptp(corners, axis=0).prod())


def _make_shear_matrix(shear: float) -> Array:
    return np.array([[1, shear, 0], [0, 1, 0], [0, 0, 1]])


def _downsample_to_positive(gray: Array, factor: int, is_inverted: bool) -> Array:
    downsampled = downsample(gray, factor) if factor > 1 else smooth_bilevel(gray)
    return cv2.bitwise_not(downsampled) if is_inverted else downsampled


def _build_normalized_page(
    uncorrected_pixels: Array, downsample_factor: int, estimate: SkewEstimate, is_mirrored: bool
) -> NormalizedPage:
    """`estimate.letter_height` is measured in `uncorrected_pixels`."""
    pixels = correct_illumination(uncorrected_pixels, ILLUMINATION_WINDOW_LETTER_HEIGHTS * estimate.letter_height)
    scale = NORMALIZED_LETTER_HEIGHT / estimate.letter_height
    scale_matrix = make_scale_matrix(-scale if is_mirrored else scale, scale)
    deskew_matrix = scale_matrix @ _make_shear_matrix(estimate.shear) @ make_rotation_matrix(estimate.rotation_degrees)
    corners = transform_points(deskew_matrix, Box(0, 0, pixels.shape[1], pixels.shape[0]).corners)
    width, height = np.ceil(np.ptp(corners, axis=0)).astype(int).tolist()
    to_pixels = np.linalg.inv(make_translation_matrix(*-corners.min(axis=0)) @ deskew_matrix)
    return NormalizedPage(
        pixels, downsample_factor, to_pixels, (width, height), estimate.rotation_degrees, uncorrected_pixels
    )
