"""Obtain the prediction for an issue, and compute all its metrics."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from broadsheet.errors import InputError
from broadsheet.evaluation.ground_truth import AnnotatedPage, Dataset, find_page_files, read_annotated_page
from broadsheet.evaluation.metrics.articles import score_articles, score_jumps
from broadsheet.evaluation.metrics.line_matching import AnnotatedRegion, MatchedLine, match_lines
from broadsheet.evaluation.metrics.order import score_page_order, score_rank_distances
from broadsheet.evaluation.metrics.ratio import Ratio
from broadsheet.evaluation.metrics.text import score_page_text, score_region_texts
from broadsheet.model import Issue, Kind
from broadsheet.utils.paths import get_layout_name, normalize_unicode

type IssuePrediction = list[list[AnnotatedRegion]]
"""The predicted text regions of each page of an issue, in reading order."""


class IssueScores(NamedTuple):
    """The ratios of each page, and the ratios that apply only to the entire issue."""

    page_ratios: list[list[Ratio]]
    issue_ratios: list[Ratio]


def extract_prediction(issue: Issue) -> IssuePrediction:
    article_ids = issue.article_id_by_region
    prediction = []
    for page in issue.pages:
        text_regions = [region for region in page.ordered_regions if region.kind != Kind.PICTURE]
        prediction.append([AnnotatedRegion.from_region(region, article_ids.get(region.id)) for region in text_regions])
    return prediction


def load_predictions(dataset: Dataset, results_directory: Path) -> list[IssuePrediction]:
    """Read the prediction for each issue of `dataset` from the PAGE files under `results_directory`.

    Files are matched by page name, and among equal names by the longest common suffix of their directories. A page
    without a file counts as empty.
    """
    path_by_suffix: dict[tuple[str, ...], Path] = {}
    for path in find_page_files(results_directory):
        for suffix in _list_path_suffixes(path):
            path_by_suffix.setdefault(suffix, path)

    def find_result_path(annotated_page: AnnotatedPage) -> Path | None:
        for suffix in _list_path_suffixes(annotated_page.path):
            if suffix in path_by_suffix:
                return path_by_suffix[suffix]
        return None

    paths_by_issue = [list(map(find_result_path, annotated_pages)) for annotated_pages in dataset]
    if not any(chain.from_iterable(paths_by_issue)):
        raise InputError(results_directory, "no PAGE file in this directory has the name of a ground-truth page")
    return [[read_annotated_page(path).text_regions if path else [] for path in paths] for paths in paths_by_issue]


def score_issue(annotated_pages: Sequence[AnnotatedPage], prediction: IssuePrediction) -> IssueScores:
    page_ratios = []
    matches_by_page = []
    for annotated_page, predicted_regions in zip(annotated_pages, prediction, strict=True):
        matches = match_lines(annotated_page.text_regions, predicted_regions)
        matches_by_page.append(matches)
        page_ratios.append(list(_score_page(annotated_page, predicted_regions, matches)))
    ground_truth_by_page = [annotated_page.text_regions for annotated_page in annotated_pages]
    issue_ratios = list(score_jumps(ground_truth_by_page, matches_by_page))
    if len(annotated_pages) > 1:
        rank_by_region = {region: rank for rank, region in enumerate(_sort_by_article(prediction))}
        issue_matches = sorted(chain.from_iterable(matches_by_page), key=lambda match: rank_by_region[match.predicted])
        issue_ratios += score_rank_distances(_sort_by_article(ground_truth_by_page), issue_matches, "issue_")
    return IssueScores(page_ratios, issue_ratios)


def _score_page(
    annotated_page: AnnotatedPage, predicted_regions: Sequence[AnnotatedRegion], matches: Sequence[MatchedLine]
) -> Iterator[Ratio]:
    ground_truth = annotated_page.text_regions
    if len(ground_truth) > 1:
        yield from score_page_order(ground_truth, matches)
        yield score_articles(ground_truth, matches)
        yield from score_region_texts(ground_truth, matches)
    if annotated_page.is_transcribed:
        yield score_page_text(ground_truth, predicted_regions)


def _list_path_suffixes(path: Path) -> list[tuple[str, ...]]:
    """Return the suffixes of the sequence of the directories of `path` and its page name, the longest first."""
    components = tuple(map(normalize_unicode, (*path.parent.parts, get_layout_name(path))))
    return [components[start:] for start in range(len(components))]


def _sort_by_article(regions_by_page: Sequence[Sequence[AnnotatedRegion]]) -> list[AnnotatedRegion]:
    """Return all regions, with the articles in the order of their first parts, each followed by its continuations."""
    regions_by_article: dict[object, list[AnnotatedRegion]] = defaultdict(list)
    for region in chain.from_iterable(regions_by_page):
        regions_by_article[region.article_key].append(region)
    return list(chain.from_iterable(regions_by_article.values()))
