"""CPU time and peak memory of `order` at each limit, and at a tenth of it. Neither should grow more than tenfold.

python benchmarks/near_limits.py [NAME...]
"""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from multiprocessing import Process
from pathlib import Path
from typing import NamedTuple

from generated_issues import COLUMN_PITCH_PIXELS, COLUMN_WIDTH_PIXELS, generate_issue
from helpers import BROADSHEET, format_markdown_row, format_markdown_table, measure_process

from broadsheet import limits
from broadsheet.formats.registry import resolve_formats, save_issue
from broadsheet.model import Issue, Rule
from broadsheet.reading_order.ordering.registry import LOCAL_ORDERS


class Case(NamedTuple):
    """`generate` takes the count that `limit` bounds."""

    limit: limits.Limit
    generate: Callable[[int], Issue]
    options: tuple[str, ...] = ()


def generate_with_rules(rule_count: int) -> Issue:
    [page] = generate_issue(1, 6, 20).pages
    starts = ((COLUMN_PITCH_PIXELS * (index % 6), page.size[1] * index // rule_count) for index in range(rule_count))
    return Issue((replace(page, rules=tuple(Rule((x, y), (x + COLUMN_WIDTH_PIXELS, y)) for x, y in starts)),))


def generate_with_points(point_count: int) -> Issue:
    [page] = generate_issue(1, 6, 20, 1, 1).pages
    regions = tuple(replace(region, polygon=region.polygon * (point_count // 500)) for region in page.regions)
    return Issue((replace(page, regions=regions),))


def generate_with_regions(region_count: int) -> Issue:
    return generate_issue(1, 20, region_count // 20, 1, 2)


CASES = {
    **{f"regions {order}": Case(limits.REGIONS, generate_with_regions, ("--order", order)) for order in LOCAL_ORDERS},
    "rules": Case(limits.RULES, generate_with_rules),
    "lines": Case(limits.LINES, lambda count: generate_issue(1, 20, 10, count // 200, 1)),
    "words": Case(limits.WORDS, lambda count: generate_issue(1, 20, 10, count // 20_000, 100)),
    "points": Case(limits.POINTS, generate_with_points),
    "pages": Case(
        limits.PAGES, lambda count: generate_issue(count, 1, 2, 2, 3), ("-f", "txt,mets,json,md,jsonl,pdf,iiif")
    ),
}


def write_case(name: str, count: int, directory: Path) -> None:
    save_issue(CASES[name].generate(count), directory, resolve_formats("mets"))


def measure_case(name: str, count: int) -> str:
    """A child process starts with its parent's peak memory, so the files are generated in a process of their own."""
    with tempfile.TemporaryDirectory() as directory:
        writer = Process(target=write_case, args=(name, count, Path(directory)))
        writer.start()
        writer.join()
        command = [*BROADSHEET, "order", directory, "-o", f"{directory}/.out", "--jobs", "1", *CASES[name].options]
        cpu_seconds, peak_mb = measure_process(command)
    return f"{cpu_seconds:.1f} s, {peak_mb:.0f} MB"


def main(name_filters: list[str]) -> None:
    print(format_markdown_table(["Case", "At a tenth", "At the limit"], []))
    for name, case in CASES.items():
        if not name_filters or any(word in name for word in name_filters):
            cells = [measure_case(name, case.limit.maximum // divisor) for divisor in (10, 1)]
            print(format_markdown_row([name, *cells]), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
