"""Random geometric and photometric augmentation of line images.

A `foreground` array has shape (height, width), and values from about 0 for paper to 1 for solid print.
"""

import cv2
import numpy as np

from broadsheet.geometry import Array
from broadsheet.imaging.binarization import smooth_bilevel
from broadsheet.train.ocr.samples import MIN_SAMPLE_WIDTH_PIXELS, LineSample

# The first two each end the augmentation. The others are independent.
GEOMETRY_ONLY_PROBABILITY = 0.25
BILEVEL_PROBABILITY = 0.3
BLUR_PROBABILITY = 0.5
STROKE_WEIGHT_PROBABILITY = 0.6
BROKEN_STROKE_PROBABILITY = 0.3
SPECKLE_PROBABILITY = 0.25
JPEG_PROBABILITY = 0.4

LOW_RESOLUTION_HEIGHT_RANGE_PIXELS = (16, 30)
BLUR_REFERENCE_HEIGHT_PIXELS = 36
# This limits the amplification of noise in a nearly blank image.
MIN_CONTRAST_GRAY_LEVELS = 30
JPEG_PAPER_GRAY_LEVEL = 235


def augment_line(sample: LineSample, height: int, stretch: float, zoom: float, rng: np.random.Generator) -> Array:
    """Return a grayscale image that is `height` pixels tall. `stretch` scales the text in x, and `zoom` in y."""
    width = max(MIN_SAMPLE_WIDTH_PIXELS, round(sample.aspect_ratio * height * stretch))
    gray = _distort_geometry(sample.pixels, width, height, zoom, rng).astype(np.float32)
    if rng.random() < GEOMETRY_ONLY_PROBABILITY:
        return gray

    def draw_noise(min_cell_pixels: float, max_cell_pixels: float) -> Array:
        return _generate_noise(width, height, rng.uniform(min_cell_pixels, max_cell_pixels), rng)

    foreground = _to_foreground(gray, 255)
    if rng.random() < BILEVEL_PROBABILITY:
        return _simulate_bilevel_scan(foreground + draw_noise(2, 12) * rng.uniform(0, 0.06), rng)
    if rng.random() < BLUR_PROBABILITY:
        sigma = rng.uniform(0.3, 1.0) * height / BLUR_REFERENCE_HEIGHT_PIXELS
        foreground = cv2.GaussianBlur(foreground, (0, 0), sigma)
    if rng.random() < STROKE_WEIGHT_PROBABILITY:
        # A soft threshold that varies across the line makes strokes unevenly thicker or thinner.
        threshold = rng.uniform(0.25, 0.55) + draw_noise(2, 12) * rng.uniform(0, 0.1)
        thresholded = ((foreground - threshold) * rng.uniform(1.5, 4) + 0.5).clip(0, 1)
        stroke_mask = (foreground * 6).clip(0, 1)
        foreground += rng.uniform(0.3, 1) * (thresholded * stroke_mask - foreground)
    if rng.random() < BROKEN_STROKE_PROBABILITY:
        foreground *= (2 - draw_noise(2, 6) * rng.uniform(0.5, 1)).clip(0.15, 1)
    if rng.random() < SPECKLE_PROBABILITY:
        speckles = (draw_noise(2, 4) - rng.uniform(1.7, 2.6)).clip(0, 1)
        foreground = np.maximum(foreground, speckles)
    if rng.random() < JPEG_PROBABILITY:
        foreground = _simulate_jpeg_scan(foreground, rng)
    return 255 * (1 - foreground - draw_noise(1.5, 1.7) * rng.uniform(0, 0.04))


def _distort_geometry(pixels: Array, width: int, height: int, zoom: float, rng: np.random.Generator) -> Array:
    """Scale, shear, shift and slightly warp `pixels`, to imitate other typefaces and other line detectors."""
    source_height, source_width = pixels.shape
    relative_ys = np.linspace(-0.5, 0.5, height, dtype=np.float32)[:, None]
    left_inset, right_inset = rng.uniform(-0.2, 0.02, 2) * source_height
    xs = np.linspace(left_inset, source_width - 1 - right_inset, width, dtype=np.float32)
    warp_pixels = rng.uniform(0, 0.014) * source_height

    shear = rng.normal(0, 0.07)
    map_x = xs + relative_ys * shear * source_height + _generate_noise(width, height, height / 4, rng) * warp_pixels

    scale_y = np.exp(rng.normal(0, 0.07 if zoom == 1 else 0.02))
    shift_y = rng.normal(0, 0.025)
    ys = (relative_ys * scale_y / zoom + 0.5 + shift_y) * (source_height - 1)
    map_y = ys + _generate_noise(width, height, height / 3, rng) * warp_pixels
    return cv2.remap(pixels, map_x.astype(np.float32), map_y.astype(np.float32), cv2.INTER_LINEAR, borderValue=(250,))


def _simulate_jpeg_scan(foreground: Array, rng: np.random.Generator) -> Array:
    """Return `foreground` after a round trip through a low-resolution JPEG."""
    gray = (JPEG_PAPER_GRAY_LEVEL - foreground * rng.uniform(90, 200)).clip(0, 255).astype(np.uint8)
    downscaled = _downscale_image(gray, rng)
    encoded = cv2.imencode(".jpg", downscaled, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 95))])[1]
    decoded = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
    upscaled = cv2.resize(decoded, foreground.shape[::-1])
    return _to_foreground(upscaled.astype(np.float32), JPEG_PAPER_GRAY_LEVEL)


def _simulate_bilevel_scan(foreground: Array, rng: np.random.Generator) -> Array:
    """Return the grayscale image of a preprocessed, low-resolution bilevel scan: hairlines break, or counters fill."""
    bilevel = np.where(_downscale_image(foreground, rng) > rng.uniform(0.28, 0.6), 0, 255).astype(np.uint8)
    return cv2.resize(smooth_bilevel(bilevel), foreground.shape[::-1])


def _to_foreground(gray: Array, paper_gray_level: int) -> Array:
    return (paper_gray_level - gray) / max(MIN_CONTRAST_GRAY_LEVELS, paper_gray_level - float(gray.min()))


def _downscale_image(image: Array, rng: np.random.Generator) -> Array:
    height = int(rng.integers(*LOW_RESOLUTION_HEIGHT_RANGE_PIXELS))
    width = max(1, image.shape[1] * height // len(image))
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def _generate_noise(width: int, height: int, cell_pixels: float, rng: np.random.Generator) -> Array:
    """Return Gaussian noise of shape (height, width), interpolated from a grid with a spacing of `cell_pixels`."""
    grid = rng.standard_normal((int(height / cell_pixels) + 2, int(width / cell_pixels) + 2), np.float32)
    return cv2.resize(grid, (width, height), interpolation=cv2.INTER_LINEAR)
