"""Run `drop`: remove issues, or pages whose files are gone, from an output directory."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from broadsheet.errors import UsageError
from broadsheet.runner.context import RunContext
from broadsheet.runner.migration import prepare_store
from broadsheet.runner.plan_change import replace_plan
from broadsheet.store.correction_files import describe_unplaced_files
from broadsheet.store.file_store import open_store
from broadsheet.store.locks import lock_plan, lock_store
from broadsheet.store.placement import place_corrections
from broadsheet.store.records import PlannedIssue


def drop_issues(output_directory: Path, names: Sequence[str], drop_missing: bool, context: RunContext) -> list[str]:
    """Delete their results, but no corrections or edited files. Return a description of each thing dropped."""
    with lock_store(open_store(output_directory).output_directory, context.shard) as store:
        prepare_store(store, context)
        with lock_plan(store):
            old_issues = {issue.name: issue for issue in store.load_plan()}
            dropped_names = {name for prefix in names for name in _find_issues(prefix, old_issues, output_directory)}
            issues: list[PlannedIssue] = []
            descriptions = []
            for issue in old_issues.values():
                if issue.name in dropped_names or (drop_missing and issue.is_missing()):
                    descriptions.append(f"issue {issue.name}")
                elif drop_missing:
                    descriptions += (f"page {page.source.name}" for page in issue.departed_pages)
                    issues.append(replace(issue, departed_pages=()))
                else:
                    issues.append(issue)
            if descriptions:
                replace_plan(store, old_issues, issues, context.listener.on_notice)
        if unplaced_files := place_corrections(store, is_final=False).unplaced_files:
            context.listener.on_notice(describe_unplaced_files(store, unplaced_files))
    return descriptions


def _find_issues(name: str, issue_names: Collection[str], output_directory: Path) -> list[str]:
    """`name` is that of an issue, or of a directory of issues."""
    name = name.replace(os.sep, "/").rstrip("/")
    matches = [name] if name in issue_names else [other for other in issue_names if other.startswith(f"{name}/")]
    if not matches:
        raise UsageError(
            f"{output_directory} has no issue {name!r}: give the path of its .md file there, less the suffix."
        )
    return matches
