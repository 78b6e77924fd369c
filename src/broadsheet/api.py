"""The public functions. docs/python-api.md is their reference."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, override

from broadsheet import defaults
from broadsheet.discovery.memory_inputs import ScanInput, stage_inputs
from broadsheet.discovery.metadata_options import MetadataOptions
from broadsheet.errors import InputError, OutputError, UsageError
from broadsheet.execution.pool import InProcessWorkers, create_workers
from broadsheet.formats.registry import list_output_files, resolve_formats
from broadsheet.formats.urls import UrlConfig
from broadsheet.model import Issue
from broadsheet.model.merge import merge_issues, split_issues
from broadsheet.outside.config import DEFAULT_CALL_TIMEOUT_SECONDS, DEFAULT_CONCURRENCY, RemoteConfig
from broadsheet.outside.usage_store import Usage
from broadsheet.runner.context import RunContext, RunListener
from broadsheet.runner.in_memory import process_in_memory
from broadsheet.runner.issue_files import write_files
from broadsheet.runner.options import ProcessingOptions
from broadsheet.runner.planner import Planner
from broadsheet.store.output_files import OutputFiles, describe_conflicts
from broadsheet.store.stored_issues import LoadedIssue, find_stored_issues

type StrPath = str | os.PathLike[str]
type StrPaths = StrPath | Iterable[StrPath]
type ScanInputs = ScanInput | Iterable[ScanInput]


def read(inputs: ScanInputs, **options: Any) -> Issue:
    """Read scans, directories of scans and in-memory images as `read_issues` does, and merge the issues into one.

    A page that fails gives a warning, and keeps the cause in its `problems`. If no page can be read, InputError is
    raised.
    """
    issue = merge_issues(list(read_issues(inputs, **options)))
    if all(page.is_unreadable for page in issue.pages):
        raise InputError(issue.pages[0].source.label, issue.pages[0].problems[0].message)
    for page in issue.pages:
        for problem in page.problems:
            if problem.kind in ("unreadable", "unrecognised"):
                warnings.warn(f"{page.source.label}: {problem.message}", stacklevel=2)
    return issue


def read_issues(
    inputs: ScanInputs,
    *,
    lang: StrPath = defaults.LANG,
    layout: StrPath = defaults.LAYOUT,
    engine: str = defaults.ENGINE,
    order: StrPath = defaults.ORDER,
    jobs: int | None = None,
    device: str = defaults.DEVICE,
    jump_notes: StrPath | None = None,
    pattern: str | None = None,
    metadata: StrPath | None = None,
    date_format: str | None = None,
    timeout: float | None = defaults.PAGE_TIMEOUT_SECONDS,
    llm_url: str = "",
    llm_model: str = "",
    max_calls: int | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    call_timeout: float = DEFAULT_CALL_TIMEOUT_SECONDS,
    cache: bool = True,
    on_usage: Callable[[Usage], None] | None = None,
) -> Iterator[Issue]:
    """Yield each issue as it is read. A page that fails keeps the cause in its `problems`.

    An input is a path, a Pillow image, a NumPy array, or a scan file's contents as bytes or a binary file object.

    The keywords are the options of `broadsheet read`. `timeout` is in seconds for a page, and `call_timeout` for a
    remote call. If remote models are used, `on_usage` receives their usage at the end; without it, fallbacks give a
    warning.
    """
    options = ProcessingOptions(
        lang=os.fspath(lang),
        layout=os.fspath(layout),
        engine=engine,
        order=os.fspath(order),
        device=device,
        jump_notes=_to_optional_path(jump_notes),
        metadata=MetadataOptions(pattern, _to_optional_path(metadata), date_format),
        remote_config=RemoteConfig(llm_model, llm_url, max_calls, concurrency, call_timeout, cache),
    )
    listener = _WarningListener(on_usage)
    with stage_inputs(inputs) as staged_inputs:
        if (pattern or metadata) and not staged_inputs.has_user_paths:
            raise UsageError("pattern and metadata match file paths, and every input is in memory.")
        # The plan comes first, because the page count decides whether worker processes are worth starting.
        planning_context = RunContext(InProcessWorkers(), listener)
        issues = Planner(staged_inputs.files, options.metadata, planning_context).plan_issues()
        with closing(create_workers(sum(len(issue.pages) for issue in issues), jobs)) as workers:
            for issue in process_in_memory(issues, options, RunContext(workers, listener, timeout)):
                yield staged_inputs.remove_temporary_paths(issue)


def save(
    issue: Issue,
    folder: StrPath,
    formats: str | Iterable[str] = defaults.FORMATS,
    *,
    base_url: str = "",
    image_url: str = "",
) -> list[Path]:
    """Write the issue and its pages into `folder` in each format, and return the paths. The URLs are for IIIF.

    Raises OutputError if a file there is not Broadsheet's, is another page's or issue's, or was edited.
    """
    urls = UrlConfig(base_url, image_url)
    resolved_formats = resolve_formats(formats, urls)
    output_files = OutputFiles(Path(folder))
    paths = []
    conflicts = []
    for single_issue in split_issues(issue):
        files = list(list_output_files(single_issue, resolved_formats))
        result = write_files(LoadedIssue(single_issue), output_files, files, urls)
        for error in result.errors.values():
            raise error
        paths += [result.paths[file.name] for file in files if file.name in result.paths]
        conflicts += result.conflicts
    if conflicts:
        raise OutputError(f"{describe_conflicts(output_files.directory, conflicts)}.")
    return paths


def load(results: StrPaths) -> Issue:
    """Open a run's output directory, a directory inside it, or JSON results. Several issues are merged into one."""
    return merge_issues(list(load_issues(results)))


def load_issues(results: StrPaths) -> Iterator[Issue]:
    """Yield the stored issues one at a time, with their corrections."""
    return (stored_issue.load().issue for stored_issue in find_stored_issues(_to_paths(results)))


class _WarningListener(RunListener):
    def __init__(self, on_usage: Callable[[Usage], None] | None) -> None:
        self._on_usage = on_usage

    @override
    def on_notice(self, message: str) -> None:
        warnings.warn(message, stacklevel=2)

    @override
    def on_usage(self, usage: Usage) -> None:
        if self._on_usage:
            self._on_usage(usage)
        elif usage.fallbacks:
            warnings.warn(" ".join(usage.format_summary()), stacklevel=2)


def _to_paths(value: StrPaths) -> list[Path]:
    paths = [Path(value)] if isinstance(value, str | os.PathLike) else list(map(Path, value))
    if not paths:
        raise InputError("[]", "no paths are given")
    return paths


def _to_optional_path(value: StrPath | None) -> Path | None:
    return None if value is None else Path(value)
