"""The `status` command."""

import json
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from broadsheet.store.status import Status

MIN_LISTED_FAILURES = 10
MIN_LISTED_DOUBT = 0.005
"""Anything less would be printed as 0.00."""
REDIRECTED_OUTPUT_COLUMNS = 1000
SECONDS_BY_UNIT = {"days": 86_400, "hours": 3_600, "minutes": 60}


def show_status(
    output_directory: Annotated[
        Path, Argument(metavar="OUT", help="The output directory of a run, finished or not.", readable=False)
    ],
    as_json: Annotated[bool, Option("--json", help="Print JSON, which lists every failure.")] = False,
    top: Annotated[int, Option("--top", min=0, help="How many doubtful pages to list.")] = 10,
) -> None:
    """Show how far a run has got, what failed, and which pages to check."""
    from broadsheet.store.status import compute_status

    status = compute_status(output_directory, top)
    if as_json:
        print(json.dumps(asdict(status), indent=2))
    else:
        _print_status(status, max(top, MIN_LISTED_FAILURES))


def _print_status(status: Status, max_failures: int) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from broadsheet.cli.progress import escape_control_characters

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = REDIRECTED_OUTPUT_COLUMNS

    def print_table(headings: list[str], rows: list[list[str]]) -> None:
        if rows:
            table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
            for row in rows:
                table.add_row(*map(escape_control_characters, row))
            console.print(table, "")

    count_rows = [["Pages", *map(str, astuple(status.pages))], ["Issues", *map(str, astuple(status.issues))]]
    print_table(["", "Total", "Done", "Failed", "Pending"], count_rows)
    console.print(_format_progress(status), "\n")
    entries_by_heading = {
        "Failed": status.failures,
        "Corrections not in use": status.corrections,
        "Missing": status.missing,
        "Left to the local result": status.fallbacks,
    }
    for heading, entries in entries_by_heading.items():
        print_table([heading, "Why"], [[entry.scan or entry.name, entry.reason] for entry in entries[:max_failures]])
        if len(entries) > max_failures:
            console.print(f"And {len(entries) - max_failures} more, which --json lists.\n")
    doubtful_pages = [page for page in status.doubtful if page.doubt >= MIN_LISTED_DOUBT]
    doubt_rows = [[page.name, f"{page.doubt:.2f}", "; ".join(page.reasons)] for page in doubtful_pages]
    print_table(["Most likely to be wrong", "Doubt", "Why"], doubt_rows)


def _format_progress(status: Status) -> str:
    if status.running:
        sentences = ["Running."]
    elif status.pages.total and not status.pages.pending and not status.issues.pending:
        sentences = ["Finished."]
    else:
        sentences = ["Stopped: run the same command again to resume."]
    if status.pages_per_second:
        sentences.append(f"Speed: {status.pages_per_second * 60:,.1f} pages a minute.")
    if status.seconds_left:
        sentences.append(f"Time left: {_format_duration(status.seconds_left)}.")
    return " ".join(sentences)


def _format_duration(seconds: float) -> str:
    for unit, unit_seconds in SECONDS_BY_UNIT.items():
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:.1f} {unit}"
    return f"{seconds:.0f} s"
