"""Measure the CPU time of ordering and linking: on pages of 200 and 2,000 regions, and as a fraction of reading."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

from broadsheet import defaults
from broadsheet.discovery.scans import find_pages
from broadsheet.geometry import Box
from broadsheet.model import Issue, Kind, Line, Region, compute_bounding_polygon
from broadsheet.pipeline.scan_pipeline import ScanPipeline
from broadsheet.pipeline.settings import PipelineSettings
from broadsheet.protocols import Layout, Orderer
from broadsheet.reading_order.continuity.normalization import normalize_layout
from broadsheet.reading_order.linking.linker import link_issue
from broadsheet.reading_order.ordering.registry import load_orderer

WORDS = ["the", "council", "met", "on", "Monday", "and", "voted", "for", "a", "new", "harbour", "road", "bridge"]
REGIONS_PER_ARTICLE = 6
COLUMN_PITCH_PIXELS = 2080
COLUMN_WIDTH_PIXELS = 2000
LINE_PITCH_PIXELS = 100
LINE_HEIGHT_PIXELS = 85
REPEAT_COUNT = 5


def make_dense_layout(column_count: int, regions_per_column: int) -> Layout:
    """Return a page of short articles, each a title and a few paragraphs."""
    random = Random(0)
    regions = []
    for column_index in range(column_count):
        left = COLUMN_PITCH_PIXELS * column_index
        top = 0
        for row_index in range(regions_per_column):
            is_title = (row_index + column_index) % REGIONS_PER_ARTICLE == 0
            paragraph_line_count = random.randint(1, 7)
            lines = []
            for _ in range(1 if is_title else paragraph_line_count):
                top += LINE_PITCH_PIXELS
                box = Box(left, top, left + COLUMN_WIDTH_PIXELS, top + LINE_HEIGHT_PIXELS)
                text = " ".join(random.choices(WORDS, k=8)).capitalize() + "."
                lines.append(Line(box.corners, ((box.left, box.bottom), (box.right, box.bottom)), text))
            kind = Kind.TITLE if is_title else Kind.PARAGRAPH
            regions.append(Region(f"r{column_index}_{row_index}", kind, compute_bounding_polygon(lines), tuple(lines)))
    return Layout(tuple(regions))


def measure_cpu_seconds(function: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the minimum over `repeat_count` calls."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.process_time()
        function()
        durations.append(time.process_time() - start_time)
    return min(durations)


def report_scaling(orderer: Orderer) -> None:
    small_seconds = measure_cpu_seconds(partial(orderer, make_dense_layout(8, 25), "ltr"), REPEAT_COUNT)
    large_seconds = measure_cpu_seconds(partial(orderer, make_dense_layout(25, 80), "ltr"), REPEAT_COUNT)
    print(
        f"200 regions: {1000 * small_seconds:.0f} ms; 2,000 regions: {1000 * large_seconds:.0f} ms, "
        f"{large_seconds / small_seconds:.1f} times as long"
    )


def report_fraction_of_reading(orderer: Orderer, directory: Path, lang: str) -> None:
    pipeline = ScanPipeline(PipelineSettings.resolve(lang, defaults.LAYOUT, defaults.ENGINE, defaults.ORDER))
    start_time = time.process_time()
    pages = tuple(map(pipeline.read_page, find_pages([directory])))
    reading_seconds = time.process_time() - start_time
    linking_seconds = measure_cpu_seconds(partial(link_issue, Issue(pages)))
    ordering_seconds = sum(
        measure_cpu_seconds(partial(orderer, normalize_layout(page), page.direction)) for page in pages
    )
    fraction = (ordering_seconds + linking_seconds) / (reading_seconds + linking_seconds)
    print(f"{directory.name}: ordering and linking take {fraction:.1%} of reading")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path, nargs="*", help="directories of scans, each taken as one issue")
    parser.add_argument("--lang", default=defaults.LANG)
    arguments = parser.parse_args()
    orderer = load_orderer(defaults.ORDER)
    report_scaling(orderer)
    for directory in arguments.scans:
        report_fraction_of_reading(orderer, directory, arguments.lang)


if __name__ == "__main__":
    main()
