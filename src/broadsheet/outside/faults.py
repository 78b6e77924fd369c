"""The errors of remote calls, and the mapping of HTTP errors to them.

A `NoAnswerError` makes one decision fall back to the local result, its subclass `BusyError` is retried first, and a
`ServiceError` aborts the run. Engine plug-ins import `BusyError` and `ServiceError` from this module.
"""

import re
from enum import StrEnum

from broadsheet.errors import UsageError

API_KEY_ERROR_PATTERN = re.compile(r"api.?key", re.IGNORECASE)
MODEL_ERROR_PATTERN = re.compile(r"invalid.model|model\b.{0,120}\b(not found|not exist)", re.IGNORECASE)
MAX_DETAIL_CHARACTERS = 300


class FallbackReason(StrEnum):
    """Why a decision falls back to the local result. The values are public, as the keys of `Usage.fallbacks`."""

    BUDGET_EXHAUSTED = "budget spent"
    TIMEOUT = "timed out"
    UNAVAILABLE = "service unavailable"
    REJECTED = "request rejected"
    REFUSED = "refused"
    MALFORMED = "malformed"
    CONTRADICTORY = "contradictory"
    TRUNCATED = "truncated"
    LOOPING = "looping"
    EMPTY = "empty"
    TEXT_MISMATCH = "unlike the print"


OUTAGE_REASONS = frozenset({FallbackReason.TIMEOUT, FallbackReason.UNAVAILABLE})
TRANSIENT_REASONS = OUTAGE_REASONS | {FallbackReason.BUDGET_EXHAUSTED}
"""A later run may get a response, so it repeats the request."""
INVALID_RESPONSE_REASONS = frozenset(
    {
        FallbackReason.REJECTED,
        FallbackReason.REFUSED,
        FallbackReason.MALFORMED,
        FallbackReason.TRUNCATED,
        FallbackReason.LOOPING,
    }
)
"""The response holds no answer at all, as opposed to an answer that was evaluated and discarded."""


class NoAnswerError(Exception):
    """One decision gets no usable answer, and falls back to the local result.

    `detail` may quote the service, so it is shown in the usage summary but never logged.
    """

    def __init__(self, reason: FallbackReason, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail


class BusyError(NoAnswerError):
    """A transient failure, which is retried. `wait` is the delay in seconds that the service requests, if any."""

    def __init__(self, detail: str = "", wait: float = 0) -> None:
        super().__init__(FallbackReason.UNAVAILABLE, detail)
        self.wait = wait


class UnreachableError(BusyError):
    """The connection failed. This indicates a wrong URL, unless the service has already responded in this run."""


class ServiceError(UsageError):
    """The API key, the URL or the model is wrong. This error aborts the run."""


class AuthenticationError(ServiceError):
    """The service is reachable but rejects the credentials."""


def classify_http_error(
    service_name: str, status: int, message: str, retry_after: str = "", api_key_variable: str = ""
) -> NoAnswerError | ServiceError:
    """Return the exception for an HTTP error. `message` must already be redacted.

    `retry_after` is the value of the Retry-After header. Google and Mistral report a wrong key or model as status 400.
    """
    detail = f"HTTP {status}: {sanitize_message(message)}"
    if status in (401, 402, 403, 407) or (status == 400 and API_KEY_ERROR_PATTERN.search(detail)):
        key_description = f"the key in {api_key_variable}" if api_key_variable else "the key"
        return AuthenticationError(f"{service_name} does not accept {key_description} ({detail})")
    if status in (404, 405, 501) or status < 400 or (status == 400 and MODEL_ERROR_PATTERN.search(detail)):
        return ServiceError(f"{service_name}: the URL or the model is wrong ({detail})")
    if status in (408, 504):
        return NoAnswerError(FallbackReason.TIMEOUT, detail)
    if status in (409, 429) or status >= 500:
        return BusyError(detail, float(retry_after) if retry_after.isdecimal() else 0)
    return NoAnswerError(FallbackReason.REJECTED, detail)


def create_timeout_error(timeout_seconds: float) -> NoAnswerError:
    return NoAnswerError(FallbackReason.TIMEOUT, f"no response in {timeout_seconds:g} s (see --call-timeout)")


def sanitize_message(message: str) -> str:
    """Return a service's `message` truncated, on one line, and without control characters."""
    truncated = message[:MAX_DETAIL_CHARACTERS]
    printable = "".join(character if character.isprintable() else " " for character in truncated)
    return " ".join(printable.split())


def redact_api_key(message: str, api_key: str) -> str:
    """Replace `api_key` in `message` with a placeholder, because servers quote the key that they reject."""
    return message.replace(api_key, "[key]") if api_key else message
