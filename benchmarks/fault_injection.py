"""Disturb a run with `kill -9` at random moments, a killed Dask worker and a full disk, and compare its files with
those of an undisturbed run. Give --disk a directory on a small file system of its own, which will be filled.
"""

import argparse
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from helpers import BROADSHEET, make_archive, start_cluster, write_tiny_scan

FORMATS = "txt,page,json,md,jsonl,mets,hocr,pdf,iiif"
PAGE_COUNT = 400
KILL_COUNT = 20
MAX_DISK_BYTES = 2 * 10**9
TIMESTAMP_PATTERN = re.compile(rb"<(Created|LastChange)>[^<]*")


def read_files(directory: Path) -> dict[Path, bytes]:
    """Return each file's data, without the timestamps in PAGE. Files of the store hold times, and count by name."""
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {
        path.relative_to(directory): b""
        if ".broadsheet" in path.parts
        else TIMESTAMP_PATTERN.sub(b"", path.read_bytes())
        for path in paths
    }


def run_with_fault(
    command: list[str], output_directory: Path, page_count: int, inject_fault: Callable[[subprocess.Popen], None]
) -> tuple[int, str]:
    """Inject the fault shortly after `page_count` more pages are stored. Return the exit code and standard error."""

    def count_stored_pages() -> int:
        return len(list(output_directory.glob(".broadsheet/pages/*/*.gz")))

    target_count = count_stored_pages() + page_count
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while count_stored_pages() < target_count and process.poll() is None:
            time.sleep(0.01)
        time.sleep(random.uniform(0, 0.1 if page_count else 1.5))
        if process.poll() is not None:
            sys.exit(f"The run ended before the fault could be injected: {process.stderr.read()}")
        inject_fault(process)
        stderr = process.communicate()[1]
    print(f"exit {process.returncode} at {count_stored_pages()} pages {stderr.strip()}", flush=True)
    return process.returncode, stderr


def fill_disk(path: Path) -> None:
    with suppress(OSError), path.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--disk", type=Path, required=True)
    disk = parser.parse_args().disk
    if shutil.disk_usage(disk).total > MAX_DISK_BYTES:
        parser.error(f"{disk} is on a file system of more than 2 GB, which this will not fill")
    with tempfile.TemporaryDirectory() as temp_directory, tempfile.TemporaryDirectory(dir=disk) as small_directory:
        reference_directory = Path(temp_directory, "out")
        output_directory = Path(small_directory, "out")
        filler_path = Path(small_directory, "filler")
        scan_path = write_tiny_scan(Path(temp_directory, "tiny.png"))
        archive = make_archive(Path(temp_directory, "scans"), [scan_path], PAGE_COUNT)
        base_command = [*BROADSHEET, "read", str(archive), "--format", FORMATS, "-o"]
        subprocess.run([*base_command, reference_directory], check=True)
        expected = read_files(reference_directory)
        command = [*base_command, str(output_directory)]
        for _ in range(KILL_COUNT):
            run_with_fault(command, output_directory, random.randrange(8), subprocess.Popen.kill)
        exit_code, stderr = run_with_fault(command, output_directory, 5, lambda _: fill_disk(filler_path))
        assert exit_code == 1
        assert "No space left" in stderr
        for name, data in read_files(output_directory).items():
            assert name.parts[0] == ".broadsheet" or data == expected[name]
        filler_path.unlink()
        with start_cluster(2) as (address, workers):
            cluster_command = [*command, "--scheduler", address]
            exit_code, _ = run_with_fault(cluster_command, output_directory, 10, lambda _: workers[0].kill())
            assert exit_code == 0
        actual = read_files(output_directory)
        different_names = sorted(
            name for name in expected.keys() | actual.keys() if expected.get(name) != actual.get(name)
        )
        print(f"{len(different_names)} of {len(expected)} files differ.", *different_names, sep="\n")
        sys.exit(bool(different_names))


if __name__ == "__main__":
    main()
