"""The plug-in protocol for engines that return words with boxes, and the assignment of their words to lines."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

import cv2
import msgspec
import numpy as np

from broadsheet.engines.base import LineResults, TileResult, encode_jpeg, read_tiles, validate_coverage
from broadsheet.engines.tiles import Limits, LocalResult, Tile
from broadsheet.errors import BroadsheetError
from broadsheet.geometry import Array, Box
from broadsheet.imaging.normalized_page import NORMALIZED_LETTER_HEIGHT
from broadsheet.model import Line, Word
from broadsheet.model.language import LANGUAGE_TAG_BY_CODE
from broadsheet.ocr.bidi import compute_logical_word_order, has_right_to_left
from broadsheet.outside.client import RemoteClient, Response
from broadsheet.outside.config import RemoteConfig
from broadsheet.outside.faults import FallbackReason, NoAnswerError

logger = logging.getLogger(__name__)

GRID_CELL_NORMALIZED_UNITS = NORMALIZED_LETTER_HEIGHT // 4
"""The resolution of the raster that maps positions to lines."""
MIN_NEW_LINE_CONFIDENCE = 0.7
"""The confidence that an engine needs in a line in which the local recognizer found no text."""
NO_LINE = -1


class WordBoxEngine(Protocol):
    """The interface of an engine plug-in, which a package registers in the entry point group `broadsheet.engines`.

    The constructor receives the run's `RemoteConfig`. The member names are public; see docs/outside-models.md.
    """

    limits: Limits
    version: str
    """Anything besides the image and the languages that affects the results. It is a part of the cache key."""

    def words(self, image: bytes, languages: Sequence[str]) -> list[Word]:
        """Return the words of a JPEG `image`, with boxes in its pixels. `languages` holds zero or more BCP 47 tags."""


class _CachedWord(NamedTuple):
    """A word as the response cache stores it, which is as a JSON array."""

    text: str
    box: Box
    confidence: float


class WordBoxReader:
    """A `PageReader` that adds tiling, the cache, the budget and retries to a `WordBoxEngine`."""

    def __init__(self, name: str, engine: WordBoxEngine, lang: str, remote_config: RemoteConfig) -> None:
        self.limits = engine.limits
        self.remote_client = RemoteClient(name, remote_config)
        self.provenance = name
        self._engine = engine
        codes = [code.strip() for code in lang.split("+")]
        self._language_tags = [LANGUAGE_TAG_BY_CODE[code] for code in codes if code in LANGUAGE_TAG_BY_CODE]

    def read_page(self, local_result: LocalResult) -> list[TileResult]:
        return read_tiles(local_result, self.remote_client, self._read_tile)

    def _read_tile(self, tile: Tile) -> LineResults:
        jpeg = encode_jpeg(tile.render_image(), self.limits.image_bytes)
        request = (self._engine.version, self._language_tags, hashlib.sha256(jpeg).hexdigest())
        return self.remote_client.fetch_answer(
            request, partial(self._call_engine, jpeg), partial(_parse_response, tile)
        )

    def _call_engine(self, jpeg: bytes) -> Response:
        # A third-party exception's message may hold an API key, so it is neither reported, logged nor chained.
        try:
            cached_words = [
                _CachedWord(str(word.text), Box(*map(round, word.box)), float(word.confidence))
                for word in self._engine.words(jpeg, self._language_tags)
            ]
        except (NoAnswerError, BroadsheetError) as error:
            raise error from None
        except Exception as error:
            logger.debug("The engine %s raised %s", self.provenance, type(error).__name__)
            raise NoAnswerError(FallbackReason.MALFORMED, type(error).__name__) from None
        return Response(msgspec.json.encode(cached_words).decode())


def assign_words_to_lines(tile: Tile, words: Sequence[Word]) -> LineResults:
    """Return the lines of `tile` rebuilt from `words`, whose boxes are in pixels of the tile's image.

    Words that lie on no line are dropped. Raises `NoAnswerError` if the others cover too little of the tile's text.
    """
    words = [word for word in words if word.text.strip()]
    boxes = tile.convert_to_normalized(np.array([word.box for word in words], float).reshape(-1, 4))
    line_indices = _find_lines_at_centers(tile, boxes)
    words_by_line: dict[int, list[Word]] = defaultdict(list)
    for word, box, line_index in zip(words, boxes.tolist(), line_indices.tolist(), strict=True):
        if line_index != NO_LINE:
            confidence = round(min(1.0, max(0.0, word.confidence)), 3)
            words_by_line[line_index].append(Word(" ".join(word.text.split()), Box(*box), confidence))

    line_results = {}
    for line_index, line_words in words_by_line.items():
        local_line = tile.local_result.lines[line_index]
        line = _replace_line_words(local_line, line_words)
        if local_line.text or line.confidence >= MIN_NEW_LINE_CONFIDENCE:
            line_results[line_index] = line
    validate_coverage(tile, line_results)
    return line_results


def _parse_response(tile: Tile, response_text: str) -> LineResults:
    try:
        cached_words = msgspec.json.decode(response_text, type=list[_CachedWord])
    except ValueError:
        raise NoAnswerError(FallbackReason.MALFORMED) from None
    return assign_words_to_lines(tile, [Word(word.text, word.box, word.confidence) for word in cached_words])


def _find_lines_at_centers(tile: Tile, boxes: Array) -> Array:
    """Return the index of the line at or near the center of each box, or `NO_LINE`.

    `boxes` has shape (n, 4), in normalized coordinates.
    """
    cell_size = GRID_CELL_NORMALIZED_UNITS
    row_count = tile.box.height // cell_size + 1
    column_count = tile.box.width // cell_size + 1
    grid = np.full((row_count, column_count), NO_LINE, np.int32)
    polygons = [((np.array(line.polygon) - tile.box[:2]) // cell_size).astype(np.int32) for line in tile.lines]
    indexed_polygons = list(zip(tile.line_indices.tolist(), polygons, strict=True))
    # The margins are drawn first, so that a line's interior takes precedence over its neighbor's margin.
    for line_index, polygon in indexed_polygons:
        cv2.polylines(grid, [polygon], True, (line_index,), NORMALIZED_LETTER_HEIGHT // cell_size)
    for line_index, polygon in indexed_polygons:
        cv2.fillPoly(grid, [polygon], (line_index,))

    centers = (boxes[:, :2] + boxes[:, 2:]) // 2
    columns, rows = ((centers - tile.box[:2]) // cell_size).T
    is_in_grid = (columns >= 0) & (rows >= 0) & (columns < column_count) & (rows < row_count)
    line_indices = np.full(len(boxes), NO_LINE)
    line_indices[is_in_grid] = grid[rows[is_in_grid], columns[is_in_grid]]
    return line_indices


def _replace_line_words(line: Line, words: list[Word]) -> Line:
    """Return `line` with `words` in logical order, and with their length-weighted mean confidence."""
    words = sorted(words, key=lambda word: word.box.left + word.box.right)
    if any(has_right_to_left(word.text) for word in words):
        words = [words[index] for index in compute_logical_word_order([word.text for word in words])]
    confidence = np.average([word.confidence for word in words], weights=[len(word.text) for word in words])
    text = " ".join(word.text for word in words)
    return replace(line, text=text, words=tuple(words), confidence=round(float(confidence), 3))
