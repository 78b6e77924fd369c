"""Resolve the options of `evaluate` into the trials to run."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from broadsheet.engines.registry import LOCAL_ENGINE
from broadsheet.engines.remote_session import is_chat_server_required
from broadsheet.errors import InputError, UsageError, check_choice
from broadsheet.evaluation.experiments import PREPARATION_ORDER, InputKind, Trial, TrialRunner
from broadsheet.evaluation.ground_truth import Dataset
from broadsheet.outside.config import RemoteConfig
from broadsheet.outside.usage_store import Usage
from broadsheet.pipeline.scan_features import has_scan
from broadsheet.pipeline.settings import PipelineSettings
from broadsheet.reading_order.ordering.registry import LOCAL_ORDERS, VISION_ORDERS, resolve_order

INPUT_KINDS_BY_OPTION = {
    "regions": [InputKind.REGIONS],
    "scans": [InputKind.SCANS],
    "both": [InputKind.REGIONS, InputKind.SCANS],
}


@dataclass(frozen=True)
class EvaluationOptions:
    """The unvalidated options of `evaluate`. `input_kinds` is the value of `--from`.

    `orders`, `engines`, and the `model` and `url` of `remote_config` are comma-separated lists.
    """

    input_kinds: str
    orders: str
    engines: str
    lang: str
    layout: str
    jobs: int | None
    remote_config: RemoteConfig


@dataclass(frozen=True)
class EvaluationPlan:
    """`settings_by_input_kind` has the pipeline settings of each engine to evaluate, for each requested input kind."""

    settings_by_input_kind: dict[InputKind, list[PipelineSettings]]
    runner: TrialRunner

    @classmethod
    def from_options(cls, options: EvaluationOptions, on_usage: Callable[[Usage], None]) -> EvaluationPlan:
        """Validate `options`, and contact any language-model servers that they require."""
        check_choice("--from", options.input_kinds, INPUT_KINDS_BY_OPTION)
        orders = _resolve_orders(options.orders)
        engines = _split_list(options.engines)

        def resolve_settings(engine: str) -> PipelineSettings:
            return PipelineSettings.resolve(options.lang, options.layout, engine, PREPARATION_ORDER)

        all_settings = {
            InputKind.REGIONS: [resolve_settings(LOCAL_ENGINE)],
            InputKind.SCANS: [resolve_settings(engine) for engine in engines],
        }
        requested_settings = {kind: all_settings[kind] for kind in INPUT_KINDS_BY_OPTION[options.input_kinds]}
        if any(is_chat_server_required(engine, order) for engine in engines for order in orders):
            servers = _resolve_servers(options.remote_config)
        else:
            servers = [options.remote_config]
        return cls(requested_settings, TrialRunner(orders, servers, options.jobs, on_usage))

    def run_trials(self, datasets: Mapping[Path, Dataset]) -> Iterator[tuple[Path, Trial]]:
        """Yield each trial with the directory of its dataset. All datasets are validated before the first trial."""
        input_kinds = {directory: self._select_input_kinds(directory, datasets[directory]) for directory in datasets}
        if not any(input_kinds.values()):
            raise InputError(", ".join(map(str, datasets)), "nothing to measure: no page has two text regions to order")
        for directory, dataset in datasets.items():
            for input_kind in input_kinds[directory]:
                for settings in self.settings_by_input_kind[input_kind]:
                    for trial in self.runner.run_trials(dataset, input_kind, settings):
                        yield directory, trial

    def _select_input_kinds(self, directory: Path, dataset: Dataset) -> list[InputKind]:
        """Return the requested input kinds that `dataset` supports."""
        pages = [annotated_page for annotated_pages in dataset for annotated_page in annotated_pages]
        is_supported = {
            InputKind.REGIONS: any(len(annotated_page.text_regions) > 1 for annotated_page in pages),
            InputKind.SCANS: all(has_scan(annotated_page.page) for annotated_page in pages),
        }
        has_vision_order = any(order in VISION_ORDERS for order in self.runner.orders)
        requires_scans = has_vision_order or InputKind.REGIONS not in self.settings_by_input_kind
        if requires_scans and not is_supported[InputKind.SCANS]:
            raise InputError(directory, "not every PAGE file has its scan, which --from scans and vision orders need")
        return [input_kind for input_kind in self.settings_by_input_kind if is_supported[input_kind]]


def _resolve_orders(order_list: str) -> list[str]:
    orders = []
    for name in _split_list(order_list):
        if name == "all":
            orders += list(LOCAL_ORDERS)
        else:
            orders.append(resolve_order(name))
    return orders


def _resolve_servers(remote_config: RemoteConfig) -> list[RemoteConfig]:
    """Return one configuration for each pair of the comma-separated models and URLs. A single value applies to all.

    Each distinct URL has a separate key variable, with the suffix `_2`, `_3` and so on after the first, so that no
    server receives the key of another.
    """
    from broadsheet.outside.llm.chat_client import resolve_server

    models = _split_list(remote_config.model)
    urls = _split_list(remote_config.url)
    if len(models) == 1:
        models *= len(urls)
    elif len(urls) == 1:
        urls *= len(models)
    elif len(models) != len(urls):
        raise UsageError(f"--llm-url has {len(urls)} URLs; it needs 1, or {len(models)} to match --llm-model.")

    distinct_urls = list(dict.fromkeys(urls))
    servers = []
    for model, url in zip(models, urls, strict=True):
        api_key_variable = remote_config.api_key_variable
        if url != distinct_urls[0]:
            api_key_variable += f"_{distinct_urls.index(url) + 1}"
        servers.append(resolve_server(replace(remote_config, model=model, url=url, api_key_variable=api_key_variable)))
    return servers


def _split_list(comma_separated: str) -> list[str]:
    return [item.strip() for item in comma_separated.split(",")]
