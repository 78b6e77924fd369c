"""Run and score trials: order the shuffled ground-truth regions, or order the regions detected on the scans.

These are Experiments 1 and 2 of the research paper on which Broadsheet is based.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from itertools import islice
from random import Random

from broadsheet.engines.registry import CHAT_ENGINES, LOCAL_ENGINE
from broadsheet.engines.remote_session import is_chat_server_required
from broadsheet.evaluation.ground_truth import AnnotatedPage, Dataset
from broadsheet.evaluation.metrics.ratio import Ratio, aggregate_ratios
from broadsheet.evaluation.scoring import IssuePrediction, extract_prediction, score_issue
from broadsheet.evaluation.usage_metering import compute_cost_metrics, open_metered_session
from broadsheet.execution.pool import parallel_map
from broadsheet.model import Issue, Page
from broadsheet.outside.config import RemoteConfig
from broadsheet.outside.usage_store import Usage
from broadsheet.pipeline.issue_linking import finalize_issue
from broadsheet.pipeline.layout_pipeline import detect_direction, infer_missing_size, order_page
from broadsheet.pipeline.scan_features import add_scan_features, has_scan, read_scan, scale_to_scan
from broadsheet.pipeline.settings import PipelineSettings
from broadsheet.pipeline.vlm_order import apply_vision_order
from broadsheet.reading_order.ordering.registry import REMOTE_ORDERS, VISION_ORDERS

logger = logging.getLogger(__name__)

TEXT_METRICS = ("cer", "similarity", "page_cer")
PREPARATION_ORDER = "topological"
"""The order with which pages are prepared. Each trial then replaces it."""


class InputKind(StrEnum):
    """What a trial starts from. The values appear in the `from` column of `evaluate`."""

    REGIONS = "regions"
    SCANS = "scans"
    RESULTS = "results"


@dataclass(frozen=True)
class Trial:
    """The metrics of one configuration on one dataset. `page_metrics` has those of each page, by the page's name."""

    input_kind: str
    order: str
    metrics: dict[str, float]
    page_metrics: dict[str, dict[str, float]]
    engine: str = ""
    model: str = ""

    @classmethod
    def from_results(
        cls, input_kind: str, order: str, dataset: Dataset, predictions: Sequence[IssuePrediction]
    ) -> Trial:
        """Score `predictions`, one for each issue of `dataset`. `input_kind` is a value of `InputKind`."""
        # With ground-truth regions as input, the text is not a prediction.
        excluded_metrics = TEXT_METRICS if input_kind == InputKind.REGIONS else ()
        all_ratios: list[Ratio] = []
        page_metrics = {}
        for annotated_pages, prediction in zip(dataset, predictions, strict=True):
            scores = score_issue(annotated_pages, prediction)
            for annotated_page, page_ratios in zip(annotated_pages, scores.page_ratios, strict=True):
                included_ratios = [ratio for ratio in page_ratios if ratio.metric not in excluded_metrics]
                page_metrics[annotated_page.path.stem] = aggregate_ratios(included_ratios)
                all_ratios += included_ratios
            all_ratios += scores.issue_ratios
        return cls(input_kind, order, aggregate_ratios(all_ratios), page_metrics)


@dataclass(frozen=True)
class TrialRunner:
    """Runs one trial for each of `orders` and, where a language model is involved, for each of `servers`.

    `on_usage` receives the usage of each stage that uses a remote model.
    """

    orders: Sequence[str]
    servers: Sequence[RemoteConfig]
    jobs: int | None
    on_usage: Callable[[Usage], None]

    def run_trials(self, dataset: Dataset, input_kind: InputKind, settings: PipelineSettings) -> Iterator[Trial]:
        """Yield the trials for the engine of `settings`."""
        preparation_servers = self.servers if settings.engine in CHAT_ENGINES else self.servers[:1]
        for server in preparation_servers:
            yield from self._prepare_and_order(dataset, input_kind, settings, server)

    def _prepare_and_order(
        self, dataset: Dataset, input_kind: InputKind, settings: PipelineSettings, preparation_server: RemoteConfig
    ) -> Iterator[Trial]:
        """Prepare the pages once for all orders. A model that reads the scans is also the only one to order them."""
        engine = settings.engine
        # An end-to-end model returns its text and its order in one response.
        settings = replace(settings, order=engine if engine in self.orders else PREPARATION_ORDER)
        session = open_metered_session(preparation_server, engine, settings.order, settings.lang, self.on_usage)
        with session as (remote_config, preparation_cost):
            pages_by_issue = prepare_pages(dataset, input_kind, settings, self.jobs, remote_config)
        page_count = sum(map(len, pages_by_issue))

        for order in self.orders:
            compares_servers = order in REMOTE_ORDERS and engine not in CHAT_ENGINES
            for server in self.servers if compares_servers else [preparation_server]:
                logger.debug("Running a trial from %s with the engine %s and the order %s", input_kind, engine, order)
                _warm_up_orderer(pages_by_issue[0][0], order)
                session = open_metered_session(server, LOCAL_ENGINE, order, settings.lang, self.on_usage)
                with session as (remote_config, ordering_cost):
                    issues = [_order_and_link(pages, order, engine, remote_config) for pages in pages_by_issue]
                trial = score_trial(dataset, input_kind, order, issues)
                yield replace(
                    trial,
                    metrics=trial.metrics | compute_cost_metrics(preparation_cost, ordering_cost, page_count),
                    engine=engine if input_kind == InputKind.SCANS else "",
                    model=server.model if is_chat_server_required(engine, order) else "",
                )


def prepare_pages(
    dataset: Dataset, input_kind: InputKind, settings: PipelineSettings, jobs: int | None, remote_config: RemoteConfig
) -> list[list[Page]]:
    """Return the pages of each issue, with everything that an orderer takes as input."""
    pages = [annotated_page.page for annotated_pages in dataset for annotated_page in annotated_pages]
    if input_kind == InputKind.REGIONS:
        prepare_page = partial(_prepare_ground_truth_page, settings=settings)
    else:
        prepare_page = partial(read_scan, settings=settings, remote_config=remote_config)
    if not any(map(has_scan, pages)):
        jobs = 1  # Sending a page to a worker would take longer than shuffling it.
    prepared_pages = iter(list(parallel_map(prepare_page, pages, jobs)))
    return [list(islice(prepared_pages, len(annotated_pages))) for annotated_pages in dataset]


def score_trial(dataset: Dataset, input_kind: InputKind, order: str, issues: Sequence[Issue]) -> Trial:
    """Score the ordered and linked `issues`, one for each issue of `dataset`."""
    if input_kind == InputKind.REGIONS:
        issues = list(map(restore_ground_truth_regions, issues, dataset, strict=True))
    return Trial.from_results(input_kind, order, dataset, [extract_prediction(issue) for issue in issues])


def restore_ground_truth_regions(issue: Issue, annotated_pages: Sequence[AnnotatedPage]) -> Issue:
    """Return the ground-truth pages with the order and the links of `issue`.

    This removes the lines that were detected on the scans, which `broadsheet order` omits from a PAGE file too.
    """
    pages = [
        replace(annotated_page.page, parts=page.parts)
        for annotated_page, page in zip(annotated_pages, issue.pages, strict=True)
    ]
    return replace(issue, pages=tuple(pages))


def _prepare_ground_truth_page(page: Page, settings: PipelineSettings) -> Page:
    """Shuffle the regions, so that their order in the file cannot leak, and add features from the scan if it exists."""
    shuffled_regions = tuple(Random(0).sample(page.regions, len(page.regions)))
    page = replace(page, regions=shuffled_regions, parts=(), direction=detect_direction(page))
    if has_scan(page):
        return add_scan_features(scale_to_scan(page), settings)
    return infer_missing_size(page)


def _warm_up_orderer(page: Page, order: str) -> None:
    """Order one region, so that the time to load the orderer's model is not measured."""
    order_page(replace(page, regions=page.regions[:1]), order)


def _order_and_link(pages: list[Page], order: str, engine: str, remote_config: RemoteConfig) -> Issue:
    if order != engine:  # Otherwise the engine's response has already set the order.
        pages = [order_page(page, order) for page in pages]
        if order in VISION_ORDERS:
            pages = [apply_vision_order(page, order, remote_config) for page in pages]
    issue, _ = finalize_issue(Issue(tuple(pages)), order, remote_config)
    return issue
