"""The `show` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from broadsheet import defaults
from broadsheet.cli import options, remote_options, run_options
from broadsheet.outside.config import DEFAULT_CALL_TIMEOUT_SECONDS, DEFAULT_CONCURRENCY, RemoteConfig


def show_overlays(
    inputs: Annotated[list[Path], Argument(help="Results, or scans to read first, or directories of either.")],
    output_path: Annotated[Path, Option("--out", "-o", help="A .png file for one page, or a directory.")] = Path(),
    lang: options.Lang = defaults.LANG,
    jobs: options.Jobs = None,
    device: run_options.InferenceDevice = defaults.DEVICE,
    layout: options.Layout = defaults.LAYOUT,
    engine: options.Engine = defaults.ENGINE,
    order: options.Order = defaults.ORDER,
    jump_notes: run_options.JumpNotes = None,
    pattern: run_options.Pattern = None,
    metadata: run_options.Metadata = None,
    date_format: run_options.DateFormat = None,
    timeout: run_options.Timeout = defaults.PAGE_TIMEOUT_SECONDS,
    llm_url: remote_options.LlmUrl = "",
    llm_model: remote_options.LlmModel = "",
    max_calls: remote_options.MaxCalls = None,
    concurrency: remote_options.Concurrency = DEFAULT_CONCURRENCY,
    call_timeout: remote_options.CallTimeout = DEFAULT_CALL_TIMEOUT_SECONDS,
    cache: remote_options.Cache = True,
) -> None:
    """Draw the numbered regions and the reading path over each scan."""
    from broadsheet.cli.run_session import open_run
    from broadsheet.discovery.metadata_options import MetadataOptions
    from broadsheet.runner.options import ProcessingOptions
    from broadsheet.runner.overlays import draw_overlays

    processing_options = ProcessingOptions(
        lang=lang,
        layout=layout,
        engine=engine,
        order=order,
        device=device,
        jump_notes=jump_notes,
        metadata=MetadataOptions(pattern, metadata, date_format),
        remote_config=RemoteConfig(llm_model, llm_url, max_calls, concurrency, call_timeout, cache),
    )
    with open_run("Drew", output_path.absolute(), jobs, timeout) as (context, _):
        draw_overlays(inputs, output_path, processing_options, context)
