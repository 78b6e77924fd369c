"""Read a scan with an external engine whose endpoint is a mock server."""

import os
from typing import NamedTuple
from unittest.mock import patch

from cli_helpers import make_scans
from mock_servers import API_KEY, HttpRequest, start_server

import broadsheet
from broadsheet.model import Page
from broadsheet.outside.usage_store import Usage


class EngineRun(NamedTuple):
    page: Page
    usage: Usage
    requests: list[HttpRequest]

    @property
    def line_texts(self):
        return [line.text for region in self.page.ordered_regions for line in region.lines]


def make_scan(directory):
    """Write a scan of one three-line paragraph, and return its path."""
    return make_scans(directory / "scans", "1.png") / "1.png"


def override_endpoints(origin, api_key=API_KEY):
    """Return a context manager inside which every SDK uses the server at `origin`, with dummy credentials."""
    environment = {
        "BROADSHEET_LLM_URL": f"{origin}/v1",
        "BROADSHEET_VISION_URL": origin,
        "BROADSHEET_VISION_KEY": api_key,
        "AWS_ENDPOINT_URL_TEXTRACT": origin,
        "AWS_ACCESS_KEY_ID": api_key,
        "AWS_SECRET_ACCESS_KEY": api_key,
        "AWS_DEFAULT_REGION": "eu-west-1",
    }
    return patch.dict(os.environ, environment)


def read_with_mock_server(scan_path, handler, **read_options):
    usages = []
    with start_server(handler) as server, override_endpoints(server.origin):
        issue = broadsheet.read(scan_path, lang="eng", jobs=1, on_usage=usages.append, **read_options)
    return EngineRun(issue.pages[0], usages[0], server.requests)
