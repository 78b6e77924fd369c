"""The work of `broadsheet train order`, from the input directories to the saved model and its evaluation."""

import logging
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from broadsheet import defaults
from broadsheet.evaluation.experiments import Trial
from broadsheet.evaluation.ground_truth import read_ground_truth
from broadsheet.execution.pool import count_cores
from broadsheet.pipeline.settings import PipelineSettings
from broadsheet.reading_order.continuity.model_file import (
    BUNDLED_ORDER_MODEL,
    ModelArrays,
    load_order_model,
    serialize_order_model,
)
from broadsheet.reading_order.ordering.registry import resolve_order
from broadsheet.train.order.training_issues import AnnotatedIssue, prepare_issues
from broadsheet.train.progress import OpenProgress
from broadsheet.train.reviewed_pages import resolve_ground_truth
from broadsheet.utils.optional_dependencies import create_missing_extra_error
from broadsheet.utils.paths import ensure_writable, write_atomically

logger = logging.getLogger(__name__)


class OrderTrainingResult(NamedTuple):
    """`held_out_trials` pairs an input directory with each of its cross-validation trials."""

    model_path: Path
    held_out_trials: list[tuple[Path, Trial]]


def run_order_training(
    data_directories: Sequence[Path],
    output_directory: Path,
    base: str,
    lang: str,
    seed: int,
    jobs: int | None,
    open_progress: OpenProgress,
) -> OrderTrainingResult:
    """Train a model and write it to `output_directory`. `base` is "bundled", "none", or the path of a model."""
    annotated_issues = [
        AnnotatedIssue(directory, pages)
        for directory in resolve_ground_truth(data_directories).paths
        for pages in read_ground_truth([directory])
    ]
    if not (find_spec("torch") and find_spec("lightgbm")):
        raise create_missing_extra_error("train", "Training")
    # These modules import PyTorch and LightGBM.
    from broadsheet.train.order.cross_validation import cross_validate
    from broadsheet.train.order.training import train_model

    base_model = _load_base_model(base)
    settings = PipelineSettings.resolve(lang, defaults.LAYOUT, defaults.ENGINE, "topological")
    ensure_writable(output_directory)
    issues = prepare_issues(annotated_issues, settings, jobs, open_progress)
    trained = train_model(issues, base_model, seed, count_cores(jobs))
    model_path = output_directory / BUNDLED_ORDER_MODEL.name
    write_atomically(model_path, serialize_order_model(trained.arrays))
    return OrderTrainingResult(model_path, list(cross_validate(issues, trained, base_model)))


def _load_base_model(base: str) -> ModelArrays | None:
    match base:
        case "none":
            return None
        case "bundled":
            return load_order_model(BUNDLED_ORDER_MODEL)
        case _:
            return load_order_model(Path(resolve_order(base)))
