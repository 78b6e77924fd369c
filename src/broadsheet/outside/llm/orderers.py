"""Reorder and link an issue with a comparator, for the orders `zones-llm`, `learned-llm` and `llm`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from broadsheet.geometry import Array
from broadsheet.model import Issue, Link, Page, Region
from broadsheet.outside.llm.comparator import ACCEPTED_PROBABILITY, Comparator, Excerpt
from broadsheet.outside.llm.excerpts import extract_part_excerpt, extract_regions_excerpt
from broadsheet.outside.llm.pairwise import order_by_text, order_zones, query_all_pairs
from broadsheet.outside.llm.uncertainty_sampling import query_uncertain_pairs
from broadsheet.reading_order.continuity.model_file import BUNDLED_ORDER_MODEL, load_order_model
from broadsheet.reading_order.continuity.normalization import normalize_layout
from broadsheet.reading_order.linking.linker import link_issue
from broadsheet.reading_order.linking.part_features import ArticlePart
from broadsheet.reading_order.ordering.learned import LearnedOrderer

type QueryPairs = Callable[[Comparator, Sequence[Excerpt], Array, Array, Array], Array]
"""Maps a comparator, excerpts, and the sources, targets and probabilities of candidate pairs to new probabilities."""


class LlmMethod(NamedTuple):
    """How an order uses the comparator within a page and across pages. Without `query_links`, linking is local."""

    order_page: Callable[[Page, Comparator], Page]
    query_links: QueryPairs | None


def order_issue_with_comparator(
    issue: Issue, order: str, comparator: Comparator, jump_notes: Path | None = None
) -> Issue:
    """Return `issue` reordered and linked by the method named `order`. Its pages must already be in local order."""
    method = LLM_METHODS[order]
    pages = comparator.map_concurrently(lambda page: method.order_page(page, comparator), issue.pages)
    issue = replace(issue, pages=tuple(pages))
    if method.query_links is None:
        return link_issue(issue, jump_notes)
    return _link_with_comparator(issue, partial(method.query_links, comparator), jump_notes)


def _link_with_comparator(
    issue: Issue, query_pairs: Callable[[Sequence[Excerpt], Array, Array, Array], Array], jump_notes: Path | None
) -> Issue:
    """Link the pages, and name the language model in the evidence of each link that it confirms."""
    confirmed_pairs: set[tuple[str, str]] = set()

    def revise_probabilities(
        parts: Sequence[ArticlePart], sources: Array, targets: Array, probabilities: Array
    ) -> Array:
        revised = query_pairs([extract_part_excerpt(part) for part in parts], sources, targets, probabilities)
        for index in np.flatnonzero(revised == ACCEPTED_PROBABILITY):
            confirmed_pairs.add((parts[sources[index]].first_region_id, parts[targets[index]].first_region_id))
        return revised

    def annotate_link(link: Link) -> Link:
        if (link.source, link.target) in confirmed_pairs:
            return replace(link, evidence=f"{link.evidence}; language model")
        return link

    issue = link_issue(issue, jump_notes, revise=revise_probabilities)
    return replace(issue, links=tuple(map(annotate_link, issue.links)))


def _order_by_uncertainty_sampling(page: Page, comparator: Comparator) -> Page:
    """Rerun the learned orderer, with the comparator deciding the joins of which the orderer is uncertain."""
    has_changed = False

    def revise_probabilities(regions: Sequence[Region], sources: Array, targets: Array, probabilities: Array) -> Array:
        nonlocal has_changed
        excerpts = [extract_regions_excerpt([region]) for region in regions]
        revised = query_uncertain_pairs(comparator, excerpts, sources, targets, probabilities)
        has_changed = not np.array_equal(revised, probabilities)
        return revised

    orderer = LearnedOrderer(load_order_model(BUNDLED_ORDER_MODEL))
    parts = orderer(normalize_layout(page), page.direction, revise_probabilities)
    return replace(page, parts=parts) if has_changed else page


LLM_METHODS = {
    "zones-llm": LlmMethod(order_zones, query_all_pairs),
    "learned-llm": LlmMethod(_order_by_uncertainty_sampling, query_uncertain_pairs),
    "llm": LlmMethod(order_by_text, None),
}
