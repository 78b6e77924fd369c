"""CPU time of every writer and reader, and of `order` and `evaluate`, on a typical issue and on ten times as much.

    python benchmarks/writers.py [NAME...]

The pages are generated: 6 columns of 20 paragraphs, with 7,200 words. `pages` has ten times as many pages, and `dense`
has ten times as much on each. The last two columns should stay near 10.
"""

import gc
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from io import StringIO
from itertools import count
from pathlib import Path

from generated_issues import generate_issue
from helpers import format_markdown_table, get_child_cpu_seconds

from broadsheet.cli import app
from broadsheet.formats.json_format import read_json_result
from broadsheet.formats.layout_reader import read_layout
from broadsheet.formats.registry import FORMATS, PageFormat, resolve_formats, save_issue
from broadsheet.model import Issue

TYPICAL_PAGE_COUNT = 2
ISSUE_SHAPES = {"typical": (TYPICAL_PAGE_COUNT, 6, 20), "pages": (20, 6, 20), "dense": (TYPICAL_PAGE_COUNT, 20, 60)}
"""The counts of pages, columns, and regions in a column."""


def write_format(name: str, issue: Issue) -> None:
    file_format = FORMATS[name]
    issue = Issue(issue.pages)  # without the properties that an earlier writer cached
    if isinstance(file_format, PageFormat):
        for page in issue.pages:
            file_format.write(page, issue)
    else:
        file_format.write(issue)


def read_directory(read_file: Callable[[Path], object], directory: Path) -> None:
    for path in directory.iterdir():
        read_file(path)


def run_command(*arguments: object) -> None:
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()), suppress(SystemExit):
        app([*map(str, arguments), "--jobs", "1"])


def prepare_jobs(issue: Issue, directory: Path) -> dict[str, Callable[[], None]]:
    for name in ("page", "alto", "json"):
        save_issue(issue, directory / name, resolve_formats(name))
    output_directories = (directory / f"out{index}" for index in count())
    return {
        **{f"write {name}": partial(write_format, name, issue) for name in FORMATS},
        **{f"read {name}": partial(read_directory, read_layout, directory / name) for name in ("page", "alto")},
        "read json": partial(read_directory, read_json_result, directory / "json"),
        "order page": lambda: run_command("order", directory / "page", "-o", next(output_directories)),
        "order alto": lambda: run_command("order", directory / "alto", "-o", next(output_directories), "-f", "alto"),
        "evaluate": partial(run_command, "evaluate", directory / "page"),
        "evaluate --results": partial(run_command, "evaluate", directory / "page", "--results", directory / "page"),
    }


def measure_cpu_seconds(job: Callable[[], None]) -> float:
    """Includes the job's worker processes."""
    start_seconds = time.process_time() + get_child_cpu_seconds()
    job()
    return time.process_time() + get_child_cpu_seconds() - start_seconds


def main(name_filters: list[str]) -> None:
    gc.set_threshold(50_000)  # as the command line does
    seconds_by_job = defaultdict(list)
    for shape_name, shape in ISSUE_SHAPES.items():
        repeat_count = 2 if shape_name == "typical" else 1  # the first call also imports
        with tempfile.TemporaryDirectory() as directory:
            jobs = prepare_jobs(generate_issue(*shape), Path(directory))
            gc.freeze()  # or the collector would charge each job for the generated issue
            for name, job in jobs.items():
                if not name_filters or any(word in name for word in name_filters):
                    seconds_by_job[name].append(min(measure_cpu_seconds(job) for _ in range(repeat_count)))
    rows = [
        [name, f"{1000 * typical / TYPICAL_PAGE_COUNT:.1f}", f"{pages / typical:.1f}x", f"{dense / typical:.1f}x"]
        for name, (typical, pages, dense) in seconds_by_job.items()
    ]
    print(format_markdown_table(["Job", "ms a page", "10x pages", "10x dense"], rows))


if __name__ == "__main__":
    main(sys.argv[1:])
