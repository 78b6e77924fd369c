"""Print a run's progress, problems and summary on standard error, and decide its exit code."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self, override

from broadsheet.cli.progress import console, create_progress_bar, print_message, print_usage
from broadsheet.errors import ExitCode
from broadsheet.model import Problem, Source
from broadsheet.outside.usage_store import Usage
from broadsheet.runner.context import RunListener
from broadsheet.utils.messages import format_count

SEVERITY_BY_PROBLEM_KIND = {"unreadable": "error", "unrecognised": "warning"}
REPEAT_NOTICES_AFTER_SECONDS = 60
"""After a longer run, the notices from its start have scrolled away."""
PROGRESS_LINE_INTERVAL_SECONDS = 300
"""A log file shows no progress bar, so it gets a line this often."""
MAX_UNRECOGNIZED_FRACTION = 0.5
"""A page in another language is common in a run. This many means that --lang is wrong."""


class RunReport(RunListener):
    def __init__(self) -> None:
        self._bar = create_progress_bar("pages")
        self._task_id = self._bar.add_task("")
        self._start_time = time.perf_counter()
        self._last_progress_time = self._start_time
        self._notices: list[str] = []
        self._problem_counts: Counter[str] = Counter()
        self._page_count = 0
        self._skipped_count = 0
        self._unread_page_count = 0
        self._failed_issue_count = 0
        self._has_remote_failure = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.live.stop()

    @contextmanager
    def hide_progress_bar(self) -> Iterator[None]:
        """For writing to a terminal that the bar may share."""
        self._bar.live.stop()
        yield
        self._bar.start()

    @override
    def on_notice(self, message: str) -> None:
        self._notices.append(message)
        print_message(message)

    @override
    def on_start(self, page_count: int) -> None:
        self._page_count = page_count
        self._start_time = time.perf_counter()
        self._bar.reset(self._task_id, total=page_count)
        self._bar.start()

    @override
    def on_page_done(self, source: Source, problems: tuple[Problem, ...], warnings: tuple[str, ...] = ()) -> None:
        for warning in warnings:
            print_message(f"warning: {warning}")
        for problem in problems:
            if severity := SEVERITY_BY_PROBLEM_KIND.get(problem.kind):
                print_message(f"{severity}: {source.label}: {problem.message}")
        self._count_problems(problems)
        self._bar.advance(self._task_id)
        now = time.perf_counter()
        if not console.is_terminal and now > self._last_progress_time + PROGRESS_LINE_INTERVAL_SECONDS:
            self._last_progress_time = now
            done_count = self._skipped_count + int(self._bar.tasks[0].completed)
            print_message(f"{done_count} of {self._page_count} pages are done.")

    @override
    def on_page_skipped(self, source: Source, problems: tuple[Problem, ...]) -> None:
        self._count_problems(problems)
        self._skipped_count += 1
        # A skipped page takes no time, so it must not count in the estimate of the time left.
        self._bar.update(self._task_id, total=self._page_count - self._skipped_count)

    @override
    def on_issue_failed(self, issue_name: str, reason: str, page_count: int = 0) -> None:
        print_message(f"error: issue {issue_name}: {reason}")
        self._failed_issue_count += 1
        self._problem_counts["unreadable"] += page_count
        self._bar.advance(self._task_id, page_count)

    @override
    def on_usage(self, usage: Usage) -> None:
        print_usage(usage)
        self._has_remote_failure = usage.has_failed

    def print_summary(self, verb: str, output_path: Path | None) -> ExitCode:
        """Return the run's exit code."""
        failed_count = self._problem_counts["unreadable"]
        elapsed_seconds = time.perf_counter() - self._start_time
        done_count = self._page_count - failed_count - self._skipped_count
        summary = f"{verb} {done_count} of {format_count(self._page_count, 'page')}"
        if output_path and failed_count < self._page_count:
            summary += f" into {output_path}"
        summary += f" in {elapsed_seconds:.1f} s."
        if self._skipped_count:
            summary += f" {self._skipped_count} had been done already."
        print_message(summary)
        if elapsed_seconds > REPEAT_NOTICES_AFTER_SECONDS:
            for notice in self._notices:
                print_message(notice)
        if self._failed_issue_count:
            print_message(f"Not all the files of {format_count(self._failed_issue_count, 'issue')} could be written.")
        if unrecognized_count := self._problem_counts["unrecognised"]:
            print_message(f"The text of {format_count(unrecognized_count, 'page')} is in another script, or too worn.")
        if unread_count := self._problem_counts["unread"]:
            extent = f"{format_count(unread_count, 'place')} on {format_count(self._unread_page_count, 'page')}"
            print_message(f"Ink that looks like text is unread in {extent}; `broadsheet show` marks where.")
        return self._compute_exit_code()

    def _compute_exit_code(self) -> ExitCode:
        if not self._page_count:
            return ExitCode.OK
        failed_count = self._problem_counts["unreadable"]
        if failed_count == self._page_count:
            return ExitCode.UNREADABLE_INPUT
        has_wrong_language = self._problem_counts["unrecognised"] >= MAX_UNRECOGNIZED_FRACTION * self._page_count
        if failed_count or self._failed_issue_count or has_wrong_language or self._has_remote_failure:
            return ExitCode.PARTLY_FAILED
        return ExitCode.OK

    def _count_problems(self, problems: tuple[Problem, ...]) -> None:
        """One region in another script does not make its whole page unrecognized."""
        kinds = [problem.kind for problem in problems if problem.kind != "unrecognised" or not problem.box]
        self._problem_counts.update(kinds)
        if "unread" in kinds:
            self._unread_page_count += 1
