"""Time every command, the Python functions and the review desk, on a typical job and on one ten times as large.

python benchmarks/cli_latency.py SET [--only REGEX]

SET is a directory of issues, each a directory of scans with their PAGE ground truth. The commands that take scans get
its first 3 and 30 pages. Those that take stored results get 30 and 300 pages: ten copies of those pages' results.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from helpers import BROADSHEET, get_child_cpu_seconds, serve_review, store_issue

import broadsheet
from broadsheet.discovery.scans import find_pages
from broadsheet.errors import ExitCode

BASE_PAGE_COUNT = 3
ARCHIVE_COPY_COUNT = 10
BASE_STEP_COUNT = 4
COMMAND_NAMES = ["", "read", "order", "export", "status", "review", "search", "show", "evaluate", "synth",
                 "labels export", "labels score", "train layout", "train order", "train ocr"]  # fmt: skip

type Case = tuple[str, Callable[[], object]]


@dataclass
class Workload:
    """Its inputs are made when they are first needed, which is never while the clock runs."""

    scans: list[Path]
    scale: int
    directory: Path

    @cached_property
    def ground_truth(self) -> Path:
        for scan in self.scans[: BASE_PAGE_COUNT * self.scale]:
            issue = self.directory / "truth" / scan.parent.name
            issue.mkdir(parents=True, exist_ok=True)
            for path in (scan, scan.with_suffix(".xml")):
                (issue / path.name).symlink_to(path)
        return self.directory / "truth"

    @cached_property
    def results(self) -> Path:
        run_command("read", self.ground_truth, "-o", self.directory / "results")
        return self.directory / "results"

    @cached_property
    def archive(self) -> Path:
        for number, issue in enumerate(list(broadsheet.load_issues(self.results)) * ARCHIVE_COPY_COUNT):
            store_issue(self.directory / "archive", str(number), issue.pages, issue.links)
        return self.directory / "archive"

    @cached_property
    def search_word(self) -> str:
        return max(re.findall(r"\w+", next(broadsheet.load_issues(self.results)).text), key=len)

    def create_directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.directory))


def run_command(*arguments: object, program: list[str] = BROADSHEET) -> None:
    result = subprocess.run([*program, *map(str, arguments)], capture_output=True, text=True, check=False)
    if result.returncode not in (ExitCode.OK, ExitCode.PARTLY_FAILED):
        sys.exit(result.stderr)


def bind_command(*arguments: object) -> Callable[[], None]:
    return partial(run_command, *arguments)


def list_reading_cases(workload: Workload) -> Iterator[Case]:
    yield "read", bind_command("read", workload.ground_truth, "-o", workload.directory / "results")
    yield "read, with nothing left to do", bind_command("read", workload.ground_truth, "-o", workload.results)
    yield "show", bind_command("show", workload.results, "-o", workload.create_directory())


def list_ordering_cases(workload: Workload) -> Iterator[Case]:
    yield "order --no-scans", bind_command("order", workload.results, "-o", workload.create_directory(), "--no-scans")
    yield "evaluate --results", bind_command("evaluate", workload.ground_truth, "--results", workload.results)


def list_stored_cases(workload: Workload) -> Iterator[Case]:
    yield "status", bind_command("status", workload.archive)
    yield (
        "export -f txt,mets",
        bind_command("export", workload.archive, "-f", "txt,mets", "-o", workload.create_directory()),
    )
    yield "search, the first", bind_command("search", workload.archive, workload.search_word)
    yield "search, the next", bind_command("search", workload.archive, workload.search_word)


def list_review_cases(workload: Workload) -> Iterator[Case]:
    """As the browser asks, less its drawing, which review_latency.py times."""
    run_command("search", workload.archive, workload.search_word)
    server = serve_review(workload.archive)
    urls = []

    def fetch_path(path: str, body: object = None) -> bytes:
        return build_opener(ProxyHandler({})).open(urls[0] + path, body and json.dumps(body).encode()).read()

    def bind_edit(**step: object) -> Callable[[], bytes]:
        return partial(fetch_path, page, {"version": json.loads(fetch_path(page))["version"], "edit": step})

    yield "review: start", lambda: urls.append(server.__enter__()) or fetch_path("")
    try:
        yield "review: the queue", partial(fetch_path, "api/queue")
        review_flag = next(flag for flag in json.loads(fetch_path("api/queue"))["flags"] if flag["regionIds"])
        page = f"api/issues/{review_flag['issueKey']}/{review_flag['pageNumber']}"
        yield "review: a page and a tile", lambda: (fetch_path(page), fetch_path(f"{page}/tiles/1/0/0"))
        yield "review: an edit", bind_edit(do="classify", region=review_flag["regionIds"][0], kind="caption")
        yield "review: the queue after it", partial(fetch_path, "api/queue")
        yield "review: read a region again", bind_edit(do="reread", region=review_flag["regionIds"][0])
    finally:
        server.__exit__(None, None, None)


def list_python_cases(workload: Workload) -> Iterator[Case]:
    def bind_script(code: str, *arguments: object) -> Callable[[], None]:
        return partial(run_command, *arguments, program=[sys.executable, "-c", f"import broadsheet as b, sys; {code}"])

    yield "Python: read", bind_script("b.read(sys.argv[1]).articles", workload.ground_truth)
    yield "Python: load", bind_script("b.load(sys.argv[1]).articles", workload.archive)
    yield (
        "Python: load and save",
        bind_script("b.save(b.load(sys.argv[1]), sys.argv[2])", workload.results, workload.create_directory()),
    )


def list_labeling_cases(workload: Workload) -> Iterator[Case]:
    yield "synth, of 1 and 10 pages", bind_command("synth", "-n", workload.scale, "-o", workload.create_directory())
    yield "labels export", bind_command("labels", "export", workload.ground_truth, "-o", workload.create_directory())
    yield "labels score", bind_command("labels", "score", workload.ground_truth, workload.results)


def list_training_cases(workload: Workload) -> Iterator[Case]:
    """A real run is thousands of steps, so the pages stay the same and the steps grow."""
    pages = Workload(workload.scans, 1, workload.create_directory()).ground_truth
    steps = BASE_STEP_COUNT * workload.scale
    for model in ("layout", "ocr"):
        name = f"train {model}, of {BASE_STEP_COUNT} and {10 * BASE_STEP_COUNT} steps"
        yield name, bind_command("train", model, pages, "-o", workload.create_directory(), "--steps", steps)
    yield "train order", bind_command("train", "order", workload.ground_truth, "-o", workload.create_directory())


CASE_GROUPS = {
    "reading": list_reading_cases,
    "ordering": list_ordering_cases,
    "stored": list_stored_cases,
    "review": list_review_cases,
    "python": list_python_cases,
    "labeling": list_labeling_cases,
    "training": list_training_cases,
}


def measure_seconds(run_case: Callable[[], object]) -> tuple[float, float]:
    """Return the wall time, and the CPU time of the processes that it ran."""
    start_time = time.perf_counter()
    start_cpu_seconds = get_child_cpu_seconds()
    run_case()
    return time.perf_counter() - start_time, get_child_cpu_seconds() - start_cpu_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--only", default="", help=", ".join(["help", *CASE_GROUPS]))
    options = parser.parse_args()
    scans = [Path(source.path) for source in find_pages([options.set])]
    run_command("read", scans[0])  # fills the caches
    if re.search(options.only, "help"):
        help_seconds = {
            name: min(measure_seconds(bind_command(*name.split(), "--help")) for _ in range(3))[0]
            for name in COMMAND_NAMES
        }
        print(f"--help: {min(help_seconds.values()):.2f} to {max(help_seconds.values()):.2f} s, over all the commands")
        print("One page: {:.2f} s wall, {:.2f} s CPU\n".format(*measure_seconds(bind_command("read", scans[0]))))
    print("| Job | Typical, wall s | CPU s | Ten times, wall s | CPU s |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temp_directory:
        workloads = [Workload(scans, scale, Path(tempfile.mkdtemp(dir=temp_directory))) for scale in (1, 10)]
        for group_name, list_cases in CASE_GROUPS.items():
            if re.search(options.only, group_name):
                typical, large = (
                    {name: measure_seconds(run_case) for name, run_case in list_cases(workload)}
                    for workload in workloads
                )
                for name in typical:
                    cells = (f"{value:.2f}" if value else "" for value in (*typical[name], *large[name]))
                    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
