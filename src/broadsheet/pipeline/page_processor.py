"""The pipeline's entry points for the runner: process one page, whatever its input, and finalize one issue."""

import logging
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from broadsheet.errors import InputError
from broadsheet.model import Issue, Page, Source
from broadsheet.model.layout_file import ElementIds, LayoutFile
from broadsheet.outside.config import RemoteConfig
from broadsheet.pipeline.issue_linking import FinalizedIssue, finalize_issue
from broadsheet.pipeline.layout_import import import_page
from broadsheet.pipeline.layout_pipeline import order_imported_page
from broadsheet.pipeline.scan_pipeline import get_scan_pipeline
from broadsheet.pipeline.settings import PipelineSettings
from broadsheet.utils.fingerprints import hash_values

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ProcessedPage:
    """`warnings` name the steps that were skipped. Only a page from PAGE or ALTO has `element_ids`."""

    page: Page
    warnings: tuple[str, ...] = ()
    element_ids: ElementIds | None = None


@dataclass(frozen=True)
class PageProcessor:
    """Sent to the workers, which load the models. Without `use_scans`, an imported page's scan is not analyzed."""

    settings: PipelineSettings
    remote_config: RemoteConfig = field(default_factory=RemoteConfig)
    jump_notes: Path | None = None
    use_scans: bool = True

    @cached_property
    def fingerprint(self) -> str:
        """Covers every setting that a page depends on."""
        return hash_values(self.settings.fingerprint, self.remote_config.model, self.use_scans)

    def process_page(self, source: Source, layout_file: LayoutFile | None, threads: int) -> ProcessedPage:
        """Read the scan at `source.path`, or with a `layout_file`, import and order the layout there.

        If that file is unusable, the page is unreadable. An unusable model raises its error.
        """
        if layout_file:
            return self._process_layout_file(source, layout_file, threads)
        pipeline = get_scan_pipeline(self.settings, threads, self.remote_config)
        try:
            return ProcessedPage(pipeline.read_page(source))
        except InputError as error:
            return _describe_failure(source, error)

    def finalize_issue(self, issue: Issue) -> FinalizedIssue:
        return finalize_issue(issue, self.settings.order, self.remote_config, self.jump_notes)

    def _process_layout_file(self, source: Source, layout_file: LayoutFile, threads: int) -> ProcessedPage:
        try:
            page, element_ids = import_page(source, layout_file)
        except InputError as error:
            return _describe_failure(source, error)
        logger.debug("Imported %s as %s", source.path, layout_file.format.name)
        page, warnings = order_imported_page(page, self.settings, self.use_scans, self.remote_config, threads)
        return ProcessedPage(page, warnings, element_ids)


def _describe_failure(source: Source, error: InputError) -> ProcessedPage:
    logger.debug("%s cannot be read", source.label, exc_info=error)
    reason = error.cause if error.path == source.path else str(error)
    return ProcessedPage(Page.from_failure(source, reason))
