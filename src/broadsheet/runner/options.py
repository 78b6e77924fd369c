"""The user's choices for processing pages, and their validation."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from broadsheet import defaults
from broadsheet.discovery.metadata_options import MetadataOptions
from broadsheet.engines.remote_session import open_remote_session
from broadsheet.errors import UsageError
from broadsheet.outside.config import RemoteConfig
from broadsheet.pipeline.page_processor import PageProcessor
from broadsheet.pipeline.settings import PipelineSettings
from broadsheet.reading_order.linking.linker import validate_jump_notes
from broadsheet.reading_order.ordering.registry import VISION_ORDERS
from broadsheet.runner.context import RunContext, RunListener

MAX_REMOTE_CALLS_PER_PAGE = 100
"""A page may wait for this many responses, its own or other pages', on top of its timeout."""


@dataclass(frozen=True, kw_only=True)
class ProcessingOptions:
    """The values of the options as the user gave them, not yet validated."""

    lang: str = defaults.LANG
    layout: str = defaults.LAYOUT
    engine: str = defaults.ENGINE
    order: str = defaults.ORDER
    device: str = defaults.DEVICE
    jump_notes: Path | None = None
    use_scans: bool = True
    metadata: MetadataOptions = field(default_factory=MetadataOptions)
    remote_config: RemoteConfig = field(default_factory=RemoteConfig)


@contextmanager
def open_processor(
    options: ProcessingOptions, listener: RunListener, shared_directory: Path | None = None
) -> Iterator[PageProcessor]:
    """Validate the options before any work, and open a session with the remote models that they call for.

    Workers on other machines keep their count of remote calls in `shared_directory`.
    """
    settings = PipelineSettings.resolve(options.lang, options.layout, options.engine, options.order, options.device)
    if options.order in VISION_ORDERS and not options.use_scans:
        raise UsageError(f"--order {options.order} reads the scans, so it cannot go with --no-scans.")
    validate_jump_notes(options.jump_notes)
    jump_notes = options.jump_notes.absolute() if options.jump_notes else None
    with open_remote_session(
        options.remote_config, options.engine, options.order, options.lang, listener.on_usage, shared_directory
    ) as remote_config:
        yield PageProcessor(settings, remote_config, jump_notes, options.use_scans)


def compute_page_timeout(processor: PageProcessor, context: RunContext) -> float | None:
    """Return the timeout, in seconds, for processing one page."""
    timeout = context.compute_timeout(1)
    if timeout and processor.remote_config.usage_directory:
        return timeout + MAX_REMOTE_CALLS_PER_PAGE * processor.remote_config.timeout
    return timeout
