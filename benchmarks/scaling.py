"""Measure how whole runs scale.

workers   pages a second with one worker and with two; with --dask, on a scheduler on this machine
pages     time and memory for 1,000 and 10,000 tiny pages
cost      core-hours and storage for a million pages like the scans given
"""

import argparse
import tempfile
from pathlib import Path

from helpers import EXAMPLE, make_archive, measure_command, start_cluster, write_tiny_scan

from broadsheet.discovery.scans import find_pages

LIBRARY_FORMATS = "alto", "mets", "hocr", "pdf", "iiif"
RESULT_SUFFIXES = ".txt", ".page.xml", ".json", ".md", ".jsonl", ".gz", ".iiif.json"
PROJECTED_PAGE_COUNT = 1_000_000


def measure_worker_scaling(options: argparse.Namespace, temp_directory: Path) -> None:
    scan_paths = [Path(source.path) for source in find_pages(options.scans or [EXAMPLE])]
    [page_count] = options.pages or [160]
    archive = make_archive(temp_directory / "scans", scan_paths, page_count)
    measure_command("read", scan_paths[0], "--lang", options.lang)  # fills the caches
    speeds = []
    for worker_count in (1, 2):
        command = "read", archive, "--lang", options.lang, "-o", temp_directory / str(worker_count)
        if options.dask:
            with start_cluster(worker_count) as (address, _):
                usage = measure_command(*command, "--scheduler", address)
        else:
            usage = measure_command(*command, "--jobs", worker_count)
        speeds.append(page_count / usage.wall_seconds)
        timing = f"wall: {usage.wall_seconds:.1f} s, pages a second: {speeds[-1]:.2f}"
        print(f"workers: {worker_count}, pages: {page_count}, {timing}", flush=True)
    print(f"Two workers give {speeds[1] / speeds[0]:.2f} times the pages a second of one.")


def measure_page_scaling(options: argparse.Namespace, temp_directory: Path) -> None:
    scan_path = write_tiny_scan(temp_directory / "tiny.png")
    measure_command("read", scan_path)  # fills the caches
    print("   pages  wall s   CPU s  CPU ms a page  main MB  worker MB  again CPU s  status CPU s")
    for page_count in options.pages or (1000, 10_000):
        output_directory = temp_directory / f"out{page_count}"
        archive = make_archive(temp_directory / str(page_count), [scan_path], page_count)
        command = "read", archive, "-o", output_directory, "--jobs", options.jobs
        first_run = measure_command(*command)
        second_run = measure_command(*command)
        status = measure_command("status", output_directory)
        print(
            f"{page_count:8}{first_run.wall_seconds:8.1f}{first_run.cpu_seconds:8.1f}"
            f"{1000 * first_run.cpu_seconds / page_count:15.1f}{first_run.main_mb:9.0f}{first_run.worker_mb:11.0f}"
            f"{second_run.cpu_seconds:13.1f}{status.cpu_seconds:14.1f}",
            flush=True,
        )


def project_cost(options: argparse.Namespace, temp_directory: Path) -> None:
    """A command's start-up time, measured by running it again on the finished directory, is subtracted."""
    scans = options.scans or [EXAMPLE]
    output_directory = temp_directory / "out"
    page_count = len(find_pages(scans))
    scale = PROJECTED_PAGE_COUNT / page_count
    commands = {"read": ("read", *scans, "--lang", options.lang, "-o", output_directory)}
    commands |= {name: ("export", output_directory, "--format", name) for name in LIBRARY_FORMATS}
    print(f"A million pages like these {page_count}:\n{'':8}core-hours      GB")
    previous_bytes = 0
    for name, command in commands.items():
        first_run = measure_command(*command, "--jobs", 1)
        second_run = measure_command(*command, "--jobs", 1)
        cpu_seconds = max(0, first_run.cpu_seconds - second_run.cpu_seconds)
        total_bytes = sum(path.stat().st_size for path in output_directory.rglob("*") if path.is_file())
        print(
            f"{name:8}{cpu_seconds * scale / 3600:10.0f}{(total_bytes - previous_bytes) * scale / 1e9:8.0f}", flush=True
        )
        previous_bytes = total_bytes
    for suffix in RESULT_SUFFIXES:
        paths = [
            path for path in output_directory.rglob(f"*{suffix}") if suffix != ".json" or ".iiif" not in path.suffixes
        ]
        print(f"  {suffix:16}{sum(path.stat().st_size for path in paths) * scale / 1e9:8.0f}")


def main() -> None:
    benchmarks = {"workers": measure_worker_scaling, "pages": measure_page_scaling, "cost": project_cost}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("scans", type=Path, nargs="*", help="the example page, if none are given")
    parser.add_argument("--lang", default="eng")
    parser.add_argument("--pages", type=int, nargs="+", help="how many to read")
    parser.add_argument("--jobs", type=int, default=2, help="for `pages`")
    parser.add_argument("--dask", action="store_true", help="for `workers`")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temp_directory:
        benchmarks[options.benchmark](options, Path(temp_directory))


if __name__ == "__main__":
    main()
