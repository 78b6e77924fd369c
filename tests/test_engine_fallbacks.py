"""The fallback to the local result when an external engine fails, against mock servers."""

import logging

import pytest
from cli_helpers import get_status, run_cli_in_process
from engine_helpers import make_scan, override_endpoints, read_with_mock_server
from mock_servers import (
    API_KEY,
    HttpResponse,
    handle_textract_request,
    isolated_remote_environment,  # noqa: F401
    make_amazon_error,
    make_completion,
    make_delayed_handler,
    make_google_error,
    make_handler,
    start_server,
)

import broadsheet

pytestmark = pytest.mark.usefixtures("isolated_remote_environment")
APOLOGY = "I am sorry, but I cannot help with reading this kind of picture today."


@pytest.fixture(scope="module")
def local_page(tmp_path_factory):
    return broadsheet.read(make_scan(tmp_path_factory.mktemp("local")), lang="eng", jobs=1).pages[0]


@pytest.mark.parametrize(
    ("engine", "response", "expected_reason", "expected_calls"),
    [
        ("google-vision", {"responses": [{}]}, "empty", 1),
        ("google-vision", HttpResponse(200, "not JSON"), "malformed", 1),
        ("google-vision", {"responses": [{"error": {"code": 3, "message": "Bad image data."}}]}, "request rejected", 1),
        ("google-vision", {"responses": [{"error": {"code": 14, "message": "Later."}}]}, "service unavailable", 3),
        ("google-vision", make_google_error(429, "RESOURCE_EXHAUSTED", "Quota exceeded"), "service unavailable", 3),
        ("google-vision", make_delayed_handler({}, 1), "timed out", 1),
        ("textract", {"Blocks": [{"BlockType": "PAGE"}]}, "empty", 1),
        ("textract", {"Blocks": [{"BlockType": "WORD"}]}, "malformed", 1),
        ("textract", make_amazon_error("BadDocumentException"), "request rejected", 1),
        ("textract", make_amazon_error("ProvisionedThroughputExceededException"), "service unavailable", 3),
        ("textract", make_amazon_error("InternalServerError", 500), "service unavailable", 3),
        ("textract", make_delayed_handler({}, 1), "timed out", 1),
        ("eclair", make_completion("The news from Lisbon"), "malformed", 1),
        ("eclair", make_completion(""), "empty", 1),
        ("eclair", make_completion("<x_0.1><y_0.1>The news from"), "truncated", 5),
        ("vlm", make_completion("The news", "length"), "truncated", 5),
        ("vlm", make_completion("The news from London is good, " * 30), "looping", 5),
        ("vlm", make_completion(APOLOGY), "unlike the print", 1),
    ],
)
def test_unusable_response_keeps_local_text(
    tmp_path, caplog, local_page, engine, response, expected_reason, expected_calls
):
    caplog.set_level(logging.DEBUG, logger="broadsheet")
    timeout_seconds = 0.3 if expected_reason == "timed out" else 30
    run = read_with_mock_server(
        make_scan(tmp_path), make_handler(response), engine=engine, call_timeout=timeout_seconds
    )
    assert run.page.regions == local_page.regions
    assert list(run.usage.fallbacks) == [expected_reason]
    assert run.usage.calls == len(run.requests) == expected_calls
    assert expected_reason in run.page.problems[0].message
    assert API_KEY not in repr((run.page, run.usage)) + caplog.text


def test_page_skipped_by_budget_is_read_again_and_output_is_updated(tmp_path):
    output_directory = tmp_path / "out"
    command = "read", make_scan(tmp_path), "-o", output_directory, "--engine", "textract"
    with start_server(handle_textract_request) as server, override_endpoints(server.origin):
        result = run_cli_in_process(*command, "--max-calls", 0)
        assert (result.exit_code, result.processed_pages, len(server.requests)) == (0, ["1"], 0)
        assert (output_directory / "1.txt").read_text().startswith("The ")
        assert [fallback["name"] for fallback in get_status(output_directory)["fallbacks"]] == ["1"]

        for expected_pages_read in ["1"], []:
            result = run_cli_in_process(*command, "--max-calls", 9)
            assert (result.exit_code, result.processed_pages, len(server.requests)) == (0, expected_pages_read, 1)
            assert (output_directory / "1.txt").read_text().startswith("Word")
            assert get_status(output_directory)["fallbacks"] == []


@pytest.mark.parametrize(
    "response", [make_amazon_error("InternalServerError", 500), make_amazon_error("BadDocumentException")]
)
def test_engine_failure_sets_exit_code_and_appears_in_status(tmp_path, response):
    with start_server(make_handler(response)) as server, override_endpoints(server.origin):
        result = run_cli_in_process("read", make_scan(tmp_path), "-o", tmp_path / "out", "--engine", "textract")
    assert result.exit_code == 5
    assert "so the local result is kept" in run_cli_in_process("status", tmp_path / "out").stdout
