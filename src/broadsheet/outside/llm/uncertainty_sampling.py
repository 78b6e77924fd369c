"""Query a comparator only about the continuations of which the local model is uncertain (`learned-llm`)."""

from collections.abc import Sequence

import numpy as np

from broadsheet.geometry import Array
from broadsheet.outside.llm.comparator import (
    ACCEPTED_PROBABILITY,
    NO_SUCCESSOR,
    REJECTED_PROBABILITY,
    Comparator,
    Excerpt,
)
from broadsheet.reading_order.continuity.chain_decoding import decode_chains, propagate_beliefs

CONFIDENCE_THRESHOLD = 0.7
"""An excerpt is not queried if its most probable outcome, one successor or none, has at least this probability."""
MIN_CANDIDATE_PROBABILITY = 0.05
MAX_CANDIDATES = 4


def query_uncertain_pairs(
    comparator: Comparator, excerpts: Sequence[Excerpt], sources: Array, targets: Array, probabilities: Array
) -> Array:
    """Return a copy of `probabilities` that is revised by one query for each excerpt with an uncertain successor.

    `sources`, `targets` and `probabilities` have shape (pair_count,); the first two are indices into `excerpts`.

    A query shows the end of an excerpt with all its plausible successors. The least confident excerpt is queried
    first, and beliefs are propagated again after each answer. A candidate is not offered if it already has a
    predecessor or if it transitively precedes the excerpt, so answers cannot contradict each other.
    """
    excerpt_count = len(excerpts)
    probabilities = probabilities.copy()
    is_queryable = np.array([bool(excerpt.last_paragraph) for excerpt in excerpts], bool)
    has_opening_text = np.array([bool(excerpt.first_paragraph) for excerpt in excerpts], bool)
    while True:
        beliefs = propagate_beliefs(excerpt_count, sources, targets, probabilities)
        confidences = np.where(is_queryable, _compute_confidences(excerpt_count, sources, beliefs), 1)
        if confidences.min(initial=1) >= CONFIDENCE_THRESHOLD:
            return probabilities
        source = int(confidences.argmin())
        is_queryable[source] = False

        candidates = _select_candidates(excerpt_count, source, sources, targets, beliefs)
        # The comparator cannot evaluate a candidate that has no text.
        if not candidates or not has_opening_text[candidates].all():
            continue
        answer = comparator.select_successor(excerpts[source], [excerpts[index] for index in candidates])
        if answer is None:
            continue
        is_from_source = sources == source
        probabilities[is_from_source & np.isin(targets, candidates)] = REJECTED_PROBABILITY
        if answer != NO_SUCCESSOR:
            is_to_successor = targets == candidates[answer]
            probabilities[is_from_source | is_to_successor] = REJECTED_PROBABILITY
            probabilities[np.argmax(is_from_source & is_to_successor)] = ACCEPTED_PROBABILITY


def _compute_confidences(excerpt_count: int, sources: Array, beliefs: Array) -> Array:
    """Return the probability of each excerpt's most probable outcome, with shape (excerpt_count,)."""
    best_successor_probabilities = np.zeros(excerpt_count)
    np.maximum.at(best_successor_probabilities, sources, beliefs)
    no_successor_probabilities = 1 - np.bincount(sources, beliefs, excerpt_count)
    return np.maximum(best_successor_probabilities, no_successor_probabilities)


def _select_candidates(excerpt_count: int, source: int, sources: Array, targets: Array, beliefs: Array) -> list[int]:
    """Return the plausible successors of `source`, the most probable first, except one that would close a cycle."""
    chains = decode_chains(excerpt_count, sources, targets, beliefs, CONFIDENCE_THRESHOLD)
    chain_start = next(chain[0] for chain in chains if source in chain)
    is_plausible = (sources == source) & (beliefs > MIN_CANDIDATE_PROBABILITY) & (targets != chain_start)
    ranked_targets = targets[is_plausible][np.argsort(-beliefs[is_plausible])]
    return list(dict.fromkeys(ranked_targets.tolist()))[:MAX_CANDIDATES]
