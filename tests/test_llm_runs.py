"""End-to-end runs of the orders that use a language model, against a mock server."""

import json
import subprocess
import sys
from typing import NamedTuple

import pytest
from cli_helpers import get_status, make_scans, run_cli_in_process
from engine_helpers import make_scan, override_endpoints
from factories import run_cli
from llm_helpers import make_zoned_page
from mock_servers import (
    API_KEY,
    HttpResponse,
    answer_without_changes,
    isolated_remote_environment,  # noqa: F401
    make_answer,
    make_completion,
    make_delayed_handler,
    make_handler,
    start_server,
)
from typeset import typeset_page

import broadsheet
from broadsheet.model import Issue

pytestmark = pytest.mark.usefixtures("isolated_remote_environment")
ISSUE_COUNT = 20
CLI_WITHOUT_SDKS = """
import sys
sys.modules.update(dict.fromkeys(["openai", "boto3", "botocore", "google.cloud"]))
from broadsheet.cli import main
main()
"""


class RunCounts(NamedTuple):
    pages_read: int
    total_requests: int
    fallbacks: int


@pytest.fixture
def layout_directory(tmp_path):
    """Enough one-page issues for workers to take entire issues. Each needs three requests with `zones-llm`."""
    for index in range(ISSUE_COUNT):
        page = make_zoned_page(f"a{index}-", f"b{index}-", f"c{index}-")
        broadsheet.save(Issue((page,)), tmp_path / f"in/{index}", ["page"])
    return tmp_path / "in"


def test_budget_concurrency_and_usage_are_shared_across_processes(layout_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("BROADSHEET_LLM_KEY", API_KEY)
    with start_server(make_delayed_handler(answer_without_changes, 0.05)) as server:
        options = "--order", "zones-llm", "--llm-url", server.url, "--max-calls", 25, "--concurrency", 2
        result = run_cli("order", layout_directory, "-o", tmp_path / "out", "--jobs", 2, *options)
    assert result.returncode == 0
    assert len(server.requests) == 25
    assert server.peak_concurrency == 2
    assert "Outside calls: 25, 2,500 tokens in and 125 out." in result.stderr
    assert "35 (35 budget spent)" in result.stderr
    json_outputs = [path.read_text() for path in (tmp_path / "out").rglob("*.json")]
    assert len(json_outputs) == ISSUE_COUNT
    assert all("tiny" in text and API_KEY not in text for text in json_outputs)


def test_wrong_key_stops_every_worker(layout_directory, tmp_path):
    with start_server(make_handler(HttpResponse(401, {}))) as server:
        options = "--order", "zones-llm", "--llm-url", server.url, "--concurrency", 1
        result = run_cli("order", layout_directory, "-o", tmp_path / "out", "--jobs", 2, *options)
    assert result.returncode == 2
    assert len(server.requests) == 1
    assert "does not accept the key" in result.stderr


def test_rerun_sends_only_requests_that_budget_skipped(tmp_path):
    body = "The boats came home on Monday with more fish than the market could sell."
    scan_path = tmp_path / "1.png"
    output_directory = tmp_path / "out"
    typeset_page({"GOOD CATCH": body, "NEW PIER": body.replace("Monday", "Friday")}, 1, None).save(scan_path)
    actual_counts = []
    texts = []
    with start_server(make_handler(make_answer("swap"))) as server:
        command = "read", scan_path, "-o", output_directory, "--order", "llm", "--llm-url", server.url
        for max_calls in 0, 1, 99, 99:
            result = run_cli_in_process(*command, "--max-calls", max_calls)
            fallbacks = get_status(output_directory)["fallbacks"]
            actual_counts.append(RunCounts(len(result.processed_pages), len(server.requests), len(fallbacks)))
            texts.append((output_directory / "1.txt").read_text())
    distinct_request_count = len({json.dumps(request.body) for request in server.requests})
    assert actual_counts == [
        RunCounts(pages_read=1, total_requests=0, fallbacks=1),
        RunCounts(pages_read=0, total_requests=1, fallbacks=1),
        RunCounts(pages_read=0, total_requests=distinct_request_count, fallbacks=0),
        RunCounts(pages_read=0, total_requests=distinct_request_count, fallbacks=0),
    ]
    assert texts[0].startswith("GOOD CATCH")
    assert texts[0] != texts[2] == texts[3]


def test_show_draws_the_order_that_the_model_gives(tmp_path):
    body = "The boats came home on Monday with more fish than the market could sell."
    scan_path = tmp_path / "1.png"
    typeset_page({"GOOD CATCH": body, "NEW PIER": body.replace("Monday", "Friday")}, 1, None).save(scan_path)
    run_cli_in_process("show", scan_path, "-o", tmp_path / "local.png")
    with start_server(make_handler(make_answer("swap"))) as server:
        options = "--order", "llm", "--llm-url", server.url
        assert run_cli_in_process("show", scan_path, "-o", tmp_path / "remote.png", *options).exit_code == 0
    assert server.requests
    assert (tmp_path / "remote.png").read_bytes() != (tmp_path / "local.png").read_bytes()


def test_api_reports_fallbacks_through_callback_or_warning(tmp_path):
    scan_directory = make_scans(tmp_path, "1.png", "2.png")
    usages = []
    with start_server(make_handler(make_completion("Hmm."))) as server:
        options = {"order": "zones-llm", "llm_url": server.url, "jobs": 1}
        broadsheet.read(scan_directory, on_usage=usages.append, **options)
        with pytest.warns(UserWarning, match="1 malformed"):
            broadsheet.read(scan_directory, **options)
    [usage] = usages
    assert usage.calls == 1
    assert usage.fallbacks == {"malformed": 1}


def test_evaluate_compares_models_with_separate_keys(layout_directory, monkeypatch):
    monkeypatch.setenv("BROADSHEET_LLM_KEY", API_KEY)
    monkeypatch.setenv("BROADSHEET_LLM_KEY_2", "second")
    with (
        start_server(answer_without_changes) as good_server,
        start_server(make_handler(make_answer("swap"))) as bad_server,
    ):
        options = "--llm-model", "good,bad", "--llm-url", f"{good_server.url},{bad_server.url}", "--json"
        result = run_cli_in_process("evaluate", layout_directory / "0", "--order", "zones,zones-llm", *options)
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    actual = [(row["model"], row["tau"] > 0, row["calls"], row["tokens"]) for row in rows]
    assert actual == [("", False, 0, 0), ("good", False, 3, 315), ("bad", True, 3, 315)]
    assert all(row["seconds"] >= 0 for row in rows)
    assert {request.headers["authorization"] for request in bad_server.requests} == {"Bearer second"}


def test_default_run_imports_no_sdk_and_sends_no_request(tmp_path):
    script = f"import sys, broadsheet; broadsheet.read({str(make_scan(tmp_path))!r}, jobs=1); print(*sys.modules)"
    with start_server(answer_without_changes) as server, override_endpoints(server.origin):
        imported_modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"openai", "boto3", "google.cloud.vision"}.isdisjoint(imported_modules)
    assert not server.requests


@pytest.mark.parametrize(("option", "expected_package"), [("--order=llm", "openai"), ("--engine=textract", "boto3")])
def test_missing_sdk_error_names_package_to_install(tmp_path, option, expected_package):
    command = [sys.executable, "-c", CLI_WITHOUT_SDKS, "read", make_scan(tmp_path), option]
    with start_server(answer_without_changes) as server, override_endpoints(server.origin):
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 4
    assert "pip install" in result.stderr
    assert f" '{expected_package}>=" in result.stderr
    assert not server.requests
