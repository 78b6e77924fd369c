"""The splitting of a page into tiles that fit an engine's limits."""

from dataclasses import replace

import numpy as np
import pytest
from factories import make_region

from broadsheet.engines.eclair import EclairReader
from broadsheet.engines.google_vision import GoogleVisionEngine
from broadsheet.engines.textract import TextractEngine
from broadsheet.engines.tiles import LocalResult
from broadsheet.engines.vlm import VlmReader
from broadsheet.imaging.normalized_page import NORMALIZED_LETTER_HEIGHT, NormalizedPage

COLUMN_COUNT = 7
REGIONS_PER_COLUMN = 15
LINES_PER_REGION = 10
COLUMN_WIDTH = 42 * NORMALIZED_LETTER_HEIGHT
LINE_HEIGHT = 3 * NORMALIZED_LETTER_HEIGHT
GUTTER_WIDTH = 60


def make_large_page(limits):
    """Return the `LocalResult` of a page that is full of 40-character lines."""
    regions = []
    for column_index, region_index in np.ndindex(COLUMN_COUNT, REGIONS_PER_COLUMN):
        left = column_index * COLUMN_WIDTH
        lines = []
        for line_index in range(LINES_PER_REGION):
            top = (region_index * LINES_PER_REGION + line_index) * LINE_HEIGHT
            box = left, top, left + COLUMN_WIDTH - GUTTER_WIDTH, top + LINE_HEIGHT
            lines += make_region("", box, "x" * 40).lines
        regions.append(replace(make_region("r"), lines=tuple(lines)))
    page_size = COLUMN_COUNT * COLUMN_WIDTH, REGIONS_PER_COLUMN * LINES_PER_REGION * LINE_HEIGHT
    normalized_page = NormalizedPage(np.full((9, 9), 255, np.uint8), 1, np.diag([1e-4, 1e-4, 1]), page_size, 0)
    return LocalResult(normalized_page, regions, limits)


@pytest.mark.parametrize(
    ("engine_class", "max_tile_count"),
    [(GoogleVisionEngine, 1), (TextractEngine, 1), (EclairReader, 8), (VlmReader, 18)],
)
def test_large_page_is_partitioned_into_few_tiles_within_limits(engine_class, max_tile_count):
    limits = engine_class.limits
    local_result = make_large_page(limits)
    tiles = local_result.split_to_fit()
    assert len(tiles) <= max_tile_count
    expected_line_indices = list(range(COLUMN_COUNT * REGIONS_PER_COLUMN * LINES_PER_REGION))
    assert sorted(np.concatenate([tile.line_indices for tile in tiles])) == expected_line_indices
    for tile in tiles:
        height, width = tile.render_image().shape
        assert width <= limits.width
        assert height <= limits.height
        assert width * height <= limits.pixels
        assert local_result.text_sizes[tile.line_indices].sum() <= limits.text_bytes
        assert tile.scale * NORMALIZED_LETTER_HEIGHT >= limits.letter_height_range[0]
