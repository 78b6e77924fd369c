"""Run `broadsheet train layout`: train the layout network or a YOLO detector, and score it on held-out pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from broadsheet.errors import UsageError
from broadsheet.evaluation.metrics.detection import DetectionScore
from broadsheet.execution.pool import count_cores
from broadsheet.layout.network.detector import NetworkLayoutDetector
from broadsheet.layout.yolo.config import YoloConfig
from broadsheet.layout.yolo.detector import YoloBoxDetector
from broadsheet.model.class_aliases import CLASSES_BY_DETECTOR_ROLE, LAYOUT_CLASSES
from broadsheet.pipeline.scan_features import detect_layout
from broadsheet.protocols import LayoutDetector
from broadsheet.train.dataset_splits import load_dataset_splits
from broadsheet.train.detection_scoring import score_pages
from broadsheet.train.labels import LabeledPage
from broadsheet.train.layout.options import NETWORK_ARCHITECTURE, LayoutTrainingOptions
from broadsheet.train.progress import OpenProgress
from broadsheet.train.yolo.config import YoloTrainingConfig
from broadsheet.utils.optional_dependencies import require_torch

HELD_OUT_SPLIT_NAMES = "val", "test"


class SplitScores(NamedTuple):
    """The scores on one held-out split. `base_scores` are those of the base model, if it was scored."""

    split_name: str
    base_scores: dict[str, DetectionScore] | None
    trained_scores: dict[str, DetectionScore]


@dataclass(frozen=True)
class LayoutTrainingResult:
    """`layout_option` is the value of --layout that selects the trained model."""

    layout_option: str
    split_scores: list[SplitScores]


def train_layout_model(options: LayoutTrainingOptions, open_progress: OpenProgress) -> LayoutTrainingResult:
    """Train a model, or resume training, and write it to `options.model_path`."""
    is_network = options.architecture == NETWORK_ARCHITECTURE
    if is_network and (options.preset_name or options.detector_role):
        raise UsageError("--preset and --detect need --arch yolo11 or --arch doclayout-yolo.")
    conflicting_checkpoint = options.yolo_checkpoint_path if is_network else options.network_checkpoint_path
    if conflicting_checkpoint.exists():
        raise UsageError(
            f"{options.output_directory} contains a model of another architecture: choose another output directory."
        )
    return _train_network(options, open_progress) if is_network else _train_yolo(options, open_progress)


def _train_network(options: LayoutTrainingOptions, open_progress: OpenProgress) -> LayoutTrainingResult:
    splits = _load_splits(options)
    require_torch()
    from broadsheet.train.layout.trainer import train_layout_network

    base_path = train_layout_network(splits["train"], options, open_progress)
    thread_count = count_cores(options.jobs)
    base_detector = NetworkLayoutDetector(base_path, thread_count) if base_path else None
    detector = NetworkLayoutDetector(options.model_path, thread_count)
    return LayoutTrainingResult(str(options.model_path), _score_splits(splits, LAYOUT_CLASSES, detector, base_detector))


def _train_yolo(options: LayoutTrainingOptions, open_progress: OpenProgress) -> LayoutTrainingResult:
    config = YoloTrainingConfig.from_options(options)  # This checks that the extra, with PyTorch, is installed.
    from broadsheet.train.yolo.trainer import train_yolo_detector

    splits = _load_splits(options)
    train_yolo_detector(splits["train"], options, config, open_progress)
    detector = YoloBoxDetector(YoloConfig(**{config.role: options.model_path}), count_cores(options.jobs))
    split_scores = _score_splits(splits, CLASSES_BY_DETECTOR_ROLE[config.role], detector)
    return LayoutTrainingResult(f"yolo:{config.role}={options.model_path}", split_scores)


def _load_splits(options: LayoutTrainingOptions) -> dict[str, list[LabeledPage]]:
    splits = load_dataset_splits(options.data_directories, options.split, options.seed)
    if not splits["train"]:
        raise UsageError(f"--split {options.split} leaves no newspaper to train on.")
    return splits


def _score_splits(
    splits: dict[str, list[LabeledPage]],
    classes: Sequence[str],
    trained_detector: LayoutDetector,
    base_detector: LayoutDetector | None = None,
) -> list[SplitScores]:
    def score_detector(detector: LayoutDetector, split_name: str) -> dict[str, DetectionScore]:
        pages = [labeled_page.page for labeled_page in splits[split_name]]
        return score_pages(((page, detect_layout(page, detector)) for page in pages), classes)

    split_scores = []
    for split_name in HELD_OUT_SPLIT_NAMES:
        if splits[split_name]:
            base_scores = score_detector(base_detector, split_name) if base_detector else None
            split_scores.append(SplitScores(split_name, base_scores, score_detector(trained_detector, split_name)))
    return split_scores
