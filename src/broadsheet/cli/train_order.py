"""The command `broadsheet train order`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from broadsheet import defaults
from broadsheet.cli import options


def train_order(
    data_directories: Annotated[
        list[Path],
        Argument(metavar="data", help="Output directories with approved pages, or directories of PAGE ground truth."),
    ],
    output_directory: Annotated[Path, Option("--out", "-o", help="Directory for the model.")],
    base: Annotated[str, Option("--base", help="Start from: bundled, none, or an order.npz.")] = "bundled",
    lang: options.Lang = defaults.LANG,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Train the model that orders regions, finds articles and follows them across pages."""
    from broadsheet.cli.progress import console, open_progress
    from broadsheet.cli.table import format_table
    from broadsheet.train.order.job import run_order_training

    result = run_order_training(data_directories, output_directory, base, lang, seed, jobs, open_progress)
    rows: list[dict[str, str | float]] = [
        {"set": directory.absolute().name, "from": trial.input_kind, "model": trial.order, **trial.metrics}
        for directory, trial in result.held_out_trials
    ]
    if rows:
        print("On pages that were held out:")
        print(format_table(rows))
    console.print(f"Use the model with: broadsheet read --order {result.model_path}")
