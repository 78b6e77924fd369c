"""Metrics as numerators and denominators, which can be summed over pages."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple


class Ratio(NamedTuple):
    """One contribution to `metric`. With the default denominator, the aggregate is the mean of the numerators."""

    metric: str
    numerator: float
    denominator: float = 1


def aggregate_ratios(ratios: Iterable[Ratio]) -> dict[str, float]:
    """Return the micro-average of each metric, to four decimals. A metric whose denominators sum to 0 is omitted."""
    numerators: dict[str, float] = defaultdict(float)
    denominators: dict[str, float] = defaultdict(float)
    for ratio in ratios:
        numerators[ratio.metric] += ratio.numerator
        denominators[ratio.metric] += ratio.denominator
    return {
        metric: round(float(numerators[metric] / denominator), 4)
        for metric, denominator in denominators.items()
        if denominator
    }
