"""What the benchmarks of whole runs share: archives to read, measured commands, and a cluster on this machine."""

import os
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import psutil
from PIL import Image, ImageDraw, ImageFont

from broadsheet.model import Link, Page
from broadsheet.store.file_store import Store
from broadsheet.store.page_summary import PageSummary
from broadsheet.store.records import IssueRecord, LinkedPage, PageFingerprint, PlannedIssue, PlannedPage
from broadsheet.store.serialization import StoredPage
from broadsheet.utils.fingerprints import hash_values

BROADSHEET = [sys.executable, "-m", "broadsheet"]
PAGES_PER_ISSUE = 4
EXAMPLE = Path(__file__).parent.parent / "examples/front-page.png"
MEMORY_SAMPLE_INTERVAL_SECONDS = 0.25
CLUSTER_TIMEOUT_SECONDS = 60
BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class ResourceUsage(NamedTuple):
    """`cpu_seconds` covers all of a command's processes. Memory is the peak of its main process, and of any worker."""

    wall_seconds: float
    cpu_seconds: float
    main_mb: float
    worker_mb: float


def write_tiny_scan(path: Path) -> Path:
    image = Image.new("L", (330, 90), 255)
    text = "The harvest has begun in\nthe farms of the valley."
    ImageDraw.Draw(image).multiline_text((12, 12), text, 0, ImageFont.load_default(24))
    image.save(path)
    return path


def make_archive(directory: Path, scan_paths: Sequence[Path], page_count: int) -> Path:
    """Fill `directory` with symbolic links to the scans in rotation, with a subdirectory for each issue."""
    for index in range(page_count):
        scan_path = scan_paths[index % len(scan_paths)].absolute()
        issue_index, page_index = divmod(index, PAGES_PER_ISSUE)
        link_path = directory / f"{issue_index:05}" / f"{page_index + 1}{scan_path.suffix}"
        link_path.parent.mkdir(parents=True, exist_ok=True)
        link_path.symlink_to(scan_path)
    return directory


def store_issue(
    output_directory: Path, name: str, pages: Sequence[Page], links: Sequence[Link] = (), **metadata: str
) -> None:
    """Add an issue to an output directory, as if it had been read."""
    store = Store(output_directory)
    fingerprint = PageFingerprint("1", 0, "settings")
    sources = [replace(page.source, name=f"{name}/{page.source.name}", issue=name) for page in pages]
    for page, source in zip(pages, sources, strict=True):
        store.save_page(source.name, StoredPage(replace(page, source=source)), PageSummary.from_page(page, fingerprint))
    other_issues = [issue for issue in store.load_plan() if issue.name != name]
    planned_pages = tuple(PlannedPage(source, fingerprint, source.name) for source in sources)
    store.save_plan([*other_issues, PlannedIssue(name, metadata, planned_pages)])
    linked_pages = tuple(LinkedPage(source, fingerprint, source.name) for source in sources)
    store.save_record(name, IssueRecord(hash_values(time.time_ns()), metadata, linked_pages, tuple(links)))


@contextmanager
def serve_review(output_directory: Path) -> Iterator[str]:
    """Yield the URL of a review server."""
    command = [*BROADSHEET, "review", output_directory]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def get_child_cpu_seconds() -> float:
    """Return the CPU time of all the child processes that have ended."""
    times = os.times()
    return times.children_user + times.children_system


def format_markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(map(format_markdown_row, [headings, ["---"] * len(headings), *rows]))


def format_markdown_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def measure_process(command: list[str], environment: dict[str, str] | None = None) -> tuple[float, float]:
    """Return the CPU seconds of any program, and the peak MB of its largest process. Exit if it fails."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, env=os.environ | (environment or {}), stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{shlex.join(command)} failed:\n{log.read().decode(errors='replace')}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * BYTES_PER_RSS_UNIT / 1e6


def measure_command(*arguments: object) -> ResourceUsage:
    """Run `broadsheet` with these arguments, and exit with its output if it fails."""
    main_bytes = 0
    worker_bytes = 0
    with tempfile.TemporaryFile("w+") as log:
        start_time = time.perf_counter()
        start_cpu_seconds = get_child_cpu_seconds()
        process = psutil.Popen([*BROADSHEET, *map(str, arguments)], stdout=log, stderr=log)
        while True:
            with suppress(psutil.Error):
                main_bytes = max(main_bytes, process.memory_info().rss)
                worker_bytes = max([worker_bytes, *(child.memory_info().rss for child in process.children())])
            with suppress(psutil.TimeoutExpired):
                exit_code = process.wait(MEMORY_SAMPLE_INTERVAL_SECONDS)
                break
        if exit_code:
            log.seek(0)
            sys.exit(log.read())
    cpu_seconds = get_child_cpu_seconds() - start_cpu_seconds
    return ResourceUsage(time.perf_counter() - start_time, cpu_seconds, main_bytes / 1e6, worker_bytes / 1e6)


@contextmanager
def start_cluster(worker_count: int) -> Iterator[tuple[str, list[subprocess.Popen]]]:
    """Yield the address of a Dask scheduler on 127.0.0.1, and its worker processes, which have one thread each."""
    from distributed import Client

    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    loopback_options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as exit_stack:
        environment = os.environ | {"TMPDIR": exit_stack.enter_context(tempfile.TemporaryDirectory())}

        def start_process(role: str, *options: str) -> subprocess.Popen:
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *options, *loopback_options]
            process = exit_stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment))
            exit_stack.callback(process.kill)
            return process

        start_process("scheduler", "--port", str(port))
        workers = [start_process("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(worker_count)]
        with Client(address, timeout=CLUSTER_TIMEOUT_SECONDS) as client:
            client.wait_for_workers(worker_count, timeout=CLUSTER_TIMEOUT_SECONDS)
        yield address, workers
