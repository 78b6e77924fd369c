"""Define points, boxes and affine transforms. The origin is at the top left, and y increases downward."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[Any]
type Point = tuple[int, int]
type Polygon = tuple[Point, ...]
type AffineCoefficients = tuple[float, float, float, float, float, float]
"""The first two rows of a 3x3 affine matrix."""

IDENTITY: AffineCoefficients = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
MAX_BOX_PAIRS_PER_BATCH = 1_000_000
CENTERLINE_END_FRACTION = 0.05
"""The fraction of a polygon's length, at either end, whose points locate that end of the centerline."""


class Box(NamedTuple):
    """An axis-aligned rectangle."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def from_points(cls, points: Iterable[Point]) -> Box:
        """Return the bounding box of `points`, which must not be empty."""
        xs, ys = zip(*points, strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys))

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def area(self) -> int:
        """The area is at least 1, so that it is a safe divisor."""
        return max(1, self.width * self.height)

    @property
    def corners(self) -> Polygon:
        """The four corners, clockwise from the top left."""
        left, top, right, bottom = self
        return (left, top), (right, top), (right, bottom), (left, bottom)

    def compute_intersection_area(self, other: Box) -> int:
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.bottom, other.bottom) - max(self.top, other.top)
        return max(0, width) * max(0, height)


def round_to_polygon(points: ArrayLike) -> Polygon:
    """Return `points`, shape (n, 2), with integer coordinates."""
    return tuple((x, y) for x, y in np.rint(np.asarray(points)).astype(int).tolist())


def transform_points(matrix: Array, points: ArrayLike) -> Array:
    """Apply a 3x3 affine `matrix` to `points`, shape (..., 2), whose last axis is (x, y)."""
    return np.asarray(points, float) @ matrix[:2, :2].T + matrix[:2, 2]


def make_scale_matrix(x: float, y: float) -> Array:
    return np.diag([x, y, 1.0])


def make_translation_matrix(x: float, y: float) -> Array:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def make_rotation_matrix(degrees: float) -> Array:
    """Return the 3x3 matrix that rotates about the origin, clockwise as seen on screen."""
    cos = np.cos(np.radians(degrees))
    sin = np.sin(np.radians(degrees))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def compute_pairwise_overlaps(starts: Array, ends: Array) -> Array:
    """Return the overlap length of each pair of n intervals, shape (n, n). A disjoint pair has its negated gap."""
    return np.minimum.outer(ends, ends) - np.maximum.outer(starts, starts)


def compute_intersection_sizes(boxes: Array, others: ArrayLike) -> Array:
    """Return the width and height of each intersection, shape (..., 2). Both arguments broadcast to (..., 4)."""
    other_boxes = np.asarray(others)
    top_left = np.maximum(boxes[..., :2], other_boxes[..., :2])
    bottom_right = np.minimum(boxes[..., 2:], other_boxes[..., 2:])
    return (bottom_right - top_left).clip(0)


def compute_centerline(polygon: Polygon) -> tuple[Point, Point]:
    """Return the endpoints of the long axis of a thin, roughly horizontal or vertical `polygon`."""
    points = np.array(polygon, float)
    long_axis = 1 if np.ptp(points[:, 1]) > np.ptp(points[:, 0]) else 0
    positions = points[:, long_axis]
    tolerance = CENTERLINE_END_FRACTION * np.ptp(positions)
    start_points = points[positions <= positions.min() + tolerance]
    end_points = points[positions >= positions.max() - tolerance]
    centers = [(group.min(axis=0) + group.max(axis=0)) / 2 for group in (start_points, end_points)]
    start, end = round_to_polygon(centers)
    return start, end


def compute_weighted_median(values: Array, weights: Array) -> float:
    """Return the lowest of `values`, shape (n,), at which the cumulative weight reaches half of the total."""
    order = np.argsort(values)
    cumulative_weights = np.cumsum(weights[order])
    return float(values[order][np.searchsorted(cumulative_weights, cumulative_weights[-1] / 2)])


def to_affine_matrix(coefficients: AffineCoefficients) -> Array:
    return np.array([*coefficients, 0, 0, 1], float).reshape(3, 3)


def to_affine_coefficients(matrix: Array) -> AffineCoefficients:
    return tuple(matrix[:2].ravel().tolist())


def round_to_quarter_turns(degrees: float) -> int:
    """Return the nearest signed number of quarter turns."""
    return round(degrees / 90)


def find_containers(
    boxes: ArrayLike,
    containers: ArrayLike,
    min_coverage: float,
    compute_scores: Callable[[Array], Array] = np.asarray,
    score_tolerance: float = 0.0,
) -> Array:
    """Return for each of `boxes`, shape (n, 4), the index of the one of `containers`, shape (m, 4), that holds it.

    Coverage is the fraction of a box's area inside a container. Only containers with `min_coverage` compete, and the
    index is -1 if there is none. `compute_scores` maps coverages of shape (k, m) to scores. Of the containers within
    `score_tolerance` of the best score, the smallest wins.
    """
    inner = np.asarray(boxes, float).reshape(-1, 1, 4)
    outer = np.asarray(containers, float).reshape(-1, 4)
    indices = np.full(len(inner), -1)
    if not len(outer):
        return indices
    container_areas = (outer[:, 2:] - outer[:, :2]).prod(axis=1).clip(1)
    batch_size = max(1, MAX_BOX_PAIRS_PER_BATCH // len(outer))
    for start in range(0, len(inner), batch_size):
        batch = inner[start : start + batch_size]
        box_areas = (batch[..., 2:] - batch[..., :2]).prod(axis=2).clip(1)
        coverages = compute_intersection_sizes(batch, outer).prod(axis=2) / box_areas
        is_eligible = coverages >= min_coverage
        scores = np.where(is_eligible, compute_scores(coverages), -np.inf)
        is_best = scores >= scores.max(axis=1, keepdims=True) - score_tolerance
        winners = np.where(is_best, container_areas, np.inf).argmin(axis=1)
        indices[start : start + batch_size] = np.where(is_eligible.any(axis=1), winners, -1)
    return indices
