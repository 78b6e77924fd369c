"""Time a rerun with nothing to do, and reruns after an archive is moved or copied, and the cost of fingerprints.

python benchmarks/housekeeping.py SCANS [--pages N] [--peer COMMAND]

SCANS holds real pages, on which fingerprints are timed. --peer is another version's `broadsheet`, for the first rerun.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from helpers import BROADSHEET, format_markdown_table, get_child_cpu_seconds
from PIL import Image

from broadsheet.discovery.scans import find_pages
from broadsheet.imaging.decode import open_scan
from broadsheet.imaging.identification import compute_scan_identity
from broadsheet.utils.fingerprints import hash_file

PAGES_PER_ISSUE = 4
REPEAT_COUNT = 5


def write_blank_scans(directory, page_count):
    """Each has another size, so that no two have the same content."""
    for index in range(page_count):
        path = directory / str(index // PAGES_PER_ISSUE) / f"{index % PAGES_PER_ISSUE}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (40 + index % 100, 40 + index // 100), 255).save(path)


def measure_read(command, scans, output_directory):
    """Return the wall and CPU seconds."""
    start_time, start_cpu_seconds = time.perf_counter(), get_child_cpu_seconds()
    subprocess.run([*command, "read", scans, "-o", output_directory], check=True, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start_time, get_child_cpu_seconds() - start_cpu_seconds


def measure_fingerprints(sources):
    """Return the CPU seconds that hashing and thumbnails take."""
    seconds = 0
    for source in sources:
        pixels = open_scan(Path(source.path), source.frame).pixels
        start_seconds = time.process_time()
        compute_scan_identity(pixels)
        hash_file(source.path)
        seconds += time.process_time() - start_seconds
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scans", type=Path)
    parser.add_argument("--pages", type=int, default=10_000)
    parser.add_argument("--peer")
    options = parser.parse_args()
    commands = {"this version": BROADSHEET} | ({"peer": [options.peer]} if options.peer else {})
    with tempfile.TemporaryDirectory() as temp_directory:
        root = Path(temp_directory, "archive")
        _, read_seconds = measure_read(BROADSHEET, options.scans, Path(temp_directory, "real"))
        fraction = measure_fingerprints(find_pages([options.scans])) / read_seconds
        print(f"Fingerprints take {fraction:.1%} of the CPU time of a first run.\n")
        write_blank_scans(root / "scans", options.pages)
        times = {f"nothing to do, {name}": [] for name in commands}
        for _ in range(1 + REPEAT_COUNT):
            for name, command in commands.items():
                times[f"nothing to do, {name}"].append(measure_read(command, root / "scans", root / name))
        moved_root = root.rename(root.with_name("moved"))
        times["after mv"] = [measure_read(BROADSHEET, moved_root / "scans", moved_root / "this version")]
        copy = shutil.copytree(moved_root / "scans", root / "scans")
        times["after cp -a"] = [measure_read(BROADSHEET, copy, moved_root / "this version")]
    rows = [[name, *(f"{seconds:.2f}" for seconds in min(runs))] for name, runs in times.items()]
    print(format_markdown_table([f"{options.pages:,} pages", "Wall s", "CPU s"], rows))


if __name__ == "__main__":
    main()
