"""The `broadsheet evaluate` command."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from broadsheet import defaults
from broadsheet.cli import options, remote_options
from broadsheet.cli.progress import print_usage
from broadsheet.cli.table import format_table
from broadsheet.outside.config import DEFAULT_CALL_TIMEOUT_SECONDS, DEFAULT_CONCURRENCY, RemoteConfig

GroundTruthDirectories = Annotated[
    list[Path], Argument(metavar="truth", help="Directories of PAGE ground truth, each scored as one set.")
]
ResultsDirectory = Annotated[
    Path | None, Option("--results", help="Score the PAGE files in this directory instead of running any method.")
]
InputKinds = Annotated[
    str, Option("--from", help="The input: regions (of the ground truth; Experiment 1), scans (Experiment 2) or both.")
]
Orders = Annotated[str, Option("--order", help="Comma-separated methods or model files. all is every local method.")]
Engines = Annotated[str, Option("--engine", help="Comma-separated engines.")]
LlmUrls = Annotated[
    str | None, Option("--llm-url", help="The URL of an OpenAI-compatible server, or one for each model.")
]
LlmModels = Annotated[str | None, Option("--llm-model", help="Comma-separated language models to compare.")]
MaxCallsPerStage = Annotated[
    int | None, Option("--max-calls", min=0, help="The maximum number of requests for each stage of each row.")
]


def run_evaluation(
    ground_truth_directories: GroundTruthDirectories,
    results_directory: ResultsDirectory = None,
    input_kinds: InputKinds = "both",
    orders: Orders = defaults.ORDER,
    lang: options.Lang = defaults.LANG,
    layout: options.Layout = defaults.LAYOUT,
    engines: Engines = defaults.ENGINE,
    includes_pages: Annotated[bool, Option("--pages", help="Add a row for each page.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines instead of a table.")] = False,
    jobs: options.Jobs = None,
    llm_urls: LlmUrls = None,
    llm_models: LlmModels = None,
    max_calls: MaxCallsPerStage = None,
    concurrency: remote_options.Concurrency = DEFAULT_CONCURRENCY,
    call_timeout: remote_options.CallTimeout = DEFAULT_CALL_TIMEOUT_SECONDS,
    cache: remote_options.Cache = True,
) -> None:
    """Measure order, articles, jumps and text against ground truth."""
    from broadsheet.evaluation.plan import EvaluationOptions
    from broadsheet.evaluation.report import evaluate_methods, evaluate_results

    if results_directory:
        rows = evaluate_results(ground_truth_directories, results_directory, includes_pages=includes_pages)
    else:
        remote_config = RemoteConfig(llm_models or "", llm_urls or "", max_calls, concurrency, call_timeout, cache)
        evaluation_options = EvaluationOptions(input_kinds, orders, engines, lang, layout, jobs, remote_config)
        rows = evaluate_methods(
            ground_truth_directories, evaluation_options, print_usage, includes_pages=includes_pages
        )
    print("\n".join(map(json.dumps, rows)) if as_json else format_table(rows))
