"""Permute a subset of a sequence."""

from collections.abc import Sequence


def permute_subset[T](items: Sequence[T], order: Sequence[int]) -> list[T]:
    """Return `items` with those at the indices in `order` rearranged into that order, among the same positions.

    All other items keep their position, so none can be lost.
    """
    source_by_target = dict(zip(sorted(order), order, strict=True))
    return [items[source_by_target.get(index, index)] for index in range(len(items))]
