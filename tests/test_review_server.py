"""The review server's access control, input validation and tiles."""

import json
import threading
from dataclasses import replace
from io import BytesIO

import pytest
from factories import make_page, make_region
from helpers import store_issue
from PIL import Image
from review_helpers import send_request, start_review_server

from broadsheet.review.tiles import TileRenderer


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("out")
    store_issue(output_directory, "a", [make_page([make_region("r1_1", text="text")])])
    return output_directory


@pytest.fixture(scope="module")
def url(output_directory):
    with start_review_server(output_directory) as server:
        yield server.url


@pytest.fixture(scope="module")
def page_url(url):
    [issue] = json.loads(send_request(url + "api/issues").body)
    return f"{url}api/issues/{issue['issueKey']}/1"


@pytest.fixture
def version(page_url, output_directory):
    """The current version of the page. The test must leave the page unchanged."""
    yield json.loads(send_request(page_url).body)["version"]
    assert not list(output_directory.rglob("*.corrections"))


@pytest.mark.parametrize("path", ["/", "/api/queue", "/wrong/api/queue", "/main.js"])
def test_request_without_token_is_forbidden(url, path):
    origin = url.rsplit("/", 2)[0]
    assert send_request(origin + path).status == 403


def test_foreign_host_header_is_forbidden(url):
    assert send_request(url).status == 200
    assert send_request(url, Host="rebound.invalid").status == 403


@pytest.mark.parametrize(
    "path", ["../routes.py", "%2e%2e/routes.py", "leaflet/../__init__.py", "api/issues/..%2f/1", "docs"]
)
def test_path_outside_the_application_is_not_found(url, path):
    assert send_request(url + path).status == 404


def test_edit_with_foreign_origin_or_stale_version_is_rejected(page_url, version):
    edit = {"do": "approve", "approved": True}
    assert send_request(page_url, {"version": version, "edit": edit}, Origin="http://other.invalid").status == 403
    assert send_request(page_url, {"version": "stale", "edit": edit}).status == 409


@pytest.mark.parametrize(
    "edit",
    [
        {"do": "unknown"},
        {"do": "arrange", "parts": [["r1_1", "r1_1"]]},
        {"do": "delete", "region": "r9_9"},
        {"do": "classify", "region": "r1_1", "kind": "poem"},
        {"do": "retype", "region": "r1_1", "line": 99, "text": "x"},
        {"do": "retype", "region": "r1_1", "line": 0, "text": "\0"},
        {"do": "retype", "region": "r1_1", "line": 0, "text": "x" * 2001},
        {"do": "draw", "box": [50, 50, 10, 10]},
        {"do": "undo"},
    ],
    ids=lambda edit: edit["do"],
)
def test_invalid_edit_is_rejected_with_a_message(page_url, version, edit):
    response = send_request(page_url, {"version": version, "edit": edit})
    assert response.status == 400
    assert json.loads(response.body)["error"]


def test_malformed_body_query_and_tile_level_are_rejected(url, page_url):
    assert send_request(page_url, b"{").status == 400
    assert send_request(url + "api/search?q=%22").status == 400
    assert "level" in json.loads(send_request(page_url + "/tiles/99/0/0").body)["error"]


@pytest.mark.parametrize("suffix", [".jpg", ".jp2", ".tif"])
def test_tiles_are_upright_at_every_level(tmp_path, suffix):
    scan_path = tmp_path / f"scan{suffix}"
    image = Image.new("L", (1001, 601), 250)
    image.paste(0, (0, 400, 200, 601))  # the top left corner of the upright page
    image.save(scan_path)
    page = make_page(orientation=90)
    page = replace(page, size=image.size, source=replace(page.source, path=str(scan_path)))
    for level in (3, 2, 0):
        tile = Image.open(BytesIO(TileRenderer(threading.Lock()).render_tile(page, level, 0, 0)))
        assert tile.getpixel((150 >> level, 150 >> level)) < 40
        assert tile.getpixel((300 >> level, 150 >> level)) > 200
