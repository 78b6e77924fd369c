"""Run every benchmark in turn, and print each command with its output. This takes about half an hour.

python benchmarks/run_all.py CORPUS [--disk DIR] [--detectors WORK] [--only REGEX]

CORPUS holds the sets of docs/benchmarks.md under train/ and dev/. --disk is for fault_injection.py, and --detectors
holds the models that `detectors.py train` made. Without these options, those two benchmarks are skipped.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from broadsheet.ocr.language_files import SYSTEM_TESSDATA_DIRECTORIES

BENCHMARK_DIRECTORY = Path(__file__).parent
LANG_BY_SET = {"armenian": "hye", "english": "eng", "fraktur": "frk", "english-text": "eng"}


def list_commands(corpus, output_directory, disk, detectors):
    """Yield each command: a script of this directory or a Broadsheet command, and then its arguments."""
    dev = corpus / "dev"
    train = corpus / "train"
    armenian, english, fraktur = scan_sets = [dev / name for name in ("armenian", "english", "fraktur")]
    text_sets = [dev / "libraries", dev / "german"]
    tessdata = next(filter(Path.is_dir, map(Path, SYSTEM_TESSDATA_DIRECTORIES)))
    for name, lang in LANG_BY_SET.items():
        yield "compare.py", dev / name, "--lang", lang, "--out", output_directory / name
    yield "labels", "score", armenian, output_directory / "armenian/network"
    for scan_set in scan_sets:
        yield "evaluate", scan_set, "--from", "scans", "--lang", tessdata / f"{LANG_BY_SET[scan_set.name]}.traineddata"
    yield "evaluate", *scan_sets, *text_sets, "--order", "all"
    yield "ordering.py", armenian, fraktur
    result_directories = [output_directory / scan_set.name / "network" for scan_set in scan_sets]
    yield "join_confidence.py", *scan_sets, *text_sets
    yield "join_confidence.py", *scan_sets, *text_sets, "--results", *result_directories
    scans_by_set = [
        sorted(path for path in scan_set.glob("*/*") if path.suffix not in (".xml", ".json")) for scan_set in scan_sets
    ]
    yield "degradations.py", *(scans[index] for scans in scans_by_set for index in (1, -2))
    yield "cli_latency.py", train / "armenian"
    yield ("writers.py",)
    yield ("near_limits.py",)
    yield ("worker_memory.py",)
    yield ("review_latency.py",)
    yield "scaling.py", "workers"
    yield "scaling.py", "pages"
    yield "housekeeping.py", armenian
    yield "scaling.py", "cost", armenian, "--lang", "auto"
    for title in ("ARM_19", "Burakan"):
        issues = sorted(train.glob(f"armenian/{title}*"))
        yield "fine_tuning.py", train / "libraries/luxemburger-1858", *issues, "--lang", "hye"
    yield "simulated_comparator.py", armenian, english, *text_sets
    yield "tesseract_with_order.py", dev / "english-text"
    if disk:
        yield "fault_injection.py", "--disk", disk
    if detectors:
        yield "detectors.py", "score", detectors, armenian


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--disk", type=Path)
    parser.add_argument("--detectors", type=Path)
    parser.add_argument("--only", default="", help="run only the commands that match")
    options = parser.parse_args()
    exit_codes = []
    with tempfile.TemporaryDirectory() as output_directory:
        for name, *arguments in list_commands(options.corpus, Path(output_directory), options.disk, options.detectors):
            command_line = " ".join(map(str, [name, *arguments]))
            if not re.search(options.only, command_line):
                continue
            print(f"\n$ {command_line}", flush=True)
            program = [BENCHMARK_DIRECTORY / name] if name.endswith(".py") else ["-m", "broadsheet", name]
            start_time = time.time()
            exit_codes.append(subprocess.run([sys.executable, *program, *arguments], check=False).returncode)
            print(f"({time.time() - start_time:.0f} s, exit code {exit_codes[-1]})", flush=True)
    sys.exit(any(exit_codes))


if __name__ == "__main__":
    main()
