"""The protocol of page readers, and the tile retry, image encoding and validation that they share."""

import logging
from collections.abc import Callable
from typing import NamedTuple, Protocol

import cv2

from broadsheet.engines.tiles import Limits, LocalResult, Tile
from broadsheet.geometry import Array
from broadsheet.model import Line
from broadsheet.outside.client import RemoteClient
from broadsheet.outside.faults import FallbackReason, NoAnswerError

logger = logging.getLogger(__name__)

JPEG_QUALITIES = (90, 75, 55)
SPLIT_RETRY_REASONS = frozenset({FallbackReason.TRUNCATED, FallbackReason.LOOPING})
"""The failures that a smaller tile may avoid."""
MAX_SPLIT_RETRIES = 2
MIN_TEXT_COVERAGE = 0.5
"""The fraction of a tile's locally recognized characters whose lines a response must cover."""

type LineResults = dict[int, Line]
"""Replacement lines by their index in `LocalResult.lines`, in the order in which the reader returned them."""


class TileResult(NamedTuple):
    """The lines that a reader returned for a tile. If it failed, `error` is set and `line_results` is empty."""

    tile: Tile
    line_results: LineResults
    error: NoAnswerError | None = None


class PageReader(Protocol):
    """Reads a page with an external engine or model. `provenance` identifies it in the page's settings."""

    limits: Limits
    remote_client: RemoteClient
    provenance: str

    def read_page(self, local_result: LocalResult) -> list[TileResult]:
        """Return results for tiles that together cover every line of the page."""


class ImageTooLargeError(NoAnswerError):
    """A tile's image exceeds `Limits.image_bytes`. This is detected before any request is sent."""


def read_tiles(
    local_result: LocalResult, remote_client: RemoteClient, read_tile: Callable[[Tile], LineResults]
) -> list[TileResult]:
    """Split the page to fit the limits, and apply `read_tile` to the tiles concurrently.

    A tile is bisected and read again if its image is too large, or if its response is truncated or loops.
    """

    def read_or_bisect(tile: Tile, remaining_retries: int = MAX_SPLIT_RETRIES) -> list[TileResult]:
        try:
            return [TileResult(tile, read_tile(tile))]
        except NoAnswerError as error:
            is_unsent = isinstance(error, ImageTooLargeError)
            can_retry = is_unsent or (remaining_retries > 0 and error.reason in SPLIT_RETRY_REASONS)
            if len(tile.line_indices) == 1 or not can_retry:
                return [TileResult(tile, {}, error)]
            logger.debug("Bisecting a tile of %d lines (%s)", len(tile.line_indices), error.reason)
        if not is_unsent:
            remaining_retries -= 1
        return [result for half in tile.bisect_lines() for result in read_or_bisect(half, remaining_retries)]

    results_by_tile = remote_client.map_concurrently(read_or_bisect, local_result.split_to_fit())
    return [result for results in results_by_tile for result in results]


def encode_jpeg(image: Array, max_bytes: int) -> bytes:
    """Return `image` at the highest quality that fits, because a lower quality costs less than a second request."""
    for quality in JPEG_QUALITIES:
        _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1])
        if len(jpeg) <= max_bytes:
            return jpeg.tobytes()
    raise ImageTooLargeError(FallbackReason.REJECTED, f"the image of one line exceeds the limit of {max_bytes:,} bytes")


def validate_coverage(tile: Tile, line_results: LineResults) -> None:
    """Raise `NoAnswerError` if `line_results` cover too little of the tile's locally recognized text."""
    lines = tile.local_result.lines
    covered_length = sum(len(lines[index].text) for index in line_results)
    total_length = sum(len(line.text) for line in tile.lines)
    if covered_length < MIN_TEXT_COVERAGE * total_length:
        raise NoAnswerError(FallbackReason.TEXT_MISMATCH if line_results else FallbackReason.EMPTY)
