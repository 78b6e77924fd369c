"""Train the forests of the learned order. Each stage learns from the out-of-fold predictions of the earlier stages."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from broadsheet.errors import UsageError
from broadsheet.reading_order.continuity.gbdt import Forest
from broadsheet.reading_order.continuity.model_file import ModelArrays
from broadsheet.reading_order.ordering.scorers import Stage, StageScorer
from broadsheet.train.order.boosting import PairDataset, train_forest
from broadsheet.train.order.pair_datasets import PairDatasetBuilder
from broadsheet.train.order.samples import Sample

logger = logging.getLogger(__name__)

FOLD_COUNT = 2
TREE_COUNTS = {Stage.DOWN: 150, Stage.TURN: 300, Stage.ARTICLE: 220, Stage.JOIN: 100}
TREE_DEPTHS = {Stage.DOWN: 6, Stage.TURN: 6, Stage.ARTICLE: 4, Stage.JOIN: 4}
FINE_TUNING_TREE_COUNT = 80


class TrainedForests(NamedTuple):
    """`model` has learned from all samples, and `out_of_fold_models[k]` from all but those of fold k."""

    model: ModelArrays
    out_of_fold_models: list[ModelArrays]


def train_forests(
    samples: Sequence[Sample], folds: Sequence[int], base_model: ModelArrays | None, seed: int, thread_count: int
) -> TrainedForests:
    """Train every stage, or fine-tune those of `base_model`. `folds` holds the fold of each sample."""
    model: ModelArrays = {}
    out_of_fold_models: list[ModelArrays] = [{} for _ in range(FOLD_COUNT)]

    def iterate_builders() -> Iterator[tuple[PairDatasetBuilder, int]]:
        return zip(map(PairDatasetBuilder, samples), folds, strict=True)

    def train_stage(stage: Stage, datasets: Sequence[PairDataset]) -> list[StageScorer]:
        """Add the stage to all models, and return its out-of-fold scorer for each fold."""
        forest, fold_forests = _train_stage_forests(stage, datasets, folds, base_model, seed, thread_count)
        model.update(forest.to_arrays(stage))
        for fold_model, fold_forest in zip(out_of_fold_models, fold_forests, strict=True):
            fold_model.update(fold_forest.to_arrays(stage))
        return [StageScorer(fold_model, stage) for fold_model in out_of_fold_models]

    down_scorers = train_stage(Stage.DOWN, [builder.build_down_dataset() for builder, _ in iterate_builders()])
    turn_scorers = train_stage(
        Stage.TURN, [builder.build_turn_dataset(down_scorers[fold]) for builder, fold in iterate_builders()]
    )
    boundary_datasets = [
        builder.build_boundary_datasets(down_scorers[fold], turn_scorers[fold]) for builder, fold in iterate_builders()
    ]
    article_datasets, join_datasets = zip(*boundary_datasets, strict=True)
    train_stage(Stage.ARTICLE, article_datasets)
    train_stage(Stage.JOIN, join_datasets)
    return TrainedForests(model, out_of_fold_models)


def _train_stage_forests(
    stage: Stage,
    datasets: Sequence[PairDataset],
    folds: Sequence[int],
    base_model: ModelArrays | None,
    seed: int,
    thread_count: int,
) -> tuple[Forest, list[Forest]]:
    """Return the forest that learned from all `datasets`, and for each fold one that learned from the other folds."""
    base_forest = Forest.from_arrays(base_model, stage) if base_model else None
    tree_count = FINE_TUNING_TREE_COUNT if base_forest else TREE_COUNTS[stage]
    pair_count = sum(dataset.pair_count for dataset in datasets)
    if not pair_count and not base_forest:
        raise UsageError(f"The pages label too few articles to train `{stage}` with --base none: use --base bundled.")
    logger.info("Training the stage `%s` on %s pairs.", stage, f"{pair_count:,}")

    def train_on_datasets(subset: Sequence[PairDataset]) -> Forest:
        dataset = PairDataset.concatenate(subset)
        return train_forest(dataset, tree_count, TREE_DEPTHS[stage], base_forest, seed, thread_count)

    forest = train_on_datasets(datasets)
    fold_forests = []
    for held_out_fold in range(FOLD_COUNT):
        other_datasets = [
            dataset
            for dataset, fold in zip(datasets, folds, strict=True)
            if fold != held_out_fold and dataset.pair_count
        ]
        fold_forests.append(train_on_datasets(other_datasets) if other_datasets else base_forest or forest)
    return forest, fold_forests
