"""The output formats by name, and the files that they make of an issue."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from broadsheet.errors import OutputError, check_choice
from broadsheet.formats.alto.writer import ALTO_PATH_PATTERN, write_alto
from broadsheet.formats.hocr import write_hocr
from broadsheet.formats.iiif import IIIF_IMAGE_SUFFIX, IIIF_MANIFEST_SUFFIX, write_iiif_manifest
from broadsheet.formats.json_format import write_json_result
from broadsheet.formats.jsonl import write_jsonl
from broadsheet.formats.markdown import write_markdown
from broadsheet.formats.mets.writer import write_mets
from broadsheet.formats.page.writer import write_page_xml
from broadsheet.formats.urls import UrlConfig
from broadsheet.formats.yolo.class_list import CLASS_LIST_FILENAME, write_class_list
from broadsheet.formats.yolo.labels import write_yolo
from broadsheet.model import Issue, Page, Source
from broadsheet.utils.paths import join_inside, write_atomically

SEARCHABLE_PDF_SUFFIX = ".searchable.pdf"
NO_URLS = UrlConfig()


@dataclass(frozen=True)
class PageFormat:
    """A file for each page. `write` returns None if a page has no such file.

    `path_pattern` has a `{}` for the page's name. `shared_files` are the names and data of files that all pages use.
    """

    path_pattern: str
    write: Callable[[Page, Issue], bytes | None]
    shared_files: tuple[tuple[str, bytes], ...] = ()


@dataclass(frozen=True)
class IssueFormat:
    """A file for each issue. `path_pattern` has a `{}` for the issue's name."""

    path_pattern: str
    write: Callable[[Issue], bytes]


type Format = PageFormat | IssueFormat


class FileGroup(NamedTuple):
    """The files of one page or of one issue, or one file that all pages share."""

    name: str
    kind: Literal["page", "issue", "shared"]


class OutputFile(NamedTuple):
    """`name` is relative to the output directory. `write` returns None if there is no such file after all."""

    name: str
    group: FileGroup
    pages: Sequence[Page]
    write: Callable[[], bytes | None]


def _write_text(page: Page, issue: Issue) -> bytes:
    text = page.text
    return f"{text}\n".encode() if text else b""


def _write_pdf(require_scans: bool, issue: Issue) -> bytes:
    from broadsheet.formats.pdf import document  # pikepdf is slow to import

    return document.write_pdf(require_scans, issue)


def _write_web_image(require_scans: bool, page: Page, issue: Issue) -> bytes | None:
    from broadsheet.formats import web_image  # the image decoders are slow to import

    return web_image.write_web_image(require_scans, page)


FORMATS: dict[str, Format] = {
    "txt": PageFormat("{}.txt", _write_text),
    "page": PageFormat("{}.page.xml", write_page_xml),
    "alto": PageFormat(ALTO_PATH_PATTERN, write_alto),
    "hocr": PageFormat("{}.hocr", write_hocr),
    "json": PageFormat("{}.json", write_json_result),
    "yolo": PageFormat("labels/{}.txt", write_yolo, ((f"labels/{CLASS_LIST_FILENAME}", write_class_list()),)),
    "md": IssueFormat("{}.md", write_markdown),
    "jsonl": IssueFormat("{}.jsonl", write_jsonl),
    "mets": IssueFormat("{}.mets.xml", write_mets),
    "pdf": IssueFormat("{}" + SEARCHABLE_PDF_SUFFIX, partial(_write_pdf, False)),
    "iiif": IssueFormat("{}" + IIIF_MANIFEST_SUFFIX, partial(write_iiif_manifest, NO_URLS)),
}


def parse_format_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """Validate a list of names, or one string with commas. METS points into ALTO files, so it adds `alto`."""
    requested_names = names.split(",") if isinstance(names, str) else list(names)
    parsed_names = []
    for requested_name in requested_names or [""]:
        name = requested_name.strip().lower()
        check_choice("format", name, FORMATS)
        parsed_names += ["alto", name] if name == "mets" else [name]
    return tuple(dict.fromkeys(parsed_names))


def resolve_formats(names: str | Iterable[str], urls: UrlConfig = NO_URLS) -> tuple[Format, ...]:
    return tuple(file_format for name in parse_format_names(names) for file_format in expand_format(name, urls))


def expand_format(name: str, urls: UrlConfig, require_scans: bool = False) -> list[Format]:
    """Return the kinds of file that a format consists of. Without an image service, IIIF needs images of its own.

    With `require_scans`, a format that shows the scans fails if one is missing. Otherwise it leaves the image out.
    """
    file_format = FORMATS[name]
    if name == "pdf":
        return [IssueFormat(file_format.path_pattern, partial(_write_pdf, require_scans))]
    if name == "iiif":
        manifest = IssueFormat(file_format.path_pattern, partial(write_iiif_manifest, urls))
        images = PageFormat("{}" + IIIF_IMAGE_SUFFIX, partial(_write_web_image, require_scans))
        return [manifest] if urls.image else [images, manifest]
    return [file_format]


def list_file_names(sources: Sequence[Source], formats: Iterable[Format]) -> dict[str, FileGroup]:
    """Return the files of an issue whose readable pages are `sources`, relative to the output directory."""
    names = {}
    for file_format in formats if sources else ():
        if isinstance(file_format, IssueFormat):
            issue_name = sources[0].issue or sources[0].name
            names[file_format.path_pattern.format(issue_name)] = FileGroup(issue_name, "issue")
        else:
            names |= {name: FileGroup(name, "shared") for name, _ in file_format.shared_files}
            names |= {file_format.path_pattern.format(page.name): FileGroup(page.name, "page") for page in sources}
    return names


def list_output_files(issue: Issue, formats: Iterable[Format]) -> Iterator[OutputFile]:
    """An unreadable page gets no file, so it never replaces an earlier result."""
    pages = [page for page in issue.pages if not page.is_unreadable]
    for file_format in formats if pages else ():
        if isinstance(file_format, IssueFormat):
            [(name, group)] = list_file_names([pages[0].source], [file_format]).items()
            yield OutputFile(name, group, pages, partial(file_format.write, issue))
            continue
        for name, data in file_format.shared_files:
            yield OutputFile(name, FileGroup(name, "shared"), (), partial(bytes, data))
        for page in pages:
            name = file_format.path_pattern.format(page.source.name)
            yield OutputFile(name, FileGroup(page.source.name, "page"), [page], partial(file_format.write, page, issue))


def save_issue(issue: Issue, directory: Path, formats: Iterable[Format]) -> None:
    """Write the files of a generated dataset. Results go through `store/output_files.py`, which records them."""
    for file in list_output_files(issue, formats):
        if (data := file.write()) is not None:
            write_atomically(join_inside(directory, file.name), data)


def check_not_input(output_path: Path, real_input_paths: Collection[str]) -> None:
    if os.path.realpath(output_path) in real_input_paths:
        raise OutputError(f"{output_path}: a result would replace this input: choose another output directory.")
