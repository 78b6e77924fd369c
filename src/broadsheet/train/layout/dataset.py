"""Convert a labeled page to a training example: the network's input image (the view), and label arrays."""

from dataclasses import dataclass

import numpy as np

from broadsheet.geometry import Array, Polygon
from broadsheet.imaging.line_crop import measure_line_extent
from broadsheet.imaging.normalized_page import NORMALIZED_LETTER_HEIGHT
from broadsheet.layout.network.channels import CELL_KINDS, VIEW_LETTER_HEIGHT
from broadsheet.model import Kind, Line, Region
from broadsheet.model.transform import PageTransform
from broadsheet.pipeline.scan_features import load_normalized_page
from broadsheet.train.labels import LabeledPage
from broadsheet.train.layout.pseudo_lines import add_pseudo_lines

BASELINE_POINT_COUNT = 7
NORMALIZED_TO_VIEW = VIEW_LETTER_HEIGHT / NORMALIZED_LETTER_HEIGHT

LARGE_REGION_KINDS = Kind.PARAGRAPH, Kind.PICTURE, Kind.TABLE, Kind.ADVERTISEMENT
SMALL_REGION_AREA_LETTERS = 40
"""A region with a smaller area, in squared letter heights, is weighted in inverse proportion to its area."""
MAX_SMALL_REGION_WEIGHT_FACTOR = 4

SEPARATOR_SAMPLE_COUNT = 100
SEPARATOR_SEARCH_RADIUS_PIXELS = 3
MAX_SEPARATOR_GRAY_LEVEL = 225
MIN_SEPARATOR_PRINTED_FRACTION = 0.7


@dataclass(frozen=True)
class LayoutExample:
    """A page and its labels. All coordinates and lengths are in pixels of `view`."""

    view: Array
    """The uint8 grayscale page, with shape (height, width)."""
    is_complete: bool
    """Whether everything on the page is labeled."""
    is_synthetic: bool
    baselines: Array
    """Shape (lines, BASELINE_POINT_COUNT, 2)."""
    line_attributes: Array
    """Shape (lines, 3): the ascent, the descent, and 1 for the first line of a region."""
    region_polygons: list[Array]
    """In order of decreasing area."""
    allowed_kinds: Array
    """Shape (1 + regions, len(CELL_KINDS)): the kinds that the labels permit. Row 0 is for the background."""
    region_weights: Array
    """Shape (1 + regions,): the weights in the loss. Element 0 is for the background."""
    unlabeled_areas: list[Array]
    """Polygons that contain text whose lines are not labeled."""
    separators: Array
    """Shape (separators, 2, 2): the start and end points."""
    zone_polygons: list[Array]
    rare_region_centers: Array
    """Shape (n, 2): the centers of the regions other than paragraphs, which are oversampled."""


def build_layout_example(labeled_page: LabeledPage) -> LayoutExample | None:
    """Return the training example of a page, or None if its scan has no letters."""
    normalized_page = load_normalized_page(labeled_page.page)
    if not normalized_page:
        return None
    view = normalized_page.get_view(VIEW_LETTER_HEIGHT)
    to_normalized = PageTransform.from_matrix(np.linalg.inv(normalized_page.to_scan), normalized_page.size)
    page = to_normalized.transform_page(labeled_page.page)
    separators = [_scale_to_view((rule.start, rule.end)) for rule in page.rules]
    unlabeled_areas: list[Polygon] = []
    unlabeled_kinds: set[Kind] = set()
    if not labeled_page.is_complete:
        page, unlabeled_areas = add_pseudo_lines(page, normalized_page)
        unlabeled_kinds = set(Kind) - labeled_page.labeled_kinds
        separators = [separator for separator in separators if _is_printed(separator, view)]

    regions = sorted(page.regions, key=lambda region: -region.box.area)
    baselines = []
    line_attributes = []
    for region in regions:
        for line_index, line in enumerate(region.lines):
            baselines.append(_resample_baseline(line))
            line_attributes.append((*measure_line_extent(line), line_index == 0))
    kinds = [None, *(region.kind for region in regions)]
    rare_regions = [region for region in regions if region.kind != Kind.PARAGRAPH]
    return LayoutExample(
        view=view,
        is_complete=labeled_page.is_complete,
        is_synthetic=labeled_page.is_synthetic,
        baselines=np.array(baselines, np.float32).reshape(-1, BASELINE_POINT_COUNT, 2) * NORMALIZED_TO_VIEW,
        line_attributes=np.array(line_attributes).reshape(-1, 3) * (NORMALIZED_TO_VIEW, NORMALIZED_TO_VIEW, 1),
        region_polygons=[_scale_to_view(region.polygon) for region in regions],
        allowed_kinds=np.array([_compute_allowed_kinds(kind, unlabeled_kinds) for kind in kinds]),
        region_weights=np.array([1, *map(_compute_region_weight, regions)], np.float32),
        unlabeled_areas=[_scale_to_view(polygon) for polygon in unlabeled_areas],
        separators=np.array(separators).reshape(-1, 2, 2),
        zone_polygons=[_scale_to_view(zone.polygon) for zone in page.zones],
        rare_region_centers=np.array([_scale_to_view(region.polygon).mean(axis=0) for region in rare_regions]),
    )


def _compute_allowed_kinds(labeled_kind: Kind | None, unlabeled_kinds: set[Kind]) -> list[bool]:
    """Return whether an area labeled as `labeled_kind` (None for the background) may be each of CELL_KINDS.

    The background may contain an unlabeled picture, and a paragraph may be an unlabeled table or title.
    """
    allowed_kinds = {labeled_kind}
    if labeled_kind is None:
        allowed_kinds |= unlabeled_kinds & {Kind.PICTURE}
    elif labeled_kind == Kind.PARAGRAPH:
        allowed_kinds |= unlabeled_kinds - {Kind.PICTURE}
    return [kind in allowed_kinds for kind in CELL_KINDS]


def _compute_region_weight(region: Region) -> float:
    """Give more weight to small regions, such as page numbers, which would otherwise hardly affect the loss."""
    area_letters = region.box.area / NORMALIZED_LETTER_HEIGHT**2
    min_weight = 1 if region.kind in LARGE_REGION_KINDS else 2
    weight = SMALL_REGION_AREA_LETTERS / max(area_letters, 1)
    return float(np.clip(weight, min_weight, MAX_SMALL_REGION_WEIGHT_FACTOR * min_weight))


def _is_printed(separator: Array, view: Array) -> bool:
    """Return whether `separator` is visible in `view`. Some annotators also draw separators along empty gutters."""
    start, end = separator
    normal = (end - start)[::-1] / max(1, np.linalg.norm(end - start))
    offsets = np.arange(-SEPARATOR_SEARCH_RADIUS_PIXELS, SEPARATOR_SEARCH_RADIUS_PIXELS + 1)[:, None] * normal
    points = np.linspace(start, end, SEPARATOR_SAMPLE_COUNT)[:, None] + offsets
    xs, ys = points.astype(int).clip(0, np.array(view.shape[::-1]) - 1).T
    has_foreground = view[ys, xs].min(axis=0) < MAX_SEPARATOR_GRAY_LEVEL
    return bool(has_foreground.mean() > MIN_SEPARATOR_PRINTED_FRACTION)


def _resample_baseline(line: Line) -> Array:
    xs, ys = np.array(sorted(line.baseline), float).T
    resampled_xs = np.linspace(xs[0], xs[-1], BASELINE_POINT_COUNT)
    return np.stack([resampled_xs, np.interp(resampled_xs, xs, ys)], axis=1)


def _scale_to_view(polygon: Polygon) -> Array:
    return np.array(polygon, np.float32) * NORMALIZED_TO_VIEW
