"""The `export` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from broadsheet import defaults
from broadsheet.cli import options, run_options


def export_formats(
    results: Annotated[
        list[Path], Argument(help="The output directory of a run, a directory in it, or JSON results.", readable=False)
    ],
    formats: Annotated[
        str, Option("--format", "-f", help="With commas: alto, mets, hocr, pdf, iiif, or any other of `read`.")
    ],
    output_directory: Annotated[
        Path | None, Option("--out", "-o", help="Directory to write to.  [default: the same]")
    ] = None,
    jobs: options.Jobs = None,
    base_url: run_options.BaseUrl = "",
    image_url: run_options.ImageUrl = "",
    timeout: run_options.Timeout = defaults.PAGE_TIMEOUT_SECONDS,
    shard: run_options.Shard = None,
    scheduler: run_options.Scheduler = None,
) -> None:
    """Write stored results in other formats, without reading the scans again."""
    from broadsheet.cli.run_session import open_run
    from broadsheet.formats.registry import parse_format_names
    from broadsheet.formats.urls import UrlConfig
    from broadsheet.runner.export import ExportConfig
    from broadsheet.runner.stored_export import export_results

    export_config = ExportConfig(parse_format_names(formats), UrlConfig(base_url, image_url))
    with open_run("Exported", output_directory or results[0], jobs, timeout, shard, scheduler) as (context, _):
        export_results(results, output_directory, export_config, context)
