"""Precision, recall and average precision of labeled boxes."""

import pytest

from broadsheet.evaluation.metrics.detection import DetectionScore, score_detection
from broadsheet.geometry import Box


def make_shape(left, confidence=1.0, class_name="title"):
    return class_name, Box(left, 0, left + 90, 10).corners, confidence


def test_average_precision_matches_manual_calculation():
    ground_truth = [make_shape(0), make_shape(100), make_shape(200), make_shape(300)]
    exact_match = make_shape(0, 0.9)
    duplicate = make_shape(1, 0.8)
    at_iou_threshold = make_shape(130, 0.7)
    below_iou_threshold = make_shape(231, 0.6)
    actual = score_detection([(ground_truth, [below_iou_threshold, at_iou_threshold, duplicate, exact_match])])
    assert actual == {"title": DetectionScore(4, 0.5, 0.5, pytest.approx(1 / 4 + 2 / 3 / 4))}


def test_boxes_match_only_within_class_and_page():
    first_page = [make_shape(0)], [make_shape(0, class_name="paragraph")]
    second_page = [], [make_shape(0)]
    assert score_detection([first_page, second_page]) == {"title": DetectionScore(1, 0, 0, 0)}


@pytest.mark.parametrize("lefts", [(0, 500), (500, 0)])
def test_average_precision_is_independent_of_order_of_equal_confidences(lefts):
    predictions = [make_shape(left) for left in lefts]
    assert score_detection([([make_shape(0)], predictions)])["title"].ap50 == 0.5
