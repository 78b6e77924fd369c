"""Convert dithered or noisy areas to continuous tone, because their patterns resemble rows of tiny letters.

Dither has a high variance between pixels, and almost none between the means of small blocks. Legible text has both.
"""

import cv2
import numpy as np

from broadsheet.geometry import Array
from broadsheet.imaging.binarization import downsample, smooth_bilevel

CELL_SIDE_PIXELS = 32
BLOCK_SIDE_PIXELS = 4
MAX_BLOCK_DEVIATION_GRAY_LEVELS = 16
"""Faint text on a dithered background has more."""
MAX_BLOCK_DEVIATION_RATIO = 0.32
"""Relative to the standard deviation of the pixels. Error diffusion has about 0.1, and isolated pixels 0.25."""
SAMPLE_STRIDE_CELLS = 6
MIN_SAMPLE_DEVIATION_GRAY_LEVELS = 30
"""Paper grain has less, so it does not make a page count as dithered."""
MIN_DITHERED_CELL_FRACTION = 0.05
BLUR_KERNEL_PIXELS = 9, 9


def smooth_dither(gray: Array) -> Array:
    """Return a copy of `gray` with its dithered cells blurred, or `gray` itself if few cells are dithered."""
    row_count, column_count = (side // CELL_SIDE_PIXELS for side in gray.shape)
    if not row_count or not column_count:
        return gray
    cropped = gray[: row_count * CELL_SIDE_PIXELS, : column_count * CELL_SIDE_PIXELS]
    cells = cropped.reshape(row_count, CELL_SIDE_PIXELS, column_count, CELL_SIDE_PIXELS)
    sampled_cells = cells[::SAMPLE_STRIDE_CELLS, :, ::SAMPLE_STRIDE_CELLS]
    sample = sampled_cells.reshape(len(sampled_cells) * CELL_SIDE_PIXELS, -1)
    if _classify_dithered(sample, MIN_SAMPLE_DEVIATION_GRAY_LEVELS).mean() < MIN_DITHERED_CELL_FRACTION:
        return gray

    is_dithered = np.vstack([_classify_dithered(band) for band in np.split(cropped, row_count)])
    # The incomplete cells at the right and bottom edges take the class of their neighbors.
    mask = np.pad(is_dithered, (0, 1), "edge").repeat(CELL_SIDE_PIXELS, axis=1).repeat(CELL_SIDE_PIXELS, axis=0)
    smoothed = cv2.blur(gray, BLUR_KERNEL_PIXELS)
    np.copyto(smoothed, smooth_bilevel(gray), where=~mask[: gray.shape[0], : gray.shape[1]])
    return smoothed


def _classify_dithered(gray: Array, min_deviation_gray_levels: float = 0) -> Array:
    """Return for each cell whether it is dithered. The sides of `gray` must be multiples of `CELL_SIDE_PIXELS`."""
    pixels = gray.astype(np.float32)
    pixel_variances = _compute_cell_variances(pixels, CELL_SIDE_PIXELS)
    block_variances = _compute_cell_variances(
        downsample(pixels, BLOCK_SIDE_PIXELS), CELL_SIDE_PIXELS // BLOCK_SIDE_PIXELS
    )
    max_block_variances = np.minimum(MAX_BLOCK_DEVIATION_RATIO**2 * pixel_variances, MAX_BLOCK_DEVIATION_GRAY_LEVELS**2)
    return (pixel_variances > min_deviation_gray_levels**2) & (block_variances < max_block_variances)


def _compute_cell_variances(values: Array, cell_side: int) -> Array:
    return downsample(values**2, cell_side) - downsample(values, cell_side) ** 2
