"""Train every stage of an order model from prepared issues."""

import logging
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from random import Random

from broadsheet.errors import InputError
from broadsheet.reading_order.continuity.model_file import ModelArrays
from broadsheet.train.order.augmentation import augment_sample
from broadsheet.train.order.continuations import train_continuation_model
from broadsheet.train.order.forests import FOLD_COUNT, train_forests
from broadsheet.train.order.mlp import train_mlp
from broadsheet.train.order.samples import Sample, build_detected_sample, build_ground_truth_sample
from broadsheet.train.order.training_issues import TrainingIssue

logger = logging.getLogger(__name__)

SYNTHETIC_WEIGHT = 0.3


@dataclass(frozen=True)
class TrainedModel:
    """`arrays` is the complete model. `out_of_fold_models[k]` holds forests that did not see the pages of fold k.

    `page_folds[i][j]` is the fold of page j of issue i.
    """

    arrays: ModelArrays
    out_of_fold_models: list[ModelArrays]
    page_folds: list[list[int]]


def train_model(
    issues: Sequence[TrainingIssue], base_model: ModelArrays | None, seed: int, thread_count: int
) -> TrainedModel:
    """Train from scratch, or fine-tune `base_model`. Raises InputError if the issues have too little to learn from."""
    page_folds = _assign_folds(issues)
    random = Random(seed)
    original_samples = []
    samples = []
    sample_folds = []
    for issue, folds in zip(issues, page_folds, strict=True):
        weight = SYNTHETIC_WEIGHT if issue.is_synthetic else 1
        for annotated_page, page, fold in zip(issue.annotated_pages, issue.pages, folds, strict=True):
            ground_truth = replace(build_ground_truth_sample(annotated_page, page.ground_truth), weight=weight)
            if len(ground_truth.sequence) < 2:
                logger.debug("Skipped %s: it has fewer than two ordered regions.", annotated_page.path)
                continue
            original_samples.append(ground_truth)
            detected = None
            if page.detected:
                detected = build_detected_sample(ground_truth, page.ground_truth, page.detected)
                original_samples.append(detected)
            for sample in _select_variants(ground_truth, detected, issue.is_synthetic, random):
                samples.append(sample)
                sample_folds.append(fold)
    if not samples:
        raise InputError(issues[0].directory, "no page has a reading order of two or more regions")

    forests = train_forests(samples, sample_folds, base_model, seed, thread_count)
    arrays = (base_model or {}) | train_continuation_model(issues, base_model)
    if not arrays:
        raise InputError(issues[0].directory, "no article continues on another page: use --base bundled, not none")
    arrays |= forests.model | train_mlp(original_samples, base_model, seed, thread_count)
    return TrainedModel(arrays, forests.out_of_fold_models, page_folds)


def _select_variants(ground_truth: Sample, detected: Sample | None, is_synthetic: bool, random: Random) -> list[Sample]:
    """Return the augmented samples of one page."""
    variants: list[Sample] = []
    if detected:
        variants += augment_sample(detected, random, is_ground_truth=False)
    variants += augment_sample(ground_truth, random, is_ground_truth=True)
    if is_synthetic:
        # Synthetic pages are numerous, and must not outweigh the real ones.
        variants = [variants[0], random.choice(variants[1:])]
    return [variant for variant in variants if variant.layout.regions]


def _assign_folds(issues: Sequence[TrainingIssue]) -> list[list[int]]:
    """Return the fold of each page of each issue.

    Each newspaper stays in one fold if there are several, or else each issue if there are several. The pages of a
    synthetic issue, or of the only issue, alternate between the folds.
    """
    issue_directories = [issue.annotated_pages[0].path.parent for issue in issues]
    # The name of an issue's directory, up to its first digit, identifies the newspaper.
    newspapers = [
        (issue.directory, re.split(r"\d", directory.name)[0] or directory)
        for issue, directory in zip(issues, issue_directories, strict=True)
    ]
    groups: Sequence[Hashable] = newspapers if len(set(newspapers)) >= FOLD_COUNT else issue_directories
    group_indices = {group: index for index, group in enumerate(dict.fromkeys(groups))}
    page_folds = []
    for issue, group in zip(issues, groups, strict=True):
        if issue.is_synthetic or len(group_indices) < FOLD_COUNT:
            page_folds.append([page_index % FOLD_COUNT for page_index in range(len(issue.pages))])
        else:
            page_folds.append([group_indices[group] % FOLD_COUNT] * len(issue.pages))
    return page_folds
