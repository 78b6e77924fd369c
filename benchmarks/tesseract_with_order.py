"""Measure the Journal's claim: an OCR engine reads a page better if it is given the blocks in reading order.

Prints the Levenshtein similarity of each page's whole text to its transcription: from Tesseract on the whole page,
and through `--engine tesseract`. Ground truth is the PAGE XML beside each scan. Needs the `tesseract` program.
"""

import argparse
import os
import subprocess
from pathlib import Path
from statistics import mean

from rapidfuzz.distance import Levenshtein

import broadsheet
from broadsheet.cli.table import format_table
from broadsheet.evaluation.ground_truth import read_ground_truth
from broadsheet.evaluation.metrics.text import normalize_for_comparison


def read_whole_page(scan_path: str, lang: str) -> str:
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    command = ["tesseract", scan_path, "stdout", "-l", lang]
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=environment, check=True).stdout


def read_ordered_regions(scan_path: str, lang: str) -> str:
    page = broadsheet.read(scan_path, lang=lang, engine="tesseract", jobs=1, on_usage=lambda usage: None).pages[0]
    return "\n".join(region.text for region in page.ordered_regions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ground_truth", type=Path)
    parser.add_argument("--lang", default="eng")
    arguments = parser.parse_args()
    pages = [
        annotated_page
        for issue in read_ground_truth([arguments.ground_truth])
        for annotated_page in issue
        if annotated_page.is_transcribed
    ]
    rows = []
    for engine, read_text in ("whole page", read_whole_page), ("--engine tesseract", read_ordered_regions):
        scores = {}
        for annotated_page in pages:
            expected = normalize_for_comparison(
                "\n".join(region.transcription for region in annotated_page.text_regions)
            )
            text = normalize_for_comparison(read_text(annotated_page.page.source.path, arguments.lang))
            scores[annotated_page.path.stem] = Levenshtein.normalized_similarity(expected, text)
        scores["mean"] = mean(scores.values())
        rows += [{"engine": engine, "page": page, "similarity": score} for page, score in scores.items()]
    print(format_table(rows))


if __name__ == "__main__":
    main()
