"""The client for OpenAI-compatible servers. Importing this module requires the `llm` extra."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any
from urllib.parse import urlsplit

import msgspec

from broadsheet.errors import UsageError
from broadsheet.outside.client import RemoteClient, Response
from broadsheet.outside.config import DEFAULT_API_KEY_VARIABLE, RemoteConfig
from broadsheet.outside.faults import (
    AuthenticationError,
    NoAnswerError,
    ServiceError,
    UnreachableError,
    classify_http_error,
    create_timeout_error,
    redact_api_key,
    sanitize_message,
)
from broadsheet.outside.llm.chat_response import decode_completion
from broadsheet.outside.llm.prompts import Message
from broadsheet.utils.optional_dependencies import create_missing_extra_error

try:
    import openai
except ImportError as error:
    raise create_missing_extra_error("llm", "A language model") from error

logger = logging.getLogger(__name__)

CONNECT_TIMEOUT_SECONDS = 10
OPENAI_URL = "https://api.openai.com/v1"


class ChatClient:
    """Requests chat completions from the server of a configuration that `resolve_server` has returned."""

    def __init__(self, remote_config: RemoteConfig) -> None:
        self.remote_client = RemoteClient(remote_config.url, remote_config)
        self._remote_config = remote_config

    def fetch_completion[T](self, messages: list[Message], parse: Callable[[str], T], **options: Any) -> T:
        """Return the parsed completion of `messages`. `options` are further fields of the request.

        Only common fields are sent by default, because Mistral rejects unknown ones. The order of the fields, and so
        of `options`, is a part of the cache key.
        """
        request = {"model": self._remote_config.model, "messages": messages, "temperature": 0, **options}
        return self.remote_client.fetch_answer(request, partial(self._send_request, request), parse)

    def _send_request(self, request: dict[str, Any]) -> Response:
        with _open_sdk_client(self._remote_config) as sdk_client:
            http_response = sdk_client.chat.completions.with_raw_response.create(**request)
        if "html" in http_response.headers.get("content-type", ""):
            raise UnreachableError("the response is a web page")
        return decode_completion(http_response.content)


def resolve_server(remote_config: RemoteConfig) -> RemoteConfig:
    """Return `remote_config` with its URL and model filled in from the environment or from the server.

    The server's models are listed, which is free and reveals most configuration errors before any page is read.
    """
    url = remote_config.url or os.environ.get("BROADSHEET_LLM_URL") or os.environ.get("OPENAI_BASE_URL") or ""
    model = remote_config.model or os.environ.get("BROADSHEET_LLM_MODEL", "")
    remote_config = replace(remote_config, url=_normalize_url(url), model=model)
    available_models = _list_models(remote_config)
    if model:
        return remote_config
    if len(available_models) == 1:
        return replace(remote_config, model=available_models[0])
    if available_models:
        explanation = f"has {sanitize_message(', '.join(available_models))}"
    else:
        explanation = "lists no models. The URL often ends in /v1"
    raise UsageError(f"Specify a model with --llm-model: {remote_config.url} {explanation}.")


def _list_models(remote_config: RemoteConfig) -> list[str]:
    """Return the names of the server's models, or an empty list if the server does not list them."""
    try:
        with _open_sdk_client(remote_config) as sdk_client:
            body = sdk_client.models.with_raw_response.list(timeout=CONNECT_TIMEOUT_SECONDS).content
        return [str(model["id"]) for model in msgspec.json.decode(body)["data"]]
    except UnreachableError as error:
        raise ServiceError(f"{remote_config.url} cannot be reached: {error.detail}") from None
    except AuthenticationError as error:
        # A key with restricted scopes may be allowed to request completions but not to list models.
        if "scope" not in str(error):
            raise
        logger.debug("The API key lacks the scope to list models")
    except (ServiceError, NoAnswerError, ValueError, LookupError, TypeError) as error:
        logger.debug("The server does not list its models (%s)", type(error).__name__)
    return []


def _normalize_url(url: str) -> str:
    """Validate `url` and return the server's base URL. Errors do not quote `url`, because it may hold a key."""
    advice = "Set --llm-url or BROADSHEET_LLM_URL to a server's URL, such as http://127.0.0.1:8080/v1"
    url = url.strip()
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UsageError(f"{advice}.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise UsageError(f"{advice}, with no password or query. The API key belongs in {DEFAULT_API_KEY_VARIABLE}.")
    return url.rstrip("/").removesuffix("/chat/completions")


def _get_api_key(remote_config: RemoteConfig) -> str:
    """Return the key for the configured server, or "". OPENAI_API_KEY is used only for the server that it is for."""
    variables = [remote_config.api_key_variable]
    openai_url = os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
    if remote_config.url == openai_url.strip().rstrip("/"):
        variables.append("OPENAI_API_KEY")
    for variable in variables:
        if api_key := os.environ.get(variable, "").strip():
            if not api_key.isascii() or not api_key.isprintable():
                raise UsageError(f"The API key in {variable} has characters other than printable ASCII.")
            return api_key
    return ""


@contextmanager
def _open_sdk_client(remote_config: RemoteConfig) -> Iterator[openai.OpenAI]:
    """Yield the SDK's client, and translate the SDK's exceptions into those of `faults`."""
    api_key = _get_api_key(remote_config)
    try:
        yield _create_sdk_client(remote_config.url, api_key, remote_config.timeout)
    except openai.APIStatusError as error:
        message = redact_api_key(error.response.text, api_key)
        retry_after = error.response.headers.get("retry-after", "")
        raise classify_http_error(
            remote_config.url, error.status_code, message, retry_after, remote_config.api_key_variable
        ) from None
    except openai.APIConnectionError as error:
        if isinstance(error, openai.APITimeoutError) and type(error.__cause__).__name__ != "ConnectTimeout":
            raise create_timeout_error(remote_config.timeout) from None
        message = redact_api_key(str(error.__cause__ or error), api_key)
        raise UnreachableError(sanitize_message(message)) from None


@lru_cache(maxsize=4)
def _create_sdk_client(url: str, api_key: str, timeout_seconds: float) -> openai.OpenAI:
    return openai.OpenAI(
        base_url=url,
        api_key=api_key or "none",
        timeout=openai.Timeout(timeout_seconds, connect=min(timeout_seconds, CONNECT_TIMEOUT_SECONDS)),
        # RemoteClient does the retries, so that each counts against the budget.
        max_retries=0,
        # A redirect would send the page's content to another server.
        http_client=openai.DefaultHttpxClient(follow_redirects=False),
    )
