"""Run `order` in this process, and collect the outcome of each page."""

from typing import NamedTuple

from broadsheet import defaults
from broadsheet.errors import BroadsheetError
from broadsheet.execution.pool import InProcessWorkers
from broadsheet.formats.registry import parse_format_names
from broadsheet.model import Problem, Source
from broadsheet.runner.context import RunContext, RunListener
from broadsheet.runner.export import ExportConfig
from broadsheet.runner.incremental import discover_layout_inputs, process_into_store
from broadsheet.runner.options import ProcessingOptions


class PageOutcome(NamedTuple):
    source: Source
    problems: tuple[Problem, ...]
    was_skipped: bool


class OutcomeCollector(RunListener):
    def __init__(self):
        self.outcomes = []

    def on_page_done(self, source, problems, warnings=()):
        self.outcomes.append(PageOutcome(source, problems, was_skipped=False))

    def on_page_skipped(self, source, problems):
        self.outcomes.append(PageOutcome(source, problems, was_skipped=True))

    def on_issue_failed(self, issue_name, reason, page_count=0):
        raise AssertionError(f"issue {issue_name} failed: {reason}")


class UnexpectedError(BroadsheetError):
    """The scheduler lets only a BroadsheetError stop a run."""


class StrictWorkers(InProcessWorkers):
    """An unexpected exception fails the test, and not just its page."""

    def get_result(self, future):
        try:
            return super().get_result(future)
        except Exception as error:
            raise UnexpectedError(repr(error)) from error


def run_order(input_path, output_directory, formats=(), order="topological"):
    """Without `formats`, the default ones and the input's own are written. Scans are not analyzed."""
    collector = OutcomeCollector()
    process_into_store(
        discover_layout_inputs([input_path], output_directory),
        ProcessingOptions(lang="eng", order=order, use_scans=False),
        ExportConfig(parse_format_names(formats or defaults.FORMATS), add_input_formats=not formats),
        output_directory,
        RunContext(StrictWorkers(), collector),
    )
    return collector.outcomes
