"""Extract pictures, separators and zones, in normalized coordinates, from the network's per-cell output."""

import cv2
import numpy as np

from broadsheet.geometry import Array, Box, round_to_polygon
from broadsheet.layout.components import Components, IntegralImage, apply_morphology
from broadsheet.layout.network.channels import (
    CELL_SIZE,
    HORIZONTAL_SEPARATOR_CHANNEL,
    VERTICAL_SEPARATOR_CHANNEL,
    VIEW_LETTER_HEIGHT,
    ZONE_CHANNEL,
)
from broadsheet.layout.network.segmenter import VIEW_TO_NORMALIZED, Segmentation
from broadsheet.layout.separators import find_horizontal_endpoints
from broadsheet.model import Kind, Region, Rule, Zone
from broadsheet.utils.arrays import apply_sigmoid

CELL_TO_NORMALIZED = CELL_SIZE * VIEW_TO_NORMALIZED
LETTER_HEIGHT_CELLS = VIEW_LETTER_HEIGHT / CELL_SIZE

MIN_PICTURE_SIDE_CELLS = 5 * LETTER_HEIGHT_CELLS
MIN_TEXTURE_GRADIENT = 20
"""In gray levels between adjacent pixels."""
MIN_PICTURE_TEXTURE_FRACTION = 0.25
TEXT_THRESHOLD = 0.7
MAX_PICTURE_TEXT_FRACTION = 0.04

MIN_SEPARATOR_LENGTH_CELLS = 4 * LETTER_HEIGHT_CELLS
MAX_SEPARATOR_GAP_CELLS = 4 * LETTER_HEIGHT_CELLS

ZONE_THRESHOLD = 0.6
MIN_ZONE_AREA_CELLS = 40 * LETTER_HEIGHT_CELLS**2
ZONE_POLYGON_TOLERANCE_CELLS = 2


def extract_pictures(segmentation: Segmentation, view: Array) -> list[Region]:
    """Return a rectangular region for each picture. `view` is the image that the network segmented."""
    probabilities = segmentation.get_kind_probabilities(Kind.PICTURE)
    components = Components.from_mask(apply_morphology((probabilities > 0.5).view(np.uint8), cv2.MORPH_OPEN, 3, 3))
    # The dark area around a page is also classified as a picture, but it has no texture and its box contains the text.
    pixel_gradients = apply_morphology(view, cv2.MORPH_GRADIENT, 3, 3)
    cell_gradients = cv2.resize(pixel_gradients, probabilities.shape[::-1], interpolation=cv2.INTER_LINEAR)
    texture_fractions = _average_by_component(components, cell_gradients > MIN_TEXTURE_GRADIENT)
    is_text_cell = segmentation.line_probabilities[CELL_SIZE // 2 :: CELL_SIZE] > TEXT_THRESHOLD
    text_cell_counts = IntegralImage(is_text_cell.view(np.uint8)).count_pixels(*components.boxes.T)

    is_picture = texture_fractions > MIN_PICTURE_TEXTURE_FRACTION
    is_picture &= text_cell_counts < MAX_PICTURE_TEXT_FRACTION * components.width * components.height
    is_picture &= np.minimum(components.width, components.height) >= MIN_PICTURE_SIDE_CELLS
    confidences = _average_by_component(components, probabilities).tolist()
    pictures = []
    for label in np.flatnonzero(is_picture):
        polygon = round_to_polygon(np.array(Box(*components.boxes[label]).corners) * CELL_TO_NORMALIZED)
        pictures.append(Region("", Kind.PICTURE, polygon, confidence=confidences[label]))
    return pictures


def extract_separators(segmentation: Segmentation) -> list[Rule]:
    """Return the horizontal separators, followed by the vertical ones."""
    horizontal = _trace_horizontal_separators(segmentation.logits[HORIZONTAL_SEPARATOR_CHANNEL])
    vertical = _trace_horizontal_separators(cv2.transpose(segmentation.logits[VERTICAL_SEPARATOR_CHANNEL]))[..., ::-1]
    return [Rule(*round_to_polygon((endpoints + 0.5) * CELL_TO_NORMALIZED)) for endpoints in (*horizontal, *vertical)]


def extract_zones(segmentation: Segmentation) -> list[Zone]:
    probabilities = apply_sigmoid(segmentation.logits[ZONE_CHANNEL])
    mask = apply_morphology((probabilities > ZONE_THRESHOLD).view(np.uint8), cv2.MORPH_OPEN, 5, 1)
    components = Components.from_mask(mask, connectivity=4)
    confidences = _average_by_component(components, probabilities).tolist()
    zones = []
    for label in np.flatnonzero(components.area > MIN_ZONE_AREA_CELLS).tolist():
        outline = _trace_zone_outline(components, label)
        if len(outline) > 2:
            zones.append(Zone(round_to_polygon(outline * CELL_TO_NORMALIZED), confidences[label]))
    return zones


def _trace_zone_outline(components: Components, label: int) -> Array:
    """Return the simplified outline of one component in cells, with shape (n, 2)."""
    left, top, right, bottom = components.boxes[label].tolist()
    padding = 3
    mask = np.pad((components.labels[top:bottom, left:right] == label).view(np.uint8), padding)
    # The network is trained on zones without their borders, which the dilation restores.
    dilated = apply_morphology(mask, cv2.MORPH_DILATE, 5, 5)
    contours, _ = cv2.findContours(dilated, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    vertices = cv2.approxPolyDP(contours[0], ZONE_POLYGON_TOLERANCE_CELLS, True)[:, 0]
    return vertices + np.array([left, top]) - padding + 0.5


def _trace_horizontal_separators(logits: Array) -> Array:
    """Return the endpoints in cells, with shape (n, 2, 2)."""
    mask = apply_morphology((logits > 0).view(np.uint8), cv2.MORPH_CLOSE, MAX_SEPARATOR_GAP_CELLS, 1)
    components = Components.from_mask(mask)
    return find_horizontal_endpoints(components, components.width >= MIN_SEPARATOR_LENGTH_CELLS)


def _average_by_component(components: Components, values: Array) -> Array:
    """Return the mean of `values` for each label, rounded to three decimals."""
    return (np.bincount(components.labels.ravel(), values.ravel()) / components.area.clip(1)).round(3)
