"""Run a trained generator on a semantic mask, one quadrant at a time."""

from itertools import pairwise, product
from pathlib import Path

import numpy as np

from broadsheet.errors import InputError
from broadsheet.geometry import Array
from broadsheet.train.pix2pix.masks import GENERATOR_SIZE_MULTIPLE
from broadsheet.utils.onnx_session import open_session

QUADRANT_OVERLAP_PIXELS = 4 * GENERATOR_SIZE_MULTIPLE
"""This covers the radius of the generator's receptive field, so the quadrants join without a seam."""


class GeneratorSession:
    """A generator.onnx file that is loaded for inference."""

    def __init__(self, path: Path) -> None:
        try:
            self._session = open_session(path.read_bytes())
            empty_input = np.zeros((GENERATOR_SIZE_MULTIPLE, GENERATOR_SIZE_MULTIPLE))
            self.translate_tile(empty_input, empty_input)
        except Exception as error:  # ONNX Runtime's exceptions have no common base class.
            raise InputError(path, f"not a generator from `broadsheet synth --method translate`: {error}") from error

    def translate_mask(self, mask: Array, random: np.random.Generator) -> Array:
        """Return a foreground image with values from 0 to 1. It has the shape of `mask`, (height, width)."""
        padded_mask = np.pad(mask, [(0, -size % GENERATOR_SIZE_MULTIPLE) for size in mask.shape])
        noise = random.standard_normal(padded_mask.shape, np.float32)
        foreground = np.empty_like(noise)
        row_ranges, column_ranges = map(_split_in_half, padded_mask.shape)
        for (top, bottom), (left, right) in product(row_ranges, column_ranges):
            tile_top = max(0, top - QUADRANT_OVERLAP_PIXELS)
            tile_left = max(0, left - QUADRANT_OVERLAP_PIXELS)
            window = np.s_[tile_top : bottom + QUADRANT_OVERLAP_PIXELS, tile_left : right + QUADRANT_OVERLAP_PIXELS]
            tile = self.translate_tile(padded_mask[window], noise[window])
            quadrant = tile[top - tile_top : bottom - tile_top, left - tile_left : right - tile_left]
            foreground[top:bottom, left:right] = quadrant
        return foreground[: mask.shape[0], : mask.shape[1]]

    def translate_tile(self, mask: Array, noise: Array) -> Array:
        """Run the generator once. The sides of `mask` and `noise` must be multiples of GENERATOR_SIZE_MULTIPLE."""
        inputs = {"mask": mask[None].astype(np.int64), "noise": noise[None].astype(np.float32)}
        return self._session.run(None, inputs)[0][0]


def _split_in_half(size: int) -> list[tuple[int, int]]:
    midpoint = size // GENERATOR_SIZE_MULTIPLE // 2 * GENERATOR_SIZE_MULTIPLE
    return list(pairwise([0, midpoint, size]))
