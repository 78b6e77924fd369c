"""Convert a scan to dark foreground on a uniformly white background, and binarize it.

Images are 8-bit grayscale arrays of shape (height, width).
"""

import cv2
import numpy as np

from broadsheet.geometry import Array

POLARITY_TILE_PIXELS = 48

MIN_LOCAL_BACKGROUND_RATIO = 0.6
"""Relative to the wider surroundings. A stain is lighter than this and is removed; a masthead's broad stroke is darker
and stays black."""
MIN_GLOBAL_BACKGROUND_RATIO = 0.4
"""Relative to the brightest area. Darker areas gain no more contrast, or their noise would become foreground."""

MAX_FOREGROUND_INTENSITY = 225
MIN_NOISE_INTENSITY = 110
NOISE_MARGIN_FACTOR = 2.5
"""Foreground is darker than white by at least this multiple of the background's noise amplitude."""


def downsample(image: Array, factor: int) -> Array:
    """Average squares of `factor` by `factor` pixels. Cropping to a multiple of `factor` selects OpenCV's fast path."""
    if factor <= 1:
        return image
    height, width = (max(1, side // factor) for side in image.shape)
    return cv2.resize(image[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA)


def smooth_bilevel(gray: Array) -> Array:
    """Blur the aliasing and the dither of a bilevel image. Any other image is returned unchanged."""
    sample = gray[::16, ::4]
    has_midtones = ((sample > 0) & (sample < 255)).any()
    return gray if has_midtones else cv2.GaussianBlur(gray, (3, 3), 0.75)


def is_negative(gray: Array) -> bool:
    """Return whether the image has light text on a dark background.

    Foreground pixels are the minority wherever there is detail, so they lie in the longer tail of a tile's histogram.
    """
    tile_side = min(POLARITY_TILE_PIXELS, *gray.shape)
    row_count, column_count = (side // tile_side for side in gray.shape)
    cropped = gray[: row_count * tile_side, : column_count * tile_side]
    tiles = cropped.reshape(row_count, tile_side, column_count, tile_side)[:, ::2, :, ::2]
    intensities = tiles.transpose(0, 2, 1, 3).reshape(row_count * column_count, -1).astype(np.float32)
    intensities -= intensities.mean(axis=1, keepdims=True)
    standard_deviations = intensities.std(axis=1)
    # Strokes change intensity often, whereas the edge of a border does so once.
    detail = np.abs(np.diff(intensities, axis=1)).mean(axis=1)
    skewness = (intensities * intensities * intensities).mean(axis=1) / (standard_deviations**3 + 1)
    return bool((skewness.clip(-1, 1) * detail**2).sum() > 0)


def correct_illumination(gray: Array, window_pixels: float) -> Array:
    """Divide `gray` by its background intensity, estimated as the maximum in a window of about `window_pixels`."""
    downsampled = downsample(gray, max(1, round(window_pixels / 10)))
    local_background = cv2.morphologyEx(downsampled, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    wide_background = cv2.morphologyEx(downsampled, cv2.MORPH_CLOSE, np.ones((61, 61), np.uint8))
    local_minimum = cv2.convertScaleAbs(wide_background, alpha=MIN_LOCAL_BACKGROUND_RATIO)
    coarse_background = cv2.blur(np.maximum(local_background, local_minimum), (5, 5))
    background = cv2.resize(coarse_background, gray.shape[::-1], interpolation=cv2.INTER_LINEAR)
    global_minimum = int(MIN_GLOBAL_BACKGROUND_RATIO * downsampled.max()) + 1
    if coarse_background.min() < global_minimum:
        # Dark areas are offset rather than amplified. The full-size buffers are reused to save memory.
        clamped_background = np.maximum(background, global_minimum)
        offset = np.subtract(clamped_background, background, out=background)
        gray = cv2.add(gray, offset, dst=offset)
        background = clamped_background
    return cv2.divide(gray, background, dst=background, scale=255)


def compute_foreground_threshold(corrected: Array) -> float:
    """Return Otsu's threshold for an illumination-corrected image, or 0 if the image is blank.

    Only pixels with local contrast are counted, so that borders and blank areas do not affect the result.
    """
    sample = np.ascontiguousarray(corrected[::2, ::2])
    contrast = cv2.morphologyEx(sample, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    intensities = sample[contrast > 255 - MAX_FOREGROUND_INTENSITY]
    if intensities.size == 0:
        return 0
    # On a blank page Otsu's method would split the noise in two, so the threshold must also stay below the noise.
    noise_amplitude = float(np.percentile(contrast[::4, ::4], 2))
    max_threshold = np.clip(255 - NOISE_MARGIN_FACTOR * noise_amplitude, MIN_NOISE_INTENSITY, MAX_FOREGROUND_INTENSITY)
    otsu_threshold, _ = cv2.threshold(intensities, 0, 255, cv2.THRESH_OTSU)
    return float(np.clip(otsu_threshold, 1, max_threshold))


def binarize(corrected: Array, threshold: float | None = None) -> Array:
    """Return a mask with 1 for foreground and 0 for background. By default, `threshold` is computed from the image."""
    if threshold is None:
        threshold = compute_foreground_threshold(corrected)
    return cv2.threshold(corrected, threshold, 1, cv2.THRESH_BINARY_INV)[1]
