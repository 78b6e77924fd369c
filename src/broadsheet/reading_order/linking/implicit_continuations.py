"""Score continuations that have no marker, with a logistic model of where the source ends and the target starts."""

import numpy as np

from broadsheet.geometry import Array
from broadsheet.reading_order.continuity.features import UNKNOWN, Features, build_feature_table, select_rows
from broadsheet.reading_order.continuity.model_file import ModelArrays
from broadsheet.reading_order.linking.part_features import PartFeatures

FEATURE_NAMES_KEY = "run_on.names"
WEIGHTS_KEY = "run_on.weights"
MAX_DISTANCE_PAGES = 12
"""The furthest that an unfinished sentence may continue."""
MAX_SOURCES_PER_TARGET = 120
"""A real page has fewer than half as many articles. Without a limit, the number of pairs grows quadratically."""
MIN_DISPLAY_UPPERCASE_FRACTION = 0.7
NGRAM_SCORE_DIVISOR = 3


def find_implicit_candidates(part_features: PartFeatures) -> tuple[Array, Array]:
    """Return the sources and the targets of the candidate pairs, as indices of parts.

    Any part may continue in an untitled part of the next page. On a later page, it must also continue a sentence.
    """
    features = part_features.features
    page_indices = part_features.page_indices
    may_be_source = ~part_features.has_marker("next_issue") & ~part_features.has_marker("continued_on")
    may_be_target = ~features["has_title"] & ~features["is_page_header"] & ~part_features.has_marker("continued_from")
    pairs = [np.zeros((2, 0), int)]
    for target in np.flatnonzero(may_be_target).tolist():
        target_page = page_indices[target]
        start, end = page_indices.searchsorted([target_page - MAX_DISTANCE_PAGES, target_page])
        sources = np.arange(start, end)
        continues_sentence = part_features.ends_mid_sentence[sources] & part_features.starts_lowercase[target]
        is_candidate = may_be_source[sources] & (continues_sentence | (page_indices[sources] == target_page - 1))
        sources = sources[is_candidate][-MAX_SOURCES_PER_TARGET:]
        pairs.append(np.array([sources, np.full_like(sources, target)]))
    sources, targets = np.hstack(pairs)
    return sources, targets


def compute_implicit_features(part_features: PartFeatures, sources: Array, targets: Array) -> Features:
    source = select_rows(part_features.features, sources)
    target = select_rows(part_features.features, targets)
    is_unfinished = part_features.ends_mid_sentence[sources] & ~source["has_signature"]
    starts_lowercase = part_features.starts_lowercase[targets]
    is_next_page = part_features.page_indices[targets] - part_features.page_indices[sources] == 1
    source_ends_page = source["ends_at_right"] & source["ends_at_bottom"]
    target_starts_page = target["starts_at_left"] & (target["starts_at_top"] | target["is_feuilleton"])
    is_same_section = source["is_feuilleton"] == target["is_feuilleton"]
    target_has_headline = target["has_display_type"] | (target["capitals"] > MIN_DISPLAY_UPPERCASE_FRACTION)
    ngram_scores = part_features.ngram_model.score_joins(sources, targets)
    has_ngram_score = (ngram_scores != UNKNOWN) & is_unfinished & starts_lowercase
    return {
        # The intercept. Training expects it first.
        "always": np.ones(len(sources)),
        "next_page": is_next_page,
        "source_last": source_ends_page,
        "target_first": target_starts_page,
        # The target starts exactly where reading resumes on the next page.
        "in_step": is_next_page & source_ends_page & target_starts_page & is_same_section,
        # A band is a feuilleton: a wide article across the lower half of a page.
        "both_in_band": source["is_feuilleton"] & target["is_feuilleton"],
        "target_display": target_has_headline & ~starts_lowercase,
        "signed": source["has_signature"],
        # "Open" is an unfinished sentence, and "lower" a lowercase first word.
        "open_full_line": is_unfinished & source["has_full_last_line"],
        "open_to_lower": is_unfinished & starts_lowercase & source["has_full_last_line"],
        # How many of the two parts are too short or too noisy to be prose.
        "junk": (~source["is_prose"]).astype(float) + ~target["is_prose"],
        "fit": np.where(has_ngram_score, ngram_scores / NGRAM_SCORE_DIVISOR, 0),
    }


def compute_implicit_log_odds(part_features: PartFeatures, sources: Array, targets: Array, model: ModelArrays) -> Array:
    features = compute_implicit_features(part_features, sources, targets)
    return build_feature_table(features, model[FEATURE_NAMES_KEY].tolist()) @ model[WEIGHTS_KEY]
