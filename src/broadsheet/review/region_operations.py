"""Add, reshape and remove the regions of a page without duplicating text or losing it silently."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from broadsheet.geometry import Box, Polygon, make_rotation_matrix, transform_points
from broadsheet.model import Issue, Kind, Line, Page, Problem, Region

MIN_CONTAINED_WIDTH_FRACTION = 0.9
MIN_CONTAINED_AREA_FRACTION = 0.5
"""People draw loosely above and below a line, but cut off its end only on purpose, so the width counts for more."""
MIN_COVERED_FRACTION = 0.5
"""A box is a duplicate of a line that covers this fraction of its area."""
MIN_RETAINED_FRACTION = 0.75
"""A removed line is not lost if another line covers this fraction of its area."""
MIN_COLUMN_OVERLAP_FRACTION = 0.5
"""Two regions are in one column if they overlap horizontally by this fraction of the narrower one."""


def replace_region(page: Page, region: Region) -> Page:
    """Return `page` with `region` in place of the one that has its id."""
    return replace(page, regions=tuple(region if other.id == region.id else other for other in page.regions))


def remove_region(page: Page, region_id: str) -> Page:
    regions = tuple(region for region in page.regions if region.id != region_id)
    parts = [[other_id for other_id in part.regions if other_id != region_id] for part in page.parts]
    return replace(page, regions=regions).with_parts(parts)


def create_region_id(page: Page, issue: Issue) -> str:
    """Return an id such as r2_8 that is unique in `issue`. Imported pages may have ids of any form."""
    prefix = f"r{page.source.number}_"
    region_ids = (region.id for issue_page in issue.pages for region in issue_page.regions)
    matches = (re.fullmatch(prefix + r"(\d+)", region_id) for region_id in region_ids)
    last_number = max((int(match[1]) for match in matches if match), default=0)
    return f"{prefix}{last_number + 1}"


def count_excluded_lines(page: Page, region: Region, box: Box) -> int:
    """Return how many lines lie inside the current box of `region` but not inside `box`."""
    return sum(_is_inside(page, line, region.box) and not _is_inside(page, line, box) for line in region.lines)


def reshape_region(
    page: Page, region: Region, box: Box, recognized: Region | None, *, take_other_lines: bool = True
) -> Page:
    """Return `page` with `box` as the outline of `region`, which is added if it is new.

    Existing lines inside `box` keep their text, which may be corrected. With `take_other_lines`, those of other
    regions (the donors) move into `region`. The `recognized` lines fill the remaining space. If `recognized` is None
    because there is no scan, `region` keeps all its lines, since they could not be recovered.
    """
    inside = {other.id: [line for line in other.lines if _is_inside(page, line, box)] for other in page.regions}
    donors = []
    if take_other_lines:
        donors = [other for other in page.ordered_regions if other.id != region.id and inside[other.id]]
    lines = list(inside.get(region.id, ()) if recognized else region.lines)
    lines += [line for donor in donors for line in inside[donor.id]]
    language = region.language
    if recognized:
        existing_lines = [line for region_lines in inside.values() for line in region_lines]
        lines += [line for line in recognized.lines if not _is_covered(_get_line_box(line), existing_lines)]
        language = language or recognized.language
    elif donors:
        language = language or donors[0].language

    reshaped = replace(region, polygon=box.corners, lines=_sort_lines(page, lines), language=language)
    is_new = region.id not in inside
    page = _insert_region(page, reshaped, donors) if is_new else replace_region(page, reshaped)
    for donor in donors:
        remaining = tuple(line for line in donor.lines if line not in inside[donor.id])
        page = replace_region(page, donor.replace_lines(remaining)) if remaining else remove_region(page, donor.id)
    return _update_unread_problems(page, region.lines, lines) if recognized else page


def _update_unread_problems(page: Page, old_lines: Sequence[Line], new_lines: Sequence[Line]) -> Page:
    """Report the `old_lines` that no region holds any more as unread, and drop the reports that `new_lines` cover."""
    problems = [
        problem
        for problem in page.problems
        if not (problem.kind == "unread" and problem.box and _is_covered(problem.box, new_lines))
    ]
    page_lines = [line for region in page.regions for line in region.lines]
    for box in map(_get_line_box, old_lines):
        if not _is_covered(box, page_lines, MIN_RETAINED_FRACTION):
            problems.append(Problem("unread", "a resized region left this line out", box))
    return replace(page, problems=tuple(problems))


def _insert_region(page: Page, region: Region, donors: Sequence[Region]) -> Page:
    """Add `region` next to its first donor, or else after the region above it, or else as the first article.

    It takes the kind of its first donor, and is a picture if it has no lines.
    """
    if donors:
        region = replace(region, kind=donors[0].kind)
    elif not region.lines:
        region = replace(region, kind=Kind.PICTURE)
    parts = [list(part.regions) for part in page.parts]
    if neighbor := donors[0] if donors else _find_region_above(page, region):
        part = next(part for part in parts if neighbor.id in part)
        takes_first_line = donors and _is_inside(page, neighbor.lines[0], region.box)
        neighbor_index = part.index(neighbor.id)
        part.insert(neighbor_index if takes_first_line else neighbor_index + 1, region.id)
    else:
        parts.insert(0, [region.id])
    return replace(page, regions=(*page.regions, region)).with_parts(parts)


def _find_region_above(page: Page, region: Region) -> Region | None:
    """Return the nearest region that starts above `region` in the same column."""
    box = _compute_upright_box(page, region.polygon)
    candidates = []
    for other in page.regions:
        other_box = _compute_upright_box(page, other.polygon)
        min_overlap = MIN_COLUMN_OVERLAP_FRACTION * min(other_box.width, box.width)
        if other_box.top < box.top and _compute_horizontal_overlap(other_box, box) >= min_overlap:
            candidates.append((box.top - other_box.bottom, other))
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _sort_lines(page: Page, lines: Sequence[Line]) -> tuple[Line, ...]:
    """Group `lines` into rows from top to bottom, and sort each row in the page's reading direction."""
    boxed_lines = [(_compute_upright_box(page, line.polygon), line) for line in lines]
    boxed_lines.sort(key=lambda pair: pair[0].top + pair[0].bottom)
    rows: list[list[tuple[Box, Line]]] = []
    row_bottom = -np.inf
    for box, line in boxed_lines:
        if (box.top + box.bottom) / 2 > row_bottom - box.height / 4:
            rows.append([])
            row_bottom = box.bottom
        rows[-1].append((box, line))
    for row in rows:
        row.sort(key=lambda pair: pair[0].left, reverse=page.direction == "rtl")
    return tuple(line for row in rows for _, line in row)


def _is_inside(page: Page, line: Line, box: Box) -> bool:
    line_box = _get_line_box(line)
    if box.compute_intersection_area(line_box) < MIN_CONTAINED_AREA_FRACTION * line_box.area:
        return False
    upright_line = _compute_upright_box(page, line.polygon)
    overlap = _compute_horizontal_overlap(_compute_upright_box(page, box.corners), upright_line)
    return overlap >= MIN_CONTAINED_WIDTH_FRACTION * upright_line.width


def _is_covered(box: Box, lines: Sequence[Line], min_fraction: float = MIN_COVERED_FRACTION) -> bool:
    """Return whether a single one of `lines` covers `min_fraction` of the area of `box`."""
    return any(box.compute_intersection_area(_get_line_box(line)) >= min_fraction * box.area for line in lines)


def _compute_horizontal_overlap(first: Box, second: Box) -> int:
    return min(first.right, second.right) - max(first.left, second.left)


def _compute_upright_box(page: Page, polygon: Polygon) -> Box:
    """Return the bounding box of `polygon` after the rotation that makes the page upright and level."""
    points = transform_points(make_rotation_matrix(page.orientation), polygon)
    return Box(*np.rint([*points.min(axis=0), *points.max(axis=0)]).astype(int).tolist())


def _get_line_box(line: Line) -> Box:
    return Box.from_points(line.polygon)
