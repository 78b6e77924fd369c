"""The values that the store holds. `serialization.py` defines their JSON form."""

import os
from dataclasses import dataclass, field
from enum import Enum, auto

from broadsheet.discovery.metadata_options import MetadataSource
from broadsheet.formats.urls import UrlConfig
from broadsheet.model import Link, Part, Source
from broadsheet.model.layout_file import LayoutFile


@dataclass(frozen=True, slots=True)
class PageFingerprint:
    """Stands for all that a page is made from. A stored page with the planned fingerprint is up to date.

    `file` stands for the content of the input file: it is the file's status when that content was first seen, and
    stays when the file is moved or copied. It is None if the file could not be opened. `settings` covers the
    pipeline's settings and, for an imported page, the other files that it depends on.
    """

    file: str | None
    frame: int
    settings: str


@dataclass(frozen=True, slots=True)
class PlannedPage:
    """`source.path` is the input file: a scan, or the file that `layout_file` describes.

    `key` names the page in the store, and stays when the page is renamed. `file_status` is the input file's when it
    was last planned. `first_seen_ms` is the Unix time of the plan that first held this content; only a page that was
    first seen later can be a rescan of it.
    """

    source: Source
    fingerprint: PageFingerprint
    key: str
    layout_file: LayoutFile | None = None
    file_status: str | None = None
    first_seen_ms: int = 0
    metadata_source: MetadataSource | None = None


@dataclass(frozen=True, slots=True)
class PlannedIssue:
    """An issue that the output directory should hold.

    `departed_pages` have left it because their files are gone. They keep their results until they return or are
    dropped.
    """

    name: str
    metadata: dict[str, str]
    pages: tuple[PlannedPage, ...]
    departed_pages: tuple[PlannedPage, ...] = ()

    @property
    def all_pages(self) -> tuple[PlannedPage, ...]:
        return self.pages + self.departed_pages

    def is_missing(self) -> bool:
        """Whether all its input files are gone."""
        return not any(os.path.exists(page.source.path) for page in self.pages)

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(page.source for page in self.pages)


@dataclass(frozen=True)
class PageFailure:
    """Why the last attempt at the page with this fingerprint failed."""

    fingerprint: PageFingerprint
    reason: str


@dataclass(frozen=True)
class LinkedPage:
    """A page of a linked issue.

    `fingerprint` is that of the stored page. If no page is stored it is None, and `failure` gives the reason. `parts`
    are set only if linking changed the stored page's.
    """

    source: Source
    fingerprint: PageFingerprint | None
    key: str
    layout_file: LayoutFile | None = None
    first_seen_ms: int = 0
    failure: str = ""
    parts: tuple[Part, ...] | None = None

    @classmethod
    def from_planned(cls, page: PlannedPage, fingerprint: PageFingerprint | None, failure: str = "") -> LinkedPage:
        return cls(page.source, fingerprint, page.key, page.layout_file, page.first_seen_ms, failure)

    @property
    def file_fingerprint(self) -> str:
        """The fingerprint of the input file, which a correction records."""
        return (self.fingerprint and self.fingerprint.file) or ""


class LinkState(Enum):
    LINKED = auto()
    RETRY_PENDING = auto()
    """The links are usable, but the next run must link again: a remote model failed, or pages are being retried."""
    UNLINKED = auto()
    """Linking failed, or the plan has changed since."""


@dataclass(frozen=True)
class IssueRecord:
    """The result of linking an issue, and the state of its output files.

    `fingerprint` stands for the inputs of linking. `formats` are all that the issue has been exported in. Those in
    `current_formats` are up to date with this record, `urls` and the corrections with `corrections_fingerprint`.
    `inherited_formats` are owed to pages that came from other issues or names. `failure` says why linking or the last
    export failed. `conflicts` are the files that were not written because they are the user's, and `warnings` name
    the corrections that were not applied.
    """

    fingerprint: str
    metadata: dict[str, str]
    pages: tuple[LinkedPage, ...]
    links: tuple[Link, ...] = ()
    link_state: LinkState = LinkState.LINKED
    formats: tuple[str, ...] = ()
    current_formats: tuple[str, ...] = ()
    urls: UrlConfig = field(default_factory=UrlConfig)
    failure: str = ""
    corrections_fingerprint: str = ""
    inherited_formats: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def is_loadable(self) -> bool:
        return self.link_state is not LinkState.UNLINKED

    def is_exported_for(self, planned_issue: PlannedIssue) -> bool:
        """Whether the record is of this version of the issue, and all its files are up to date."""
        linked_pages = [(page.source, page.fingerprint) for page in self.pages]
        planned_pages = [(page.source, page.fingerprint) for page in planned_issue.pages]
        is_same_issue = linked_pages == planned_pages and self.metadata == planned_issue.metadata
        return is_same_issue and self.current_formats == self.formats
