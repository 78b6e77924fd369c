"""Broadsheet's own JSON format: one page a file, with everything that is known about it."""

from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec

from broadsheet.errors import InputError, wrap_input_errors
from broadsheet.model import Issue, Link, Page
from broadsheet.model.serialization import pack_page, unpack_page
from broadsheet.model.validation import validate_page
from broadsheet.utils.json_codec import encode_json, parse_json
from broadsheet.utils.text_io import read_bytes


@dataclass(frozen=True)
class Header:
    """The keys with which each versioned JSON document starts."""

    format: str
    version: int


RESULT_HEADER = Header("broadsheet", 1)


@dataclass(frozen=True)
class _ResultDocument:
    """`links` are those that leave `page`, and `metadata` is the issue's."""

    page: object
    links: tuple[Link, ...]
    metadata: dict[str, str]


def encode_document(header: Header, **content: object) -> bytes:
    return encode_json(asdict(header) | content)


def decode_document[T](data: bytes, expected_header: Header, document_type: type[T], path: Path) -> T:
    """Raises ValueError if `data` is damaged or in another format, and InputError if its version is too new."""
    document = parse_json(data)
    header = msgspec.convert(document, Header)
    if header.format != expected_header.format:
        raise ValueError(f"its format is {header.format!r}")
    if header.version > expected_header.version:
        raise InputError(path, f"format version {header.version} needs a newer Broadsheet")
    return msgspec.convert(document, document_type)


def write_json_result(page: Page, issue: Issue) -> bytes:
    return encode_document(
        RESULT_HEADER, page=pack_page(page), links=issue.get_links_from(page), metadata=issue.metadata
    )


def read_json_result(path: Path) -> Issue:
    """Return an issue that holds the file's one page."""
    with wrap_input_errors(path, "not a Broadsheet result"):
        document = decode_document(read_bytes(path), RESULT_HEADER, _ResultDocument, path)
        page = unpack_page(document.page)
        validate_page(page)
    return Issue((page,), document.links, document.metadata)
