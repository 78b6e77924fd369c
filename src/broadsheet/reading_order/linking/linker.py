"""Link an issue: score the explicit and implicit continuations, and decode them into chains of parts."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from broadsheet.model import Issue, Link, Page
from broadsheet.reading_order.continuity.chain_decoding import (
    ProbabilityReviser,
    ScoredPairs,
    decode_chains,
    propagate_beliefs,
)
from broadsheet.reading_order.continuity.model_file import BUNDLED_ORDER_MODEL, ModelArrays, load_order_model
from broadsheet.reading_order.linking.continuation_markers import load_marker_matcher
from broadsheet.reading_order.linking.explicit_continuations import ExplicitContinuations
from broadsheet.reading_order.linking.implicit_continuations import compute_implicit_log_odds, find_implicit_candidates
from broadsheet.reading_order.linking.part_features import ArticlePart, PartFeatures
from broadsheet.reading_order.linking.part_split import (
    MarkersByRegion,
    find_continuation_markers,
    split_parts_at_markers,
)
from broadsheet.utils.arrays import apply_sigmoid

logger = logging.getLogger(__name__)

MIN_LINK_PROBABILITY = 0.5
DEFAULT_EVIDENCE = "no headline where it resumes"


def link_issue(
    issue: Issue,
    jump_notes: Path | None = None,
    model: ModelArrays | None = None,
    revise: ProbabilityReviser[ArticlePart] | None = None,
) -> Issue:
    """Return the issue with its links, and with its parts split at continuation markers.

    `jump_notes` is a TOML file of further marker phrases. `model` defaults to the bundled one. `revise` may change the
    probabilities of the candidate pairs before they are decoded.
    """
    pages, markers_by_page = split_pages_at_markers(issue.pages, jump_notes)
    issue = replace(issue, pages=pages, links=())
    if len(pages) < 2:
        return issue
    part_features = PartFeatures(pages, markers_by_page)
    parts = part_features.parts
    if not parts:
        return issue

    explicit = ExplicitContinuations(part_features, pages)
    model = model or load_order_model(BUNDLED_ORDER_MODEL)
    sources, targets, probabilities = _score_candidates(part_features, explicit, model)
    if revise:
        probabilities = revise(parts, sources, targets, probabilities)
    pairs = ScoredPairs(sources, targets, propagate_beliefs(len(parts), sources, targets, probabilities))
    confidences = pairs.to_dict()

    links = []
    for chain in decode_chains(len(parts), *pairs, MIN_LINK_PROBABILITY):
        for source, target in pairwise(chain):
            phrases = explicit.list_evidence(source, target) + _list_text_evidence(part_features, source, target)
            evidence = "; ".join(phrases) or DEFAULT_EVIDENCE
            confidence = round(confidences[source, target], 3)
            links.append(Link(parts[source].first_region_id, parts[target].first_region_id, evidence, confidence))
    logger.debug("Accepted %d of %d candidate links among %d article parts.", len(links), len(confidences), len(parts))
    return replace(issue, links=tuple(links))


def validate_jump_notes(jump_notes: Path | None) -> None:
    """Raise InputError if the file is invalid, so that a run fails before it reads any page."""
    load_marker_matcher(jump_notes)


def split_pages_at_markers(
    pages: Sequence[Page], jump_notes: Path | None
) -> tuple[tuple[Page, ...], list[MarkersByRegion]]:
    """Return the pages with their parts split at continuation markers, and the markers of each page."""
    matcher = load_marker_matcher(jump_notes)
    markers_by_page = [find_continuation_markers(page, matcher) for page in pages]
    return tuple(map(split_parts_at_markers, pages, markers_by_page, strict=True)), markers_by_page


def _score_candidates(part_features: PartFeatures, explicit: ExplicitContinuations, model: ModelArrays) -> ScoredPairs:
    """A pair that is both an implicit and an explicit candidate is listed twice."""
    implicit_pairs = find_implicit_candidates(part_features)
    explicit_pairs = explicit.find_candidates()
    implicit_log_odds = compute_implicit_log_odds(part_features, *implicit_pairs, model)
    explicit_log_odds = explicit.compute_log_odds(*explicit_pairs)
    sources, targets = np.hstack([implicit_pairs, explicit_pairs])
    return ScoredPairs(sources, targets, apply_sigmoid(np.concatenate([implicit_log_odds, explicit_log_odds])))


def _list_text_evidence(part_features: PartFeatures, source: int, target: int) -> list[str]:
    if not (part_features.ends_mid_sentence[source] and part_features.starts_lowercase[target]):
        return []
    return ["split word" if part_features.features["split"][source] else "sentence runs on"]
