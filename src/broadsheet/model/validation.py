"""Validate a page from a stored file, which may have been edited or corrupted."""

from itertools import chain

from broadsheet.limits import MAX_COORDINATE
from broadsheet.model.page import Page, Zone
from broadsheet.model.region import Line, Region

MAX_STORED_COORDINATE = 3 * MAX_COORDINATE
"""An edge imported from ALTO is a position plus a size, each of which may reach `MAX_COORDINATE`."""


def validate_page(page: Page) -> None:
    """Raise ValueError if `page` violates an invariant that the writers rely on."""
    region_ids = [region.id for region in page.regions]
    if sorted(region_id for part in page.parts for region_id in part.regions) != sorted(region_ids):
        raise ValueError("its parts do not list each region once")
    if len(set(region_ids)) < len(region_ids):
        raise ValueError("two of its regions have the same id")
    source = page.source
    if not source.name or "\0" in source.path + source.name + source.issue:
        raise ValueError("its source has an empty name or contains a NUL character")
    if min(source.frame, source.number) < 0:
        raise ValueError(f"its source has a negative frame ({source.frame}) or number ({source.number})")
    if min(page.size) <= 0 and not page.is_unreadable:
        raise ValueError(f"its page size {page.size} is not positive")
    _validate_numbers(page)


def _validate_numbers(page: Page) -> None:
    lines = [line for region in page.regions for line in region.lines]
    words = [word for line in lines for word in line.words]
    areas: list[Region | Line | Zone] = [*page.regions, *lines, *page.zones]
    polygons = [area.polygon for area in areas]
    if not all(polygons):
        raise ValueError("one of its polygons has no points")

    points = chain(*polygons, *(line.baseline for line in lines), *((rule.start, rule.end) for rule in page.rules))
    boxes = chain((word.box for word in words), (problem.box or () for problem in page.problems))
    integers = chain(
        page.size, (page.source.frame, page.source.number), chain.from_iterable(points), chain.from_iterable(boxes)
    )
    if max(map(abs, integers)) > MAX_STORED_COORDINATE:
        raise ValueError(f"it has a coordinate beyond {MAX_COORDINATE:,}")

    floats = chain(
        [page.orientation],
        page.to_normalized or (),
        (area.confidence for area in areas),
        (word.confidence for word in words),
        chain.from_iterable((*part.joins, part.opening) for part in page.parts),
    )
    if not all(-MAX_COORDINATE <= value <= MAX_COORDINATE for value in floats):
        raise ValueError("its orientation, to_normalized or one of its confidences is out of range")
