"""Format the detection scores of layout classes as a table."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from broadsheet.evaluation.metrics.detection import DetectionScore


def format_detection_scores(scores: Mapping[str, DetectionScore]) -> str:
    rows = [f"{'class':15} {'count':>6} {'precision':>9} {'recall':>7} {'AP@50':>6}"]
    for class_name, score in scores.items():
        rows.append(
            f"{class_name:15} {score.ground_truth_count:6} {score.precision:9.3f} {score.recall:7.3f} {score.ap50:6.3f}"
        )
    return "\n".join(rows)
