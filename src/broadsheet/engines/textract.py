"""The engine for Amazon Textract's text detection. Importing this module requires the `cloud` extra."""

import io
from collections.abc import Sequence
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config
from PIL import Image

from broadsheet.engines.tiles import Limits
from broadsheet.geometry import Box
from broadsheet.model import Word
from broadsheet.outside.config import RemoteConfig
from broadsheet.outside.faults import (
    AuthenticationError,
    BusyError,
    FallbackReason,
    NoAnswerError,
    ServiceError,
    UnreachableError,
    classify_http_error,
    create_timeout_error,
    sanitize_message,
)

SERVICE_NAME = "Amazon Textract"
CONNECT_TIMEOUT_SECONDS = 10
# Amazon reports most of these errors with HTTP status 400, as it does an invalid image, so the error code decides.
AUTHENTICATION_ERROR_PREFIXES = (
    "AccessDenied",
    "UnrecognizedClient",
    "InvalidSignature",
    "IncompleteSignature",
    "ExpiredToken",
    "Subscr",
)
THROTTLING_ERROR_PREFIXES = ("Throttling", "ProvisionedThroughputExceeded", "LimitExceeded")


class TextractEngine:
    """A `WordBoxEngine` that uses the synchronous API, which needs no S3 bucket and does not paginate."""

    # Amazon's quotas allow 10 MB, but the API reference of DetectDocumentText allows 5 MB.
    limits = Limits(width=10_000, height=10_000, image_bytes=5_000_000, letter_height_range=(15, 20))

    def __init__(self, remote_config: RemoteConfig) -> None:
        self._timeout_seconds = remote_config.timeout
        sdk_config = Config(
            retries={"total_max_attempts": 1},
            connect_timeout=CONNECT_TIMEOUT_SECONDS,
            read_timeout=remote_config.timeout,
        )
        try:
            session = boto3.Session()
            self._sdk_client = session.client("textract", config=sdk_config)
            if not session.get_credentials():
                raise exceptions.NoCredentialsError
        except (exceptions.BotoCoreError, ValueError) as error:
            detail = sanitize_message(str(error))
            raise ServiceError(f"{SERVICE_NAME} needs AWS credentials and a region: {detail}") from None
        self.version = self._sdk_client.meta.endpoint_url

    def words(self, image: bytes, languages: Sequence[str]) -> list[Word]:
        image_width, image_height = Image.open(io.BytesIO(image)).size
        blocks = self._send_request(image).get("Blocks", ())
        return [_parse_word(block, image_width, image_height) for block in blocks if block["BlockType"] == "WORD"]

    def _send_request(self, image: bytes) -> dict[str, Any]:
        try:
            return self._sdk_client.detect_document_text(Document={"Bytes": image})
        except exceptions.ClientError as error:
            raise _classify_client_error(error.response) from None
        except exceptions.ReadTimeoutError:
            raise create_timeout_error(self._timeout_seconds) from None
        except (exceptions.ConnectionError, exceptions.ConnectionClosedError) as error:
            raise UnreachableError(sanitize_message(str(error))) from None
        except exceptions.BotoCoreError as error:
            raise NoAnswerError(FallbackReason.UNAVAILABLE, type(error).__name__) from None


def _parse_word(block: dict[str, Any], image_width: int, image_height: int) -> Word:
    relative_box = block["Geometry"]["BoundingBox"]
    left = relative_box["Left"] * image_width
    top = relative_box["Top"] * image_height
    right = left + relative_box["Width"] * image_width
    bottom = top + relative_box["Height"] * image_height
    return Word(block["Text"], Box(round(left), round(top), round(right), round(bottom)), block["Confidence"] / 100)


def _classify_client_error(response: dict[str, Any]) -> Exception:
    """Report only the error code, because the message for a bad signature quotes the request's session token."""
    code = str(response["Error"].get("Code"))
    if code.startswith(AUTHENTICATION_ERROR_PREFIXES):
        return AuthenticationError(f"{SERVICE_NAME} does not accept the credentials ({sanitize_message(code)})")
    if code.startswith(THROTTLING_ERROR_PREFIXES):
        return BusyError(sanitize_message(code))
    return classify_http_error(SERVICE_NAME, response["ResponseMetadata"]["HTTPStatusCode"], code)
