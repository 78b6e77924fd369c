"""Transform the content of a page from one coordinate frame to another."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from broadsheet.geometry import (
    AffineCoefficients,
    Array,
    Box,
    Polygon,
    to_affine_coefficients,
    to_affine_matrix,
    transform_points,
)
from broadsheet.model.page import Page, Problem, Rule
from broadsheet.model.region import Region, Word

BOX_CORNER_INDICES = [[0, 1], [2, 1], [2, 3], [0, 3]]
"""The indices of the four (x, y) corners in a box's (left, top, right, bottom)."""


class PageTransform:
    """A coordinate transform whose results are rounded and clipped to an image of `size` (width, height)."""

    def __init__(
        self, map_points: Callable[[Array], Array], size: tuple[int, int], matrix: Array | None = None
    ) -> None:
        """`map_points` takes and returns shape (..., 2). `matrix` is its 3x3 form, if it is affine."""
        self._map_points = map_points
        self._matrix = matrix
        self._size = size

    @classmethod
    def from_matrix(cls, matrix: Array, size: tuple[int, int]) -> PageTransform:
        return cls(partial(transform_points, matrix), size, matrix)

    def transform_page(self, page: Page) -> Page:
        return replace(
            page,
            size=self._size,
            to_normalized=self._update_normalization(page),
            regions=tuple(map(self.transform_region, page.regions)),
            rules=tuple(Rule(*self._transform_polygon((rule.start, rule.end))) for rule in page.rules),
            zones=tuple(replace(zone, polygon=self._transform_polygon(zone.polygon)) for zone in page.zones),
            problems=tuple(map(self._transform_problem, page.problems)),
        )

    def transform_region(self, region: Region) -> Region:
        # One array operation for all of a region's points is much faster than one per line or word.
        line_shapes = [shape for line in region.lines for shape in (line.polygon, line.baseline)]
        shapes = iter(self._transform_polygons([region.polygon, *line_shapes]))
        word_boxes = iter(self._transform_boxes([word.box for line in region.lines for word in line.words]))
        region_polygon = next(shapes)
        lines = tuple(
            replace(
                line,
                polygon=next(shapes),
                baseline=next(shapes),
                words=tuple(Word(word.text, next(word_boxes), word.confidence) for word in line.words),
            )
            for line in region.lines
        )
        return replace(region, polygon=region_polygon, lines=lines)

    def _update_normalization(self, page: Page) -> AffineCoefficients | None:
        if page.to_normalized is None or self._matrix is None:
            return None
        return to_affine_coefficients(to_affine_matrix(page.to_normalized) @ np.linalg.inv(self._matrix))

    def _transform_problem(self, problem: Problem) -> Problem:
        return replace(problem, box=self._transform_boxes([problem.box])[0]) if problem.box else problem

    def _transform_points(self, points: Array) -> Array:
        return np.rint(self._map_points(points)).astype(int).clip(0, np.array(self._size) - 1)

    def _transform_polygon(self, polygon: Polygon) -> Polygon:
        return self._transform_polygons([polygon])[0]

    def _transform_polygons(self, polygons: Sequence[Polygon]) -> list[Polygon]:
        source_points = np.array([point for polygon in polygons for point in polygon])
        points = ((x, y) for x, y in self._transform_points(source_points).tolist())
        return [tuple(islice(points, len(polygon))) for polygon in polygons]

    def _transform_boxes(self, boxes: Sequence[Box]) -> list[Box]:
        """Return the bounding box of each box's transformed corners."""
        corners = self._transform_points(np.array(boxes).reshape(-1, 4)[:, BOX_CORNER_INDICES])
        return list(map(Box._make, np.hstack([corners.min(axis=1), corners.max(axis=1)]).tolist()))
