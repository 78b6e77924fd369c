"""Send requests to a remote service with a disk cache, a budget, a concurrency limit, retries and a circuit breaker.

Log records identify a request by a prefix of its cache key. They never include a URL, a header, a payload or the text
of an exception, any of which may hold an API key.
"""

import hashlib
import logging
import time
from collections.abc import Callable, Iterable
from contextvars import copy_context
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path

import msgspec

from broadsheet.errors import OutputError
from broadsheet.outside.config import RemoteConfig
from broadsheet.outside.faults import (
    TRANSIENT_REASONS,
    BusyError,
    FallbackReason,
    NoAnswerError,
    ServiceError,
    UnreachableError,
)
from broadsheet.outside.usage_store import ServiceHealth, UsageStore
from broadsheet.utils.paths import get_cache_directory, write_atomically

logger = logging.getLogger(__name__)

RETRY_DELAYS_SECONDS = (1.0, 4.0)
MAX_RETRY_DELAY_SECONDS = 60
CIRCUIT_BREAKER_FAILURE_COUNT = 5
"""Consecutive failures that suspend a service. Otherwise every request would wait for its timeout."""
CIRCUIT_BREAKER_COOLDOWN_SECONDS = 120
REQUEST_ID_LENGTH = 8


@dataclass(frozen=True)
class Response:
    """A service's response. `failure_reason` is set if the service reports that `text` is not a complete answer."""

    text: str
    tokens_in: int = 0
    tokens_out: int = 0
    failure_reason: FallbackReason | None = None


class RemoteClient:
    """The access to one service. `service_name`, an engine's name or a server's URL, is a part of every cache key.

    `has_pending_retries` becomes true when a decision falls back for a reason that may not recur in a later run.
    """

    def __init__(self, service_name: str, remote_config: RemoteConfig) -> None:
        self._service_name = service_name
        self._remote_config = remote_config
        self._usage_store = UsageStore(remote_config.usage_directory)
        self.has_pending_retries = False

    def fetch_answer[T](self, request: object, send: Callable[[], Response], parse: Callable[[str], T]) -> T:
        """Return the parsed response to `request`, from the cache or else from `send`.

        The JSON encoding of `request` determines the cache key, so any change to it invalidates responses that users
        have paid for. A response is cached only if `parse` accepts it. Raises `NoAnswerError` or `ServiceError`.
        """
        cache_key = hashlib.sha256(msgspec.json.encode([self._service_name, request])).hexdigest()
        cache_path = get_cache_directory() / "answers" / cache_key[:2] / cache_key[2:]
        request_id = cache_key[:REQUEST_ID_LENGTH]
        if self._remote_config.uses_cache:
            try:
                answer = self._load_cached_answer(cache_path, parse)
            except (OSError, ValueError, NoAnswerError) as error:
                logger.debug("Request %s: cache miss (%s)", request_id, type(error).__name__)
            else:
                logger.debug("Request %s: cache hit", request_id)
                return answer

        response = self._send_request(send, request_id)
        if response.failure_reason:
            raise NoAnswerError(response.failure_reason)
        answer = parse(response.text)
        if self._remote_config.uses_cache:
            try:
                write_atomically(cache_path, msgspec.json.encode(response.text))
            except OutputError:
                # The response is paid for, so an unwritable cache must not discard it.
                logger.debug("Request %s: cannot write the cache file %s", request_id, cache_path)
        return answer

    def record_fallback(self, error: NoAnswerError) -> None:
        """Count a decision that is left to the local result."""
        logger.debug("Falling back to the local result: %s", error.reason)
        if error.reason in TRANSIENT_REASONS:
            self.has_pending_retries = True
        with self._usage_store.lock_state() as state:
            state.usage.fallbacks[error.reason] = state.usage.fallbacks.get(error.reason, 0) + 1
            if error.detail:
                state.usage.details.setdefault(error.reason, error.detail)

    def map_concurrently[A, T](self, function: Callable[[A], T], items: Iterable[A]) -> list[T]:
        """Apply `function`, which waits on remote calls, to `items` in threads, and return the results in order."""
        context = copy_context()

        def run_in_context(item: A) -> T:
            # Threads do not inherit the context variable that tags log records with the page.
            return context.copy().run(function, item)

        # Unlike ThreadPoolExecutor, ThreadPool does not delay Ctrl-C until its threads finish.
        with ThreadPool(self._remote_config.concurrency) as pool:
            try:
                return list(pool.imap(run_in_context, items))
            except Exception:
                # Requests in flight must be counted, and must not outlive the usage store.
                pool.terminate()
                pool.join()
                raise

    def _load_cached_answer[T](self, cache_path: Path, parse: Callable[[str], T]) -> T:
        answer = parse(msgspec.json.decode(cache_path.read_bytes(), type=str))
        with self._usage_store.lock_state() as state:
            state.usage.cached += 1
        return answer

    def _send_request(self, send: Callable[[], Response], request_id: str) -> Response:
        with self._usage_store.acquire_slot(self._remote_config.concurrency):
            try:
                response = self._send_with_retries(send, request_id)
            except ServiceError as error:
                logger.debug("Request %s: %s aborts the run", request_id, type(error).__name__)
                with self._usage_store.lock_state() as state:
                    state.fatal_error_message = state.fatal_error_message or str(error)
                raise
        logger.debug(
            "Request %s: response, %d tokens in and %d out", request_id, response.tokens_in, response.tokens_out
        )
        with self._usage_store.lock_state() as state:
            state.health_by_service[self._service_name] = ServiceHealth(has_responded=True)
            state.usage.tokens_in += response.tokens_in
            state.usage.tokens_out += response.tokens_out
        return response

    def _send_with_retries(self, send: Callable[[], Response], request_id: str) -> Response:
        """Retry after a `BusyError` only. A request that timed out is not retried, because it may be billed."""
        retry_count = 0
        while True:
            health = self._reserve_call()
            logger.debug("Request %s: sending attempt %d", request_id, retry_count + 1)
            try:
                return send()
            except NoAnswerError as error:
                logger.debug("Request %s: failed (%s)", request_id, error.reason)
                # One failed connection does not prove that the URL is wrong, so it is retried once, without delay.
                is_url_suspect = isinstance(error, UnreachableError) and not health.has_responded
                if is_url_suspect and retry_count > 0:
                    raise ServiceError(f"{self._service_name} cannot be reached: {error.detail}") from None
                if not isinstance(error, BusyError) or retry_count == len(RETRY_DELAYS_SECONDS):
                    self._record_failure(error)
                    raise
                backoff_seconds = min(MAX_RETRY_DELAY_SECONDS, max(error.wait, RETRY_DELAYS_SECONDS[retry_count]))
                delay_seconds = 0 if is_url_suspect else backoff_seconds
            logger.debug("Request %s: retrying in %g s", request_id, delay_seconds)
            time.sleep(delay_seconds)
            retry_count += 1

    def _reserve_call(self) -> ServiceHealth:
        """Take one call from the budget and return the service's health, or raise if no request may be sent."""
        max_calls = self._remote_config.max_calls
        with self._usage_store.lock_state() as state:
            if state.fatal_error_message:
                raise ServiceError(state.fatal_error_message)
            if max_calls is not None and state.usage.calls >= max_calls:
                raise NoAnswerError(FallbackReason.BUDGET_EXHAUSTED)
            health = state.health_by_service.get(self._service_name, ServiceHealth())
            if _is_circuit_open(health):
                detail = f"no request sent after {CIRCUIT_BREAKER_FAILURE_COUNT} consecutive failures"
                raise NoAnswerError(FallbackReason.UNAVAILABLE, detail)
            state.usage.calls += 1
        return health

    def _record_failure(self, error: NoAnswerError) -> None:
        if error.reason in TRANSIENT_REASONS:
            with self._usage_store.lock_state() as state:
                health = state.health_by_service.setdefault(self._service_name, ServiceHealth())
                health.consecutive_failures += 1
                health.last_failure_time = time.time()


def _is_circuit_open(health: ServiceHealth) -> bool:
    return (
        health.consecutive_failures >= CIRCUIT_BREAKER_FAILURE_COUNT
        and time.time() < health.last_failure_time + CIRCUIT_BREAKER_COOLDOWN_SECONDS
    )
