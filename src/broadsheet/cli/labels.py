"""The `broadsheet labels` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from broadsheet.cli import options
from broadsheet.cli.detection_table import format_detection_scores

labels_app = Typer(no_args_is_help=True, help="Convert, split and score layout labels.")


@labels_app.command("export")
def export_labels(
    data: options.Data,
    output_directory: Annotated[Path, Option("--out", "-o", help="Directory for train/, val/ and test/.")],
    formats: Annotated[str, Option("--format", "-f", help="yolo, page, or both with a comma.")] = "yolo",
    split: options.Split = "80/10/10",
    seed: options.Seed = 0,
) -> None:
    """Write labeled pages and their scans as a dataset, split by newspaper."""
    from broadsheet.train.dataset_export import DatasetExportOptions, export_dataset

    export_dataset(DatasetExportOptions(data, output_directory, formats, split, seed))


@labels_app.command("score")
def score_labels(
    truth: options.Data,
    results: Annotated[Path, Argument(help="The output directory of `read`, with JSON or PAGE results.")],
) -> None:
    """Print precision, recall and AP@50 for each class."""
    from broadsheet.train.detection_scoring import score_results

    print(format_detection_scores(score_results(truth, results)))
