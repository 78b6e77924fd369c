"""Decide the pages and issues of a run from its input files, whether they are scans or layout files."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import NamedTuple

from broadsheet.discovery.input_files import InputFiles, list_dependencies, list_pages
from broadsheet.discovery.issue_grouping import describe_grouping, group_issues
from broadsheet.discovery.metadata_options import MetadataOptions, MetadataSource
from broadsheet.discovery.names import claim_unique_name
from broadsheet.execution.scheduler import Failure, Job, Task, run_jobs
from broadsheet.model import Source
from broadsheet.model.layout_file import LayoutFile
from broadsheet.runner import tasks
from broadsheet.runner.context import RunContext
from broadsheet.runner.departures import attach_departed_pages, describe_missing_issues, partition_issues
from broadsheet.runner.file_matching import FileMapper, FileMatcher
from broadsheet.runner.page_naming import NamedPages, assign_names
from broadsheet.runner.plan_change import replace_plan
from broadsheet.runner.previous_metadata import recall_metadata
from broadsheet.runner.previous_plan import PreviousPlan
from broadsheet.runner.siblings import add_siblings
from broadsheet.store.file_store import Store
from broadsheet.store.locks import lock_plan
from broadsheet.store.records import PageFingerprint, PlannedIssue, PlannedPage
from broadsheet.utils.fingerprints import FileStatus, hash_file, hash_values, is_same_status, read_file_status

FILES_PER_TASK = 200


class _Plan(NamedTuple):
    """`issues` are this run's, and `kept_issues` those of earlier runs that it leaves alone."""

    issues: list[PlannedIssue]
    kept_issues: list[PlannedIssue]
    previous_plan: PreviousPlan
    notices: list[str]


class _LockNeededError(Exception):
    """Planning must open many files, which only one of the shards should do."""


@dataclass(frozen=True)
class Planner:
    """`settings_fingerprint` is that of the processor that will run the plan."""

    inputs: InputFiles
    metadata_options: MetadataOptions
    context: RunContext
    settings_fingerprint: str = ""

    def plan_issues(self) -> list[PlannedIssue]:
        """Return this shard's issues, for a run that stores nothing."""
        return self._announce(self._build_plan(None, self._map_files))

    def update_plan(self, store: Store, validate: Callable[[Sequence[PlannedIssue]], None]) -> list[PlannedIssue]:
        """Store the inputs' issues beside those of earlier runs, unless `validate` raises, and return this shard's.

        Shards plan in parallel, and start again if another has changed the plan meanwhile.
        """
        while True:
            plan_status = read_file_status(store.plan_path)
            plan = None
            if plan_status and self.context.shard.count > 1:
                with suppress(_LockNeededError):
                    plan = self._build_plan(store, self._map_few_files)
            with lock_plan(store):
                if read_file_status(store.plan_path) == plan_status:
                    plan = plan or self._build_plan(store, self._map_files)
                    validate(plan.issues)
                    issues = [*plan.kept_issues, *plan.issues]
                    if issues != list(plan.previous_plan.issues.values()) or store.has_moved():
                        replace_plan(store, plan.previous_plan.issues, issues, plan.notices.append)
                    break
        return self._announce(plan)

    def _announce(self, plan: _Plan) -> list[PlannedIssue]:
        for notice in plan.notices:
            self.context.listener.on_notice(notice)
        return self.context.shard.select_issues(plan.issues)

    def _build_plan(self, store: Store | None, map_files: FileMapper) -> _Plan:
        previous_plan = PreviousPlan(store)
        matcher = FileMatcher(previous_plan, map_files)
        inputs = add_siblings(self.inputs, previous_plan, matcher)
        described_paths = [path for path in inputs.names if path not in inputs.embedded_metadata]
        previous_metadata = recall_metadata(described_paths, previous_plan, matcher)
        user_metadata = self.metadata_options.load_metadata(described_paths, previous_metadata)
        sources, predecessors = _list_pages(inputs, previous_plan, matcher, map_files)
        partition = partition_issues(previous_plan, matcher, sources, predecessors)
        kept_names = [issue.name for issue in partition.kept_issues]
        groups = group_issues(sources, inputs.embedded_metadata | user_metadata.metadata, kept_names)
        del sources  # the groups hold numbered copies
        page_planner = _PagePlanner(self, inputs, previous_plan, matcher, predecessors, user_metadata.sources)
        issues = [
            PlannedIssue(group.name, group.metadata, tuple(map(page_planner.plan_page, group.sources)))
            for group in groups
        ]
        if not (self.metadata_options.pattern or self.metadata_options.csv_path):
            described_paths = [path for path in described_paths if not matcher.get_predecessor(path)]
        notices = [
            *inputs.notices,
            *partition.notices,
            *describe_missing_issues(partition.kept_issues),
            *describe_grouping(groups, described_paths, user_metadata.metadata),
        ]
        return _Plan(attach_departed_pages(issues, partition), partition.kept_issues, previous_plan, notices)

    def _map_few_files[T](self, function: Callable[[str], T], paths: Sequence[str]) -> dict[str, T]:
        if len(paths) > FILES_PER_TASK:
            raise _LockNeededError
        return self._map_files(function, paths)

    def _map_files[T](self, function: Callable[[str], T], paths: Sequence[str]) -> dict[str, T]:
        """Open the files in the workers, because even that can crash."""

        def create_task(batch: Sequence[str]) -> Task:
            return Task("", partial(tasks.map_files, function, batch), self.context.compute_timeout(1))

        def map_batch(batch: Sequence[str]) -> Job[dict[str, T]]:
            outcomes = yield [create_task(batch)]
            if isinstance(outcomes[0], Failure):
                outcomes = yield [create_task([path]) for path in batch]
            return {path: value for pairs in outcomes if not isinstance(pairs, Failure) for path, value in pairs}

        jobs = map(map_batch, batched(paths, FILES_PER_TASK, strict=False))
        values = {path: value for _, batch in run_jobs(jobs, self.context.workers) for path, value in batch.items()}
        return {path: values[path] for path in paths if path in values}


def _list_pages(
    inputs: InputFiles, previous_plan: PreviousPlan, matcher: FileMatcher, map_files: FileMapper
) -> NamedPages:
    """A scan that cannot be opened keeps the pages that it had, and loses its status so that it is retried."""
    changed_scans = [path for path in inputs.names if path not in inputs.layout_files and path not in matcher.origins]
    frames_by_path = map_files(tasks.list_scan_frames, changed_scans)
    matcher.statuses.update((path, None) for path in changed_scans if not frames_by_path.get(path))

    def get_frames(path: str) -> Sequence[int]:
        old_pages = previous_plan.get_pages(matcher.get_predecessor(path))
        return frames_by_path.get(path) or sorted(page.source.frame for page in old_pages)

    return assign_names(list_pages(inputs.names, get_frames), previous_plan, matcher, inputs.layout_files)


class _PagePlanner:
    def __init__(
        self,
        planner: Planner,
        inputs: InputFiles,
        previous_plan: PreviousPlan,
        matcher: FileMatcher,
        predecessors: Mapping[str, PlannedPage],
        metadata_sources: Mapping[str, MetadataSource],
    ) -> None:
        self._settings_fingerprint = planner.settings_fingerprint
        self._requested_paths = planner.inputs.names
        self._layout_files = inputs.layout_files
        self._previous_plan = previous_plan
        self._matcher = matcher
        self._predecessors = predecessors
        self._metadata_sources = metadata_sources
        old_pages = [page for pages in previous_plan.pages_by_path.values() for page in pages]
        self._used_keys = {page.key.casefold() for page in old_pages}
        # It never goes back, even if the clock does.
        self._time_ms = max([time.time_ns() // 10**6, *(page.first_seen_ms + 1 for page in old_pages)])

    def plan_page(self, source: Source) -> PlannedPage:
        status = self._matcher.statuses[source.path]
        layout_file = self._layout_files.get(source.path)
        fingerprint = PageFingerprint(status, source.frame, self._hash_settings(source, layout_file))
        first_seen_ms = self._time_ms
        old_page = self._predecessors.get(source.name)
        if old_page and source.path in self._matcher.origins:
            first_seen_ms = old_page.first_seen_ms
            status = old_page.file_status if is_same_status(old_page.file_status, status) else status
            fingerprint = PageFingerprint(old_page.fingerprint.file, source.frame, fingerprint.settings)
            # A page that was not asked for is not processed again just because the settings differ.
            if source.path not in self._requested_paths and (summary := self._previous_plan.load_summary(old_page)):
                fingerprint = summary.fingerprint
        elif old_page and status is None:
            first_seen_ms = old_page.first_seen_ms
        key = old_page.key if old_page else claim_unique_name(source.name, self._used_keys)
        metadata_source = self._metadata_sources.get(source.path)
        return PlannedPage(source, fingerprint, key, layout_file, status, first_seen_ms, metadata_source)

    def _hash_settings(self, source: Source, layout_file: LayoutFile | None) -> str:
        """An imported page depends on other files. Its scan is too large to hash at every run."""
        if not layout_file:
            return self._settings_fingerprint
        scan_path, *other_paths = list_dependencies(source.path, layout_file)
        scan_status = read_file_status(scan_path)
        scan_fingerprint = scan_status and FileStatus.parse(scan_status).size_and_second
        # The ids of YOLO regions hold the page's number.
        return hash_values(self._settings_fingerprint, source.number, scan_fingerprint, *map(hash_file, other_paths))
