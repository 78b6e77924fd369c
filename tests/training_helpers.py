"""Create small labeled datasets for the training tests."""

from dataclasses import replace

from PIL import Image, ImageDraw, ImageFont

import broadsheet
from broadsheet.model import Issue, Source
from broadsheet.train.ocr.discovery import discover_line_sources
from broadsheet.train.ocr.line_extraction import extract_lines
from broadsheet.train.reviewed_pages import resolve_ground_truth


def write_layout_dataset(directory, image, page, names=("courier_1901", "herald_1920")):
    """Write `image` under each of `names`, with a PAGE file that has the regions of `page` but no lines."""
    directory.mkdir()
    regions = tuple(replace(region, lines=()) for region in page.regions)
    for name in names:
        image.save(directory / f"{name}.png")
        labeled_page = replace(page, source=Source(f"{name}.png", 0, 1, name), regions=regions, rules=(), zones=())
        broadsheet.save(Issue((labeled_page,)), directory, "page")
    return directory


def write_line_image(directory, name, printed_text, transcription=None):
    """Write NAME.png and NAME.gt.txt. The default `transcription` is `printed_text`."""
    font = ImageFont.truetype("FreeSerif.ttf", 36)
    image = Image.new("L", (int(font.getlength(printed_text)) + 30, 70), 235)
    ImageDraw.Draw(image).text((15, 15), printed_text, 20, font)
    directory.mkdir(exist_ok=True)
    image.save(directory / f"{name}.png")
    (directory / f"{name}.gt.txt").write_text(transcription or printed_text, "utf-8")


def extract_single_source(directory):
    """Return the `ExtractedLines` of the only page or line image in `directory`."""
    (result,) = extract_lines(discover_line_sources(resolve_ground_truth([directory])), jobs=1)
    return result
