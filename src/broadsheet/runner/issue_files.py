"""Write the result files of one issue. These functions run in workers, or for `broadsheet.save`."""

import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from broadsheet.errors import InputError
from broadsheet.formats.registry import OutputFile, check_not_input, expand_format, list_output_files
from broadsheet.formats.urls import UrlConfig
from broadsheet.runner.adoption import adopt_by_json_results
from broadsheet.runner.imported_export import adapt_format, list_input_paths
from broadsheet.store.output_files import OutputFiles, WriteResult, describe_conflicts
from broadsheet.store.stored_issues import LoadedIssue
from broadsheet.utils.paths import join_inside


class ExportResult(NamedTuple):
    """`failure` says why files could not be made. `conflicts` and `warnings` are as in `IssueRecord`."""

    failure: str = ""
    conflicts: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def describe_error(self, directory: Path) -> str:
        """Return why files in `directory` were not written, or an empty string if all were."""
        return self.failure or (describe_conflicts(directory, self.conflicts) if self.conflicts else "")


def write_issue_files(
    load_issue: Callable[[], LoadedIssue],
    output_files: OutputFiles,
    format_names: Sequence[str],
    urls: UrlConfig,
    selected_names: Collection[str] | None = None,
) -> ExportResult:
    """A format that fails, for lack of a scan say, does not hold back the others."""
    try:
        loaded = load_issue()
    except InputError as error:
        return ExportResult(str(error))
    # Only a page that was recognized records an engine. An imported page may never have had a scan.
    require_scans = any("engine" in page.settings for page in loaded.issue.pages)
    files: list[OutputFile] = []
    formats_by_file = {}
    for name in format_names:
        formats = [
            adapt_format(name, base, loaded, output_files.directory)
            for base in expand_format(name, urls, require_scans)
        ]
        for file in list_output_files(loaded.issue, formats):
            if selected_names is None or file.name in selected_names:
                files.append(file)
                formats_by_file[file.name] = name
    result = write_files(loaded, output_files, files, urls)
    failures = (f"no {formats_by_file[name]} can be made: {error}" for name, error in result.errors.items())
    return ExportResult(next(failures, ""), tuple(result.conflicts), loaded.warnings)


def write_files(
    loaded: LoadedIssue, output_files: OutputFiles, files: Sequence[OutputFile], urls: UrlConfig
) -> WriteResult:
    """Raises OutputError if one of `files` is an input of the issue."""
    sources = [page.source for page in loaded.issue.pages]
    input_paths = set(map(os.path.realpath, [*list_input_paths(loaded), *(source.path for source in sources)]))
    existing_names = [file.name for file in files if join_inside(output_files.directory, file.name).exists()]
    for name in existing_names:
        check_not_input(output_files.directory / name, input_paths)
    if existing_names and not output_files.is_planned:  # a run does this before it divides the files among tasks
        adopt_by_json_results(output_files, sources, urls)
    return output_files.write_files(files)
