"""Fit the logistic model of implicit continuations: articles that continue on another page with no marker."""

from collections.abc import Sequence

import numpy as np

from broadsheet.geometry import Array
from broadsheet.reading_order.continuity.features import Features, build_feature_table
from broadsheet.reading_order.continuity.model_file import ModelArrays
from broadsheet.reading_order.linking.implicit_continuations import (
    FEATURE_NAMES_KEY,
    WEIGHTS_KEY,
    compute_implicit_features,
    find_implicit_candidates,
)
from broadsheet.reading_order.linking.linker import split_pages_at_markers
from broadsheet.reading_order.linking.part_features import PartFeatures
from broadsheet.train.logistic import fit_logistic
from broadsheet.train.order.training_issues import TrainingIssue

L2_PENALTY = 0.3
FINE_TUNING_L2_PENALTY = 10 * L2_PENALTY
INTERCEPT_L2_PENALTY = 0.01


def train_continuation_model(issues: Sequence[TrainingIssue], base_model: ModelArrays | None) -> ModelArrays:
    """Return the `run_on` arrays, regularized toward those of `base_model`, or none if no article continues.

    Synthetic issues are ignored.
    """
    examples = [_build_examples(issue) for issue in issues if not issue.is_synthetic]
    feature_names: list[str] = []
    tables = []
    labels = []
    for features, issue_labels in filter(None, examples):
        feature_names = list(features)
        tables.append(build_feature_table(features, feature_names))
        labels += issue_labels.tolist()
    if not any(labels):
        return {}
    prior_weights = base_model[WEIGHTS_KEY] if base_model else np.zeros(len(feature_names))
    penalties = np.full(len(feature_names), FINE_TUNING_L2_PENALTY if base_model else L2_PENALTY)
    penalties[0] = INTERCEPT_L2_PENALTY
    weights = fit_logistic(np.vstack(tables).astype(float), np.array(labels), prior_weights, penalties)
    return {FEATURE_NAMES_KEY: np.array(feature_names), WEIGHTS_KEY: weights}


def _build_examples(issue: TrainingIssue) -> tuple[Features, Array] | None:
    """Return the features and labels of the candidate pairs, or None if the issue has nothing to learn from."""
    articles_by_region = issue.articles_by_region
    if len(issue.pages) < 2 or not articles_by_region:
        return None
    part_features = PartFeatures(*split_pages_at_markers([page.ground_truth for page in issue.pages], None))
    if not part_features.parts:
        return None
    article_ids = [articles_by_region.get(part.first_region_id) for part in part_features.parts]
    successors = np.full(len(article_ids), -1)
    last_part_by_article: dict[str | None, int] = {}
    for part_index, article_id in enumerate(article_ids):
        if article_id in last_part_by_article:
            successors[last_part_by_article[article_id]] = part_index
        last_part_by_article[article_id] = part_index

    sources, targets = find_implicit_candidates(part_features)
    has_article = np.array([article_id is not None for article_id in article_ids])
    is_labeled = has_article[sources] & has_article[targets]
    sources = sources[is_labeled]
    targets = targets[is_labeled]
    return compute_implicit_features(part_features, sources, targets), successors[sources] == targets
