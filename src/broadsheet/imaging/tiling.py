"""Split an image into overlapping tiles, so that the memory of an operation does not grow with the image."""

import math
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

from broadsheet.geometry import Array, Box


class Tile(NamedTuple):
    """The `core` boxes partition the image. `window` is the core with its margin, clipped to the image."""

    core: Box
    window: Box


def iterate_tiles(
    shape: tuple[int, ...], max_pixels: int, margin_pixels: int, alignment_pixels: int = 1
) -> Iterator[Tile]:
    """Yield tiles whose windows have at most `max_pixels`. An image of up to that area is a single tile.

    Inner edges are multiples of `alignment_pixels`, provided that `margin_pixels` is one.
    """
    height, width = shape
    if height * width <= max_pixels:
        yield Tile(Box(0, 0, width, height), Box(0, 0, width, height))
        return
    max_core_side = (math.isqrt(max_pixels) - 2 * margin_pixels) // alignment_pixels * alignment_pixels
    row_spans, column_spans = (_split_side(side, max_core_side, alignment_pixels) for side in shape)
    for (top, bottom), (left, right) in product(row_spans, column_spans):
        window = Box(
            max(0, left - margin_pixels),
            max(0, top - margin_pixels),
            min(width, right + margin_pixels),
            min(height, bottom + margin_pixels),
        )
        yield Tile(Box(left, top, right, bottom), window)


def crop_box(image: Array, box: Box) -> Array:
    """Return a view of `box` in the last two axes of `image`."""
    return image[..., box.top : box.bottom, box.left : box.right]


def _split_side(side_pixels: int, max_span_pixels: int, alignment_pixels: int) -> list[tuple[int, int]]:
    span_count = math.ceil(side_pixels / max_span_pixels)
    span_pixels = math.ceil(side_pixels / span_count / alignment_pixels) * alignment_pixels
    return list(pairwise([*range(0, side_pixels, span_pixels), side_pixels]))
