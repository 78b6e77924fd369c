"""Create small output directories, and edit or serve them."""

import json
import shutil
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from cli_helpers import run_cli_in_process, start_cli
from helpers import store_issue
from typeset import typeset_page

from broadsheet.geometry import Box
from broadsheet.index.query import parse_query
from broadsheet.index.refresh import open_index
from broadsheet.index.search import search_articles
from broadsheet.model import Kind, Line, Page, Part, Region, Source, Unit
from broadsheet.review.edit_session import EditSession
from broadsheet.review.region_recognition import RegionRecognizer
from broadsheet.store.file_store import compute_issue_key

GALE_TEXT = """A strong wind from the west kept the fishing boats in port for three days last week, and tore the roof
    from a shed on the north quay.

    The harbour master says that the wall will be mended before the winter, if the stone can be had."""
FAIR_TEXT = (
    "The autumn fair opens on Monday in the market hall, and farmers from the whole valley will bring their cheeses."
)
SCHOOL_TEXT = "The new school has room for ninety children, who will sit at oak desks that were made in the town."
READ_OPTIONS = "--lang", "eng", "--format", "txt,md,jsonl"


class ReviewServer(NamedTuple):
    url: str
    process: subprocess.Popen


class Response(NamedTuple):
    status: int
    body: bytes


def read_courier(directory):
    """Typeset an issue of two pages into `directory`/scans, read it, and return the output directory."""
    issue_directory = directory / "scans/Courier/1901-05-03"
    issue_directory.mkdir(parents=True)
    typeset_page({"GALE ON THE COAST": GALE_TEXT, "THE AUTUMN FAIR": FAIR_TEXT}, 2, None).save(
        issue_directory / "1.png"
    )
    typeset_page({"A NEW SCHOOL": SCHOOL_TEXT}, 2, None).save(issue_directory / "2.png")
    assert run_cli_in_process("read", directory / "scans", "-o", directory / "out", *READ_OPTIONS).exit_code == 0
    return directory / "out"


def copy_output(output_directory, parent_directory):
    return shutil.copytree(output_directory, parent_directory / "out")


def make_imported_region(region_id, top, *texts, kind=Kind.PARAGRAPH):
    """Return a region 1000 units wide. Its lines are 100 units tall, and have no words or baselines."""
    boxes = [Box(100, top + 100 * index, 1100, top + 100 * (index + 1)) for index in range(max(1, len(texts)))]
    lines = tuple(Line(box.corners, (), text) for box, text in zip(boxes, texts, strict=False))
    return Region(region_id, kind, Box(100, top, 1100, boxes[-1].bottom).corners, lines)


def make_imported_page(regions, number=1, unit=Unit.MM10):
    """Return a page of one article as `order` stores it for a layout file: without a scan or a language."""
    source = Source(f"/missing/{number}.jp2", 0, number, str(number))
    part = Part(tuple(region.id for region in regions))
    return Page(source, (2100, 2970), regions=tuple(regions), parts=(part,), unit=unit)


def store_imported_issue(output_directory, unit=Unit.MM10, **page_fields):
    regions = [
        make_imported_region("block1", 100, "THE HARBOUR", kind=Kind.TITLE),
        make_imported_region("P1_TB00003", 300, "The lighthouse keeper", "rowed out at dawn", "and came back late."),
        make_imported_region("illustration.1", 800, kind=Kind.PICTURE),
        make_imported_region("empty-block", 1000),
    ]
    first_page = replace(make_imported_page(regions, unit=unit), **page_fields)
    second_page = make_imported_page([make_imported_region("p2_block_0", 100, "The tide was high.")], 2, unit)
    store_issue(output_directory, "imported", [first_page, second_page])
    return output_directory


def apply_edits(output_directory, page_number, *edits, recognize=None):
    """Edit a page of the first issue without a server, and return the resulting `OpenPage`."""
    index = open_index(output_directory)
    session = EditSession(index, recognize or RegionRecognizer(None, threading.Lock()), lambda issue_name: None)
    issue_key = compute_issue_key(next(index.store.load_plan()).name)
    open_page = session.open_page(issue_key, page_number)
    for edit in edits:
        open_page = session.apply_edit(issue_key, page_number, open_page.version, edit)
    return open_page


def find_hits(output_directory, text, **filters):
    return search_articles(open_index(output_directory), parse_query(text, **filters)).hits


def find_region(page, text):
    return next(region for region in page.regions if text in region.text)


def read_output_file(output_directory, pattern):
    return next(output_directory.rglob(pattern)).read_text()


@contextmanager
def start_review_server(output_directory):
    with start_cli("review", output_directory, stdout=subprocess.PIPE) as process:
        url = process.stdout.readline().strip()
        assert url.startswith("http://127.0.0.1:"), process.stderr.read()
        yield ReviewServer(url, process)


def send_request(url, body=None, **headers):
    """Send a GET request, or POST `body`, which is bytes or a JSON value."""
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    try:
        with build_opener(ProxyHandler({})).open(Request(url, data, headers)) as response:
            return Response(response.status, response.read())
    except HTTPError as error:
        return Response(error.code, error.read())
