"""Metrics of article segmentation within a page, and of jumps, which are an article's continuations across pages."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from broadsheet.evaluation.metrics.line_matching import AnnotatedRegion, MatchedLine
from broadsheet.evaluation.metrics.ratio import Ratio

MIN_ARTICLE_IOU = 0.8


class _ArticleMatch(NamedTuple):
    """On one page, `article` of one segmentation corresponds to `counterpart` of the other."""

    page_index: int
    article: object
    counterpart: object


def score_articles(ground_truth: Sequence[AnnotatedRegion], matches: Sequence[MatchedLine]) -> Ratio:
    """Return `article_f1` for one page. A predicted article is correct if it has nearly a ground-truth article's area.

    The area of a ground-truth region is divided equally among its matched lines.
    """
    ground_truth_areas: dict[object, float] = defaultdict(float)
    for region in ground_truth:
        if region.article:
            ground_truth_areas[region.article] += region.area

    line_counts = Counter(match.ground_truth for match in matches)
    predicted_areas: dict[object, float] = defaultdict(float)
    intersection_areas: dict[tuple[object, object], float] = defaultdict(float)
    for match in matches:
        if match.ground_truth.article:
            line_area = match.ground_truth.area / line_counts[match.ground_truth]
            predicted_areas[match.predicted.article_key] += line_area
            intersection_areas[match.ground_truth.article, match.predicted.article_key] += line_area

    true_positive_count = 0
    for (ground_truth_article, predicted_article), intersection_area in intersection_areas.items():
        union_area = ground_truth_areas[ground_truth_article] + predicted_areas[predicted_article] - intersection_area
        if intersection_area >= MIN_ARTICLE_IOU * union_area:
            true_positive_count += 1
    article_count = len(ground_truth_areas) + len(predicted_areas) if ground_truth_areas else 0
    return Ratio("article_f1", 2 * true_positive_count, article_count)


def score_jumps(
    ground_truth_by_page: Sequence[Sequence[AnnotatedRegion]], matches_by_page: Sequence[Sequence[MatchedLine]]
) -> Iterator[Ratio]:
    """Yield a `jump_recall` ratio for each ground-truth jump, and a `jump_precision` ratio for each predicted jump."""
    recall_matches = []
    precision_matches = []
    for page_index, (ground_truth, matches) in enumerate(zip(ground_truth_by_page, matches_by_page, strict=True)):
        for ground_truth_article, predicted_article in _match_articles(ground_truth, matches).items():
            recall_matches.append(_ArticleMatch(page_index, ground_truth_article, predicted_article))
            precision_matches.append(_ArticleMatch(page_index, predicted_article, ground_truth_article))
    yield from _score_jump_agreement("jump_recall", recall_matches)
    yield from _score_jump_agreement("jump_precision", precision_matches)


def _match_articles(ground_truth: Sequence[AnnotatedRegion], matches: Sequence[MatchedLine]) -> dict[str, object]:
    """Map each ground-truth article of a page to the predicted article with the most lines of its largest region."""
    votes_by_region: dict[AnnotatedRegion, Counter[object]] = defaultdict(Counter)
    for match in matches:
        votes_by_region[match.ground_truth][match.predicted.article_key] += 1
    regions_by_ascending_area = sorted(ground_truth, key=lambda region: region.area)
    largest_regions = {region.article: region for region in regions_by_ascending_area if region.article}

    predicted_articles: dict[str, object] = {}
    for article, region in largest_regions.items():
        if region in votes_by_region:
            [(predicted_articles[article], _)] = votes_by_region[region].most_common(1)
        else:
            predicted_articles[article] = region  # A missed region is a unique key, which matches no other page.
    return predicted_articles


def _score_jump_agreement(metric: str, article_matches: Sequence[_ArticleMatch]) -> Iterator[Ratio]:
    """Yield 1 for each jump of an `article` whose two ends share a `counterpart`, and 0 for each other jump."""
    counterparts: dict[object, dict[int, set[object]]] = defaultdict(lambda: defaultdict(set))
    for match in article_matches:
        counterparts[match.article][match.page_index].add(match.counterpart)
    for counterparts_by_page in counterparts.values():
        for before_jump, after_jump in pairwise(counterparts_by_page.values()):
            yield Ratio(metric, not before_jump.isdisjoint(after_jump))
