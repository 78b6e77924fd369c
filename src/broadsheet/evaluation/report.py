"""The entry points of `evaluate`, which return its output rows. The keys of the rows are public."""

from collections.abc import Callable, Sequence
from pathlib import Path

from broadsheet.evaluation.experiments import InputKind, Trial
from broadsheet.evaluation.ground_truth import Dataset, read_ground_truth
from broadsheet.evaluation.plan import EvaluationOptions, EvaluationPlan
from broadsheet.evaluation.scoring import load_predictions
from broadsheet.evaluation.usage_metering import sum_usages
from broadsheet.outside.usage_store import Usage

REMOTE_COLUMNS = frozenset({"engine", "model", "calls", "cached", "tokens", "fallbacks", "seconds"})
"""These columns are omitted unless a trial used an external engine or a remote model."""

type Row = dict[str, str | float]


def evaluate_results(
    ground_truth_directories: Sequence[Path], results_directory: Path, *, includes_pages: bool
) -> list[Row]:
    """Score the PAGE files under `results_directory` against each ground-truth directory."""
    trials = []
    for directory, dataset in _read_datasets(ground_truth_directories).items():
        predictions = load_predictions(dataset, results_directory)
        trials.append((directory, Trial.from_results(InputKind.RESULTS, "", dataset, predictions)))
    return _build_rows(trials, includes_pages=includes_pages, includes_remote_columns=False)


def evaluate_methods(
    ground_truth_directories: Sequence[Path],
    options: EvaluationOptions,
    on_usage: Callable[[Usage], None],
    *,
    includes_pages: bool,
) -> list[Row]:
    """Run and score the trials that `options` specify on each ground-truth directory.

    If any trial uses an external engine or a remote model, `on_usage` receives the total usage, even after an error.
    """
    datasets = _read_datasets(ground_truth_directories)
    usages: list[Usage] = []
    plan = EvaluationPlan.from_options(options, usages.append)
    try:
        trials = list(plan.run_trials(datasets))
    finally:
        if usages:
            on_usage(sum_usages(usages))
    return _build_rows(trials, includes_pages=includes_pages, includes_remote_columns=bool(usages))


def _read_datasets(directories: Sequence[Path]) -> dict[Path, Dataset]:
    return {directory: read_ground_truth([directory]) for directory in directories}


def _build_rows(
    trials: Sequence[tuple[Path, Trial]], *, includes_pages: bool, includes_remote_columns: bool
) -> list[Row]:
    """Return a summary row for each trial, preceded by one row for each of its pages if `includes_pages`."""
    rows: list[Row] = []
    for directory, trial in trials:
        labels: Row = {
            "set": directory.absolute().name,
            "from": trial.input_kind,
            "engine": trial.engine,
            "order": Path(trial.order).name,
            "model": trial.model,
        }
        if includes_pages:
            rows += [{**labels, "page": page_name, **metrics} for page_name, metrics in trial.page_metrics.items()]
        rows.append({**labels, **trial.metrics})
    if includes_remote_columns:
        return rows
    return [{column: value for column, value in row.items() if column not in REMOTE_COLUMNS} for row in rows]
