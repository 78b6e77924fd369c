"""Find the scan of a page. An imported page may have none, and any page's scan may have been moved."""

from pathlib import Path
from typing import NamedTuple

from broadsheet.errors import InputError
from broadsheet.model import Page, Unit

RERUN_ADVICE = "run `broadsheet read` or `broadsheet order` again"


class MissingScanError(InputError):
    """No image is available in which the page's coordinates are pixels."""


class ScanId(NamedTuple):
    """Identifies the pixels of a scan, for use as a cache key."""

    path: str
    frame: int
    modification_time_ns: int


def identify_scan(page: Page) -> ScanId:
    """Raises MissingScanError."""
    source = page.source
    if page.unit is not Unit.PIXEL:
        raise MissingScanError(source.name, f"the page was imported without a scan, and is measured in {page.unit}")
    try:
        return ScanId(source.path, source.frame, Path(source.path).stat().st_mtime_ns)
    except OSError as error:
        raise MissingScanError(source.path, f"{error.strerror}. If the scan has moved, {RERUN_ADVICE}") from error


def check_scan_size(page: Page, scan_size: tuple[int, int]) -> None:
    """Raise InputError if the page's coordinates do not refer to a scan of `scan_size` pixels."""
    if scan_size != page.size:
        sizes = "the scan has {}x{} pixels, but the stored page has {}x{}".format(*scan_size, *page.size)
        raise InputError(page.source.path, f"{sizes}: {RERUN_ADVICE}")
