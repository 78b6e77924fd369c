"""Draw a page's numbered regions and its reading order over its scan."""

from itertools import pairwise

import cv2
import numpy as np

from broadsheet.geometry import (
    Array,
    Box,
    Polygon,
    make_rotation_matrix,
    make_scale_matrix,
    make_translation_matrix,
    transform_points,
)
from broadsheet.imaging.decode import Scan
from broadsheet.model import Kind, Page

OVERLAY_SUFFIX = ".overlay.png"
MAX_LONG_SIDE_PIXELS = 2400
FILL_OPACITY = 0.15
LABEL_FONT_SCALE = 0.7

# Colors are (blue, green, red). Regions and the path use the Okabe-Ito palette, which is safe for color blindness.
COLORS_BY_KIND = {Kind.PARAGRAPH: (178, 114, 0), Kind.TITLE: (0, 159, 230), Kind.PICTURE: (115, 158, 0)}
DEFAULT_REGION_COLOR = (167, 121, 204)
PATH_COLOR = (0, 94, 213)
PROBLEM_COLOR = (0, 0, 255)
LABEL_TEXT_COLOR = (255, 255, 255)


def draw_overlay(scan: Scan, page: Page) -> bytes:
    """Return the overlay as a PNG, rotated by a multiple of 90 degrees so that the text is upright."""
    image, scan_to_image = _render_background(scan, page.quarter_turns)

    def transform_polygon(polygon: Polygon) -> Array:
        return transform_points(scan_to_image, polygon).astype(np.int32)

    regions = page.ordered_regions
    outlines = [transform_polygon(region.polygon) for region in regions]
    colors = [COLORS_BY_KIND.get(region.kind, DEFAULT_REGION_COLOR) for region in regions]
    filled = image.copy()
    for outline, color in zip(outlines, colors, strict=True):
        cv2.fillPoly(filled, [outline], color)
    image = cv2.addWeighted(image, 1 - FILL_OPACITY, filled, FILL_OPACITY, 0)
    for outline, color in zip(outlines, colors, strict=True):
        cv2.polylines(image, [outline], True, color, 2, cv2.LINE_AA)
    for problem in page.problems:
        if problem.box:
            cv2.polylines(image, [transform_polygon(problem.box.corners)], True, PROBLEM_COLOR, 4, cv2.LINE_AA)

    centers = [outline.mean(axis=0).astype(int).tolist() for outline in outlines]
    for start, end in pairwise(centers):
        cv2.line(image, start, end, PATH_COLOR, 3, cv2.LINE_AA)
    for number, center in enumerate(centers, 1):
        _draw_label(image, str(number), *center)
    return cv2.imencode(".png", image)[1].tobytes()


def _render_background(scan: Scan, quarter_turns: int) -> tuple[Array, Array]:
    """Return the downscaled, rotated scan as a BGR image, and the 3x3 matrix from scan pixels to that image."""
    scale = min(1, MAX_LONG_SIDE_PIXELS / max(scan.size))
    size = [max(1, round(side * scale)) for side in scan.size]
    upright = np.rot90(cv2.resize(scan.pixels, size, interpolation=cv2.INTER_AREA), -quarter_turns)
    image = cv2.cvtColor(np.ascontiguousarray(upright), cv2.COLOR_GRAY2BGR)
    matrix = make_rotation_matrix(90 * quarter_turns) @ make_scale_matrix(scale, scale)
    top_left = transform_points(matrix, Box(0, 0, *scan.size).corners).min(axis=0)
    return image, make_translation_matrix(*-top_left) @ matrix


def _draw_label(image: Array, text: str, center_x: int, center_y: int) -> None:
    font = cv2.FONT_HERSHEY_SIMPLEX
    (width, height), _ = cv2.getTextSize(text, font, LABEL_FONT_SCALE, 2)
    left = center_x - width // 2
    baseline_y = center_y + height // 2
    cv2.rectangle(
        image, (left - 4, baseline_y - height - 3), (left + width + 4, baseline_y + 5), PATH_COLOR, cv2.FILLED
    )
    cv2.putText(image, text, (left, baseline_y), font, LABEL_FONT_SCALE, LABEL_TEXT_COLOR, 2, cv2.LINE_AA)
