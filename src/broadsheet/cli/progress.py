"""The console on standard error, and its progress bars."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import progress
from rich.console import Console

if TYPE_CHECKING:
    from broadsheet.outside.usage_store import Usage

UNPRINTABLE_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def escape_control_characters(text: str) -> str:
    """A file's name may hold a terminal's control codes, or bytes that are not text."""
    return UNPRINTABLE_PATTERN.sub(lambda match: ascii(match[0])[1:-1], text)


def print_message(text: str) -> None:
    console.print(escape_control_characters(text))


def print_usage(usage: Usage) -> None:
    for line in usage.format_summary():
        print_message(line)


def create_progress_bar(unit: str) -> progress.Progress:
    """The bar shows only on a terminal."""
    return progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn(unit),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not console.is_terminal,
    )


@contextmanager
def open_progress(unit: str, total: int, completed: int = 0) -> Iterator[Callable[[], None]]:
    """Display a progress bar, and yield a function that advances it by one `unit`."""
    with create_progress_bar(unit) as bar:
        task_id = bar.add_task("", total=total, completed=completed)
        yield lambda: bar.advance(task_id)
