"""Make small archives of distinct pages, correct them, and see where the corrections are."""

import os
import shutil
import threading
from functools import cache
from pathlib import Path
from random import Random

from cli_helpers import get_status, list_visible_files, run_cli_in_process
from PIL import Image, ImageDraw
from typeset import load_font

import broadsheet
from broadsheet.index.listings import load_queue
from broadsheet.index.refresh import open_index
from broadsheet.model.link_anchors import MANUAL_LINK_EVIDENCE
from broadsheet.review.edit_session import EditSession
from broadsheet.review.edits import LinkArticles, RetypeLine
from broadsheet.review.region_recognition import RegionRecognizer
from broadsheet.store.file_store import compute_issue_key

WORDS = [
    "harbor",
    "market",
    "winter",
    "council",
    "bridge",
    "garden",
    "school",
    "farmer",
    "valley",
    "church",
    "letter",
    "summer",
    "island",
    "castle",
    "engine",
    "doctor",
    "forest",
    "window",
    "cattle",
    "silver",
    "street",
    "public",
    "report",
    "mother",
    "river",
    "horse",
    "train",
    "field",
    "water",
    "paper",
]
BLANK = None
PAGE_SIZE = 520, 230


@cache
def render_page(seed):
    """Each seed gives other text. `BLANK` gives none."""
    image = Image.new("L", PAGE_SIZE, 255)
    if seed is not BLANK:
        rng = Random(seed)
        lines = [" ".join(rng.sample(WORDS, 5)) for _ in range(4)]
        ImageDraw.Draw(image).multiline_text((30, 30), "\n".join(lines), 0, load_font(24), spacing=14)
    return image


def write_scans(directory, seeds_by_name):
    """A list of seeds gives a file of several pages."""
    for name, seeds in seeds_by_name.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(seeds, list):
            first_page, *other_pages = (render_page(seed).copy() for seed in seeds)
            first_page.save(directory / name, save_all=True, append_images=other_pages)
        else:
            render_page(seeds).copy().save(directory / name)
    return directory


def read_archive(scans, output, *options):
    return run_cli_in_process("read", scans, "-o", output, "--lang", "eng", *options)


def load_pages(output):
    pages = [page for issue in broadsheet.load_issues(output) for page in issue.pages]
    assert len({page.source.name for page in pages}) == len(pages)
    return {page.source.name: page for page in pages}


def edit_page(output, page, *edits):
    session = EditSession(open_index(output), RegionRecognizer(None, threading.Lock()), lambda issue_name: None)
    location = compute_issue_key(page.source.issue), page.source.number
    for edit in edits:
        session.apply_edit(*location, session.open_page(*location).version, edit)


def correct_page(output, name, text="Corrected"):
    """Add `text` to the page's first line."""
    page = load_pages(output)[name]
    region = page.regions[0]
    edit_page(output, page, RetypeLine(region.id, 0, f"{region.lines[0].text} {text}"))


def link_pages(output, source_name, target_name):
    pages = load_pages(output)
    source, target = pages[source_name], pages[target_name]
    edit_page(output, source, LinkArticles(source.regions[0].id, target.regions[0].id))


def list_linked_pages(output):
    """Return the page numbers at both ends of each link that was set by hand."""
    issue = broadsheet.load(output)
    numbers = {region.id: page.source.number for page in issue.pages for region in page.regions}
    return [
        (numbers[link.source], numbers[link.target]) for link in issue.links if link.evidence == MANUAL_LINK_EVIDENCE
    ]


def find_corrected_pages(output, text="Corrected"):
    """Return the names of the pages that hold `text`, after checking that their text files agree."""
    names = [name for name, page in load_pages(output).items() if text in page.text]
    assert sorted(names) == [
        name.removesuffix(".txt")
        for name in list_visible_files(output)
        if name.endswith(".txt") and text in (output / name).read_text()
    ]
    return names


def list_unused_corrections(output):
    return [entry["name"] for entry in get_status(output)["corrections"]]


def list_page_flags(output):
    return [entry.flag.reason for entry in load_queue(open_index(output), "page", 100).entries]


def copy_like_tar(source, destination):
    """Copy the files, with their times cut to whole seconds."""
    shutil.copytree(source, destination)
    for path in Path(destination).rglob("*"):
        os.utime(path, (int(path.stat().st_mtime),) * 2)
