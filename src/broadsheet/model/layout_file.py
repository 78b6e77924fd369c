"""Describe a page that is imported from a PAGE, ALTO or YOLO file, rather than recognized from a scan."""

from dataclasses import dataclass
from enum import StrEnum


class LayoutFormat(StrEnum):
    """The values of the valid formats are their names in `--format`."""

    PAGE = "page"
    ALTO = "alto"
    YOLO = "yolo"
    INVALID = "invalid"
    """The file counts as a page, so that it fails alone and with its cause."""


@dataclass(frozen=True, slots=True)
class LayoutFile:
    """What discovery knows about a layout file. All paths are absolute.

    `scan_path` is the page's scan, or where the file says that it is. `mets_path` is the METS file that lists the
    page, if any. `companion_paths` are further YOLO files of the page, which hold its zones or separators.
    """

    format: LayoutFormat
    scan_path: str
    mets_path: str | None = None
    companion_paths: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ElementIds:
    """The XML ids that a layout file gives its page, and its regions in the order of `Page.regions`."""

    page: str
    regions: tuple[str, ...]
