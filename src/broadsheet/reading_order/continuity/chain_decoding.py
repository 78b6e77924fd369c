"""Decode scored pairs into chains: each item has at most one predecessor and one successor, and there is no cycle."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from broadsheet.geometry import Array

BELIEF_PROPAGATION_ROUNDS = 12

type ProbabilityReviser[T] = Callable[[Sequence[T], Array, Array, Array], Array]
"""Takes the items and the three arrays of `ScoredPairs`, and returns new probabilities, such as a language model's."""


class ScoredPairs(NamedTuple):
    """Item `second[i]` directly follows item `first[i]` with `probabilities[i]`. All arrays have shape (n,)."""

    first: Array
    second: Array
    probabilities: Array

    def to_dict(self) -> dict[tuple[int, int], float]:
        """Return the probability of each pair of indices: the highest, if the pair is listed several times."""
        ascending = np.argsort(self.probabilities)
        pairs = zip(self.first[ascending].tolist(), self.second[ascending].tolist(), strict=True)
        return dict(zip(pairs, self.probabilities[ascending].tolist(), strict=True))


def decode_chains(
    item_count: int, first: Array, second: Array, probabilities: Array, min_probability: float
) -> list[list[int]]:
    """Accept the pairs above `min_probability` greedily. Every index below `item_count` is in exactly one chain."""
    successors = [-1] * item_count
    has_predecessor = [False] * item_count
    # Maps the start of a chain to its end and back, which detects a cycle in constant time.
    opposite_ends = list(range(item_count))
    ranking = np.argsort(-probabilities, kind="stable")[: np.count_nonzero(probabilities > min_probability)]
    for source, target in zip(first[ranking].tolist(), second[ranking].tolist(), strict=True):
        if successors[source] < 0 and not has_predecessor[target] and opposite_ends[source] != target:
            successors[source] = target
            has_predecessor[target] = True
            chain_start = opposite_ends[source]
            chain_end = opposite_ends[target]
            opposite_ends[chain_start] = chain_end
            opposite_ends[chain_end] = chain_start
    chains = [[index] for index in range(item_count) if not has_predecessor[index]]
    for chain in chains:
        while (successor := successors[chain[-1]]) >= 0:
            chain.append(successor)
    return chains


def propagate_beliefs(item_count: int, first: Array, second: Array, probabilities: Array) -> Array:
    """Return each pair's marginal probability, given that an item has at most one successor and one predecessor."""
    odds = probabilities / (1 - probabilities).clip(1e-4)

    def compute_messages(items: Array, incoming_messages: Array) -> Array:
        weighted_odds = odds * incoming_messages
        competing_odds = np.bincount(items, weighted_odds, item_count)[items] - weighted_odds
        return 1 / (1 + competing_odds.clip(0))

    messages_to_first = np.ones_like(odds)
    for _ in range(BELIEF_PROPAGATION_ROUNDS):
        messages_to_second = compute_messages(first, messages_to_first)
        messages_to_first = compute_messages(second, messages_to_second)
    marginal_odds = odds * messages_to_first * messages_to_second
    return marginal_odds / (1 + marginal_odds)
