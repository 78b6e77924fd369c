"""The `read` command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from broadsheet import defaults
from broadsheet.cli import options, remote_options, run_options
from broadsheet.errors import OutputError, UsageError
from broadsheet.outside.config import DEFAULT_CALL_TIMEOUT_SECONDS, DEFAULT_CONCURRENCY, RemoteConfig


def read_scans(
    inputs: Annotated[list[Path], Argument(help="Scans, PDFs, or directories of them.", readable=False)],
    output_directory: Annotated[
        Path | None, Option("--out", "-o", help="Directory for the results. Without it, text is printed.")
    ] = None,
    lang: options.Lang = defaults.LANG,
    formats: Annotated[
        str | None, Option("--format", "-f", help=f"Formats, with commas.  [default: {defaults.FORMATS}]")
    ] = None,
    jobs: options.Jobs = None,
    device: run_options.InferenceDevice = defaults.DEVICE,
    layout: options.Layout = defaults.LAYOUT,
    engine: options.Engine = defaults.ENGINE,
    order: options.Order = defaults.ORDER,
    jump_notes: run_options.JumpNotes = None,
    pattern: run_options.Pattern = None,
    metadata: run_options.Metadata = None,
    date_format: run_options.DateFormat = None,
    forget_metadata: run_options.ForgetMetadata = False,
    base_url: run_options.BaseUrl = "",
    image_url: run_options.ImageUrl = "",
    timeout: run_options.Timeout = defaults.PAGE_TIMEOUT_SECONDS,
    shard: run_options.Shard = None,
    scheduler: run_options.Scheduler = None,
    llm_url: remote_options.LlmUrl = "",
    llm_model: remote_options.LlmModel = "",
    max_calls: remote_options.MaxCalls = None,
    concurrency: remote_options.Concurrency = DEFAULT_CONCURRENCY,
    call_timeout: remote_options.CallTimeout = DEFAULT_CALL_TIMEOUT_SECONDS,
    cache: remote_options.Cache = True,
) -> None:
    """Read scans and write their text in reading order. The same command again does only what is left."""
    from broadsheet.cli.run_session import open_run
    from broadsheet.discovery.metadata_options import MetadataOptions
    from broadsheet.discovery.scans import discover_scans
    from broadsheet.formats.registry import parse_format_names
    from broadsheet.formats.urls import UrlConfig
    from broadsheet.runner.export import ExportConfig
    from broadsheet.runner.in_memory import process_in_memory
    from broadsheet.runner.incremental import process_into_store
    from broadsheet.runner.options import ProcessingOptions
    from broadsheet.runner.planner import Planner

    export_config = ExportConfig(parse_format_names(formats or defaults.FORMATS), UrlConfig(base_url, image_url))
    if formats and not output_directory and export_config.formats != ("txt",):
        raise UsageError(f"--format {formats} writes files, so it needs a directory: add -o OUT.")
    processing_options = ProcessingOptions(
        lang=lang,
        layout=layout,
        engine=engine,
        order=order,
        device=device,
        jump_notes=jump_notes,
        metadata=MetadataOptions(pattern, metadata, date_format, forget_metadata),
        remote_config=RemoteConfig(llm_model, llm_url, max_calls, concurrency, call_timeout, cache),
    )
    with open_run("Read", output_directory, jobs, timeout, shard, scheduler) as (context, report):
        scans = discover_scans(inputs)
        if output_directory:
            process_into_store(scans, processing_options, export_config, output_directory, context)
            return
        planned_issues = Planner(scans, processing_options.metadata, context).plan_issues()
        texts = (issue.text for issue in process_in_memory(planned_issues, processing_options, context))
        for index, text in enumerate(filter(None, texts)):
            with report.hide_progress_bar():
                _print_text(f"\n{text}\n" if index else f"{text}\n")


def _print_text(text: str) -> None:
    try:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
    except BrokenPipeError:
        raise  # Typer exits quietly, as `| head` expects
    except OSError as error:
        raise OutputError(f"The text cannot be printed: {error.strerror}") from error
