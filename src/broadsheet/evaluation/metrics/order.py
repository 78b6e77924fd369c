"""Metrics of reading order: Kendall's tau distance, Spearman's footrule, missed regions and breaks. Lower is better."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from broadsheet.evaluation.metrics.line_matching import AnnotatedRegion, MatchedLine
from broadsheet.evaluation.metrics.ratio import Ratio
from broadsheet.model import Kind

RANDOM_ORDER_DISTANCE = 0.5
"""The score of a random order, which is assigned if fewer than two regions are matched."""
PAGE_HEADER_KINDS = frozenset({Kind.RUNNING_TITLE, Kind.PAGE_NUMBER})


def compute_kendall_tau(ranks: Sequence[float]) -> float:
    """Return the fraction of the pairs of `ranks` that are inverted."""
    sorted_prefix: list[float] = []
    inversion_count = 0
    for rank in ranks:
        index = bisect(sorted_prefix, rank)
        inversion_count += len(sorted_prefix) - index
        sorted_prefix.insert(index, rank)
    return 2 * inversion_count / (len(ranks) * (len(ranks) - 1))


def compute_footrule(ranks: Sequence[float]) -> float:
    """Return the total displacement of `ranks` from sorted order, as a fraction of the maximum possible."""
    predicted_order = sorted(range(len(ranks)), key=ranks.__getitem__)
    displacement = sum(abs(position - expected_position) for position, expected_position in enumerate(predicted_order))
    return displacement / (len(ranks) ** 2 // 2)


DISTANCE_FUNCTIONS = {"tau": compute_kendall_tau, "footrule": compute_footrule}


def score_rank_distances(
    ground_truth: Sequence[AnnotatedRegion], matches: Sequence[MatchedLine], metric_prefix: str = ""
) -> Iterator[Ratio]:
    """Yield `tau` and `footrule`. The predicted rank of a ground-truth region is the median position of its lines."""
    ordered_regions = [region for region in ground_truth if region.is_ordered]
    if len(ordered_regions) < 2:
        return
    line_positions = _collect_line_positions(matches)
    ranks = [median(line_positions[region]) for region in ordered_regions if region in line_positions]
    for metric, compute_distance in DISTANCE_FUNCTIONS.items():
        yield Ratio(metric_prefix + metric, compute_distance(ranks) if len(ranks) > 1 else RANDOM_ORDER_DISTANCE)


def score_page_order(ground_truth: Sequence[AnnotatedRegion], matches: Sequence[MatchedLine]) -> Iterator[Ratio]:
    """Yield `missed`, `tau`, `footrule` and `breaks` for one page.

    A break is a pair of consecutive regions of an article whose lines are not consecutive in the prediction. A page
    without annotated articles counts as one article.
    """
    ordered_regions = [region for region in ground_truth if region.is_ordered]
    line_positions = _collect_line_positions(matches)
    yield Ratio("missed", sum(region not in line_positions for region in ordered_regions), len(ordered_regions))
    yield from score_rank_distances(ground_truth, matches)
    has_articles = any(region.article for region in ordered_regions)
    for previous, current in pairwise(ordered_regions):
        if previous.region.kind in PAGE_HEADER_KINDS or current.region.kind in PAGE_HEADER_KINDS:
            continue
        if previous.article != current.article or (has_articles and not current.article):
            continue
        are_both_matched = previous in line_positions and current in line_positions
        is_consecutive = are_both_matched and line_positions[current][0] == line_positions[previous][-1] + 1
        yield Ratio("breaks", not is_consecutive)


def _collect_line_positions(matches: Sequence[MatchedLine]) -> dict[AnnotatedRegion, list[int]]:
    """Return the positions in the predicted order of the lines of each ordered ground-truth region.

    Advertisements occupy positions too, so that one that is read inside an article causes a break.
    """
    regions = [match.ground_truth for match in matches]
    counted_regions = [region for region in regions if region.is_ordered or region.region.kind == Kind.ADVERTISEMENT]
    line_positions = defaultdict(list)
    for position, region in enumerate(counted_regions):
        line_positions[region].append(position)
    return line_positions
