"""The engine for Google Cloud Vision's document text detection. Importing this module requires the `cloud` extra."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import requests
from google.api_core.exceptions import GoogleAPICallError
from google.auth.exceptions import GoogleAuthError, TransportError
from google.cloud import vision

from broadsheet.engines.tiles import Limits
from broadsheet.geometry import Box
from broadsheet.model import Word
from broadsheet.outside.config import RemoteConfig
from broadsheet.outside.faults import (
    AuthenticationError,
    UnreachableError,
    classify_http_error,
    create_timeout_error,
    redact_api_key,
    sanitize_message,
)

SERVICE_NAME = "Google Cloud Vision"
API_KEY_VARIABLE = "BROADSHEET_VISION_KEY"
URL_VARIABLE = "BROADSHEET_VISION_URL"
HTTP_STATUS_BY_RPC_CODE = {3: 400, 4: 504, 7: 403, 8: 429, 9: 400, 11: 400, 16: 401}
"""An error inside a successful HTTP response has only an RPC code."""
HYPHEN_BREAK = vision.TextAnnotation.DetectedBreak.BreakType.HYPHEN


class GoogleVisionEngine:
    """A `WordBoxEngine` that authenticates with an API key, or else with Application Default Credentials."""

    # A request is at most 10 MB of JSON, in which Base64 enlarges the image by a third.
    limits = Limits(width=30_000, height=30_000, pixels=75_000_000, image_bytes=7_000_000, letter_height_range=(14, 20))

    def __init__(self, remote_config: RemoteConfig) -> None:
        self._api_key = os.environ.get(API_KEY_VARIABLE, "").strip()
        self._timeout_seconds = remote_config.timeout
        endpoint_url = os.environ.get(URL_VARIABLE, "")
        self.version = endpoint_url
        client_options = {"api_key": self._api_key or None, "api_endpoint": endpoint_url or None}
        try:
            self._sdk_client = vision.ImageAnnotatorClient(transport="rest", client_options=client_options)
        except GoogleAuthError as error:
            raise AuthenticationError(
                f"{SERVICE_NAME} needs an API key in {API_KEY_VARIABLE}, or credentials: {sanitize_message(str(error))}"
            ) from None

    def words(self, image: bytes, languages: Sequence[str]) -> list[Word]:
        request = vision.AnnotateImageRequest(
            image={"content": image},
            features=[{"type_": vision.Feature.Type.DOCUMENT_TEXT_DETECTION}],
            image_context={"language_hints": [tag.removesuffix("-Latf") for tag in languages]},
        )
        words: list[Word] = []
        for response in self._send_request(request).responses:
            if response.error.code:
                status = HTTP_STATUS_BY_RPC_CODE.get(response.error.code, 500)
                raise self._classify_error(status, response.error.message)
            for page in response.full_text_annotation.pages:
                for block in page.blocks:
                    for paragraph in block.paragraphs:
                        words.extend(_extract_words(paragraph))
        return words

    def _send_request(self, request: vision.AnnotateImageRequest) -> Any:
        """Return the raw protobuf response, which is many times faster to traverse than the SDK's wrapper."""
        try:
            response = self._sdk_client.batch_annotate_images(
                requests=[request], retry=None, timeout=self._timeout_seconds
            )
        except GoogleAPICallError as error:
            raise self._classify_error(error.code or 500, error.message) from None
        except (requests.ConnectionError, TransportError) as error:
            raise UnreachableError(sanitize_message(redact_api_key(str(error), self._api_key))) from None
        except requests.Timeout:
            raise create_timeout_error(self._timeout_seconds) from None
        except GoogleAuthError as error:
            detail = sanitize_message(str(error))
            raise AuthenticationError(f"{SERVICE_NAME} does not accept the credentials: {detail}") from None
        return vision.BatchAnnotateImagesResponse.pb(response)

    def _classify_error(self, status: int, message: str) -> Exception:
        return classify_http_error(SERVICE_NAME, status, redact_api_key(message, self._api_key))


def _extract_words(paragraph: Any) -> Iterator[Word]:
    """Yield the whitespace-delimited words of a protobuf paragraph.

    Google returns punctuation as separate tokens with no break before them, and a line-end hyphen as a type of break.
    """
    tokens = [token for token in paragraph.words if token.symbols]
    pending_tokens = []
    for token_number, token in enumerate(tokens, 1):
        pending_tokens.append(token)
        break_type = token.symbols[-1].property.detected_break.type_
        if break_type or token_number == len(tokens):
            yield _merge_tokens(pending_tokens, is_hyphenated=break_type == HYPHEN_BREAK)
            pending_tokens = []


def _merge_tokens(tokens: Sequence[Any], is_hyphenated: bool) -> Word:
    text = "".join(symbol.text for token in tokens for symbol in token.symbols)
    if is_hyphenated and not text.endswith("-"):
        text += "-"
    corners = [(vertex.x, vertex.y) for token in tokens for vertex in token.bounding_box.vertices]
    return Word(text, Box.from_points(corners), min(token.confidence for token in tokens))
