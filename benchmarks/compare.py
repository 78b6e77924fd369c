"""Run Broadsheet and Tesseract side by side on a directory of scans, and print accuracy, time and memory.

Ground truth is the PAGE XML beside each scan, if there is any. The column `auto` is a run without --lang.
Needs Linux or macOS, and the `tesseract` program.
"""

import argparse
import csv
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path

from helpers import BROADSHEET, measure_process

from broadsheet import save
from broadsheet.discovery.scans import find_pages
from broadsheet.evaluation.experiments import Trial
from broadsheet.evaluation.ground_truth import find_page_files, read_ground_truth
from broadsheet.evaluation.scoring import load_predictions
from broadsheet.execution.pool import count_cores
from broadsheet.geometry import Box
from broadsheet.model import Issue, Kind, Line, Page, Part, Region, Source

type Metrics = dict[str, float]

DECIMALS_BY_METRIC = {"wall s": 1, "CPU s": 1, "peak MB": 0}


def measure_commands(commands: list[list[str]], environment: dict[str, str]) -> Metrics:
    """Run the commands, one for each core at a time."""
    start_time = time.perf_counter()
    with ThreadPoolExecutor(count_cores(None)) as pool:
        cpu_seconds, peak_mb = zip(*pool.map(partial(measure_process, environment=environment), commands), strict=True)
    return {"wall s": time.perf_counter() - start_time, "CPU s": sum(cpu_seconds), "peak MB": max(peak_mb)}


def run_broadsheet(corpus: Path, output_directory: Path, lang: str, layout: str) -> Metrics:
    options = ["-o", str(output_directory), "--lang", lang, "--layout", layout]
    return measure_commands([[*BROADSHEET, "read", str(corpus), *options]], {})


def run_tesseract(sources: list[Source], output_directory: Path, lang: str) -> Metrics:
    """One single-threaded process for each core is its fastest setting for many pages."""
    output_directory.mkdir(parents=True, exist_ok=True)
    commands = [
        ["tesseract", source.path, str(output_directory / str(index)), "-l", lang, "tsv"]
        for index, source in enumerate(sources)
    ]
    metrics = measure_commands(commands, {"OMP_THREAD_LIMIT": "1"})
    for index, source in enumerate(sources):
        save(Issue((read_tesseract_tsv(output_directory / f"{index}.tsv", source),)), output_directory, "page")
    return metrics


def read_tesseract_tsv(path: Path, source: Source) -> Page:
    with path.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    regions = []
    for _, paragraph_rows in groupby(rows, lambda row: (row["block_num"], row["par_num"])):
        lines = []
        for _, (line_row, *word_rows) in groupby(paragraph_rows, lambda row: row["line_num"]):
            left, top, width, height = (int(line_row[key]) for key in ("left", "top", "width", "height"))
            if text := " ".join(row["text"] for row in word_rows).strip():
                lines.append(Line(Box(left, top, left + width, top + height).corners, (), text))
        if lines:
            box = Box.from_points(point for line in lines for point in line.polygon)
            regions.append(Region(f"r{source.number}_{len(regions)}", Kind.PARAGRAPH, box.corners, tuple(lines)))
    size = int(rows[0]["width"]), int(rows[0]["height"])
    return Page(source, size, regions=tuple(regions), parts=tuple(Part((region.id,)) for region in regions))


def print_comparison(metrics_by_run: dict[str, Metrics]) -> None:
    print(f"{'':14}" + "".join(f"{name:>12}" for name in metrics_by_run))
    for metric in dict.fromkeys(metric for metrics in metrics_by_run.values() for metric in metrics):
        decimals = DECIMALS_BY_METRIC.get(metric, 3)
        values = (metrics.get(metric, float("nan")) for metrics in metrics_by_run.values())
        print(f"{metric:14}" + "".join(f"{value:12.{decimals}f}" for value in values))
    baseline = metrics_by_run["tesseract"]
    for name, metrics in metrics_by_run.items():
        if metrics is not baseline:
            wall_speedup, cpu_speedup = (baseline[metric] / metrics[metric] for metric in ("wall s", "CPU s"))
            print(f"{name}: {wall_speedup:.1f}x Tesseract's speed in wall time, {cpu_speedup:.1f}x in CPU time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--lang", default="eng")
    parser.add_argument("--layout", nargs="+", default=["network"], help="each gets a column")
    parser.add_argument("--out", type=Path, help="keep the results here")
    options = parser.parse_args()
    sources = find_pages([options.corpus])
    if not shutil.which("tesseract"):
        parser.error("the tesseract program is not installed")
    if any(source.frame or source.path.lower().endswith(".pdf") for source in sources):
        parser.error("Tesseract reads no PDF, and this comparison takes one page to a file")
    with tempfile.TemporaryDirectory() as temp_directory:
        output_directory = options.out or Path(temp_directory)
        metrics_by_run = {"tesseract": run_tesseract(sources, output_directory / "tesseract", options.lang)}
        for layout in options.layout:
            name = Path(layout).stem
            metrics_by_run[name] = run_broadsheet(options.corpus, output_directory / name, options.lang, layout)
        metrics_by_run["auto"] = run_broadsheet(options.corpus, output_directory / "auto", "auto", options.layout[0])
        if find_page_files(options.corpus):
            ground_truth = read_ground_truth([options.corpus])
            for name, metrics in metrics_by_run.items():
                predictions = load_predictions(ground_truth, output_directory / name)
                metrics |= Trial.from_results("scans", name, ground_truth, predictions).metrics
    print(f"{len(sources)} pages, {count_cores(None)} cores")
    print_comparison(metrics_by_run)


if __name__ == "__main__":
    main()
