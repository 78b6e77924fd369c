"""Draw semantic masks, which are the generator's input, and pair them with real scans.

A pixel of a mask is SEPARATOR_VALUE on a separator. Elsewhere it is the index in CELL_KINDS of its region's kind, plus
TEXT_LINE_OFFSET if it is in a text line.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from broadsheet.geometry import (
    Array,
    Polygon,
    make_rotation_matrix,
    make_scale_matrix,
    make_translation_matrix,
    round_to_quarter_turns,
)
from broadsheet.imaging.line_crop import measure_line_extent
from broadsheet.imaging.normalized_page import NormalizedPage
from broadsheet.layout.network.channels import CELL_KINDS, LINE_MASK_TOP_ASCENTS, VIEW_LETTER_HEIGHT
from broadsheet.model import Kind, Line, Page
from broadsheet.model.transform import PageTransform
from broadsheet.pipeline.scan_features import load_normalized_page
from broadsheet.train.bundled_detector import get_bundled_layout_detector
from broadsheet.train.labels import LabeledPage
from broadsheet.train.layout.dataset import NORMALIZED_TO_VIEW

TEXT_LINE_OFFSET = len(CELL_KINDS)
SEPARATOR_VALUE = 2 * len(CELL_KINDS)
MASK_VALUE_COUNT = SEPARATOR_VALUE + 1
SEPARATOR_THICKNESS_PIXELS = 2
GENERATOR_SIZE_MULTIPLE = 16
"""The height and width of the generator's input must be multiples of this."""


@dataclass(frozen=True)
class MaskImagePair:
    """A page's labels, semantic mask and upright grayscale image, scaled so that letters are VIEW_LETTER_HEIGHT tall.

    `mask` and `image` are uint8 arrays of shape (height, width). `title` is the name of the newspaper.
    """

    title: str
    page: Page
    mask: Array
    image: Array


def draw_semantic_mask(page: Page) -> Array:
    mask, line_offsets = np.zeros((2, *page.size[::-1]), np.uint8)
    for region in sorted(page.regions, key=lambda region: -region.box.area):
        _fill_polygon(mask, region.polygon, CELL_KINDS.index(region.kind))
        for line in region.lines:
            _fill_polygon(line_offsets, _compute_x_height_band(line), TEXT_LINE_OFFSET)
    mask += line_offsets
    for rule in page.rules:
        cv2.line(mask, rule.start, rule.end, (SEPARATOR_VALUE,), SEPARATOR_THICKNESS_PIXELS)
    return mask


def build_mask_image_pair(labeled_page: LabeledPage) -> MaskImagePair | None:
    """Return the training pair of a page, or None if its scan has no letters.

    Labels rarely include lines or every separator, so those come from the bundled layout model.
    """
    page = labeled_page.page
    normalized_page = load_normalized_page(page)
    if not normalized_page:
        return None
    normalized_page = _restore_skew(normalized_page)
    image = normalized_page.get_view(VIEW_LETTER_HEIGHT)
    size = image.shape[1], image.shape[0]
    normalized_to_view = make_scale_matrix(NORMALIZED_TO_VIEW, NORMALIZED_TO_VIEW)

    layout = get_bundled_layout_detector()(normalized_page, page.direction)
    detected_page = Page(page.source, size, regions=layout.regions, rules=layout.rules)
    detected_mask = draw_semantic_mask(
        PageTransform.from_matrix(normalized_to_view, size).transform_page(detected_page)
    )

    scan_to_view = PageTransform.from_matrix(normalized_to_view @ np.linalg.inv(normalized_page.to_scan), size)
    labels = scan_to_view.transform_page(replace(page, orientation=0))
    regions_without_lines = tuple(replace(region, lines=()) for region in labels.regions)
    labeled_kinds = draw_semantic_mask(replace(labels, regions=regions_without_lines, rules=()))

    is_separator_or_picture = (detected_mask == SEPARATOR_VALUE) | (detected_mask == CELL_KINDS.index(Kind.PICTURE))
    line_offsets = detected_mask // TEXT_LINE_OFFSET * TEXT_LINE_OFFSET
    mask = np.where((labeled_kinds > 0) & ~is_separator_or_picture, line_offsets + labeled_kinds, detected_mask)
    return MaskImagePair(labeled_page.title, labels, mask, image)


def _restore_skew(normalized_page: NormalizedPage) -> NormalizedPage:
    """Undo deskewing, which would rotate and enlarge the axis-aligned boxes that annotators draw on the scan."""
    center = np.divide(normalized_page.size, 2)
    skew_degrees = normalized_page.orientation - 90 * round_to_quarter_turns(normalized_page.orientation)
    to_pixels = (
        normalized_page.to_pixels
        @ make_translation_matrix(*center)
        @ make_rotation_matrix(skew_degrees)
        @ make_translation_matrix(*-center)
    )
    return replace(normalized_page, to_pixels=to_pixels)


def _compute_x_height_band(line: Line) -> Polygon:
    """Return the band of the lowercase letters. Full-height lines would touch, and merge in the mask."""
    ascent, _ = measure_line_extent(line)
    band_height = round(LINE_MASK_TOP_ASCENTS * ascent) - 1
    return *line.baseline, *((x, y - band_height) for x, y in reversed(line.baseline))


def _fill_polygon(mask: Array, polygon: Polygon, value: int) -> None:
    cv2.fillPoly(mask, [np.array(polygon, np.int32)], (value,))
