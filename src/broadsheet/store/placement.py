"""Move each corrections file to the page that it was made on, whatever that page is called now.

A file goes to the page with the same pixels, or else to the only page that is a rescan of it. Any other is set aside.
"""

import heapq
import logging
import math
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from broadsheet.errors import InputError
from broadsheet.model.identity import PageIdentity
from broadsheet.store import correction_files
from broadsheet.store.correction_files import UnplacedFile, get_page_name, is_set_aside
from broadsheet.store.corrections import (
    CORRECTIONS_SUFFIX,
    Correction,
    decode_correction,
    encode_correction,
    fit_correction,
    is_same_scan,
    may_be_rescan,
)
from broadsheet.store.file_store import Store
from broadsheet.store.locks import lock_corrections
from broadsheet.store.records import LinkedPage, PlannedIssue, PlannedPage
from broadsheet.utils.json_codec import encode_json
from broadsheet.utils.paths import delete_empty_parents, join_inside

logger = logging.getLogger(__name__)

MAX_NEARBY_CANDIDATES = 32
MAX_DISTANT_CANDIDATES = 8
"""Comparing text means loading a page, so a rescan is sought only among the pages with the most similar thumbnails."""


class Placement(NamedTuple):
    """`changed_issues` have gained or lost a correction."""

    changed_issues: set[str]
    unplaced_files: list[UnplacedFile]


class _Target(NamedTuple):
    """A planned page that has been processed."""

    page: LinkedPage
    identity: PageIdentity | None


class _LooseFile(NamedTuple):
    """A corrections file that is not known to lie beside its page."""

    name: str
    data: bytes
    correction: Correction


def place_corrections(store: Store, issues: Sequence[PlannedIssue] = (), is_final: bool = True) -> Placement:
    """Until the run's pages are read and `is_final` is set, a file moves only to a page with the same pixels.

    `issues` are part of the plan. If all the files lie beside their pages in these, the plan need not be loaded.
    """
    with lock_corrections(store):
        file_names = sorted(correction_files.get_file_statuses(correction_files.take_snapshot(store)))
        placement = Placement(set(), [])
        if file_names and not _Placer(store, issues, is_final).has_placed_all(file_names):
            placement = _Placer(store, store.load_plan(), is_final).place_files(file_names)
        correction_files.save_unplaced_files(store, placement.unplaced_files)
    return placement


class _Placer:
    def __init__(self, store: Store, issues: Iterable[PlannedIssue], is_final: bool) -> None:
        self._store = store
        self._is_final = is_final
        self._pages = {page.source.name: page for issue in issues for page in issue.pages}
        self._changed_issues: set[str] = set()

    def has_placed_all(self, file_names: list[str]) -> bool:
        return all(get_page_name(name) in self._pages and not self._load_if_loose(name) for name in file_names)

    def place_files(self, file_names: list[str]) -> Placement:
        loose_files = list(filter(None, map(self._load_if_loose, file_names)))
        active_names = {get_page_name(name) for name in file_names if not is_set_aside(name)}
        taken_names = active_names - {get_page_name(file.name) for file in loose_files if not is_set_aside(file.name)}
        # A file that lies beside a page has the first claim to it.
        loose_files.sort(key=lambda file: (self._get_page_beside(file) is None, is_set_aside(file.name)))
        targets: dict[str, _Target] = {}
        duplicate_names = set()
        for file in loose_files:
            same_scans = self._find_same_scans(file)
            if target := next((scan for scan in same_scans if scan.page.source.name not in taken_names), None):
                targets[file.name] = target
                taken_names.add(target.page.source.name)
            elif same_scans:
                duplicate_names.add(file.name)
        for file in loose_files:
            needs_search = self._is_final and file.name not in targets and file.name not in duplicate_names
            if needs_search and (target := self._find_rescan(file, taken_names)):
                targets[file.name] = target
                taken_names.add(target.page.source.name)
        unplaced_names = self._move_files(loose_files, targets)
        return Placement(self._changed_issues, list(map(self._describe_unplaced_file, sorted(unplaced_names))))

    def _load_if_loose(self, file_name: str) -> _LooseFile | None:
        """Searching the bytes spares a run the decoding of every corrections file."""
        path = join_inside(self._store.output_directory, file_name)
        page_name = get_page_name(file_name)
        page = None if is_set_aside(file_name) else self._pages.get(page_name)
        try:
            data = path.read_bytes()
            if page and (target := self._load_target(page)) and _names_target(data, target):
                return None
            if not page and not is_set_aside(file_name) and _encode_field("name", page_name) not in data:
                return None  # the user's copy of another page's file
            return _LooseFile(file_name, data, decode_correction(data, path))
        except OSError, InputError:  # loading the page's issue reports it
            return None

    def _get_page_beside(self, file: _LooseFile) -> PlannedPage | None:
        return None if is_set_aside(file.name) else self._pages.get(get_page_name(file.name))

    def _load_target(self, page: PlannedPage) -> _Target | None:
        summary = self._store.load_summary(page.key)
        return _Target(LinkedPage.from_planned(page, summary.fingerprint), summary.identity) if summary else None

    @cached_property
    def _targets(self) -> list[_Target]:
        return list(filter(None, map(self._load_target, self._pages.values())))

    @cached_property
    def _targets_by_scan(self) -> dict[str, list[_Target]]:
        """By digest, and by the size of the input file."""
        targets = defaultdict(list)
        for target in self._targets:
            targets[target.page.file_fingerprint.partition("-")[0]].append(target)
            if target.identity:
                targets[target.identity.digest].append(target)
        return targets

    def _find_same_scans(self, file: _LooseFile) -> list[_Target]:
        """Of identical pages, the file that was corrected comes first, and then the page beside the corrections."""
        correction = file.correction
        candidates = self._targets_by_scan.get(correction.page.digest or correction.scan.partition("-")[0], [])
        targets = [target for target in candidates if is_same_scan(correction, target.identity, target.page)]
        if not correction.page.identity and len(targets) > 1:  # different scans may share a size and a time
            name = get_page_name(file.name)
            return [target for target in targets if name in (target.page.key, target.page.source.name)]
        return sorted(
            targets,
            key=lambda target: (
                target.page.file_fingerprint != correction.scan,
                target.page.source.name != get_page_name(file.name),
            ),
        )

    def _find_rescan(self, file: _LooseFile, taken_names: set[str]) -> _Target | None:
        correction = file.correction
        page_name = get_page_name(file.name)
        nearby: list[_Target] = []
        distant: list[_Target] = []
        for target in self._targets:
            name = target.page.source.name
            if name not in taken_names and may_be_rescan(correction, target.page):
                if name == page_name and self._fit(correction, target):
                    return target
                is_nearby = posixpath.dirname(name) == posixpath.dirname(page_name)
                (nearby if is_nearby else distant).append(target)

        def rank_target(target: _Target) -> tuple[float, bool]:
            identity = correction.page.identity
            distance = identity.compute_distance(target.identity) if identity and target.identity else None
            has_other_file_name = posixpath.basename(target.page.source.name) != posixpath.basename(page_name)
            return math.inf if distance is None else distance, has_other_file_name

        # All blank pages look alike, so only its name can identify the rescan of one.
        if not correction.page.text:
            return None
        candidates = heapq.nsmallest(MAX_NEARBY_CANDIDATES, nearby, rank_target)
        candidates += heapq.nsmallest(MAX_DISTANT_CANDIDATES, distant, rank_target)
        matches = [target for target in candidates if self._fit(correction, target)]
        return matches[0] if len(matches) == 1 else None

    def _fit(self, correction: Correction, target: _Target) -> Correction | None:
        with suppress(InputError):  # the page is damaged, or is being read again
            return fit_correction(correction, self._store.load_page(target.page).page, target.page)
        return None

    def _move_files(self, loose_files: list[_LooseFile], targets: dict[str, _Target]) -> list[str]:
        """Return the files that remain. Each step is a rename, so a run that is killed loses none."""
        claimed_names = {target.page.source.name for target in targets.values()}
        current_names = {}
        for file in loose_files:
            current_names[file.name] = file.name
            page = self._get_page_beside(file)
            target = targets.get(file.name)
            if not page or (target and target.page.key == page.key):
                continue
            if target or page.source.name in claimed_names or (self._is_final and self._is_processed(page)):
                with self._store.mark_changed(page.source.issue):
                    current_names[file.name] = correction_files.set_aside(self._store, page.source.name, file.data)
                self._changed_issues.add(page.source.issue)
            else:
                del current_names[file.name]  # it waits for its page to be read
        for file in loose_files:
            if target := targets.get(file.name):
                self._attach(file.correction, current_names.pop(file.name), target)
        return list(current_names.values())

    def _is_processed(self, page: PlannedPage) -> bool:
        summary = self._store.load_summary(page.key)
        return summary is not None and summary.fingerprint.file == page.fingerprint.file

    def _attach(self, correction: Correction, file_name: str, target: _Target) -> None:
        """Put the file beside its page, and record that page's name and identity in it."""
        source = target.page.source
        if file_name != source.name + CORRECTIONS_SUFFIX:
            logger.debug("%s belongs to page %s", file_name, source.name)
            with self._store.mark_changed(source.issue):
                correction_files.move_file(self._store, file_name, source.name + CORRECTIONS_SUFFIX)
            delete_empty_parents(self._store.output_directory, file_name)
            self._changed_issues.add(source.issue)
        if target.identity and (fitted := self._fit(correction, target)):
            self._store.save_correction_bytes(source.issue, source.name, encode_correction(fitted))
            self._changed_issues.add(source.issue)

    def _describe_unplaced_file(self, file_name: str) -> UnplacedFile:
        """Choose the page whose name has most in common with the file's."""
        page_name = get_page_name(file_name)
        page = self._pages.get(page_name) or max(
            self._pages.values(),
            key=lambda page: len(posixpath.commonprefix([page.source.name, page_name])),
            default=None,
        )
        return (
            UnplacedFile(file_name, page.source.issue, page.source.number) if page else UnplacedFile(file_name, "", 0)
        )


def _names_target(data: bytes, target: _Target) -> bool:
    """Whether a corrections file is as `_attach` would leave it for `target`."""
    fields = {"name": target.page.source.name, "scan": target.page.file_fingerprint}
    if target.identity:
        fields["digest"] = target.identity.digest
    return all(_encode_field(key, value) in data for key, value in fields.items())


def _encode_field(key: str, value: str) -> bytes:
    return encode_json({key: value}).strip().removeprefix(b"{").removesuffix(b"}")
