"""Map a page to normalized coordinates: the upright, level frame in which it is both ordered and linked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from broadsheet.geometry import (
    Array,
    Box,
    Polygon,
    make_rotation_matrix,
    make_scale_matrix,
    make_translation_matrix,
    round_to_polygon,
    to_affine_matrix,
    transform_points,
)
from broadsheet.imaging.normalized_page import NORMALIZED_LETTER_HEIGHT
from broadsheet.model import Line, Page, Rule, Zone
from broadsheet.protocols import Layout
from broadsheet.reading_order.continuity.region_arrays import estimate_column_width

COLUMN_WIDTH_LETTER_HEIGHTS = 42
"""The typical width of a column, in heights of a lowercase letter. It gives the scale of a page that has no lines."""
MAX_COLUMNS_PER_PAGE = 100


def get_normalizing_matrix(page: Page) -> Array:
    """Return the 3x3 map from the page's coordinates to normalized ones.

    It is the map in which the page was ordered. For a page that was never ordered, such as an imported one, it is
    estimated from the orientation and the width of the paragraphs.
    """
    if page.to_normalized:
        return to_affine_matrix(page.to_normalized)
    rotation = make_rotation_matrix(page.orientation)
    if not page.regions:
        return rotation
    corners = transform_points(rotation, [region.box.corners for region in page.regions])
    boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)])
    column_width = estimate_column_width(page.regions, boxes, MAX_COLUMNS_PER_PAGE)
    scale = COLUMN_WIDTH_LETTER_HEIGHTS * NORMALIZED_LETTER_HEIGHT / column_width
    return make_scale_matrix(scale, scale) @ make_translation_matrix(*-corners.min(axis=(0, 1))) @ rotation


def normalize_layout(page: Page) -> Layout:
    """Return the page's regions, separators and zones in normalized coordinates, without words and baselines."""
    if not page.regions:
        return Layout()
    polygons = []
    for region in page.regions:
        polygons.append(region.polygon)
        polygons.extend(line.polygon for line in region.lines)
    polygons.extend((rule.start, rule.end) for rule in page.rules)
    polygons.extend(zone.polygon for zone in page.zones)
    normalized_polygons = _normalize_polygons(page, polygons)

    regions = []
    for region in page.regions:
        polygon = next(normalized_polygons)
        lines = tuple(Line(next(normalized_polygons), (), line.text) for line in region.lines)
        regions.append(replace(region, polygon=polygon, lines=lines))
    rules = tuple(Rule(*next(normalized_polygons)) for _ in page.rules)
    zones = tuple(Zone(next(normalized_polygons), zone.confidence) for zone in page.zones)
    return Layout(tuple(regions), rules, zones)


def compute_normalized_boxes(page: Page) -> dict[str, Box]:
    """Return the bounding box of each region in normalized coordinates, by region id."""
    polygons = _normalize_polygons(page, [region.polygon for region in page.regions])
    return {region.id: Box.from_points(polygon) for region, polygon in zip(page.regions, polygons, strict=True)}


def _normalize_polygons(page: Page, polygons: Sequence[Polygon]) -> Iterator[Polygon]:
    # One matrix product for all points is far faster than one per polygon.
    points = np.fromiter(chain.from_iterable(chain(*polygons)), float).reshape(-1, 2)
    normalized_points = iter(round_to_polygon(transform_points(get_normalizing_matrix(page), points)))
    return (tuple(islice(normalized_points, len(polygon))) for polygon in polygons)
