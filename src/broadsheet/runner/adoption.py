"""Recognize result files that have no manifest, by making them again from the results that they were made from.

Versions before 0.3.0 kept no manifests, and a user may have deleted the store.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from broadsheet.errors import InputError, UsageError
from broadsheet.formats.registry import FORMATS, OutputFile, expand_format, list_output_files, resolve_formats
from broadsheet.formats.urls import UrlConfig
from broadsheet.model import Issue, Page, Source
from broadsheet.store.file_store import Store
from broadsheet.store.output_files import OutputFiles, has_same_result
from broadsheet.store.records import IssueRecord
from broadsheet.store.stored_issues import group_json_results, load_issue_with_imports
from broadsheet.utils.paths import join_inside

SCAN_COPY_SUFFIXES = ".pdf", ".jpg"
"""These files depend on the scans and on the encoders' versions, so they cannot be made again to the byte."""


def adopt_by_store(store: Store, issue_name: str) -> None:
    """Where a file cannot be made again, it counts as unedited if it is no newer than the issue's record."""
    record = store.load_record(issue_name)
    if record is None:
        return
    record_time_ns = store.get_record_path(issue_name).stat().st_mtime_ns
    issue = Issue(tuple(Page(page.source, (0, 0)) for page in record.pages if page.fingerprint))
    reproducible_formats: Sequence[str] = ()
    with suppress(InputError):  # the run that wrote the store was interrupted
        if not record.corrections_fingerprint:
            issue, reproducible_formats = store.load_issue(record), record.current_formats
        elif record.corrections_fingerprint == store.compute_corrections_fingerprint(record):
            issue, reproducible_formats = load_issue_with_imports(store, record).issue, record.current_formats
    files = []
    reproducible_names = set()
    for name in filter(FORMATS.__contains__, record.formats):
        for file in list_output_files(issue, expand_format(name, record.urls)):
            files.append(file)
            if name in reproducible_formats and not file.name.endswith(SCAN_COPY_SUFFIXES):
                reproducible_names.add(file.name)

    def is_unedited(file: OutputFile, path: Path) -> bool:
        if file.name in reproducible_names:
            return _is_reproduced(file, path)
        return path.is_file() and path.stat().st_mtime_ns <= record_time_ns

    OutputFiles(store.output_directory, True, store.temp_directory).adopt_files(files, is_unedited)


def adopt_before_first_export(store: Store, record: IssueRecord) -> None:
    """The files may have been written before their pages were corrected."""
    output_files = OutputFiles(store.output_directory, True, store.temp_directory)
    adopt_by_json_results(output_files, [page.source for page in record.pages], record.urls)
    with suppress(InputError):
        if record.corrections_fingerprint:
            formats = [file_format for name in record.formats for file_format in expand_format(name, record.urls)]
            output_files.adopt_files(list(list_output_files(store.load_issue(record), formats)), _is_reproduced)


def adopt_by_json_results(output_files: OutputFiles, sources: Sequence[Source], urls: UrlConfig) -> None:
    """Use the JSON results that lie under the names of `sources`.

    An edited JSON result reproduces itself, so it counts as unedited only if the page's other files agree with it.
    """
    output_files = replace(output_files, is_planned=False)
    json_format = FORMATS["json"]
    json_files = list(list_output_files(Issue(tuple(Page(source, (0, 0)) for source in sources)), [json_format]))
    if not output_files.list_unrecorded(json_files):
        return
    formats = resolve_formats(FORMATS, urls)
    json_names = {file.name for file in json_files}
    paths = (join_inside(output_files.directory, file.name) for file in json_files)
    with suppress(InputError, UsageError):  # they are another program's files
        for stored_issue in group_json_results(filter(Path.is_file, paths)):
            files = output_files.list_unrecorded(list(list_output_files(stored_issue.load().issue, formats)))
            reproduced_files = [file for file in files if _is_reproduced(file, output_files.directory / file.name)]
            reproduced_names = {file.name for file in reproduced_files}
            confirmed_groups = {file.group for file in reproduced_files if file.name not in json_names}
            confirmed_groups -= {file.group for file in files if file.name not in reproduced_names}
            adopted_files = [
                file for file in reproduced_files if file.name not in json_names or file.group in confirmed_groups
            ]
            output_files.adopt_files(adopted_files, lambda *_: True)


def _is_reproduced(file: OutputFile, path: Path) -> bool:
    with suppress(InputError):
        return (data := file.write()) is not None and has_same_result(path, data)
    return False
