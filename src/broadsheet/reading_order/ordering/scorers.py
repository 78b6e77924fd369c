"""The four stages of the learned order. Each is a forest, plus hand-set log odds where training data is lacking."""

from enum import StrEnum

import numpy as np

from broadsheet.geometry import Array
from broadsheet.reading_order.continuity.features import Features
from broadsheet.reading_order.continuity.gbdt import Forest
from broadsheet.reading_order.continuity.model_file import ModelArrays
from broadsheet.utils.arrays import apply_sigmoid

SENTENCE_CONTINUATION_LOG_ODDS = 2.0
UNTITLED_TEXT_LOG_ODDS = 2.0
UNKNOWN_TYPE_SIZE_LOG_ODDS = 1.0
HEADING_LOG_ODDS = -6.0


class Stage(StrEnum):
    """The values are key prefixes in `order.npz`."""

    DOWN = "down"
    """Does a region follow the one above it in its column?"""
    TURN = "turn"
    """Does a region follow another, across columns too, given the results of `DOWN`?"""
    ARTICLE = "article"
    """Are two consecutive regions of the resulting order in the same article?"""
    JOIN = "join"
    """Are they also truly consecutive? This is the confidence that a result stores, so it has no prior."""


class StageScorer:
    def __init__(self, model: ModelArrays, stage: Stage) -> None:
        self._forest = Forest.from_arrays(model, stage)
        self._stage = stage

    def predict_probabilities(self, features: Features) -> Array:
        return apply_sigmoid(self._forest.score_features(features) + compute_prior_log_odds(self._stage, features))


def compute_prior_log_odds(stage: Stage, features: Features) -> Array:
    """Return the log odds to add to the stage's forest. The result broadcasts to one value per pair."""
    match stage:
        case Stage.DOWN | Stage.TURN:
            return _compute_sentence_prior(features)
        case Stage.ARTICLE:
            return _compute_sentence_prior(features) + _compute_article_prior(features)
        case Stage.JOIN:
            return np.zeros(1)


def _compute_sentence_prior(features: Features) -> Array:
    """Position decides most training pairs, so the trees undervalue a sentence that continues across the join."""
    return SENTENCE_CONTINUATION_LOG_ODDS * features["runs_on"]


def _compute_article_prior(features: Features) -> Array:
    """Return a prior for pages that have titles but whose separators are unknown.

    There, a subheading looks like a headline, and splitting one article is safer than merging two. Text with no title
    seldom starts an article, especially if it has no lines to show its type size.
    """
    is_heading = features["b.title"] & ~features["a.title"]
    is_untitled_text = features["b.paragraph"] & (features["a.paragraph"] | features["a.title"])
    text_log_odds = UNTITLED_TEXT_LOG_ODDS + UNKNOWN_TYPE_SIZE_LOG_ODDS * (features["b.lines"] == 0)
    log_odds = text_log_odds * is_untitled_text + HEADING_LOG_ODDS * is_heading
    return np.where(features["has_titles"] & ~features["has_rules"], log_odds, 0)
