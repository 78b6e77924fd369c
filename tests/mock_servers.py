"""Mock HTTP services on 127.0.0.1, written from the vendors' documentation and not from the real services."""

import base64
import io
import json
import os
import socket
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from broadsheet.geometry import Box
from broadsheet.outside import client

API_KEY = "dummy-key-0123456789"
MIN_LINE_HEIGHT_PIXELS = 6


@pytest.fixture
def isolated_remote_environment(monkeypatch, tmp_path_factory):
    """Hide the developer's keys, URLs and cache, and disable cloud metadata look-ups and retry delays."""
    for variable in list(os.environ):
        if variable.startswith(("OPENAI_", "AWS_", "GOOGLE_", "BROADSHEET_")):
            monkeypatch.delenv(variable)
    cache_directory = tmp_path_factory.mktemp("cache")
    for variable in "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS":
        monkeypatch.setenv(variable, str(cache_directory / "nonexistent"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("BROADSHEET_CACHE", str(cache_directory))
    monkeypatch.setattr(client, "RETRY_DELAYS_SECONDS", (0, 0))


class HttpRequest(NamedTuple):
    """A POST request. The names of `headers` are in lower case, and `body` is the decoded JSON."""

    headers: dict
    body: dict
    size_bytes: int


class HttpResponse(NamedTuple):
    """A `body` that is not a string is sent as JSON."""

    status: int
    body: object
    headers: dict | None = None


class MockServer(ThreadingHTTPServer):
    """Lists `models` on GET, and records each POST request and passes it to `handler`.

    `handler` maps an `HttpRequest` to an `HttpResponse`, or to a JSON body that is sent with status 200.
    """

    def __init__(self, handler, models):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.handler = handler
        self.models = models
        self.requests = []
        self.lock = threading.Lock()
        self.active_request_count = 0
        self.peak_concurrency = 0
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"


class _RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._write_response(HttpResponse(200, {"data": [{"id": model} for model in self.server.models]}))

    def do_POST(self):
        server = self.server
        payload = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = HttpRequest(headers, json.loads(payload), len(payload))
        with server.lock:
            server.requests.append(request)
            server.active_request_count += 1
            server.peak_concurrency = max(server.peak_concurrency, server.active_request_count)
        response = server.handler(request)
        with server.lock:
            server.active_request_count -= 1
        self._write_response(response if isinstance(response, HttpResponse) else HttpResponse(200, response))

    def log_message(self, *_):
        pass

    def _write_response(self, response):
        payload = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(payload)} | (response.headers or {})
        with suppress(OSError):  # A client that timed out has closed the connection.
            self.send_response(response.status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(payload)


@contextmanager
def start_server(handler, models=("tiny",)):
    with MockServer(handler, models) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def reserve_closed_port():
    """Yield the origin of a port that this process has bound but does not listen on."""
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved_socket.getsockname()[1]}"


def make_handler(*responses):
    """Return a handler that sends `responses` in order, and then repeats the last. Each may itself be a handler."""
    pending_responses = list(responses)

    def handle_request(request):
        response = pending_responses.pop(0) if len(pending_responses) > 1 else pending_responses[0]
        return response(request) if callable(response) else response

    return handle_request


def make_delayed_handler(response, delay_seconds):
    def handle_request(request):
        time.sleep(delay_seconds)
        return make_handler(response)(request)

    return handle_request


def make_completion(content, finish_reason="stop", **message_fields):
    message = {"role": "assistant", "content": content, **message_fields}
    return {
        "object": "chat.completion",
        "choices": [{"index": 0, "finish_reason": finish_reason, "message": message}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 5},
    }


def make_answer(answer):
    """Return the completion that gives `answer` to a question about order."""
    return make_completion(json.dumps({"answer": answer}))


def parse_question(request):
    return json.loads(request.body["messages"][-1]["content"])


def answer_without_changes(request):
    """Answer so that no pair is swapped and no successor is selected."""
    return make_answer("keep" if "A" in parse_question(request) else "none")


def decode_image(base64_or_data_url):
    return Image.open(io.BytesIO(base64.b64decode(base64_or_data_url.split(",")[-1])))


def decode_chat_image(request):
    return decode_image(request.body["messages"][0]["content"][1]["image_url"]["url"])


def detect_line_boxes(image):
    """Return the box of each text line in a single-column `image`, from its row projection."""
    foreground = np.asarray(image) < 128
    row_has_foreground = foreground.any(axis=1)
    boxes = []
    for has_foreground, run in groupby(range(len(foreground)), key=lambda row: row_has_foreground[row]):
        rows = list(run)
        if has_foreground and len(rows) >= MIN_LINE_HEIGHT_PIXELS:
            columns = np.flatnonzero(foreground[rows].any(axis=0))
            boxes.append(Box(int(columns[0]), rows[0], int(columns[-1]), rows[-1]))
    return boxes


def make_google_error(status, status_name, message):
    return HttpResponse(status, {"error": {"code": status, "status": status_name, "message": message}})


def handle_google_vision_request(request):
    """Transcribe every line as "Word, end-", and distribute the lines over two pages of the response."""
    if request.headers.get("x-goog-api-key") != API_KEY:
        return make_google_error(400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key.")
    [image_request] = request.body["requests"]
    image = decode_image(image_request["image"]["content"])
    if request.size_bytes > 10_000_000 or image.width * image.height > 75_000_000:
        return make_google_error(400, "INVALID_ARGUMENT", "Request payload size exceeds the limit")

    blocks = []
    for left, top, right, bottom in detect_line_boxes(image):
        center = (left + right) // 2
        words = [
            _make_google_word("Word", Box(left, top, center - 9, bottom)),
            _make_google_word(",", Box(center - 9, top, center - 5, bottom), "SPACE"),
            _make_google_word("end", Box(center, top, right, bottom), "HYPHEN"),
        ]
        blocks.append({"paragraphs": [{"words": words}]})
    return {"responses": [{"fullTextAnnotation": {"pages": [{"blocks": blocks[:1]}, {"blocks": blocks[1:]}]}}]}


def _make_google_word(text, box, break_type=None):
    symbols = [{"text": character} for character in text]
    if break_type:
        symbols[-1]["property"] = {"detectedBreak": {"type": break_type}}
    vertices = [{"x": x, "y": y} for x, y in box.corners]
    return {"symbols": symbols, "boundingBox": {"vertices": vertices}, "confidence": 0.98}


def make_amazon_error(error_code, status=400):
    return HttpResponse(status, {"__type": error_code, "message": f"Refused, with the token {API_KEY}"})


def handle_textract_request(request):
    """Transcribe every line as "Word, end-", and list the words in reverse order after two PAGE blocks."""
    if request.headers.get("x-amz-target") != "Textract.DetectDocumentText":
        return make_amazon_error("UnknownOperationException")
    if f"Credential={API_KEY}/" not in request.headers["authorization"]:
        return make_amazon_error("UnrecognizedClientException")
    base64_image = request.body["Document"]["Bytes"]
    image = decode_image(base64_image)
    if len(base64_image) * 3 / 4 > 5 * 2**20 or max(image.size) > 10_000:
        return make_amazon_error("DocumentTooLargeException")

    blocks = [{"BlockType": "PAGE", "Page": 1}, {"BlockType": "PAGE", "Page": 2}]
    for box in reversed(detect_line_boxes(image)):
        center = (box.left + box.right) // 2
        blocks.append(_make_textract_block("LINE", "Word, end-", box, image))
        blocks.append(_make_textract_block("WORD", "end-", box._replace(left=center), image))
        blocks.append(_make_textract_block("WORD", "Word,", box._replace(right=center), image))
    return {"DocumentMetadata": {"Pages": 2}, "Blocks": blocks}


def _make_textract_block(block_type, text, box, image):
    relative_box = {
        "Left": box.left / image.width,
        "Top": box.top / image.height,
        "Width": box.width / image.width,
        "Height": box.height / image.height,
    }
    return {"BlockType": block_type, "Text": text, "Confidence": 98.0, "Geometry": {"BoundingBox": relative_box}}
