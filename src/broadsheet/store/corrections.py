"""A person's version of a page. It is stored beside the page's results, and overrides every later reading."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from broadsheet.errors import InputError
from broadsheet.formats.json_format import Header, decode_document, encode_document
from broadsheet.geometry import make_scale_matrix
from broadsheet.model import Issue, Page, ReviewState
from broadsheet.model.identity import PageIdentity
from broadsheet.model.link_anchors import MANUAL_LINK_EVIDENCE, Jump, create_page_jumps, find_target_page, resolve_jumps
from broadsheet.model.merge import replace_source
from broadsheet.model.serialization import pack_page, unpack_page
from broadsheet.model.text_overlap import is_same_text, list_words
from broadsheet.model.transform import PageTransform
from broadsheet.model.validation import validate_page
from broadsheet.store.records import LinkedPage

CORRECTIONS_SUFFIX = ".corrections"
CORRECTIONS_HEADER = Header("broadsheet-corrections", 1)
MAX_BLANK_PAGE_WORDS = 4
"""Specks on a blank page may read as this many words."""


@dataclass(frozen=True)
class Correction:
    """The field names are the keys of users' files, and must not change.

    `scan` and `first_seen` are the `file_fingerprint` and `first_seen_ms` of the page that was corrected. `jumps` are
    all the links that leave the page, or None if they are left to the linker. `settled` names the review flags that
    were checked and dismissed.
    """

    page: Page
    scan: str
    approved: bool = False
    jumps: tuple[Jump, ...] | None = None
    settled: tuple[str, ...] = ()
    first_seen: int = 0


@dataclass(frozen=True)
class _CorrectionDocument:
    correction: dict[str, object]


def encode_correction(correction: Correction) -> bytes:
    return encode_document(CORRECTIONS_HEADER, correction=vars(correction) | {"page": pack_page(correction.page)})


def decode_correction(data: bytes, path: Path) -> Correction:
    """Raises InputError, which names `path`."""
    try:
        fields = decode_document(data, CORRECTIONS_HEADER, _CorrectionDocument, path).correction
        page = unpack_page(fields.get("page"))
        validate_page(page)
        return msgspec.convert(fields | {"page": page}, Correction)
    except ValueError as error:
        raise InputError(path, f"the corrections are damaged ({error}): restore the file, or move it away") from error


def is_same_scan(correction: Correction, identity: PageIdentity | None, linked_page: LinkedPage) -> bool:
    """Whether the correction was made on exactly the page that has `identity`."""
    if correction.page.identity and identity:
        return correction.page.digest == identity.digest
    # Versions before 0.3.0 knew a scan by its size and modification time, with which a fingerprint starts.
    is_same_file = bool(correction.scan) and f"{linked_page.file_fingerprint}-".startswith(f"{correction.scan}-")
    return is_same_file and (bool(linked_page.layout_file) or correction.page.source.frame == linked_page.source.frame)


def may_be_rescan(correction: Correction, linked_page: LinkedPage) -> bool:
    """A page that the archive already held beside the corrected one is another page, however alike they are."""
    is_undated = not correction.first_seen and correction.page.source.name == linked_page.source.name
    return is_undated or linked_page.first_seen_ms > correction.first_seen


def is_rescan(correction: Correction, latest_page: Page) -> bool:
    """Whether a page with other pixels shows the same paper as the corrected one."""
    page = correction.page
    if page.identity and latest_page.identity and page.identity.is_same_image(latest_page.identity):
        # A few lines on a large page hardly change its thumbnail.
        return bool(page.text) or len(list_words(latest_page.regions)) <= MAX_BLANK_PAGE_WORDS
    return is_same_text(page, latest_page)


def fit_correction(correction: Correction, latest_page: Page, linked_page: LinkedPage) -> Correction | None:
    """Adapt a correction to the page's latest reading. Return None if it belongs to another page."""
    page = correction.page
    if not is_same_scan(correction, latest_page.identity, linked_page) and not (
        may_be_rescan(correction, linked_page) and is_rescan(correction, latest_page)
    ):
        return None
    if page.size != latest_page.size:
        x_scale, y_scale = (new / max(1, old) for new, old in zip(latest_page.size, page.size, strict=True))
        page = PageTransform.from_matrix(make_scale_matrix(x_scale, y_scale), latest_page.size).transform_page(page)
        # The new scan may be cropped differently, so someone must look again.
        correction = replace(correction, approved=False)
    page = replace(replace_source(page, latest_page.source), unit=latest_page.unit, identity=latest_page.identity)
    return replace(correction, page=page, scan=linked_page.file_fingerprint, first_seen=linked_page.first_seen_ms)


def count_broken_jumps(correction: Correction, issue: Issue) -> int:
    """Return how many of the correction's manual links lead to a page that the corrected `issue` does not hold."""
    manual_jumps = (jump for jump in correction.jumps or () if jump.evidence == MANUAL_LINK_EVIDENCE)
    return sum(find_target_page(jump, issue.pages) is None for jump in manual_jumps)


def apply_corrections(issue: Issue, corrections: Sequence[Correction | None]) -> Issue:
    """`corrections` has an entry for each of the issue's pages."""
    if not any(corrections):
        return issue
    pages = []
    jumps = []
    for page, correction in zip(issue.pages, corrections, strict=True):
        page_jumps = correction.jumps if correction else None
        if page_jumps is None:
            page_jumps = create_page_jumps(page, issue)
        if correction:
            review = ReviewState.APPROVED if correction.approved else ReviewState.CORRECTED
            page = replace(correction.page, review=review)
        pages.append(page)
        jumps += [(page, jump) for jump in page_jumps]
    return Issue(tuple(pages), resolve_jumps(jumps, pages), issue.metadata)
