"""Time the review desk: opening a 30-megapixel page in Chromium, and searching 100,000 articles.

python benchmarks/review_latency.py [--articles N] [--only pages|search]

Each page is new to the server and to the browser, and is timed from the request until all its tiles are loaded. Each
article has 200 words, drawn by Zipf's law from a vocabulary of 50,000, and is inserted directly into the index.
"""

import argparse
import json
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import numpy as np
from browser import launch_chromium
from helpers import BROADSHEET, EXAMPLE, serve_review, store_issue
from PIL import Image

import broadsheet
from broadsheet.geometry import Array, make_scale_matrix, make_translation_matrix
from broadsheet.index.database import Index
from broadsheet.index.schema import ArticleContent, ArticleRow, IssueRows, RegionEnd, StaleIssue
from broadsheet.index.stored_issue import StoredIssue
from broadsheet.model import Page, Part, Source
from broadsheet.model.transform import PageTransform
from broadsheet.store.file_store import Store, compute_issue_key
from broadsheet.store.records import IssueRecord, PageFingerprint, PlannedIssue, PlannedPage
from broadsheet.utils.json_codec import encode_json

PAGE_SIZE_PIXELS = 4500, 6700
GRID_COLUMNS = 3
GRID_ROWS = 6
SAVE_OPTIONS_BY_FILE_NAME = {
    "first.jpg": {},
    "color.jpg": {"quality": 90},
    "gray.jpg": {"quality": 90},
    "raw.tif": {},
    "lzw.tif": {"compression": "tiff_lzw"},
    "gray.png": {"compress_level": 1},
    "gray.jp2": {"quality_layers": [8], "irreversible": True, "tile_size": (1024, 1024)},
}
WORDS_PER_ARTICLE = 200
ARTICLES_PER_ISSUE = 50
VOCABULARY_SIZE = 50_000
REQUESTS_PER_QUERY = 5


def create_large_page() -> tuple[Image.Image, Page]:
    """Tile the example page and its regions in a grid, and add noise so that it compresses like a real scan."""
    width, height = PAGE_SIZE_PIXELS
    cell_size = width // GRID_COLUMNS, height // GRID_ROWS + 1
    example_page = broadsheet.read(EXAMPLE, lang="eng", jobs=1).pages[0]
    to_cell = make_scale_matrix(*np.divide(cell_size, example_page.size))
    regions = []
    for column, row in np.ndindex(GRID_COLUMNS, GRID_ROWS):
        matrix = make_translation_matrix(column * cell_size[0], row * cell_size[1]) @ to_cell
        transform = PageTransform.from_matrix(matrix, PAGE_SIZE_PIXELS)
        regions += map(transform.transform_region, example_page.ordered_regions)
    regions = [replace(region, id=f"r1_{number}") for number, region in enumerate(regions, 1)]
    part = Part(tuple(region.id for region in regions))
    page = replace(example_page, size=PAGE_SIZE_PIXELS, regions=tuple(regions), parts=(part,))

    cell_image = Image.open(EXAMPLE).convert("L").resize(cell_size)
    pixels = np.tile(cell_image, (GRID_ROWS, GRID_COLUMNS))[:height].clip(0, 240)
    noise = np.random.default_rng(0).integers(0, 12, pixels.shape, np.uint8)
    return Image.fromarray(pixels + noise), page


def measure_page_loads(output_directory: Path) -> None:
    image, page = create_large_page()
    for name, save_options in SAVE_OPTIONS_BY_FILE_NAME.items():
        scan_path = output_directory / name
        image.convert("RGB" if "color" in name else "L").save(scan_path, **save_options)
        store_issue(output_directory, name, [replace(page, source=Source(str(scan_path), 0, 1, "1"))])
    with serve_review(output_directory) as url, launch_chromium() as browser:
        tab = browser.new_page(viewport={"width": 1920, "height": 1080})
        for index, name in enumerate(SAVE_OPTIONS_BY_FILE_NAME):
            start_time = time.perf_counter()
            tab.goto(f"{url}#{compute_issue_key(name)}/1")
            is_loaded = "name => document.querySelector('#viewer').dataset.loadedPage === name"
            tab.wait_for_function(is_loaded, arg=f"{name}/1")
            note = " (with loading the app)" if index == 0 else ""
            print(f"{name}, {len(page.regions)} regions: {time.perf_counter() - start_time:.2f} s{note}")


def create_vocabulary(rng: np.random.Generator) -> Array:
    """Return random words in descending order of frequency. Rarer words are longer."""
    letters = rng.choice(list("etaoinshrdlucmfwyp"), (VOCABULARY_SIZE, 10))
    return np.array(["".join(row[: 3 + rank.bit_length() // 3]) for rank, row in enumerate(letters)], object)


def store_empty_issues(store: Store, issue_count: int) -> None:
    """Write the plan once, because `store_issue` would rewrite it for each issue."""
    plan = []
    for number in range(issue_count):
        name = str(number)
        metadata = {"title": f"Paper {number % 20}", "date": f"{1850 + number % 100}-05-03"}
        page = PlannedPage(Source("", 0, 1, f"{name}/1"), PageFingerprint("file", 0, "settings"), f"{name}/1")
        plan.append(PlannedIssue(name, metadata, (page,)))
        store.save_record(name, IssueRecord("fingerprint", metadata, ()))
    store.save_plan(plan)


def index_random_articles(index: Index, vocabulary: Array, rng: np.random.Generator) -> None:
    cumulative_weights = np.cumsum(1 / np.arange(1, VOCABULARY_SIZE + 1))

    def build_rows(issue: StaleIssue) -> IssueRows:
        samples = rng.random((ARTICLES_PER_ISSUE, WORDS_PER_ARTICLE)) * cumulative_weights[-1]
        texts = map(" ".join, vocabulary[cumulative_weights.searchsorted(samples)].tolist())
        region_ends = [RegionEnd(offset=10**6, page_number=1)]
        articles = [
            ArticleRow(True, text, encode_json(ArticleContent("a1_1", "", text, region_ends))) for text in texts
        ]
        # With the real fingerprint, the server keeps these rows.
        return IssueRows(StoredIssue(index.store, issue.name).compute_fingerprint(), articles)

    index.update(lambda issues: map(build_rows, issues))


def measure_query(url: str, name: str, parameters: dict[str, str]) -> None:
    durations_ms = []
    for _ in range(REQUESTS_PER_QUERY):
        start_time = time.perf_counter()
        result = json.load(build_opener(ProxyHandler({})).open(f"{url}api/search?{urlencode(parameters)}"))
        durations_ms.append(1000 * (time.perf_counter() - start_time))
    suffix = "+" if result["isTruncated"] else ""
    timing = f"median {median(durations_ms):.0f} ms, worst {max(durations_ms):.0f} ms"
    print(f"{name}: {timing}, {result['matchCount']:,}{suffix} hits")


def measure_search(output_directory: Path, article_count: int) -> None:
    rng = np.random.default_rng(0)
    words = create_vocabulary(rng)
    store_empty_issues(Store(output_directory), article_count // ARTICLES_PER_ISSUE)
    start_time = time.perf_counter()
    index_random_articles(Index(output_directory), words, rng)
    print(f"Indexed {article_count:,} articles in {time.perf_counter() - start_time:.0f} s.")
    queries = {
        "rare word": {"q": words[20_000]},
        "commonest word": {"q": words[0]},
        "two words": {"q": f"{words[50]} {words[300]}"},
        "phrase of the commonest words": {"q": f'"{words[0]} {words[1]}"'},
        "rare phrase of four such words": {"q": f'"{" ".join(words[:4])}"'},
        "prefix of 2": {"q": words[0][:2] + "*"},
        "prefix of 4": {"q": words[10][:4] + "*"},
        "commonest word, one title and year": {"q": words[0], "title": "paper 7", "since": "1857", "until": "1857"},
    }
    with serve_review(output_directory) as url:
        for name, parameters in queries.items():
            measure_query(url, name, parameters)
    start_time = time.perf_counter()
    subprocess.run([*BROADSHEET, "search", output_directory, words[0]], check=True, capture_output=True)
    print(f"The command, with starting Python: {1000 * (time.perf_counter() - start_time):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--articles", type=int, default=100_000)
    parser.add_argument("--only", choices=["pages", "search"])
    options = parser.parse_args()
    if options.only != "search":
        with tempfile.TemporaryDirectory() as directory:
            measure_page_loads(Path(directory))
    if options.only != "pages":
        with tempfile.TemporaryDirectory() as directory:
            measure_search(Path(directory), options.articles)


if __name__ == "__main__":
    main()
