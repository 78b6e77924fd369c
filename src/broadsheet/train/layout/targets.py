"""Sample an augmented square crop of a training example, and draw the target of each output channel."""

import cv2
import numpy as np

from broadsheet.geometry import (
    Array,
    make_rotation_matrix,
    make_scale_matrix,
    make_translation_matrix,
    transform_points,
)
from broadsheet.layout.network.channels import (
    CELL_KINDS,
    CELL_SIZE,
    LINE_END_PIXELS,
    LINE_MASK_BOTTOM_ASCENTS,
    LINE_MASK_INSET_ASCENTS,
    LINE_MASK_TOP_ASCENTS,
    VIEW_LETTER_HEIGHT,
)
from broadsheet.model import Kind
from broadsheet.train.layout.dataset import LayoutExample

CROP_SIZE_PIXELS = 384
CROP_SIZE_CELLS = CROP_SIZE_PIXELS // CELL_SIZE
RARE_REGION_CROP_PROBABILITY = 0.45
VERTICAL_SUPERSAMPLING = 4
"""Line masks are drawn at this multiple of the resolution, so that the network learns subpixel baselines."""
FIXED_POINT_BITS = 4
"""OpenCV draws at subpixel positions if coordinates are integers with this many fractional bits."""
MIN_ASCENT_PIXELS = 2
MAX_DESCENT_ASCENTS = 0.8
FULL_SEPARATOR_INTENSITY = 160
"""The intensity of an antialiased line, out of 255, at which a cell's separator target reaches 1."""


def sample_training_crop(example: LayoutExample, random: np.random.Generator) -> dict[str, Array]:
    """Return the network's input and targets for a random crop.

    "image" has shape (1, CROP_SIZE_PIXELS, CROP_SIZE_PIXELS). The last two axes of every other array are cells:

    - "core": the line mask, with one channel per pixel row of a cell.
    - "starts": 1 in the first line of a region.
    - "sizes": the log of the ascent relative to VIEW_LETTER_HEIGHT, and the descent relative to the ascent.
    - "rules": the horizontal and the vertical separators.
    - "zone": 1 inside a zone, away from its border.
    - "allowed": whether the labels permit each of CELL_KINDS. Its loss weight is "kind_weight".

    The loss weight of each other target is in NAME_weight. A weight is 0 where the labels give no information.
    """
    to_crop, scale = _sample_crop_transform(example, random)
    to_cells = make_translation_matrix(-0.5, -0.5) @ make_scale_matrix(1 / CELL_SIZE, 1 / CELL_SIZE) @ to_crop
    region_numbers = _rasterize_polygons(example.region_polygons, to_cells)
    is_in_region = region_numbers > 0
    if example.region_polygons or example.is_complete:
        labeled_weight = (_rasterize_polygons(example.unlabeled_areas, to_cells) == 0).astype(np.float32)
    else:
        labeled_weight = np.zeros(region_numbers.shape, np.float32)
    allowed_kinds = example.allowed_kinds[region_numbers].transpose(2, 0, 1)
    region_weight = example.region_weights[region_numbers]
    line_weight = labeled_weight * np.maximum(region_weight, cv2.blur(region_weight, (5, 5)))
    is_in_paragraph = is_in_region & allowed_kinds[CELL_KINDS.index(Kind.PARAGRAPH)]
    return {
        "image": _crop_and_augment_image(example.view, to_crop, random)[None],
        "allowed": allowed_kinds,
        "kind_weight": np.where(is_in_region, 1.5 * region_weight, labeled_weight).astype(np.float32),
        **_draw_line_targets(example, to_crop, scale, line_weight),
        **_draw_separator_targets(example, to_cells, is_in_paragraph),
        **_draw_zone_targets(example, to_cells),
    }


def _sample_crop_transform(example: LayoutExample, random: np.random.Generator) -> tuple[Array, float]:
    """Return a 3x3 matrix from view pixels to crop pixels, and its vertical scale."""
    view_size = np.array(example.view.shape[::-1])
    scale = float(np.exp(random.normal(0, 0.17)).clip(0.62, 1.6))
    center = random.random(2) * view_size
    if len(example.rare_region_centers) and random.random() < RARE_REGION_CROP_PROBABILITY:
        center = random.choice(example.rare_region_centers) + random.uniform(-0.35, 0.35, 2) * CROP_SIZE_PIXELS / scale
    margin = np.minimum(0.3 * CROP_SIZE_PIXELS / scale, view_size / 2)
    center = center.clip(margin, view_size - margin)
    rotation_matrix = make_rotation_matrix(random.normal(0, 0.6))
    distortion = rotation_matrix @ make_scale_matrix(scale * random.uniform(0.88, 1.12), scale)
    to_crop_center = make_translation_matrix(CROP_SIZE_PIXELS / 2, CROP_SIZE_PIXELS / 2)
    return to_crop_center @ distortion @ make_translation_matrix(*-center), scale


def _crop_and_augment_image(view: Array, to_crop: Array, random: np.random.Generator) -> Array:
    """Return the crop with random sharpness, gamma and contrast. 0 is background and 1 is foreground."""
    # OpenCV's coordinates refer to pixel centers, and those of the labels to pixel corners.
    matrix = make_translation_matrix(-0.5, -0.5) @ to_crop @ make_translation_matrix(0.5, 0.5)
    gray = cv2.warpAffine(view, matrix[:2], (CROP_SIZE_PIXELS, CROP_SIZE_PIXELS), borderValue=(255,))
    foreground = 1 - gray / np.float32(255)
    if random.random() < 0.4:
        blurred = cv2.GaussianBlur(foreground, (3, 3), 0)
        foreground += np.float32(random.uniform(-1, 0.7)) * (blurred - foreground)
    gamma = np.float32(np.exp(random.normal(0, 0.2)))
    contrast = np.float32(random.uniform(0.65, 1.4))
    return (foreground.clip(0, 1) ** gamma * contrast).clip(0, 1)


def _draw_line_targets(example: LayoutExample, to_crop: Array, scale: float, weight: Array) -> dict[str, Array]:
    baselines = transform_points(to_crop, example.baselines)
    max_coordinate = CROP_SIZE_PIXELS + example.line_attributes[:, :1] * scale
    is_visible = ((baselines.max(axis=1) > 0) & (baselines.min(axis=1) < max_coordinate)).all(axis=1)
    baselines = baselines[is_visible]
    ascents, descents, is_region_start = (example.line_attributes[is_visible] * (scale, scale, 1)).T
    ascents = ascents.clip(MIN_ASCENT_PIXELS)

    fine_line_numbers = _rasterize_line_masks(baselines, ascents)
    fine_mask = (fine_line_numbers > 0).view(np.uint8) * np.uint8(255)
    # The line mask has a value for every pixel row, but only for every cell column.
    line_mask = cv2.resize(fine_mask, (CROP_SIZE_CELLS, CROP_SIZE_PIXELS), interpolation=cv2.INTER_AREA)
    line_mask = line_mask / np.float32(255)
    # An error at the end of a line can merge two columns, so it costs more than an error elsewhere.
    line_ends = cv2.morphologyEx(line_mask, cv2.MORPH_GRADIENT, np.ones((1, 5), np.uint8))
    row_centers = slice(VERTICAL_SUPERSAMPLING // 2, None, VERTICAL_SUPERSAMPLING)
    line_numbers = _fold_rows_into_channels(fine_line_numbers[row_centers, CELL_SIZE // 2 :: CELL_SIZE]).max(axis=0)

    def map_to_cells(line_values: Array) -> Array:
        return np.r_[0, line_values].astype(np.float32)[line_numbers]

    cell_xs = (np.arange(CROP_SIZE_CELLS) + 0.5) * CELL_SIZE
    left_distances = cell_xs - map_to_cells(baselines[:, 0, 0])
    right_distances = map_to_cells(baselines[:, -1, 0]) - cell_xs
    is_near_line_end = np.minimum(left_distances, right_distances) < LINE_END_PIXELS
    mask_channels = _fold_rows_into_channels(line_mask)
    line_coverage = mask_channels.mean(axis=0) * (line_numbers > 0) * (weight > 0)
    log_ascents = map_to_cells(np.log(ascents / VIEW_LETTER_HEIGHT))
    relative_descents = map_to_cells((descents / ascents).clip(0, MAX_DESCENT_ASCENTS))
    region_starts = map_to_cells(is_region_start)
    return {
        "core": mask_channels,
        "core_weight": (weight * (1 + 2 * _fold_rows_into_channels(line_ends))).astype(np.float32),
        "sizes": np.stack([log_ascents, relative_descents]),
        "sizes_weight": line_coverage[None],
        "starts": region_starts,
        "starts_weight": line_coverage * is_near_line_end * (1 + region_starts),
    }


def _rasterize_line_masks(baselines: Array, ascents: Array) -> Array:
    """Return the 1-based number of the line at each vertically supersampled pixel of the crop, or 0 for none."""
    widths = baselines[:, -1, 0] - baselines[:, 0, 0]
    insets = np.minimum(LINE_MASK_INSET_ASCENTS * ascents, (widths - 1.5 * CELL_SIZE) / 2)
    baselines = baselines.copy()
    baselines[:, 0, 0] += insets
    baselines[:, -1, 0] -= insets
    baselines[..., 0] = baselines[..., 0].clip(baselines[:, :1, 0], baselines[:, -1:, 0])
    ascent_vectors = ascents[:, None, None] * (0, 1)
    top_edges = baselines - LINE_MASK_TOP_ASCENTS * ascent_vectors
    bottom_edges = baselines - LINE_MASK_BOTTOM_ASCENTS * ascent_vectors
    polygons = np.concatenate([top_edges, bottom_edges[:, ::-1]], axis=1) * (1, VERTICAL_SUPERSAMPLING) - 0.5
    line_numbers = np.zeros((CROP_SIZE_PIXELS * VERTICAL_SUPERSAMPLING, CROP_SIZE_PIXELS), np.uint16)
    for line_number, polygon in enumerate(polygons, 1):
        _fill_polygon(line_numbers, polygon, line_number)
    return line_numbers


def _fold_rows_into_channels(image: Array) -> Array:
    """Reshape (pixel rows, cell columns) to (CELL_SIZE, cell rows, cell columns)."""
    return image.reshape(CROP_SIZE_CELLS, CELL_SIZE, CROP_SIZE_CELLS).transpose(1, 0, 2)


def _draw_separator_targets(example: LayoutExample, to_cells: Array, is_in_paragraph: Array) -> dict[str, Array]:
    intensities = np.zeros((2, CROP_SIZE_CELLS, CROP_SIZE_CELLS), np.uint8)
    for endpoints in transform_points(to_cells, example.separators):
        width, height = abs(endpoints[1] - endpoints[0])
        channel_index = 1 if height > width else 0
        start, end = _convert_to_fixed_point(endpoints).tolist()
        cv2.line(intensities[channel_index], start, end, (255,), 1, cv2.LINE_AA, shift=FIXED_POINT_BITS)
    separators = (intensities / np.float32(FULL_SEPARATOR_INTENSITY)).clip(0, 1)
    if example.is_complete:
        weight = np.ones_like(separators)
    else:
        # Annotators label only some separators, so the only reliable negatives are well inside paragraphs.
        paragraph_interior = cv2.erode(is_in_paragraph.view(np.uint8), np.ones((5, 7), np.uint8))
        weight = np.maximum(paragraph_interior, np.where(separators > 0.9, 0.3, 0))
    return {"rules": separators, "rules_weight": (weight * (1 + 2 * separators)).astype(np.float32)}


def _draw_zone_targets(example: LayoutExample, to_cells: Array) -> dict[str, Array]:
    zone_numbers = _rasterize_polygons(example.zone_polygons, to_cells).astype(np.uint16)
    is_border = cv2.morphologyEx(zone_numbers, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) > 0
    is_interior = (zone_numbers > 0) & ~is_border
    weight = np.where(is_border, 4, 1) if example.zone_polygons else np.zeros_like(zone_numbers)
    return {"zone": is_interior.astype(np.float32), "zone_weight": weight.astype(np.float32)}


def _rasterize_polygons(polygons: list[Array], to_cells: Array) -> Array:
    """Return the 1-based number of the last polygon that contains each cell, or 0 for none."""
    polygon_numbers = np.zeros((CROP_SIZE_CELLS, CROP_SIZE_CELLS), np.int32)
    for polygon_number, polygon in enumerate(polygons, 1):
        _fill_polygon(polygon_numbers, transform_points(to_cells, polygon), polygon_number)
    return polygon_numbers


def _fill_polygon(image: Array, polygon: Array, value: int) -> None:
    cv2.fillPoly(image, [_convert_to_fixed_point(polygon)], (value,), shift=FIXED_POINT_BITS)


def _convert_to_fixed_point(points: Array) -> Array:
    return np.rint(points * 2**FIXED_POINT_BITS).astype(np.int32)
