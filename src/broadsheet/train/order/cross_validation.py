"""Measure a trained order model, and its base model, on pages that it did not learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from broadsheet.evaluation.experiments import Trial, restore_ground_truth_regions
from broadsheet.evaluation.scoring import IssuePrediction, extract_prediction
from broadsheet.model import Issue
from broadsheet.reading_order.continuity.model_file import ModelArrays
from broadsheet.reading_order.continuity.normalization import normalize_layout
from broadsheet.reading_order.linking.linker import link_issue
from broadsheet.reading_order.ordering.learned import LearnedOrderer
from broadsheet.train.order.continuations import train_continuation_model
from broadsheet.train.order.forests import FOLD_COUNT
from broadsheet.train.order.training import TrainedModel
from broadsheet.train.order.training_issues import TrainingIssue


def cross_validate(
    issues: Sequence[TrainingIssue], trained: TrainedModel, base_model: ModelArrays | None
) -> Iterator[tuple[Path, Trial]]:
    """Yield, for each input directory of real issues, the trial "before" of `base_model` and "after" of `trained`.

    Each page is ordered by forests that learned from the other fold, and each issue is linked with weights that were
    fitted to the other issues. Nothing is yielded if a fold is empty. A directory is evaluated from its scans if all
    of them were recognized, and otherwise from its ground-truth regions.
    """
    if len({fold for folds in trained.page_folds for fold in folds}) < FOLD_COUNT:
        return
    indices_by_directory: dict[Path, list[int]] = {}
    for index, issue in enumerate(issues):
        if not issue.is_synthetic:
            indices_by_directory.setdefault(issue.directory, []).append(index)

    for directory, indices in indices_by_directory.items():
        from_scans = all(page.detected and page.detected.parts for index in indices for page in issues[index].pages)
        input_kind = "scans" if from_scans else "regions"
        ground_truth = [issues[index].annotated_pages for index in indices]
        if base_model:
            predictions = [
                _predict_issue(issues[index], [base_model] * len(issues[index].pages), base_model, from_scans)
                for index in indices
            ]
            yield directory, Trial.from_results(input_kind, "before", ground_truth, predictions)
        predictions = [_predict_held_out_issue(issues, index, trained, base_model, from_scans) for index in indices]
        yield directory, Trial.from_results(input_kind, "after", ground_truth, predictions)


def _predict_held_out_issue(
    issues: Sequence[TrainingIssue], index: int, trained: TrainedModel, base_model: ModelArrays | None, from_scans: bool
) -> IssuePrediction:
    issue = issues[index]
    ordering_models = [trained.out_of_fold_models[fold] for fold in trained.page_folds[index]]
    # An issue of one page has no links, so it needs no weights.
    other_issues = [*issues[:index], *issues[index + 1 :]] if len(issue.pages) > 1 else []
    linking_model = train_continuation_model(other_issues, base_model) or base_model or trained.arrays
    return _predict_issue(issue, ordering_models, linking_model, from_scans)


def _predict_issue(
    issue: TrainingIssue, ordering_models: Sequence[ModelArrays], linking_model: ModelArrays, from_scans: bool
) -> IssuePrediction:
    """Order each page with its entry of `ordering_models`, and link the pages."""
    pages = []
    for (ground_truth, detected), model in zip(issue.pages, ordering_models, strict=True):
        page = detected if from_scans and detected else ground_truth
        pages.append(replace(page, parts=LearnedOrderer(model)(normalize_layout(page), page.direction)))
    linked_issue = link_issue(Issue(tuple(pages)), model=linking_model)
    if not from_scans:
        linked_issue = restore_ground_truth_regions(linked_issue, issue.annotated_pages)
    return extract_prediction(linked_issue)
