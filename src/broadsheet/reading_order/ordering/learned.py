"""The default order, `learned`. Boosted trees join regions within columns, then across them, then find the articles."""

import logging
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from broadsheet.errors import InputError
from broadsheet.geometry import Array, Box
from broadsheet.model import Direction, Kind, Part, Region
from broadsheet.protocols import Layout
from broadsheet.reading_order.continuity.box_edges import BoxEdges
from broadsheet.reading_order.continuity.chain_decoding import (
    ProbabilityReviser,
    ScoredPairs,
    decode_chains,
    propagate_beliefs,
)
from broadsheet.reading_order.continuity.model_file import INVALID_MODEL_MESSAGE, ModelArrays, load_order_model
from broadsheet.reading_order.continuity.region_arrays import RegionArrays
from broadsheet.reading_order.items.boundary_features import compute_boundary_features
from broadsheet.reading_order.items.floats import JoinedRegion, assign_floats
from broadsheet.reading_order.items.orphan_titles import MIN_ARTICLE_AREA_SQUARE_COLUMNS, attach_orphan_titles
from broadsheet.reading_order.ordering.column_transitions import ColumnTransitions
from broadsheet.reading_order.ordering.page_features import PageFeatures
from broadsheet.reading_order.ordering.page_geometry import EPSILON_COLUMNS, PageGeometry
from broadsheet.reading_order.ordering.scorers import Stage, StageScorer

logger = logging.getLogger(__name__)

MIN_CHAIN_PROBABILITY = 0.12
MIN_SAME_ARTICLE_PROBABILITY = 0.5
CONFIDENCE_DECIMALS = 3


class ReadingSequence(NamedTuple):
    """`region_indices` lists all regions but the floats, in reading order.

    `successor_probabilities` has one value per consecutive pair of them: that the second follows the first in one
    article. `predecessor_probabilities` has one value per region of the page: that it follows any other.
    """

    region_indices: Array
    successor_probabilities: Array
    predecessor_probabilities: Array


class LearnedOrderer:
    def __init__(self, model: ModelArrays) -> None:
        self._scorers = {stage: StageScorer(model, stage) for stage in Stage}

    @classmethod
    def from_file(cls, path: Path) -> LearnedOrderer:
        """Load a model and order a test page with it, so that an incompatible one fails before any real work."""
        model = load_order_model(path)
        regions = (Region(f"r{left}", Kind.PARAGRAPH, Box(left, 0, left + 900, 900).corners) for left in (0, 1000))
        try:
            orderer = cls(model)
            orderer(Layout(tuple(regions)), "ltr")
        except (KeyError, ValueError, IndexError, TypeError) as error:
            logger.debug("The order model %s failed on the test page.", path, exc_info=True)
            raise InputError(path, INVALID_MODEL_MESSAGE) from error
        return orderer

    def __call__(
        self, layout: Layout, direction: Direction, revise: ProbabilityReviser[Region] | None = None
    ) -> tuple[Part, ...]:
        """Return the parts of the page. `revise` may change the probabilities of the pairs before they are decoded."""
        if not layout.regions:
            return ()
        page_features = PageFeatures(RegionArrays.from_layout(layout, direction))
        geometry = page_features.geometry
        sequence = predict_sequence(page_features, self._scorers[Stage.DOWN], self._scorers[Stage.TURN], revise)
        articles, opening_confidences = self._split_into_articles(page_features, sequence)
        regions = geometry.region_arrays.regions
        parts = []
        for article in assign_floats(page_features, _sort_articles(geometry, articles)):
            region_ids = tuple(regions[member.region_index].id for member in article)
            joins = tuple(member.join_confidence for member in article[1:])
            parts.append(Part(region_ids, joins, opening_confidences[article[0].region_index]))
        logger.debug("Ordered %d regions into %d parts.", len(regions), len(parts))
        return tuple(parts)

    def _split_into_articles(
        self, page_features: PageFeatures, sequence: ReadingSequence
    ) -> tuple[list[list[JoinedRegion]], list[float]]:
        """Return the articles, and for each region of the page the confidence that it starts one."""
        indices = sequence.region_indices
        predecessor_probabilities = sequence.predecessor_probabilities.copy()
        articles: list[list[JoinedRegion]] = []
        if len(indices):
            features = compute_boundary_features(page_features, indices, sequence.successor_probabilities)
            same_article = np.append(0, self._scorers[Stage.ARTICLE].predict_probabilities(features))
            joins = np.append(0, self._scorers[Stage.JOIN].predict_probabilities(features).round(CONFIDENCE_DECIMALS))
            predecessor_probabilities[indices] = np.maximum(predecessor_probabilities[indices], same_article)
            continues_article = same_article > MIN_SAME_ARTICLE_PROBABILITY
            for index, is_continuation, join in zip(indices.tolist(), continues_article, joins.tolist(), strict=True):
                if not is_continuation:
                    articles.append([])
                articles[-1].append(JoinedRegion(index, join))
        return articles, (1 - predecessor_probabilities).clip(0, 1).round(CONFIDENCE_DECIMALS).tolist()


def predict_sequence(
    page_features: PageFeatures,
    down_scorer: StageScorer,
    turn_scorer: StageScorer,
    revise: ProbabilityReviser[Region] | None = None,
) -> ReadingSequence:
    """Run the stages `down` and `turn`, and decode their pairs into one sequence."""
    geometry = page_features.geometry
    transitions = find_column_transitions(page_features, down_scorer)
    certain = transitions.get_certain_pairs()
    candidates = transitions.find_candidates()
    turn_probabilities = turn_scorer.predict_probabilities(transitions.compute_features(candidates))
    first = np.concatenate([certain.first, candidates.first])
    second = np.concatenate([certain.second, candidates.second])
    probabilities = np.concatenate([certain.probabilities, turn_probabilities])
    if revise:
        probabilities = revise(geometry.region_arrays.regions, first, second, probabilities)
    pairs = ScoredPairs(first, second, propagate_beliefs(geometry.region_count, first, second, probabilities))

    chains = attach_orphan_titles(geometry, decode_chains(geometry.region_count, *pairs, MIN_CHAIN_PROBABILITY))
    indices = [index for chain in _sort_chains(geometry, chains) for index in chain if not geometry.is_float[index]]
    probabilities_by_pair = pairs.to_dict()
    return ReadingSequence(
        region_indices=np.array(indices, int),
        successor_probabilities=np.array([probabilities_by_pair.get(pair, 0.0) for pair in pairwise(indices)]),
        predecessor_probabilities=np.bincount(second, pairs.probabilities, geometry.region_count).astype(float),
    )


def find_column_transitions(page_features: PageFeatures, down_scorer: StageScorer) -> ColumnTransitions:
    down_probabilities = down_scorer.predict_probabilities(page_features.compute_column_pair_features())
    return ColumnTransitions(page_features, down_probabilities)


def _sort_articles(geometry: PageGeometry, articles: list[list[JoinedRegion]]) -> list[list[JoinedRegion]]:
    """A weak join may have moved an article far from its position, before the stage `article` cut that join."""
    articles_by_first_region = {article[0].region_index: article for article in articles}
    chains = [[member.region_index for member in article] for article in articles]
    return [articles_by_first_region[chain[0]] for chain in _sort_chains(geometry, chains)]


def _sort_chains(geometry: PageGeometry, chains: list[list[int]]) -> list[list[int]]:
    """Sort chains by their earliest region in the topological order.

    On a single page, the chains above every sizable article come first. Otherwise the right end of a dateline would
    follow all of the first article.
    """
    edges = BoxEdges.from_boxes(geometry.boxes)
    text_areas = edges.width * edges.height * geometry.is_article_text
    sizable_chains = [chain for chain in chains if text_areas[chain].sum() > MIN_ARTICLE_AREA_SQUARE_COLUMNS]
    body_top = min((edges.top[chain].min() for chain in sizable_chains), default=-np.inf)
    is_single_page = geometry.width < geometry.height

    def compute_sort_key(chain: list[int]) -> tuple[bool, int]:
        is_below_masthead = is_single_page and edges.bottom[chain].max() > body_top + EPSILON_COLUMNS
        return is_below_masthead, int(geometry.topological_ranks[chain].min())

    return sorted(chains, key=compute_sort_key)
