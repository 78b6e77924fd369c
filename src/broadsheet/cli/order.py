"""The `order` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from broadsheet import defaults
from broadsheet.cli import options, remote_options, run_options
from broadsheet.outside.config import DEFAULT_CALL_TIMEOUT_SECONDS, DEFAULT_CONCURRENCY, RemoteConfig


def order_layout_files(
    inputs: Annotated[
        list[Path], Argument(help="PAGE, ALTO, METS or YOLO files, or directories of them.", readable=False)
    ],
    output_directory: Annotated[Path, Option("--out", "-o", help="Directory for the results.")],
    lang: options.Lang = defaults.LANG,
    order: options.Order = defaults.ORDER,
    formats: Annotated[
        str | None, Option("--format", "-f", help="Formats, with commas.  [default: as for read, and the input's own]")
    ] = None,
    use_scans: Annotated[bool, Option("--scans/--no-scans", help="Analyze a page's scan, if it is found.")] = True,
    jobs: options.Jobs = None,
    device: run_options.InferenceDevice = defaults.DEVICE,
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
    """Put the regions of existing layout files in reading order, and find their articles."""
    from broadsheet.cli.run_session import open_run
    from broadsheet.discovery.metadata_options import MetadataOptions
    from broadsheet.formats.registry import parse_format_names
    from broadsheet.formats.urls import UrlConfig
    from broadsheet.runner.export import ExportConfig
    from broadsheet.runner.incremental import discover_layout_inputs, process_into_store
    from broadsheet.runner.options import ProcessingOptions

    format_names = parse_format_names(formats or defaults.FORMATS)
    export_config = ExportConfig(format_names, UrlConfig(base_url, image_url), add_input_formats=not formats)
    processing_options = ProcessingOptions(
        lang=lang,
        order=order,
        device=device,
        use_scans=use_scans,
        jump_notes=jump_notes,
        metadata=MetadataOptions(pattern, metadata, date_format, forget_metadata),
        remote_config=RemoteConfig(llm_model, llm_url, max_calls, concurrency, call_timeout, cache),
    )
    with open_run("Ordered", output_directory, jobs, timeout, shard, scheduler) as (context, _):
        layout_files = discover_layout_inputs(inputs, output_directory)
        process_into_store(layout_files, processing_options, export_config, output_directory, context)
