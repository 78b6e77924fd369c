"""Turn a METS file into the input files of one issue."""

from contextlib import suppress
from pathlib import Path

from broadsheet.discovery.dates import DateParser
from broadsheet.discovery.input_files import InputFiles
from broadsheet.discovery.path_metadata import FileMetadata
from broadsheet.discovery.scan_lookup import find_scan
from broadsheet.errors import InputError
from broadsheet.formats.layout_reader import detect_layout_format, read_declared_scan_path
from broadsheet.formats.mets.reader import MetsPage, read_mets
from broadsheet.model.layout_file import LayoutFile, LayoutFormat
from broadsheet.utils.paths import get_layout_name

FORMATS_BY_PREFERENCE = LayoutFormat.PAGE, LayoutFormat.ALTO, LayoutFormat.INVALID


def load_mets_issue(mets_path: Path) -> InputFiles:
    """Return the pages that the METS file lists, named by their stems. Raises InputError if it has none."""
    mets = read_mets(mets_path)
    issue_metadata = _normalize_date(mets.metadata)
    inputs = InputFiles(unused_paths=[str(mets_path)])
    for page in mets.pages:
        selection = _select_layout(page)
        if not selection or str(selection[0]) in inputs.names:
            continue
        path, layout_format = selection
        named_scans = [*page.scan_paths, read_declared_scan_path(path)]
        scan_path = find_scan(path, named_scans) or named_scans[0]
        inputs.names[str(path)] = get_layout_name(path)
        inputs.layout_files[str(path)] = LayoutFile(layout_format, str(scan_path), str(mets_path))
        inputs.embedded_metadata[str(path)] = FileMetadata(
            issue_metadata, page_number=len(inputs.names), scope=str(mets_path), issue_name=get_layout_name(mets_path)
        )
        inputs.unused_paths += [str(other_path) for other_path in page.region_kinds_by_layout if other_path != path]
    if not inputs.names:
        raise InputError(mets_path, "none of its files is PAGE or ALTO")
    return inputs


def _select_layout(page: MetsPage) -> tuple[Path, LayoutFormat] | None:
    """Transkribus lists both PAGE and ALTO. OCR-D lists a file for each step, the most complete last."""
    last_path_by_format = {detect_layout_format(path): path for path in page.region_kinds_by_layout}
    for layout_format in FORMATS_BY_PREFERENCE:
        if layout_format in last_path_by_format:
            return last_path_by_format[layout_format], layout_format
    return None


def _normalize_date(metadata: dict[str, str]) -> dict[str, str]:
    """An ambiguous or invalid date is left out."""
    with suppress(ValueError):
        return metadata | {"date": DateParser().parse_date(metadata.get("date", ""))}
    return {key: value for key, value in metadata.items() if key != "date"}
