"""Measure how many of the breaks in reading order are at the joins with the lowest confidence.

python benchmarks/join_confidence.py GROUND_TRUTH... [--results OUT...]

GROUND_TRUTH are directories of PAGE files. A page that was read from its scan into an output directory OUT takes its
regions from there, and any other page keeps its ground-truth regions. The regions are shuffled, then ordered.

A join is a pair of consecutive regions in a predicted article. A second table adds the boundaries between articles,
which the review queue also lists.

A break is what the metric `breaks` counts: consecutive ground-truth regions A and B, where B's first line does not
directly follow A's last. It is covered by the join that leaves A's last line and by the one that enters B's first,
since a reviewer who is shown either sees the error. A break with neither, as inside a region, between two articles or
at a missed region, counts as not covered.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from itertools import pairwise
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple

import broadsheet
from broadsheet import defaults
from broadsheet.evaluation.ground_truth import AnnotatedPage, read_ground_truth
from broadsheet.evaluation.metrics.line_matching import match_lines
from broadsheet.evaluation.scoring import extract_prediction
from broadsheet.index.review_flags import find_article_boundaries
from broadsheet.model import Issue, Kind, Page
from broadsheet.pipeline.layout_pipeline import detect_direction, order_page
from broadsheet.reading_order.linking.linker import link_issue

REVIEWED_FRACTION = 0.15
CALIBRATION_BIN_EDGES = [0, 0.5, 0.7, 0.9, 0.97, 1.01]
IGNORED_KINDS = {Kind.RUNNING_TITLE, Kind.PAGE_NUMBER}


class BreakLocation(StrEnum):
    AT_JOIN = "at a join"
    BETWEEN_ARTICLES = "between articles"
    INSIDE_REGION = "inside a region"
    MISSED_REGION = "missed region"


class Break(NamedTuple):
    """`confidence` is that of the weaker join that covers the break, or None if none does."""

    location: BreakLocation
    confidence: float | None = None


class Join(NamedTuple):
    first_id: str
    second_id: str
    confidence: float


class PagePair(NamedTuple):
    ground_truth: AnnotatedPage
    predicted: Page


def shuffle_and_order(page: Page) -> Page:
    regions = tuple(Random(0).sample(page.regions, len(page.regions)))
    page = replace(page, regions=regions, parts=(), direction=detect_direction(page))
    return link_issue(Issue((order_page(page, defaults.ORDER),))).pages[0]


def list_joins(page: Page, include_boundaries: bool) -> list[Join]:
    joins = []
    for part in page.parts:
        for (first_id, second_id), confidence in zip(pairwise(part.regions), part.joins, strict=False):
            joins.append(Join(first_id, second_id, confidence))
    if include_boundaries:
        for first, second, confidence, _ in find_article_boundaries(page, Issue((page,))):
            joins.append(Join(first.id, second.id, confidence))
    return joins


def find_breaks(page_pair: PagePair, joins: Sequence[Join]) -> list[Break]:
    outgoing_confidences = {join.first_id: join.confidence for join in joins}
    incoming_confidences = {join.second_id: join.confidence for join in joins}
    annotations = page_pair.ground_truth.text_regions
    lines = [
        line
        for line in match_lines(annotations, extract_prediction(Issue((page_pair.predicted,)))[0])
        if line.ground_truth.is_ordered or line.ground_truth.region.kind == Kind.ADVERTISEMENT
    ]
    last_line_indices = {line.ground_truth: index for index, line in enumerate(lines)}
    first_line_indices = {line.ground_truth: index for index, line in reversed(list(enumerate(lines)))}
    # The empty id is the neighbor of both the first and the last line.
    region_ids = [*(line.predicted.region.id for line in lines), ""]

    def classify_break(last_index: int, first_index: int) -> Break:
        confidences = []
        if region_ids[last_index] != region_ids[last_index + 1]:
            confidences.append(outgoing_confidences.get(region_ids[last_index]))
        if region_ids[first_index] != region_ids[first_index - 1]:
            confidences.append(incoming_confidences.get(region_ids[first_index]))
        join_confidences = [confidence for confidence in confidences if confidence is not None]
        if join_confidences:
            return Break(BreakLocation.AT_JOIN, min(join_confidences))
        return Break(BreakLocation.BETWEEN_ARTICLES if confidences else BreakLocation.INSIDE_REGION)

    ordered_annotations = [annotation for annotation in annotations if annotation.is_ordered]
    has_articles = any(annotation.article for annotation in ordered_annotations)
    breaks = []
    for first, second in pairwise(ordered_annotations):
        is_ignored = first.region.kind in IGNORED_KINDS or second.region.kind in IGNORED_KINDS
        if is_ignored or first.article != second.article or (has_articles and not first.article):
            continue
        if first not in last_line_indices or second not in first_line_indices:
            breaks.append(Break(BreakLocation.MISSED_REGION))
        elif first_line_indices[second] != last_line_indices[first] + 1:
            breaks.append(classify_break(last_line_indices[first], first_line_indices[second]))
    return breaks


def report_coverage(set_name: str, page_pairs: Sequence[PagePair], include_boundaries: bool) -> None:
    confidences = []
    breaks = []
    for page_pair in page_pairs:
        joins = list_joins(page_pair.predicted, include_boundaries)
        confidences += [join.confidence for join in joins]
        breaks += find_breaks(page_pair, joins)
    reviewed_count = REVIEWED_FRACTION * len(confidences)
    threshold = sorted(confidences)[int(reviewed_count)]
    # Joins that tie at the threshold count in proportion.
    tie_weight = (reviewed_count - sum(value < threshold for value in confidences)) / confidences.count(threshold)
    break_confidences = [confidence for _, confidence in breaks if confidence is not None]
    covered_count = sum(value < threshold for value in break_confidences)
    covered_count += tie_weight * break_confidences.count(threshold)
    location_counts = Counter(location.value for location, _ in breaks)
    print(
        f"{set_name}: {len(confidences)} joins, threshold {threshold:.3f}; "
        f"{len(breaks)} breaks {dict(location_counts)}; covered: {covered_count / max(1, len(breaks)):.0%} of all, "
        f"{covered_count / max(1, len(break_confidences)):.0%} of those at a join"
    )


def report_calibration(page_pairs: Sequence[PagePair]) -> None:
    """Compare confidence with accuracy. The pages must have ground-truth regions; only those in articles count."""
    outcomes = []
    for ground_truth, predicted in page_pairs:
        annotations = [annotation for annotation in ground_truth.text_regions if annotation.is_ordered]
        articles = {annotation.region.id: annotation.article for annotation in annotations if annotation.article}
        correct_pairs = {(first, second) for first, second in pairwise(articles) if articles[first] == articles[second]}
        for first_id, second_id, confidence in list_joins(predicted, include_boundaries=False):
            if first_id in articles and second_id in articles:
                outcomes.append((confidence, (first_id, second_id) in correct_pairs))
    for lower_bound, upper_bound in pairwise(CALIBRATION_BIN_EDGES):
        binned = [outcome for outcome in outcomes if lower_bound <= outcome[0] < upper_bound]
        if binned:
            confidence, accuracy = map(fmean, zip(*binned, strict=True))
            print(f"From {lower_bound}: {len(binned)} joins, mean confidence {confidence:.2f}, accuracy {accuracy:.2f}")


def load_page_sets(
    ground_truth_directories: Sequence[Path], output_directories: Sequence[Path]
) -> dict[str, list[PagePair]]:
    """Return the ordered pages of each ground-truth directory, by a name for the report."""
    issues = (issue for directory in output_directories for issue in broadsheet.load_issues(directory))
    results_by_stem = {Path(page.source.path).stem: page for issue in issues for page in issue.pages}
    page_sets = {}
    for directory in ground_truth_directories:
        pages = [page for issue in read_ground_truth([directory]) for page in issue if len(page.text_regions) > 1]
        if not pages:
            continue
        input_kind = "scans" if pages[0].path.stem in results_by_stem else "regions"
        page_sets[f"{directory.name}, from {input_kind}"] = [
            PagePair(page, shuffle_and_order(results_by_stem.get(page.path.stem, page.page))) for page in pages
        ]
    return page_sets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ground_truth", type=Path, nargs="+")
    parser.add_argument("--results", type=Path, nargs="+", default=[])
    arguments = parser.parse_args()
    page_sets = load_page_sets(arguments.ground_truth, arguments.results)
    page_sets["all"] = [page_pair for page_pairs in page_sets.values() for page_pair in page_pairs]
    if not arguments.results:
        report_calibration(page_sets["all"])
    for include_boundaries in (False, True):
        print("With the boundaries between articles:" if include_boundaries else "Joins within articles:")
        for set_name, page_pairs in page_sets.items():
            report_coverage(set_name, page_pairs, include_boundaries)


if __name__ == "__main__":
    main()
