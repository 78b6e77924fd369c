"""The end-to-end models `eclair` and `vlm`, as engines and as orders, against a mock server."""

import json
import shutil
import warnings

import pytest
from cli_helpers import run_cli_in_process
from engine_helpers import make_scan, override_endpoints, read_with_mock_server
from factories import compute_error_rate, render_lines
from mock_servers import (
    decode_chat_image,
    detect_line_boxes,
    isolated_remote_environment,  # noqa: F401
    make_completion,
    make_handler,
    start_server,
)
from typeset import typeset_page

from broadsheet.engines import eclair
from broadsheet.geometry import Box

pytestmark = pytest.mark.usefixtures("isolated_remote_environment")
# The scan says "London", so "Lisbon" shows that the text came from the model.
MODEL_LINES = ["The news from Lisbon is good,", "and the harvest has begun in", "all the farms of the valley."]
# The typesetter hyphenates at "|".
HYPHENATED_FIRST_BODY = "The boats came home on Mon|day with more fish than the market could sell in a week."
FIRST_BODY = HYPHENATED_FIRST_BODY.replace("|", "")
SECOND_BODY = "Work on the pier will start next spring, if the council can find the money for it."
ECLAIR_CANVAS_SIZE = (1664, 2048)


@pytest.fixture
def two_article_scan(tmp_path):
    path = tmp_path / "two.png"
    typeset_page({"GOOD CATCH": HYPHENATED_FIRST_BODY, "NEW PIER": SECOND_BODY}, 1, None).save(path)
    return path


def format_eclair_block(box, markdown):
    width, height = ECLAIR_CANVAS_SIZE
    top_left = f"<x_{box.left / width:.4f}><y_{box.top / height:.4f}>"
    bottom_right = f"<x_{box.right / width:.4f}><y_{box.bottom / height:.4f}>"
    return f"{top_left}{markdown}{bottom_right}<class_Text>"


def test_eclair_request_follows_protocol_and_markdown_is_aligned_to_lines(tmp_path):
    markdown = "## The **news** from Lisbon is good,<br>and the _harvest_ has begun in all the farms of the valley\\."

    def handle_request(request):
        line_boxes = detect_line_boxes(decode_chat_image(request))
        block_box = Box.from_points(corner for box in line_boxes for corner in box.corners)
        return make_completion(format_eclair_block(block_box, markdown) + "</s>")

    run = read_with_mock_server(make_scan(tmp_path), handle_request, engine="eclair")
    assert run.line_texts == MODEL_LINES
    assert run.usage.fallbacks == {}
    [request] = run.requests
    assert decode_chat_image(request).size == ECLAIR_CANVAS_SIZE
    assert request.body["messages"][0]["content"][0]["text"] == eclair.PROMPT
    assert request.body["skip_special_tokens"] is False


def test_truncated_response_is_retried_in_halves(tmp_path):
    def transcribe_half(request):
        line_count = len(detect_line_boxes(decode_chat_image(request)))
        return make_completion(MODEL_LINES[0] if line_count == 1 else " ".join(MODEL_LINES[1:]))

    handler = make_handler(make_completion("The", "length"), transcribe_half)
    run = read_with_mock_server(make_scan(tmp_path), handler, engine="vlm")
    assert run.line_texts == MODEL_LINES
    assert run.usage.calls == 3
    assert run.usage.fallbacks == {}


def test_vlm_supplies_text_and_order_with_one_request(two_article_scan):
    expected_text = f"NEW PIER {SECOND_BODY} GOOD CATCH {FIRST_BODY.replace('boats', 'bouts')}"
    response = make_completion(f"Here is the text:\n```\n{expected_text}\n```\nI hope that this helps!")
    run = read_with_mock_server(two_article_scan, make_handler(response), engine="vlm", order="vlm")
    assert run.page.text.split() == expected_text.split()
    assert "The bouts came home on Mon-" in run.line_texts
    assert len(run.page.parts) == 2
    assert run.usage.calls == 1


def test_omitted_region_keeps_local_text_and_counts_as_fallback(two_article_scan):
    response = make_completion(f"{FIRST_BODY} NEW PIER {SECOND_BODY}")
    run = read_with_mock_server(two_article_scan, make_handler(response), engine="vlm")
    assert compute_error_rate(run.page.ordered_regions[0].text, "GOOD CATCH") < 0.3
    assert run.usage.fallbacks == {"empty": 1}


def test_text_in_locally_unsupported_script_is_accepted(tmp_path):
    russian_lines = [
        "Вчера вечером в городском саду был",
        "большой концерт в пользу жителей",
        "нашего уезда, пострадавших от пожара.",
    ]
    expected_text = " ".join(russian_lines)
    scan_path = tmp_path / "russian.png"
    render_lines(russian_lines, "DejaVuSerif.ttf").save(scan_path)
    with warnings.catch_warnings(action="ignore"):
        run = read_with_mock_server(scan_path, make_handler(make_completion(expected_text)), engine="vlm")
    assert run.page.text.split() == expected_text.split()


def test_order_and_evaluate_apply_vlm_order_to_layout_file(two_article_scan, tmp_path):
    layout_directory = tmp_path / "in"
    run_cli_in_process("read", two_article_scan, "-o", layout_directory, "-f", "page")
    shutil.copy(two_article_scan, layout_directory)
    response = make_completion(f"NEW PIER {SECOND_BODY} GOOD CATCH {FIRST_BODY}")
    with start_server(make_handler(response)) as server, override_endpoints(server.origin):
        run_cli_in_process("order", layout_directory, "-o", tmp_path / "out", "--order", "vlm", "--jobs", 1)
        result = run_cli_in_process("evaluate", layout_directory, "--order", "learned,vlm", "--jobs", 1, "--json")
    assert (tmp_path / "out/two.txt").read_text().startswith("NEW PIER")
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(row["order"], row["tau"] > 0) for row in rows] == [("learned", False), ("vlm", True)] * 2
