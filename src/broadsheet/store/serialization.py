"""The JSON form of the store's records. Users' output directories hold these keys, so none may be renamed.

Each decoder raises ValueError on damaged data. `root` is the absolute path of the output directory.
"""

import sys
from typing import NamedTuple

import msgspec

from broadsheet.discovery.metadata_options import MetadataSource
from broadsheet.formats.urls import UrlConfig
from broadsheet.model import Link, Page, Part, Problem, Source
from broadsheet.model.identity import PageIdentity
from broadsheet.model.layout_file import ElementIds, LayoutFile
from broadsheet.model.serialization import pack_page, unpack_page
from broadsheet.store.page_summary import PageSummary
from broadsheet.store.records import (
    IssueRecord,
    LinkedPage,
    LinkState,
    PageFailure,
    PageFingerprint,
    PlannedIssue,
    PlannedPage,
)
from broadsheet.store.stored_paths import PagePaths, make_paths_absolute, make_paths_relative
from broadsheet.utils.json_codec import decode_json, encode_json, parse_json

UNKNOWN_FILE_MARKER = "?"
RETRY_PENDING_SUFFIX = "?"
"""Ends a record's `key`. The key of an unlinked record is empty."""


class StoredPage(NamedTuple):
    page: Page
    element_ids: ElementIds | None = None
    file_hash: str = ""


class _PageDetailsJson(msgspec.Struct, omit_defaults=True):
    """`key` is omitted if it is the page's name, and `status` if it is in the page's stamp."""

    key: str = ""
    status: str = ""
    first_seen: int = 0
    metadata: MetadataSource | None = None


class _PlannedIssueJson(msgspec.Struct, omit_defaults=True):
    name: str
    metadata: dict[str, str]
    sources: tuple[Source, ...]
    stamps: tuple[str, ...]
    layout_files: tuple[LayoutFile | None, ...] = ()
    details: tuple[_PageDetailsJson, ...] = ()
    departed: int = 0
    """This many pages, at the end of the lists, have left the issue."""
    root: str = ""


class _FailureJson(msgspec.Struct):
    stamp: str
    reason: str


class _SummaryJson(msgspec.Struct, omit_defaults=True):
    stamp: str
    problems: tuple[Problem, ...]
    lines: int
    confidence: float
    doubtful_joins: int
    warnings: tuple[str, ...] = ()
    identity: PageIdentity | None = None
    file_hash: str = ""


class _PageExtrasJson(msgspec.Struct):
    """The keys that a stored page has beside those of a JSON result's."""

    element_ids: ElementIds | None = None


class _LinkedPageJson(msgspec.Struct, omit_defaults=True):
    source: Source
    stamp: str | None
    failure: str = ""
    parts: tuple[Part, ...] | None = None
    layout_file: LayoutFile | None = None
    key: str = ""
    first_seen: int = 0


class _RecordJson(msgspec.Struct, omit_defaults=True):
    key: str
    metadata: dict[str, str]
    pages: tuple[_LinkedPageJson, ...]
    links: tuple[Link, ...]
    formats: tuple[str, ...]
    written: tuple[str, ...]
    urls: UrlConfig
    failure: str = ""
    corrections: str = ""
    inherited: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    root: str = ""


def encode_planned_issue(issue: PlannedIssue, root: str) -> bytes:
    pages = [make_paths_relative(page, root) for page in issue.all_pages]
    has_layout_files = any(page.layout_file for page in pages)
    stored = _PlannedIssueJson(
        name=issue.name,
        metadata=issue.metadata,
        sources=tuple(page.source for page in pages),
        stamps=tuple(_format_stamp(page.fingerprint) for page in pages),
        layout_files=tuple(page.layout_file for page in pages) if has_layout_files else (),
        details=tuple(map(_pack_details, pages)),
        departed=len(issue.departed_pages),
        root=root,
    )
    return encode_json(stored)


def decode_planned_issue(data: bytes, root: str) -> PlannedIssue:
    stored = decode_json(data, _PlannedIssueJson)
    layout_files = stored.layout_files or [None] * len(stored.sources)
    details = stored.details or [_PageDetailsJson()] * len(stored.sources)
    paths = (
        make_paths_absolute(source, layout_file, stored.root or root, root)
        for source, layout_file in zip(stored.sources, layout_files, strict=True)
    )
    pages = tuple(map(_unpack_planned_page, paths, stored.stamps, details, strict=True))
    page_count = len(pages) - stored.departed
    return PlannedIssue(stored.name, stored.metadata, pages[:page_count], pages[page_count:])


def decode_plan_root(data: bytes) -> str:
    return decode_json(data, _PlannedIssueJson).root


def encode_failure(failure: PageFailure) -> bytes:
    return encode_json(_FailureJson(_format_stamp(failure.fingerprint), failure.reason))


def decode_failure(data: bytes) -> PageFailure:
    stored = decode_json(data, _FailureJson)
    return PageFailure(_parse_stamp(stored.stamp), stored.reason)


def encode_summary(summary: PageSummary) -> bytes:
    stored = _SummaryJson(
        stamp=_format_stamp(summary.fingerprint),
        problems=summary.problems,
        lines=summary.line_count,
        confidence=summary.mean_confidence,
        doubtful_joins=summary.doubtful_join_count,
        warnings=summary.warnings,
        identity=summary.identity,
        file_hash=summary.file_hash,
    )
    return encode_json(stored)


def decode_summary(data: bytes) -> PageSummary:
    stored = decode_json(data, _SummaryJson)
    return PageSummary(
        fingerprint=_parse_stamp(stored.stamp),
        problems=stored.problems,
        line_count=stored.lines,
        mean_confidence=stored.confidence,
        doubtful_join_count=stored.doubtful_joins,
        warnings=stored.warnings,
        identity=stored.identity,
        file_hash=stored.file_hash,
    )


def encode_page(stored_page: StoredPage) -> bytes:
    extras = {"element_ids": stored_page.element_ids} if stored_page.element_ids else {}
    return encode_json(pack_page(stored_page.page) | extras)


def decode_page(data: bytes, summary: PageSummary) -> StoredPage:
    document = parse_json(data)
    return StoredPage(unpack_page(document), msgspec.convert(document, _PageExtrasJson).element_ids, summary.file_hash)


def encode_record(record: IssueRecord, root: str) -> bytes:
    keys_by_state = {
        LinkState.LINKED: record.fingerprint,
        LinkState.RETRY_PENDING: record.fingerprint + RETRY_PENDING_SUFFIX,
        LinkState.UNLINKED: "",
    }
    stored = _RecordJson(
        key=keys_by_state[record.link_state],
        metadata=record.metadata,
        pages=tuple(_pack_linked_page(make_paths_relative(page, root)) for page in record.pages),
        links=record.links,
        formats=record.formats,
        written=record.current_formats,
        urls=record.urls,
        failure=record.failure,
        corrections=record.corrections_fingerprint,
        inherited=record.inherited_formats,
        conflicts=record.conflicts,
        warnings=record.warnings,
        root=root,
    )
    return encode_json(stored)


def decode_record(data: bytes, root: str) -> IssueRecord:
    stored = decode_json(data, _RecordJson)
    if not stored.key:
        link_state = LinkState.UNLINKED
    elif stored.key.endswith(RETRY_PENDING_SUFFIX):
        link_state = LinkState.RETRY_PENDING
    else:
        link_state = LinkState.LINKED
    return IssueRecord(
        fingerprint=stored.key.removesuffix(RETRY_PENDING_SUFFIX),
        metadata=stored.metadata,
        pages=tuple(_unpack_linked_page(page, stored.root or root, root) for page in stored.pages),
        links=stored.links,
        link_state=link_state,
        formats=stored.formats,
        current_formats=stored.written,
        urls=stored.urls,
        failure=stored.failure,
        corrections_fingerprint=stored.corrections,
        inherited_formats=stored.inherited,
        conflicts=stored.conflicts,
        warnings=stored.warnings,
    )


def _pack_details(page: PlannedPage) -> _PageDetailsJson:
    key = "" if page.key == page.source.name else page.key
    status = "" if page.file_status == page.fingerprint.file else page.file_status
    return _PageDetailsJson(key, status or "", page.first_seen_ms, page.metadata_source)


def _unpack_planned_page(paths: PagePaths, stamp: str, details: _PageDetailsJson) -> PlannedPage:
    source, layout_file = paths
    fingerprint = _parse_stamp(stamp)
    status = details.status or fingerprint.file
    key = details.key or source.name
    return PlannedPage(source, fingerprint, key, layout_file, status, details.first_seen, details.metadata)


def _pack_linked_page(page: LinkedPage) -> _LinkedPageJson:
    stamp = _format_stamp(page.fingerprint) if page.fingerprint else None
    key = "" if page.key == page.source.name else page.key
    return _LinkedPageJson(page.source, stamp, page.failure, page.parts, page.layout_file, key, page.first_seen_ms)


def _unpack_linked_page(stored: _LinkedPageJson, stored_root: str, root: str) -> LinkedPage:
    source, layout_file = make_paths_absolute(stored.source, stored.layout_file, stored_root, root)
    fingerprint = None if stored.stamp is None else _parse_stamp(stored.stamp)
    key = stored.key or stored.source.name
    return LinkedPage(source, fingerprint, key, layout_file, stored.first_seen, stored.failure, stored.parts)


def _format_stamp(fingerprint: PageFingerprint) -> str:
    return f"{fingerprint.file or UNKNOWN_FILE_MARKER}/{fingerprint.frame}/{fingerprint.settings}"


def _parse_stamp(stamp: str) -> PageFingerprint:
    file, frame, settings = stamp.split("/")
    # A million scans share one settings string.
    return PageFingerprint(None if file == UNKNOWN_FILE_MARKER else file, int(frame), sys.intern(settings))
