"""Crop a text line from a normalized page, straightened and scaled for a recognizer."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from broadsheet.geometry import Array, Box
from broadsheet.imaging.binarization import downsample
from broadsheet.imaging.normalized_page import NormalizedPage
from broadsheet.imaging.resampling import resample
from broadsheet.model import Line

TOP_MARGIN_LINE_HEIGHTS = 0.26
BOTTOM_MARGIN_LINE_HEIGHTS = 0.24
SIDE_MARGIN_LINE_HEIGHTS = 0.07
CROP_WIDTH_SCALE = 0.92
"""The stock models read historical type more accurately, and faster, when it is slightly condensed."""
MAX_WIDTH_CROP_HEIGHTS = 250
MAX_GAP_CROP_HEIGHTS = 0.55
MAX_SUPERSAMPLING_FACTOR = 6
MAX_DARK_PIXEL_FRACTION = 0.58
"""A crop with more dark pixels than this has white text on black, and is inverted."""
MIN_FOREGROUND_DARKNESS_RATIO = 0.25
"""A column contains foreground if it is at least this dark, relative to the darkest column of the crop."""


@dataclass(frozen=True)
class LineCrop:
    """`pixels` has shape (height, width). `page_xs`, of shape (width,), is the normalized x of each column."""

    pixels: Array
    page_xs: Array


def crop_line(normalized_page: NormalizedPage, line: Line, height: int) -> LineCrop:
    """Return an image of `line` that is `height` pixels tall, with a level baseline and with long gaps shortened."""
    xs, ys = np.array(line.baseline, float).T
    ascent, descent = measure_line_extent(line)
    line_height = max(1.0, ascent + descent)
    xs[0] -= SIDE_MARGIN_LINE_HEIGHTS * line_height
    xs[-1] += SIDE_MARGIN_LINE_HEIGHTS * line_height
    tops = ys - ascent - TOP_MARGIN_LINE_HEIGHTS * line_height
    # The steps are in normalized units per pixel of the crop.
    y_step = line_height * (1 + TOP_MARGIN_LINE_HEIGHTS + BOTTOM_MARGIN_LINE_HEIGHTS) / height
    x_step = max(y_step / CROP_WIDTH_SCALE, (xs[-1] - xs[0]) / (MAX_WIDTH_CROP_HEIGHTS * height))
    # Sampling large type directly would skip source pixels, so it is supersampled and then averaged.
    supersampling = int(np.clip(y_step * normalized_page.pixels_per_unit + 0.7, 1, MAX_SUPERSAMPLING_FACTOR))
    vertex_columns = (np.rint((xs - xs[0]) / x_step).astype(int) * supersampling).tolist()

    segments = []
    for start, end in pairwise(range(len(xs))):
        width = max(supersampling, vertex_columns[end] - vertex_columns[start])
        slope = (tops[end] - tops[start]) / width
        to_normalized = np.array(
            [[x_step / supersampling, 0, xs[start]], [slope, y_step / supersampling, tops[start]], [0, 0, 1]]
        )
        size = width, height * supersampling
        segments.append(resample(normalized_page.pixels, size, normalized_page.to_pixels, to_normalized))
    pixels = downsample(np.hstack(segments), supersampling)

    if np.count_nonzero(pixels < 128) > MAX_DARK_PIXEL_FRACTION * pixels.size:
        pixels = ~pixels
    columns = select_columns_near_foreground(pixels)
    return LineCrop(pixels[:, columns], xs[0] + (columns + 0.5) * x_step)


def select_columns_near_foreground(pixels: Array) -> Array:
    """Return the indices of the columns of a line image that remain when its long gaps are shortened.

    Recognizers emit spurious dashes in long blank gaps, such as those of a table.
    """
    height = len(pixels)
    darkness = 255 - pixels[height // 5 : -height // 5].min(axis=0)
    has_foreground = (darkness >= MIN_FOREGROUND_DARKNESS_RATIO * darkness.max()).view(np.uint8)
    kernel = np.ones((1, int(MAX_GAP_CROP_HEIGHTS * height) | 1), np.uint8)
    return np.flatnonzero(cv2.dilate(has_foreground[None], kernel))


def compute_span_boxes(line: Line, spans: Array) -> list[Box]:
    """Return the box of each span of `line`. `spans` has shape (n, 2): left and right x in the line's coordinates."""
    xs, ys = np.array(line.baseline, float).T
    ascent, descent = measure_line_extent(line)
    spans = spans.clip(xs[0], xs[-1])
    baseline_ys = np.interp(spans.mean(axis=1), xs, ys)
    boxes = np.array([spans[:, 0], baseline_ys - ascent, spans[:, 1], baseline_ys + descent]).T
    return list(map(Box._make, np.rint(boxes).astype(int).tolist()))


def measure_line_extent(line: Line) -> tuple[float, float]:
    """Return the ascent and the descent: how far the line's polygon extends above and below its baseline."""
    xs, ys = np.array(line.baseline, float).T
    polygon = np.array(line.polygon, float)
    offsets = polygon[:, 1] - np.interp(polygon[:, 0], xs, ys)
    return -offsets.min(), offsets.max()
