"""The Google Cloud Vision and Amazon Textract engines, against mock servers."""

import pytest
from cli_helpers import make_scans
from engine_helpers import make_scan, override_endpoints, read_with_mock_server
from mock_servers import (
    API_KEY,
    handle_google_vision_request,
    handle_textract_request,
    isolated_remote_environment,  # noqa: F401
    reserve_closed_port,
    start_server,
)

import broadsheet
from broadsheet.engines.textract import TextractEngine
from broadsheet.engines.tiles import Limits
from broadsheet.errors import UsageError

pytestmark = pytest.mark.usefixtures("isolated_remote_environment")
HANDLERS = {"google-vision": handle_google_vision_request, "textract": handle_textract_request}


@pytest.mark.parametrize("engine", HANDLERS)
def test_words_are_assigned_to_local_lines_with_one_request(tmp_path, engine):
    run = read_with_mock_server(make_scan(tmp_path), HANDLERS[engine], engine=engine)
    assert run.line_texts == ["Word, end-"] * 3
    assert run.usage.calls == len(run.requests) == 1
    assert run.page.problems == ()
    first_word, last_word = run.page.regions[0].lines[0].words
    assert first_word.box.left == pytest.approx(30, abs=5)
    assert first_word.box.right <= last_word.box.left + 1
    assert first_word.confidence == 0.98


@pytest.mark.parametrize("engine", HANDLERS)
def test_wrong_key_aborts_after_first_request(tmp_path, engine):
    scan_directory = make_scans(tmp_path, "1.png", "2.png", "3.png")
    with (
        start_server(HANDLERS[engine]) as server,
        override_endpoints(server.origin, api_key="wrong"),
        pytest.raises(UsageError, match="does not accept") as error_info,
    ):
        broadsheet.read(scan_directory, engine=engine, jobs=1)
    assert len(server.requests) == 1
    assert API_KEY not in str(error_info.value)


@pytest.mark.parametrize("engine", HANDLERS)
@pytest.mark.parametrize(("api_key", "expected_message"), [(API_KEY, "cannot be reached"), ("", "needs")])
def test_unreachable_endpoint_or_missing_key_aborts(tmp_path, engine, api_key, expected_message):
    with (
        reserve_closed_port() as origin,
        override_endpoints(origin, api_key),
        pytest.raises(UsageError, match=expected_message),
    ):
        broadsheet.read(make_scan(tmp_path), engine=engine, jobs=1)


def test_oversized_image_is_split_before_sending(tmp_path, monkeypatch):
    max_image_bytes = 4500
    monkeypatch.setattr(TextractEngine, "limits", Limits(image_bytes=max_image_bytes))
    run = read_with_mock_server(make_scan(tmp_path), handle_textract_request, engine="textract")
    assert run.line_texts == ["Word, end-"] * 3
    assert run.usage.fallbacks == {}
    assert len(run.requests) > 1
    max_base64_length = max_image_bytes * 4 // 3
    assert all(len(request.body["Document"]["Bytes"]) <= max_base64_length for request in run.requests)
