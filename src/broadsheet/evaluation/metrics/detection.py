"""Precision, recall and average precision (AP) of labeled boxes, for each class."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from broadsheet.geometry import Array, Box, Polygon, compute_intersection_sizes

MIN_MATCH_IOU = 0.5

type LabeledShape = tuple[str, Polygon, float]
"""A class name, a polygon and a confidence."""


@dataclass(frozen=True)
class DetectionScore:
    """The scores of one class. `precision` and `recall` count all predictions, regardless of their confidence."""

    ground_truth_count: int
    precision: float
    recall: float
    ap50: float


class _Detection(NamedTuple):
    class_name: str
    confidence: float
    is_true_positive: bool


def score_detection(
    pages: Iterable[tuple[Sequence[LabeledShape], Sequence[LabeledShape]]],
) -> dict[str, DetectionScore]:
    """Return the scores of each ground-truth class, the most frequent first.

    Each of `pages` is a pair of ground-truth shapes and predicted shapes. AP is the area under the envelope of the
    precision-recall curve.
    """
    ground_truth_counts: Counter[str] = Counter()
    detections_by_class: dict[str, list[_Detection]] = defaultdict(list)
    for ground_truth, predictions in pages:
        ground_truth_counts.update(class_name for class_name, _, _ in ground_truth)
        for detection in _match_predictions(ground_truth, predictions):
            detections_by_class[detection.class_name].append(detection)
    return {
        class_name: _score_class(detections_by_class[class_name], count)
        for class_name, count in ground_truth_counts.most_common()
    }


def _match_predictions(
    ground_truth: Sequence[LabeledShape], predictions: Sequence[LabeledShape]
) -> Iterator[_Detection]:
    """Match bounding boxes of the same class one to one, greedily in order of descending confidence."""
    boxes = np.array([Box.from_points(polygon) for _, polygon, _ in ground_truth], float).reshape(-1, 4)
    class_names = np.array([class_name for class_name, _, _ in ground_truth], object)
    is_unmatched = np.ones(len(ground_truth), bool)
    for class_name, polygon, confidence in sorted(predictions, key=lambda shape: -shape[2]):
        ious = _compute_ious(np.array(Box.from_points(polygon), float), boxes)
        eligible_ious = np.where(is_unmatched & (class_names == class_name), ious, 0)
        is_true_positive = bool(eligible_ious.max(initial=0) >= MIN_MATCH_IOU)
        if is_true_positive:
            is_unmatched[eligible_ious.argmax()] = False
        yield _Detection(class_name, confidence, is_true_positive)


def _compute_ious(box: Array, boxes: Array) -> Array:
    """Return the intersection over union of `box`, shape (4,), with each of `boxes`, shape (n, 4)."""
    intersection_areas = compute_intersection_sizes(boxes, box).prod(axis=1)
    union_areas = (box[2:] - box[:2]).prod() + (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) - intersection_areas
    return intersection_areas / union_areas.clip(1e-9)


def _score_class(detections: list[_Detection], ground_truth_count: int) -> DetectionScore:
    if not detections:
        return DetectionScore(ground_truth_count, 0.0, 0.0, 0.0)
    detections = sorted(detections, key=lambda detection: -detection.confidence)
    confidences = np.array([detection.confidence for detection in detections], float)
    is_true_positive = np.array([detection.is_true_positive for detection in detections])
    # No threshold separates detections of equal confidence, so they enter the curve together.
    threshold_indices = np.flatnonzero(np.diff(confidences, append=-np.inf))
    true_positive_counts = is_true_positive.cumsum()[threshold_indices]
    precisions = true_positive_counts / (threshold_indices + 1)
    recalls = true_positive_counts / ground_truth_count
    precision_envelope = np.maximum.accumulate(precisions[::-1])[::-1]
    average_precision = precision_envelope @ np.diff(recalls, prepend=0)
    return DetectionScore(ground_truth_count, float(precisions[-1]), float(recalls[-1]), float(average_precision))
