"""Split a page into the fewest tiles that fit an engine's limits. No split goes through a line.

Engine plug-ins import `Limits` from this module.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from broadsheet.geometry import Array, Box
from broadsheet.imaging.normalized_page import NORMALIZED_LETTER_HEIGHT, NormalizedPage
from broadsheet.model import Line, Region

TILE_PADDING_LETTER_HEIGHTS = 1
GLYPH_MARGIN_LETTER_HEIGHTS = 0.3
"""How far a line's glyphs may extend beyond its polygon."""
GUTTER_MARGIN_LETTER_HEIGHTS = 1.5
"""How far from a line's polygon the separator beside its column may lie."""
CHARACTER_WIDTH_LINE_HEIGHTS = 0.5
# The unit of these two costs is one request, so they mostly break ties between splits.
SPLIT_OVERLAP_COST = 0.5
SPLIT_IMBALANCE_COST = 0.4
WHITE = 255
BLACK = 0


@dataclass(frozen=True)
class Limits:
    """The maximum content of one request.

    `width`, `height` and `pixels` (their product) limit the image in pixels, and `image_bytes` its JPEG encoding.
    `text_bytes` limits the estimated UTF-8 length of its text. Lowercase letters are sent as many pixels tall as they
    are on the scan, clamped to `letter_height_range`.
    """

    width: int = 10_000
    height: int = 10_000
    pixels: int = 75_000_000
    image_bytes: int = 5_000_000
    text_bytes: int = 10**9
    letter_height_range: tuple[int, int] = (15, 20)


class LocalResult:
    """A page as the local recognizer read it, with all its lines in one list, prepared for an engine's `limits`.

    `region_indices`, `text_sizes` (estimated bytes) and `languages` have one entry for each of the n `lines`. `boxes`
    has shape (n, 4), in normalized coordinates. `image` is the page at `scale` pixels per normalized unit.
    """

    def __init__(self, normalized_page: NormalizedPage, regions: Sequence[Region], limits: Limits) -> None:
        self.limits = limits
        self.lines = [line for region in regions for line in region.lines]
        self.region_indices = np.repeat(np.arange(len(regions)), [len(region.lines) for region in regions])
        self.boxes = np.array([Box.from_points(line.polygon) for line in self.lines], int).reshape(-1, 4)
        text_sizes = [max(len(line.text.encode()), estimate_character_count(line)) for line in self.lines]
        self.text_sizes = np.array(text_sizes, int)
        self.languages = [region.language for region in regions for _ in region.lines]
        scan_letter_height = NORMALIZED_LETTER_HEIGHT * normalized_page.pixels_per_unit
        letter_height = float(np.clip(scan_letter_height, *limits.letter_height_range))
        self.image = normalized_page.get_view(letter_height)
        self.scale = letter_height / NORMALIZED_LETTER_HEIGHT

    def split_by_region(self) -> list[Tile]:
        """Return one tile for each region that has lines, regardless of the limits."""
        full_page = Tile(self, np.arange(len(self.lines)))
        return [Tile(self, line_indices) for line_indices in full_page.group_lines_by_region()]

    def split_to_fit(self) -> list[Tile]:
        """Bisect the page until every tile fits into one request or has a single line."""
        if not self.lines:
            return []
        tiles = []
        stack = [Tile(self, np.arange(len(self.lines)))]
        while stack:
            tile = stack.pop()
            text_size = self.text_sizes[tile.line_indices].sum()
            if len(tile.line_indices) == 1 or self.count_requests(np.array([tile.box]), text_size)[0] == 1:
                tiles.append(tile)
            else:
                stack.extend(reversed(tile.bisect_lines()))
        return tiles

    def count_requests(self, boxes: Array, text_sizes: Array) -> Array:
        """Return a lower bound on the number of requests for each box, at the minimum letter height.

        `boxes` has shape (n, 4), in normalized coordinates, and `text_sizes` has shape (n,), in bytes.
        """
        limits = self.limits
        min_letter_height, _ = limits.letter_height_range
        widths, heights = (boxes[:, 2:] - boxes[:, :2]).T * min_letter_height / NORMALIZED_LETTER_HEIGHT
        counts_by_dimensions = np.ceil(widths / limits.width) * np.ceil(heights / limits.height)
        counts_by_capacity = np.ceil(np.maximum(widths * heights / limits.pixels, text_sizes / limits.text_bytes))
        return np.maximum(counts_by_dimensions, counts_by_capacity)


class _Split(NamedTuple):
    """A partition of line groups. `sides` holds two arrays of group indices."""

    cost: float
    sides: list[Array]


@dataclass(frozen=True, eq=False)
class Tile:
    """The subset of a page's lines that one request covers. `line_indices` index `local_result.lines`, ascending."""

    local_result: LocalResult
    line_indices: Array

    @property
    def lines(self) -> list[Line]:
        return [self.local_result.lines[index] for index in self.line_indices]

    @cached_property
    def box(self) -> Box:
        """The padded bounding box of the lines, in normalized coordinates."""
        boxes = self.local_result.boxes[self.line_indices]
        padding = TILE_PADDING_LETTER_HEIGHTS * NORMALIZED_LETTER_HEIGHT
        left, top = (boxes[:, :2].min(axis=0) - padding).tolist()
        right, bottom = (boxes[:, 2:].max(axis=0) + padding).tolist()
        return Box(left, top, right, bottom)

    @cached_property
    def scale(self) -> float:
        """The pixels of the tile's image per normalized unit."""
        limits = self.local_result.limits
        return min(
            self.local_result.scale,
            limits.width / self.box.width,
            limits.height / self.box.height,
            (limits.pixels / self.box.width / self.box.height) ** 0.5,
        )

    def group_lines_by_region(self) -> list[Array]:
        """Return `line_indices` split into one array for each region."""
        if not len(self.line_indices):
            return []
        region_indices = self.local_result.region_indices[self.line_indices]
        return np.split(self.line_indices, np.flatnonzero(np.diff(region_indices)) + 1)

    def render_image(self, margin_letter_heights: float = GUTTER_MARGIN_LETTER_HEIGHTS) -> Array:
        """Return the grayscale image of `box`, which is white except within a margin around the tile's lines."""
        page_scale = self.local_result.scale
        origin = np.rint(np.array(self.box[:2]) * page_scale)
        size = (np.array([self.box.width, self.box.height]) * page_scale).astype(int).clip(1)
        translation = np.array([[1, 0, -origin[0]], [0, 1, -origin[1]]])
        image = cv2.warpAffine(
            self.local_result.image, translation, size.tolist(), flags=cv2.INTER_NEAREST, borderValue=(WHITE,)
        )

        boxes = self.local_result.boxes
        intersects_tile = ((boxes[:, 2:] > self.box[:2]) & (boxes[:, :2] < self.box[2:])).all(axis=1)
        excluded_indices = np.setdiff1d(np.flatnonzero(intersects_tile), self.line_indices)
        # The margin must not reveal the lines of other tiles, and hiding those must not clip this tile's glyphs.
        mask = np.full_like(image, WHITE)
        self._draw_lines(mask, origin, self.line_indices, margin_letter_heights, BLACK)
        self._draw_lines(mask, origin, excluded_indices, GLYPH_MARGIN_LETTER_HEIGHTS, WHITE)
        self._draw_lines(mask, origin, self.line_indices, GLYPH_MARGIN_LETTER_HEIGHTS, BLACK)
        image = np.maximum(image, mask)

        if self.scale < page_scale:
            reduced_size = (size * self.scale / page_scale).astype(int).clip(1)
            return cv2.resize(image, reduced_size.tolist(), interpolation=cv2.INTER_AREA)
        return image

    def convert_to_normalized(self, boxes: Array) -> Array:
        """Convert `boxes`, shape (n, 4), from pixels of the tile's image to normalized coordinates."""
        return np.rint(boxes / self.scale + np.tile(self.box[:2], 2)).astype(int)

    def bisect_lines(self) -> list[Tile]:
        """Return the two tiles that need the fewest requests, preferring a small overlap and equal amounts of text.

        Regions are kept intact unless there is only one.
        """
        groups = self.group_lines_by_region()
        if len(groups) <= 1:
            groups = list(self.line_indices[:, None])
        boxes = np.array([Tile(self.local_result, group).box for group in groups])
        text_sizes = np.array([self.local_result.text_sizes[group].sum() for group in groups])
        splits = [self._find_best_split(boxes, text_sizes, axis) for axis in (0, 1)]
        tiles = []
        for side in min(splits, key=lambda split: split.cost).sides:
            line_indices = np.concatenate([groups[index] for index in side])
            tiles.append(Tile(self.local_result, np.sort(line_indices)))
        return tiles

    def _find_best_split(self, boxes: Array, text_sizes: Array, axis: int) -> _Split:
        """Evaluate every split of `boxes`, shape (n, 4), sorted by their centers along `axis` (0 is x, 1 is y)."""
        order = np.argsort(boxes[:, axis::2].sum(axis=1), kind="stable")
        boxes_before = _accumulate_bounding_boxes(boxes[order])[:-1]
        boxes_after = _accumulate_bounding_boxes(boxes[order[::-1]])[-2::-1]
        sizes_before = np.cumsum(text_sizes[order])[:-1]
        sizes_after = text_sizes.sum() - sizes_before
        requests_before = self.local_result.count_requests(boxes_before, sizes_before)
        requests_after = self.local_result.count_requests(boxes_after, sizes_after)
        tile_extent = self.box[axis + 2] - self.box[axis]
        overlaps = (boxes_before[:, axis + 2] - boxes_after[:, axis]).clip(0) / tile_extent
        imbalances = abs(sizes_before / max(1, text_sizes.sum()) - 0.5)
        costs = requests_before + requests_after + SPLIT_OVERLAP_COST * overlaps + SPLIT_IMBALANCE_COST * imbalances
        return _Split(costs.min(), np.split(order, [costs.argmin() + 1]))

    def _draw_lines(
        self, mask: Array, origin: Array, line_indices: Array, margin_letter_heights: float, color: int
    ) -> None:
        """Fill the lines' polygons, dilated by the margin, on a `mask` whose top left is `origin` in the page image."""
        page_scale = self.local_result.scale
        thickness = max(1, round(2 * margin_letter_heights * NORMALIZED_LETTER_HEIGHT * page_scale))
        for index in line_indices:
            polygon = np.rint(np.array(self.local_result.lines[index].polygon) * page_scale - origin).astype(np.int32)
            cv2.fillPoly(mask, [polygon], (color,))
            cv2.polylines(mask, [polygon], True, (color,), thickness)


def estimate_character_count(line: Line) -> int:
    """Estimate from its bounding box how many characters `line` holds."""
    box = Box.from_points(line.polygon)
    character_width = max(NORMALIZED_LETTER_HEIGHT, CHARACTER_WIDTH_LINE_HEIGHTS * box.height)
    return max(1, round(box.width / character_width))


def _accumulate_bounding_boxes(boxes: Array) -> Array:
    """Return an array of shape (n, 4) whose row i is the bounding box of `boxes[: i + 1]`."""
    return np.hstack([np.minimum.accumulate(boxes[:, :2]), np.maximum.accumulate(boxes[:, 2:])])
