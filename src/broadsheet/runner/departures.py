"""Decide what becomes of the earlier issues and pages that are not in a run."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from broadsheet.model import Source
from broadsheet.runner.file_matching import FileMatcher
from broadsheet.runner.previous_plan import PreviousPlan
from broadsheet.store.records import PlannedIssue, PlannedPage
from broadsheet.utils.messages import format_count


class Partition(NamedTuple):
    """`kept_issues` are those that the run leaves alone. The others' `departed_pages` are by the key of a page that
    stays, or by None if none of their issue does."""

    kept_issues: list[PlannedIssue]
    departed_pages: dict[str | None, list[PlannedPage]]
    notices: list[str]


def partition_issues(
    previous_plan: PreviousPlan,
    matcher: FileMatcher,
    sources: Sequence[Source],
    predecessors: Mapping[str, PlannedPage],
) -> Partition:
    """A page whose path or name another has taken is neither kept nor departed."""
    partition = Partition([], defaultdict(list), [])
    if not previous_plan.issues:
        return partition
    names = {source.name.casefold() for source in sources}
    continued_keys = {page.key for page in predecessors.values()}

    def is_replaced(page: PlannedPage) -> bool:
        path = page.source.path
        return path in matcher.statuses or path in matcher.claimed_paths or page.source.name.casefold() in names

    for issue in previous_plan.issues.values():
        remaining_pages = [page for page in issue.all_pages if not is_replaced(page)]
        if len(remaining_pages) == len(issue.all_pages):
            if any(previous_plan.has_result(page) or os.path.exists(page.source.path) for page in issue.all_pages):
                partition.kept_issues.append(issue)
            continue
        for page in filter(previous_plan.has_result, remaining_pages):
            host_key = next((other.key for other in issue.all_pages if other.key in continued_keys), None)
            partition.departed_pages[host_key].append(page)
            if page not in issue.departed_pages:
                cause = "was not given" if os.path.exists(matcher.locate_file(page.source.path)) else "is gone"
                partition.notices.append(
                    f"{page.source.label} {cause}, and leaves the issue {issue.name}. Its own results are kept until"
                    " `broadsheet drop --missing`."
                )
    return partition


def attach_departed_pages(issues: list[PlannedIssue], partition: Partition) -> list[PlannedIssue]:
    """Return `issues`, each with the pages that have left the earlier issues of its own pages."""
    if not partition.departed_pages:
        return issues
    result: list[PlannedIssue] = []
    for issue in issues:
        keys = [*(page.key for page in issue.pages), *([] if result else [None])]
        pages = (page for key in keys for page in partition.departed_pages.get(key, ()))
        departed_pages = tuple(replace(page, source=replace(page.source, issue=issue.name)) for page in pages)
        result.append(replace(issue, departed_pages=departed_pages))
    return result


def describe_missing_issues(issues: Sequence[PlannedIssue]) -> list[str]:
    missing_issues = [issue for issue in issues if issue.is_missing()]
    if not missing_issues:
        return []
    example = missing_issues[0]
    return [
        f"All the files of {format_count(len(missing_issues), 'issue')} are gone, such as {example.name}, from"
        f" {example.pages[0].source.path}. The results are kept: `broadsheet status` lists them, and"
        " `broadsheet drop --missing` deletes them."
    ]
