"""Degrade real scans in several ways at once, and compare each reading with that of the clean scan.

`words` is the fraction of the clean reading's words that are lost or changed. `text` is the edit distance over the
whole page, so it also counts articles that change position.
"""

import argparse
import io
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pypdfium2 as pdfium
from helpers import format_markdown_table
from PIL import Image, ImageOps
from rapidfuzz.distance import Levenshtein

import broadsheet
from broadsheet.discovery.scans import find_pages
from broadsheet.imaging.decode import open_scan
from broadsheet.imaging.normalized_page import NORMALIZED_LETTER_HEIGHT, normalize_page

A3_SIZE_POINTS = 842, 1191


def place_on_background(image, angle_degrees, intensity):
    """Rotate the page on a grainy background, such as a copy stand's cloth."""
    padded = ImageOps.expand(image.convert("LA"), max(image.size) // 10)
    rotated = padded.rotate(angle_degrees, Image.Resampling.BICUBIC, expand=True)
    noise = np.random.default_rng(0).normal(intensity, 6, (rotated.height // 2, rotated.width // 2))
    background = Image.fromarray(noise.clip(0, 255).astype(np.uint8)).resize(rotated.size)
    return Image.composite(rotated.getchannel("L"), background, rotated.getchannel("A"))


def convert_to_bilevel(image, scale):
    """Use one threshold, halfway between ink and paper, as a scanner does."""
    scaled = ImageOps.scale(image, min(1, scale), Image.Resampling.BOX)
    threshold = np.mean(np.percentile(np.asarray(scaled), [2, 70]))
    return scaled.point(lambda intensity: 255 if intensity > threshold else 0).convert("1")


def embed_in_pdf(image):
    """Put the scan on its side and off center on a white page, with no /Rotate entry to say so."""
    document = pdfium.PdfDocument.new()
    jpeg = io.BytesIO()
    rotated = image.rotate(90, expand=True)
    rotated.save(jpeg, "JPEG", quality=85)
    pdf_image = pdfium.PdfImage.new(document)
    pdf_image.load_jpeg(jpeg)
    scale = 0.9 * min(A3_SIZE_POINTS[0] / rotated.width, A3_SIZE_POINTS[1] / rotated.height)
    pdf_image.set_matrix(pdfium.PdfMatrix().scale(scale * rotated.width, scale * rotated.height).translate(20, 40))
    pdf_page = document.new_page(*A3_SIZE_POINTS)
    pdf_page.insert_obj(pdf_image)
    pdf_page.gen_content()
    return document


def apply_all_degradations(image, letter_height):
    return embed_in_pdf(ImageOps.invert(place_on_background(convert_to_bilevel(image, 12 / letter_height), 87, 20)))


DEGRADATIONS = {
    "clean": lambda image, _: image,
    "skewed 1 degree": lambda image, _: image.rotate(1, Image.Resampling.BICUBIC, expand=True, fillcolor=255),
    "negative, upside down": lambda image, _: ImageOps.invert(image.rotate(180)),
    "sideways, skewed, dark ground": lambda image, _: place_on_background(image, 274, 35),
    "bilevel, letters of 12 pixels": lambda image, letter_height: convert_to_bilevel(image, 12 / letter_height),
    "bilevel, letters of 9 pixels": lambda image, letter_height: convert_to_bilevel(image, 9 / letter_height),
    "turned inside a PDF": lambda image, _: embed_in_pdf(image),
    "all at once": apply_all_degradations,
}
"""Each takes a scan and its letter height in pixels. The skewed page shows how much any resampling changes."""


def read_degraded_copies(source, jobs):
    """Return the text of the scan under each of `DEGRADATIONS`."""
    scan = open_scan(Path(source.path), source.frame)
    normalized_page = normalize_page(scan)
    letter_height = NORMALIZED_LETTER_HEIGHT * normalized_page.pixels_per_unit * normalized_page.downsample_factor
    with tempfile.TemporaryDirectory() as directory:
        for index, degrade in enumerate(DEGRADATIONS.values()):
            degraded = degrade(Image.fromarray(scan.pixels), letter_height)
            issue_directory = Path(directory, str(index))  # so that no copy is linked to another
            issue_directory.mkdir()
            degraded.save(issue_directory / ("scan.tif" if isinstance(degraded, Image.Image) else "scan.pdf"))
        return [issue.text for issue in broadsheet.read_issues(directory, jobs=jobs)]


def compute_differences(text, clean_text):
    clean_words = Counter(clean_text.split())
    lost_fraction = (clean_words - Counter(text.split())).total() / max(1, clean_words.total())
    distance = Levenshtein.distance(" ".join(text.split()), " ".join(clean_text.split()))
    return lost_fraction, distance / max(1, len(clean_text))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path, nargs="+")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    differences = []
    for source in find_pages(options.scans):
        clean_text, *degraded_texts = read_degraded_copies(source, options.jobs)
        differences.append([compute_differences(text, clean_text) for text in degraded_texts])
    rows = []
    for name, (words, text) in zip(list(DEGRADATIONS)[1:], np.transpose(differences, (1, 2, 0)), strict=True):
        rows.append([name, *(f"{value:.3f}" for value in (words.mean(), words.max(), text.mean(), text.max()))])
    print(f"{len(differences)} pages\n")
    print(format_markdown_table(["Degradation", "`words`, mean", "worst", "`text`, mean", "worst"], rows))


if __name__ == "__main__":
    main()
