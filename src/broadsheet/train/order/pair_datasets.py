"""Build the labeled pairs of regions that one sample contributes to each stage of the learned order."""

from itertools import pairwise

import numpy as np

from broadsheet.geometry import Array
from broadsheet.reading_order.continuity.chain_decoding import ScoredPairs
from broadsheet.reading_order.continuity.features import Features
from broadsheet.reading_order.continuity.region_arrays import RegionArrays
from broadsheet.reading_order.items.boundary_features import compute_boundary_features
from broadsheet.reading_order.ordering.learned import find_column_transitions, predict_sequence
from broadsheet.reading_order.ordering.page_features import PageFeatures
from broadsheet.reading_order.ordering.scorers import Stage, StageScorer, compute_prior_log_odds
from broadsheet.train.order.boosting import PairDataset
from broadsheet.train.order.samples import Sample

NEGATIVE_SAMPLING_RATE = 0.2
"""Most pairs across columns are negative, so only this fraction of them is kept, with a higher weight."""
MAX_SEPARATOR_DISTANCE_COLUMNS = 0.1


class PairDatasetBuilder:
    """Holds the features of one sample, which take megabytes, so create it when needed and do not keep it."""

    def __init__(self, sample: Sample) -> None:
        region_arrays = RegionArrays.from_layout(sample.layout, sample.direction)
        self._sample = sample
        self._page_features = PageFeatures(region_arrays)
        indices_by_id = {region.id: index for index, region in enumerate(region_arrays.regions)}
        is_float = self._page_features.geometry.is_float
        float_ids = {region_id for region_id, index in indices_by_id.items() if is_float[index]}
        successor_ids = dict(pairwise(region_id for region_id in sample.sequence if region_id not in float_ids))
        article_numbers = {article_id: number for number, article_id in enumerate(sample.articles.values())}
        # Each array has one value per region, with -1 for no successor or no article.
        self._successors = np.array(
            [indices_by_id.get(successor_ids.get(region_id, ""), -1) for region_id in indices_by_id]
        )
        self._articles = np.array(
            [article_numbers.get(sample.articles.get(region_id, ""), -1) for region_id in indices_by_id]
        )
        self._is_labeled = np.array([region_id not in sample.unlabeled_ids for region_id in indices_by_id])

    def build_down_dataset(self) -> PairDataset:
        first = self._page_features.geometry.upper_regions
        second = self._page_features.geometry.lower_regions
        features = self._page_features.compute_column_pair_features()
        return self._build_dataset(Stage.DOWN, features, first, second, *self._label_joins(first, second))

    def build_turn_dataset(self, down_scorer: StageScorer) -> PairDataset:
        transitions = find_column_transitions(self._page_features, down_scorer)
        candidates = transitions.find_candidates()
        labels, is_decided = self._label_joins(candidates.first, candidates.second)
        is_sampled = np.random.default_rng(len(labels)).random(len(labels)) < NEGATIVE_SAMPLING_RATE
        is_column_pair = ~np.isnan(candidates.probabilities)
        weights = is_decided * np.where(labels | is_column_pair, 1, is_sampled / NEGATIVE_SAMPLING_RATE)
        is_kept = weights > 0
        pairs = ScoredPairs(*(array[is_kept] for array in candidates))
        features = transitions.compute_features(pairs)
        return self._build_dataset(Stage.TURN, features, pairs.first, pairs.second, labels[is_kept], weights[is_kept])

    def build_boundary_datasets(
        self, down_scorer: StageScorer, turn_scorer: StageScorer
    ) -> tuple[PairDataset, PairDataset]:
        """Return the datasets of the stages `article` and `join`, for consecutive regions of the predicted order."""
        indices, successor_probabilities, _ = predict_sequence(self._page_features, down_scorer, turn_scorer)
        first = indices[:-1]
        second = indices[1:]
        features = compute_boundary_features(self._page_features, indices, successor_probabilities)
        is_same_article = (self._articles[first] == self._articles[second]) & (self._articles[first] >= 0)
        article_weights = np.full(len(first), self._sample.has_visible_boundaries and bool(self._sample.articles))
        return (
            self._build_dataset(Stage.ARTICLE, features, first, second, is_same_article, article_weights),
            self._build_dataset(Stage.JOIN, features, first, second, *self._label_joins(first, second)),
        )

    def _label_joins(self, first: Array, second: Array) -> tuple[Array, Array]:
        """Return whether each `second` directly follows its `first` in one article, and whether the labels decide that.

        On a page without article labels, they do not where a title or a separator may start an article.
        """
        is_successor = self._successors[first] == second
        if self._articles.max() >= 0:
            return is_successor & (self._articles[first] == self._articles[second]), np.ones(len(first), bool)
        is_title = self._page_features.geometry.is_title
        start_features = self._page_features.start_features
        is_separated = start_features["rule_distance"][second] < MAX_SEPARATOR_DISTANCE_COLUMNS
        continues_article = is_title[first] | (start_features["lower_word"][second] == 1)
        may_start_article = (is_title[second] | is_separated) & ~continues_article
        return is_successor, ~(is_successor & may_start_article)

    def _build_dataset(
        self, stage: Stage, features: Features, first: Array, second: Array, labels: Array, weights: Array
    ) -> PairDataset:
        is_labeled = self._is_labeled[first] & self._is_labeled[second]
        weights = self._sample.weight * weights * is_labeled
        return PairDataset.from_features(features, labels, weights, compute_prior_log_odds(stage, features))
