"""Ordering by pairwise comparison: of zones (`zones-llm`), or of regions by their text alone (`llm`).

These are the two language-model methods of the research paper on which Broadsheet is based.
"""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from itertools import batched, combinations

import numpy as np

from broadsheet.geometry import Array
from broadsheet.model import Page, Region
from broadsheet.outside.llm.comparator import ACCEPTED_PROBABILITY, REJECTED_PROBABILITY, Comparator, Excerpt
from broadsheet.outside.llm.excerpts import extract_regions_excerpt
from broadsheet.reading_order.continuity.normalization import normalize_layout
from broadsheet.reading_order.continuity.region_arrays import RegionArrays
from broadsheet.reading_order.items.article_split import split_at_titles
from broadsheet.reading_order.ordering.zones import group_regions_by_zone
from broadsheet.utils.permutation import permute_subset

type IndexPair = tuple[int, int]


def order_zones(page: Page, comparator: Comparator) -> Page:
    """Compare every pair of zones that have text, and rank each zone by the number of zones that it precedes."""
    zones = _group_into_zones(page)
    zone_excerpts = [extract_regions_excerpt(zone) for zone in zones]
    text_zone_indices = [index for index, excerpt in enumerate(zone_excerpts) if excerpt.first_paragraph]
    excerpts = [zone_excerpts[index] for index in text_zone_indices]

    def should_swap(pair: IndexPair) -> bool | None:
        earlier, later = pair
        return comparator.should_swap(excerpts[earlier], excerpts[later])

    pairs = list(combinations(range(len(excerpts)), 2))
    answers = comparator.map_concurrently(should_swap, pairs)
    swapped_pairs = {pair for pair, answer in zip(pairs, answers, strict=True) if answer}
    # A swap that the ranking contradicts is a part of a cycle, so that pair keeps its local order.
    ranks = np.argsort(_sort_by_wins(len(excerpts), swapped_pairs))
    for earlier, later in sorted(swapped_pairs):
        if ranks[earlier] < ranks[later]:
            swapped_pairs.remove((earlier, later))
            comparator.record_contradiction()
    if not swapped_pairs:
        return page
    zone_order = [text_zone_indices[index] for index in _sort_by_wins(len(excerpts), swapped_pairs)]
    parts = [part for zone in permute_subset(zones, zone_order) for part in split_at_titles(zone)]
    return replace(page, parts=tuple(parts))


def order_by_text(page: Page, comparator: Comparator) -> Page:
    """Merge-sort the regions that have text, with `comparator` as the comparison function."""
    regions = page.ordered_regions
    excerpts = [extract_regions_excerpt([region]) for region in regions]

    def merge_runs(runs: tuple[list[int], ...]) -> list[int]:
        if len(runs) == 1:
            return runs[0]
        left, right = map(deque, runs)
        merged = []
        while left and right:
            is_right_first = comparator.should_swap(excerpts[left[0]], excerpts[right[0]])
            if is_right_first is None:
                is_right_first = right[0] < left[0]  # The local order decides.
            merged.append(right.popleft() if is_right_first else left.popleft())
        return [*merged, *left, *right]

    # Sorting by a hash is a reproducible shuffle, which keeps the layout from influencing the result.
    text_indices = [index for index, excerpt in enumerate(excerpts) if excerpt.first_paragraph]
    text_indices.sort(key=lambda index: sha256(excerpts[index].first_paragraph.encode()).digest())
    sorted_runs = [[index] for index in text_indices]
    while len(sorted_runs) > 1:
        sorted_runs = comparator.map_concurrently(merge_runs, list(batched(sorted_runs, 2, strict=False)))
    ordered_regions = permute_subset(regions, sorted_runs[0] if sorted_runs else [])
    if ordered_regions == regions:
        return page
    return replace(page, parts=split_at_titles(ordered_regions))


def query_all_pairs(
    comparator: Comparator, excerpts: Sequence[Excerpt], sources: Array, targets: Array, probabilities: Array
) -> Array:
    """Ask whether each target continues its source, and return the revised `probabilities`.

    `sources`, `targets` and `probabilities` have shape (pair_count,); the first two are indices into `excerpts`.
    Answers that give an excerpt two successors, or two predecessors, contradict each other and are discarded.
    """

    def select_successor(pair: IndexPair) -> int | None:
        source, target = pair
        return comparator.select_successor(excerpts[source], [excerpts[target]])

    pairs: list[IndexPair] = list(zip(sources.tolist(), targets.tolist(), strict=True))
    queried_pairs = [
        (source, target)
        for source, target in sorted(set(pairs))
        if excerpts[source].last_paragraph and excerpts[target].first_paragraph
    ]
    answers = comparator.map_concurrently(select_successor, queried_pairs)
    revised = {}
    for pair, answer in zip(queried_pairs, answers, strict=True):
        if answer is not None:
            revised[pair] = ACCEPTED_PROBABILITY if answer == 0 else REJECTED_PROBABILITY

    accepted_pairs = [pair for pair, probability in revised.items() if probability == ACCEPTED_PROBABILITY]
    successor_counts = Counter(source for source, _ in accepted_pairs)
    predecessor_counts = Counter(target for _, target in accepted_pairs)
    for source, target in accepted_pairs:
        if successor_counts[source] > 1 or predecessor_counts[target] > 1:
            del revised[source, target]
            comparator.record_contradiction()
    return np.array([revised.get(pair, prior) for pair, prior in zip(pairs, probabilities.tolist(), strict=True)])


def _group_into_zones(page: Page) -> list[list[Region]]:
    """Return the regions of each zone. On a page without zones, each part, from one headline to the next, is a zone."""
    if not page.zones:
        return page.ordered_parts
    region_arrays = RegionArrays.from_layout(normalize_layout(page), page.direction)
    return [region_arrays.get_regions(group) for group in group_regions_by_zone(region_arrays)]


def _sort_by_wins(item_count: int, swapped_pairs: set[IndexPair]) -> list[int]:
    """Return the indices sorted by the number of items that precede each. Ties keep their original order."""
    predecessor_counts = list(range(item_count))
    for earlier, later in swapped_pairs:
        predecessor_counts[earlier] += 1
        predecessor_counts[later] -= 1
    return sorted(range(item_count), key=predecessor_counts.__getitem__)
