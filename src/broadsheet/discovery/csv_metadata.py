"""Read the input files' metadata from a CSV file, as a spreadsheet saves it."""

import csv
import io
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from broadsheet.discovery.dates import DateParser
from broadsheet.discovery.path_metadata import FileMetadata, parse_file_metadata
from broadsheet.errors import InputError, wrap_input_errors
from broadsheet.model.class_aliases import normalize_class_name
from broadsheet.utils.paths import normalize_unicode, remove_suffix
from broadsheet.utils.text_io import read_text

HEADINGS_BY_FIELD = {
    "file": "file filename filepath path scan scanfile image imagefile folder",
    "title": "title newspaper newspapertitle publication",
    "date": "date issuedate dateissued publicationdate",
    "year": "year",
    "month": "month",
    "day": "day",
    "edition": "edition",
    "issue": "issue issuenumber issueno issueid",
    "page": "page pagenumber pageno pagenum",
}
"""The accepted headings, without case, spaces and punctuation."""
FIELD_BY_HEADING = {heading: field for field, headings in HEADINGS_BY_FIELD.items() for heading in headings.split()}
DELIMITERS = ",;\t|"
MAX_HEADER_ROW_NUMBER = 20
LAYOUT_FILE_SUFFIXES = ".xml", ".txt"


class _Header(NamedTuple):
    """`fields` has an entry for each column, which is empty if the column is not used."""

    delimiter: str
    row_number: int
    fields: list[str]


def read_csv_metadata(csv_path: Path, paths: Iterable[str], date_format: str | None) -> dict[str, FileMetadata]:
    """Return the metadata of each of `paths` that a row names. Raises InputError, which names the row."""
    rows = list(_read_rows(csv_path))
    date_parser = DateParser((values.get("date", "") for _, values in rows), date_format)
    path_index = _PathIndex(paths, csv_path.absolute().parent)
    metadata_by_path: dict[str, FileMetadata] = {}
    for row_number, values in rows:
        with wrap_input_errors(csv_path, f"row {row_number}"):
            metadata = parse_file_metadata(values, date_parser)
            for path in path_index.find_paths(values.get("file", "")):
                if metadata_by_path.setdefault(path, metadata) != metadata:
                    raise ValueError(f"an earlier row gives other metadata for {path}")
    if not metadata_by_path:
        raise InputError(csv_path, "no row names any of the scans given")
    return metadata_by_path


def _read_rows(csv_path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's number, from 1, and its values by field. Empty rows and repeated headers are skipped."""
    with wrap_input_errors(csv_path):
        text = read_text(csv_path)
    try:
        header = _find_header(csv_path, text)
        for row_number, cells in islice(enumerate(_parse_cells(text, header.delimiter), 1), header.row_number, None):
            if any(cells[len(header.fields) :]):
                cause = f"row {row_number} has more cells than the header: quote those with {header.delimiter!r}"
                raise InputError(csv_path, cause)
            values = {field: cell for field, cell in zip(header.fields, cells, strict=False) if field and cell}
            if values and _match_headings(cells) != header.fields:
                yield row_number, values
    except csv.Error as error:
        raise InputError(csv_path, f"not a CSV file: {error}") from error


def _find_header(csv_path: Path, text: str) -> _Header:
    for delimiter in DELIMITERS:
        for row_number, cells in enumerate(islice(_parse_cells(text, delimiter), MAX_HEADER_ROW_NUMBER), 1):
            fields = _match_headings(cells)
            known_fields = list(filter(None, fields))
            if "file" not in known_fields or len(known_fields) < 2:
                continue
            for field in known_fields:
                if known_fields.count(field) > 1:
                    raise InputError(csv_path, f"row {row_number}: two columns give the {field}")
            return _Header(delimiter, row_number, fields)
    raise InputError(csv_path, "no header row with the column `file` and any of title, date, edition, issue and page")


def _parse_cells(text: str, delimiter: str) -> Iterator[list[str]]:
    for cells in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True):
        yield [normalize_unicode(cell.strip()) for cell in cells]


def _match_headings(cells: list[str]) -> list[str]:
    return [FIELD_BY_HEADING.get(normalize_class_name(cell), "") for cell in cells]


class _PathIndex:
    """Finds input files by the end of their path, or of their directory's, with or without a suffix.

    A layout file is also found by the name of its scan.
    """

    def __init__(self, paths: Iterable[str], csv_directory: Path) -> None:
        self._csv_directory = csv_directory
        self._paths_by_key: defaultdict[str, list[str]] = defaultdict(list)
        self._keys_by_tail: defaultdict[str, set[str]] = defaultdict(set)
        for path in paths:
            for key in set(map(_normalize_path, [path, remove_suffix(path), os.path.dirname(path)])):
                self._paths_by_key[key].append(path)
        for key in self._paths_by_key:
            parts = key.split("/")
            for depth in range(1, len(parts) + 1):
                self._keys_by_tail["/".join(parts[-depth:])].add(key)

    def find_paths(self, name: str) -> list[str]:
        """Raises ValueError if `name` is ambiguous or matches no existing file."""
        if not name:
            raise ValueError("it names no scan")
        resolved_path = os.path.normpath(self._csv_directory / name.replace("\\", "/"))
        keys = self._find_keys(resolved_path, name)
        if not keys:
            stem_keys = self._find_keys(remove_suffix(resolved_path), remove_suffix(name))
            keys = set(filter(self._is_layout_key, stem_keys))
        if len(keys) > 1:
            raise ValueError(f"{name} could be any of {len(keys)} scans: give its directory too")
        # One CSV file may cover a whole archive, of which this run reads a part.
        if not keys and not os.path.exists(resolved_path):
            raise ValueError(f"there is no scan {name} among those given")
        return [path for key in keys for path in self._paths_by_key[key]]

    def _find_keys(self, resolved_path: str, name: str) -> set[str]:
        exact_key = _normalize_path(resolved_path)
        if exact_key in self._paths_by_key:
            return {exact_key}
        return self._keys_by_tail.get(_normalize_path(name), set())

    def _is_layout_key(self, key: str) -> bool:
        return all(path.lower().endswith(LAYOUT_FILE_SUFFIXES) for path in self._paths_by_key[key])


def _normalize_path(path: str) -> str:
    return normalize_unicode(path).replace("\\", "/").removeprefix("./").strip("/").casefold()
