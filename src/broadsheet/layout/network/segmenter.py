"""Run the layout network on a normalized page."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import onnxruntime

from broadsheet.errors import InputError
from broadsheet.geometry import Array, Box
from broadsheet.imaging.normalized_page import NORMALIZED_LETTER_HEIGHT, NormalizedPage
from broadsheet.imaging.tiling import crop_box, iterate_tiles
from broadsheet.layout.network.channels import (
    CELL_KINDS,
    CELL_SIZE,
    CHANNEL_COUNT,
    INPUT_SIZE_MULTIPLE,
    KIND_CHANNELS,
    LINE_MASK_CHANNELS,
    VIEW_LETTER_HEIGHT,
)
from broadsheet.model import Kind
from broadsheet.utils.arrays import apply_sigmoid
from broadsheet.utils.onnx_session import format_provenance, open_session

BUNDLED_LAYOUT_MODEL = Path(__file__).parents[2] / "weights" / "layout.onnx"
VIEW_TO_NORMALIZED = NORMALIZED_LETTER_HEIGHT / VIEW_LETTER_HEIGHT
"""Normalized units per pixel of the network's view."""
MAX_TILE_PIXELS = 7_000_000
"""The network needs about 50 bytes per pixel. The view of a dense broadsheet fits in one tile."""
TILE_MARGIN_PIXELS = 4 * INPUT_SIZE_MULTIPLE


@dataclass(frozen=True)
class Segmentation:
    """The output of the network for one page. `logits` has shape (CHANNEL_COUNT, cell rows, cell columns)."""

    logits: Array

    @cached_property
    def line_probabilities(self) -> Array:
        """The probabilities of the line mask, with shape (pixel rows, cell columns)."""
        column_count = self.logits.shape[2]
        return apply_sigmoid(self.logits[LINE_MASK_CHANNELS].transpose(1, 0, 2).reshape(-1, column_count))

    @cached_property
    def kind_probabilities(self) -> Array:
        """The softmax over `CELL_KINDS`, with shape (kinds, cell rows, cell columns)."""
        kind_logits = self.logits[KIND_CHANNELS]
        probabilities = kind_logits - kind_logits.max(axis=0)
        np.exp(probabilities, out=probabilities)
        probabilities /= probabilities.sum(axis=0)
        return probabilities

    def get_kind_probabilities(self, kind: Kind) -> Array:
        """Return the probabilities of one kind, with shape (cell rows, cell columns)."""
        return self.kind_probabilities[CELL_KINDS.index(kind)]


class Segmenter:
    """An ONNX session for the layout network. The model is validated on a blank input when it is loaded."""

    def __init__(self, path: Path = BUNDLED_LAYOUT_MODEL, threads: int = 1, device: str = "cpu") -> None:
        try:
            graph = path.read_bytes()
            self._session = open_session(graph, threads, device)
            self._validate_output_shape()
        except Exception as error:  # ONNX Runtime's exceptions have no common base class.
            raise InputError(path, f"not a model from `broadsheet train layout`: {error}") from error
        self.provenance = format_provenance(path, graph)
        # ONNX Runtime otherwise keeps its peak allocation, which a tiled page needs for its later stages.
        self._shrink_arena_options = onnxruntime.RunOptions()
        self._shrink_arena_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")

    def segment_page(self, normalized_page: NormalizedPage) -> Segmentation:
        view = normalized_page.get_view(VIEW_LETTER_HEIGHT)
        tiles = list(iterate_tiles(view.shape, MAX_TILE_PIXELS, TILE_MARGIN_PIXELS, INPUT_SIZE_MULTIPLE))
        if len(tiles) == 1:
            return Segmentation(self._compute_logits(view))
        logits = np.empty((CHANNEL_COUNT, *(math.ceil(side / CELL_SIZE) for side in view.shape)), np.float32)
        for core, window in tiles:
            core_cells = _convert_to_cells(core)
            core_in_window = Box(*np.subtract(core, window[:2] * 2))
            window_logits = self._compute_logits(crop_box(view, window), self._shrink_arena_options)
            crop_box(logits, core_cells)[:] = crop_box(window_logits, _convert_to_cells(core_in_window))
        return Segmentation(logits)

    def _compute_logits(self, view: Array, options: onnxruntime.RunOptions | None = None) -> Array:
        height, width = view.shape
        padded_shape = [math.ceil(side / INPUT_SIZE_MULTIPLE) * INPUT_SIZE_MULTIPLE for side in view.shape]
        network_input = np.zeros(padded_shape, np.float32)
        np.multiply(~view, np.float32(1 / 255), out=network_input[:height, :width])
        logits = self._run_network(network_input, options)
        return logits[:, : math.ceil(height / CELL_SIZE), : math.ceil(width / CELL_SIZE)]

    def _validate_output_shape(self) -> None:
        side_cells = INPUT_SIZE_MULTIPLE // CELL_SIZE
        expected_shape = CHANNEL_COUNT, side_cells, side_cells
        actual_shape = self._run_network(np.zeros((INPUT_SIZE_MULTIPLE, INPUT_SIZE_MULTIPLE), np.float32)).shape
        if actual_shape != expected_shape:
            raise ValueError(f"its output has shape {actual_shape}, expected {expected_shape}")

    def _run_network(self, network_input: Array, options: onnxruntime.RunOptions | None = None) -> Array:
        return self._session.run(None, {"view": network_input[None, None]}, options)[0][0]


def _convert_to_cells(box: Box) -> Box:
    return Box(*(math.ceil(coordinate / CELL_SIZE) for coordinate in box))
