"""The entry point of recognizer training: prepare the lines, train, export and score the model."""

import logging
import time
from typing import NamedTuple

from broadsheet.errors import UsageError
from broadsheet.train.base_trainer import configure_torch
from broadsheet.train.ocr.base_model import load_base_candidates
from broadsheet.train.ocr.discovery import discover_line_sources
from broadsheet.train.ocr.line_extraction import extract_lines
from broadsheet.train.ocr.options import OcrTrainingOptions
from broadsheet.train.ocr.scoring import compute_character_error_rate, recognize_samples
from broadsheet.train.ocr.synthetic_corpus import load_synthetic_corpus
from broadsheet.train.ocr.traineddata_writer import count_weights
from broadsheet.train.ocr.training_loop import STEPS_PER_ROUND, StepResult, TrainingLoop
from broadsheet.train.ocr.training_plan import TrainingPlan, build_training_plan
from broadsheet.train.progress import OpenProgress, track_progress
from broadsheet.train.reviewed_pages import resolve_ground_truth
from broadsheet.utils.paths import ensure_writable

logger = logging.getLogger(__name__)


class ValidationScore(NamedTuple):
    model_name: str
    character_error_rate: float


def train_recognizer(options: OcrTrainingOptions, open_progress: OpenProgress) -> list[ValidationScore]:
    """Train a model, or resume its training, and write it to `options.model_path`.

    Return the scores of the base model, if there is one, and of the new model. The list is empty if no line is
    held out for validation.
    """
    device = configure_torch(options.device, options.thread_count)
    plan = _prepare_plan(options, open_progress)
    base_name = plan.base_model.path.name if plan.base_model else "scratch"
    logger.info("Training %s parameters from %s, on the %s.", f"{count_weights(plan.root_layer):,}", base_name, device)
    training_loop = TrainingLoop(plan, options, device)
    _run_with_progress(training_loop, options.step_count, open_progress)
    error_rate = training_loop.export_model()
    if error_rate is None:
        return []
    scores = []
    if plan.base_model:
        hypotheses = recognize_samples(plan.base_model, plan.validation_samples, options.thread_count)
        scores.append(ValidationScore(base_name, compute_character_error_rate(hypotheses, plan.validation_samples)))
    scores.append(ValidationScore(options.model_path.name, error_rate))
    return scores


def _prepare_plan(options: OcrTrainingOptions, open_progress: OpenProgress) -> TrainingPlan:
    """Line extraction is slow, so every cheaper check comes before it."""
    base_candidates = load_base_candidates(options.base)
    if options.font_paths and not options.text_paths:
        raise UsageError("--fonts requires --text.")
    if options.model_path.exists() and not options.checkpoint_path.exists():
        raise UsageError(f"{options.model_path} exists, and has no checkpoint to resume from: choose another --out.")
    corpus = load_synthetic_corpus(options.text_paths, options.font_paths)
    ground_truth = resolve_ground_truth(options.input_paths, options.validation_fraction, options.seed)
    sources = discover_line_sources(ground_truth)
    ensure_writable(options.model_path.parent)
    results = track_progress(extract_lines(sources, options.jobs), len(sources), "files prepared", open_progress)
    return build_training_plan(list(results), base_candidates, corpus, options)


def _run_with_progress(training_loop: TrainingLoop, step_count: int, open_progress: OpenProgress) -> None:
    if training_loop.step:
        logger.info("Resuming after step %d.", training_loop.step)
    start_time = time.perf_counter()
    round_losses = []
    with open_progress("steps", step_count, training_loop.step) as advance:
        for result in training_loop.run_steps():
            advance()
            round_losses.append(result.loss)
            if training_loop.step % STEPS_PER_ROUND == 0 or training_loop.step == step_count:
                elapsed_seconds = time.perf_counter() - start_time
                summary = _format_round_summary(round_losses, result)
                logger.info("Step %d of %d, %.0f s: %s", training_loop.step, step_count, elapsed_seconds, summary)
                round_losses.clear()


def _format_round_summary(losses: list[float], last_result: StepResult) -> str:
    metrics = [f"loss {sum(losses) / len(losses):.3f}"]
    if last_result.self_labeled_count:
        metrics.append(f"{last_result.self_labeled_count} lines self-labeled")
    if last_result.validation_error_rate is not None:
        metrics.append(f"validation CER {last_result.validation_error_rate:.4f}")
    return ", ".join(metrics)
