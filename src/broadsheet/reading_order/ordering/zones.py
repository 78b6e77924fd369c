"""The order `zones`: semantic zones are read from top to bottom, and each is sorted topologically."""

import numpy as np

from broadsheet.model import Direction, Part
from broadsheet.protocols import Layout
from broadsheet.reading_order.continuity.region_arrays import RegionArrays
from broadsheet.reading_order.items.article_split import split_at_titles
from broadsheet.reading_order.ordering.spatial_grid import Grid
from broadsheet.reading_order.ordering.topological import sort_subset

ROW_HEIGHT_COLUMNS = 0.5
"""Zones whose tops round to the same multiple of this are read from left to right."""


def order_by_zones(layout: Layout, direction: Direction) -> tuple[Part, ...]:
    region_arrays = RegionArrays.from_layout(layout, direction)
    groups = group_regions_by_zone(region_arrays)
    return tuple(part for group in groups for part in split_at_titles(region_arrays.get_regions(group)))


def group_regions_by_zone(region_arrays: RegionArrays) -> list[list[int]]:
    """Return the sorted region indices of each zone, the highest zone first. The regions in no zone form one group."""
    if not region_arrays.regions:
        return []
    boxes = region_arrays.boxes
    grid = Grid(boxes)
    center_x, center_y = (boxes[:, :2] + boxes[:, 2:]).T / 2
    zone_indices = grid.sample_raster(grid.rasterize_polygons(region_arrays.zones), center_x, center_y)
    groups = [sort_subset(boxes, np.flatnonzero(zone_indices == zone_index)) for zone_index in np.unique(zone_indices)]
    return sorted(groups, key=lambda group: (round(boxes[group, 1].min() / ROW_HEIGHT_COLUMNS), boxes[group, 0].min()))
