"""Merge issues into one value and split them again, and keep region ids unique as pages are combined."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import methodcaller

from broadsheet.model.issue import Issue, MergedIssue
from broadsheet.model.page import Page, Source


def rename_regions(page: Page, rename: Callable[[str], str]) -> Page:
    return replace(
        page,
        regions=tuple(replace(region, id=rename(region.id)) for region in page.regions),
        parts=tuple(replace(part, regions=tuple(map(rename, part.regions))) for part in page.parts),
    )


def replace_source(page: Page, source: Source) -> Page:
    """Return the page with a new source. Ids that start with the page's number, as `r1_7` and `p1_a` do, follow it."""
    if page.source.number != source.number:
        number_pattern = re.compile(rf"(?<=^[rp]){page.source.number}(?=_)")
        page = rename_regions(page, lambda region_id: number_pattern.sub(str(source.number), region_id))
    return replace(page, source=source)


def make_region_ids_unique(pages: Sequence[Page]) -> tuple[Page, ...]:
    """If any id occurs on two pages, as it does in many imported files, put its page's number before every id."""
    region_ids = [region.id for page in pages for region in page.regions]
    if len(set(region_ids)) == len(region_ids):
        return tuple(pages)
    return tuple(rename_regions(page, f"p{page.source.number}_{{}}".format) for page in pages)


def merge_issues(issues: Sequence[Issue]) -> Issue:
    """Return one issue with all the pages, and the metadata that all issues share.

    From the second issue on, region ids end in the issue's position: `r1_7.2`.
    """
    if len(issues) == 1:
        return issues[0]
    suffixes = ["", *(f".{number}" for number in range(2, len(issues) + 1))]
    renamed_issues = [
        _rename_ids(issue, partial(_add_suffix, suffix)) for issue, suffix in zip(issues, suffixes, strict=True)
    ]
    shared_metadata = {
        key: value
        for key, value in issues[0].metadata.items()
        if all(issue.metadata.get(key) == value for issue in issues)
    }
    pages = tuple(page for issue in renamed_issues for page in issue.pages)
    links = tuple(link for issue in renamed_issues for link in issue.links)
    merged_issues = {
        page.source.issue: MergedIssue(issue.metadata, suffix)
        for issue, suffix in zip(issues, suffixes, strict=True)
        for page in issue.pages[:1]
    }
    return Issue(pages, links, shared_metadata, merged_issues)


def split_issues(merged_issue: Issue) -> list[Issue]:
    """Undo `merge_issues`: return the issues that the pages' sources name, with their own metadata and ids."""
    pages_by_issue: dict[str, list[Page]] = {}
    for page in merged_issue.pages:
        pages_by_issue.setdefault(page.source.issue, []).append(page)
    issues = []
    for name, pages in pages_by_issue.items():
        metadata, suffix = merged_issue.merged_issues.get(name, MergedIssue({}, ""))
        links = merged_issue.links
        if len(pages_by_issue) > 1:
            links = tuple(link for page in pages for link in merged_issue.get_links_from(page))
        issue = Issue(tuple(pages), links, metadata | merged_issue.metadata)
        issues.append(_rename_ids(issue, methodcaller("removesuffix", suffix)) if suffix else issue)
    return issues


def _add_suffix(suffix: str, region_id: str) -> str:
    return region_id + suffix


def _rename_ids(issue: Issue, rename: Callable[[str], str]) -> Issue:
    pages = tuple(rename_regions(page, rename) for page in issue.pages)
    links = tuple(replace(link, source=rename(link.source), target=rename(link.target)) for link in issue.links)
    return replace(issue, pages=pages, links=links)
