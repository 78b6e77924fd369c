"""A SIMULATION: compare the orders that ask a language model, with a comparator that reads the ground truth instead.

The comparator answers a given fraction of the questions correctly, and the others at random. No model runs, so the
metrics show how well each order uses its answers, and nothing about any real model.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from random import Random
from statistics import mean, median

from broadsheet import defaults
from broadsheet.cli.table import format_table
from broadsheet.evaluation.experiments import prepare_pages, score_trial
from broadsheet.evaluation.ground_truth import AnnotatedPage, read_ground_truth
from broadsheet.model import Issue, Page
from broadsheet.outside.config import RemoteConfig
from broadsheet.outside.llm.comparator import NO_SUCCESSOR, Excerpt
from broadsheet.outside.llm.orderers import order_issue_with_comparator
from broadsheet.pipeline.layout_pipeline import order_page
from broadsheet.pipeline.settings import PipelineSettings
from broadsheet.reading_order.linking.linker import link_issue
from broadsheet.reading_order.ordering.registry import LLM_ORDERS

type GroundTruth = list[list[AnnotatedPage]]

METRIC_NAMES = "breaks", "tau", "article_f1", "jump_precision", "jump_recall", "calls"


class SimulatedComparator:
    def __init__(self, annotated_pages: Sequence[AnnotatedPage], accuracy: float, seed: int) -> None:
        self.call_count = 0
        self._accuracy = accuracy
        self._seed = seed
        self._page_indices = {}
        self._articles = {}
        for page_index, annotated_page in enumerate(annotated_pages):
            self._page_indices |= {region.id: page_index for region in annotated_page.page.regions}
            for annotated in annotated_page.text_regions:
                if annotated.is_ordered:
                    # Where the ground truth marks no articles, each page is one.
                    self._articles[annotated.region.id] = annotated.article or page_index
        self._ranks = {region_id: rank for rank, region_id in enumerate(self._articles)}
        ids_by_article = defaultdict(list)
        for region_id, article in self._articles.items():
            ids_by_article[article].append(region_id)
        self._successors = dict(pair for region_ids in ids_by_article.values() for pair in pairwise(region_ids))
        self._jumps = {self._describe_jump(*pair) for pair in self._successors.items()}

    def should_swap(self, first: Excerpt, second: Excerpt) -> bool:
        first_ranks, second_ranks = (
            [self._ranks[region_id] for region_id in excerpt.region_ids if region_id in self._ranks]
            for excerpt in (first, second)
        )
        is_reversed = bool(first_ranks and second_ranks) and median(second_ranks) < median(first_ranks)
        return self._sample_answer(is_reversed, [False, True], first, second)

    def select_successor(self, excerpt: Excerpt, candidates: Sequence[Excerpt]) -> int:
        is_successor = [self._is_successor(excerpt.region_ids[0], candidate.region_ids[0]) for candidate in candidates]
        correct_answer = is_successor.index(True) if any(is_successor) else NO_SUCCESSOR
        return self._sample_answer(correct_answer, [NO_SUCCESSOR, *range(len(candidates))], excerpt, *candidates)

    def record_contradiction(self) -> None:
        pass

    def map_concurrently(self, function: Callable, items: Iterable) -> list:
        return list(map(function, items))

    def _describe_jump(self, first_id: str, second_id: str) -> tuple:
        return self._articles.get(first_id), self._page_indices[first_id], self._page_indices[second_id]

    def _is_successor(self, first_id: str, second_id: str) -> bool:
        """Across pages, an excerpt is a part of an article, which its first region identifies."""
        if self._page_indices[first_id] == self._page_indices[second_id]:
            return self._successors.get(first_id) == second_id
        is_same_article = self._articles.get(first_id) == self._articles.get(second_id)
        return is_same_article and self._describe_jump(first_id, second_id) in self._jumps

    def _sample_answer(self, correct_answer: object, choices: list, *excerpts: Excerpt):
        self.call_count += 1
        random = Random(repr((self._seed, [excerpt.region_ids for excerpt in excerpts])))
        if random.random() < self._accuracy:
            return correct_answer
        return random.choice([choice for choice in choices if choice != correct_answer])


def simulate_order(ground_truth: GroundTruth, issues: list[Issue], order: str, accuracy: float, seed: int) -> dict:
    comparators = [SimulatedComparator(annotated_pages, accuracy, seed) for annotated_pages in ground_truth]
    linked_issues = [
        order_issue_with_comparator(issue, order, comparator)
        for issue, comparator in zip(issues, comparators, strict=True)
    ]
    call_count = sum(comparator.call_count for comparator in comparators)
    return score_trial(ground_truth, "regions", order, linked_issues).metrics | {"calls": call_count}


def compare_orders(
    ground_truth: GroundTruth, pages_by_issue: list[list[Page]], orders: list[str], seed_count: int
) -> Iterable[dict]:
    for order in orders:
        issues = [Issue(tuple(order_page(page, order) for page in pages)) for pages in pages_by_issue]
        local_metrics = score_trial(ground_truth, "regions", order, list(map(link_issue, issues))).metrics
        trials_by_model = {
            "none": [local_metrics | {"calls": 0}],
            "simulated, 90% right": [
                simulate_order(ground_truth, issues, order, 0.9, seed) for seed in range(seed_count)
            ],
            "simulated, 100% right": [simulate_order(ground_truth, issues, order, 1, 0)],
        }
        for model, trials in trials_by_model.items():
            names = [name for name in METRIC_NAMES if all(name in trial for trial in trials)]
            means = {name: mean(trial[name] for trial in trials) for name in names}
            yield {"order": LLM_ORDERS[order] if model == "none" else order, "model": model, **means}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+", help="directories of PAGE ground truth")
    parser.add_argument("--order", default="zones-llm,learned-llm")
    parser.add_argument("--seeds", type=int, default=3, help="runs of the imperfect comparator, whose mean is shown")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    settings = PipelineSettings.resolve(defaults.LANG, defaults.LAYOUT, defaults.ENGINE, "topological")
    rows = []
    for directory in options.sets:
        ground_truth = read_ground_truth([directory])
        pages_by_issue = prepare_pages(ground_truth, "regions", settings, options.jobs, RemoteConfig())
        for row in compare_orders(ground_truth, pages_by_issue, options.order.split(","), options.seeds):
            rows.append({"set": directory.name, **row})
    print(format_table(rows))


if __name__ == "__main__":
    main()
