"""A run's usage counters and concurrency semaphore, kept in locked files so that all processes and hosts share them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from broadsheet.errors import OutputError
from broadsheet.outside.faults import INVALID_RESPONSE_REASONS, OUTAGE_REASONS, TRANSIENT_REASONS

LOCK_POLL_INTERVAL_SECONDS = 0.01
MIN_INVALID_FRACTION_FOR_FAILURE = 0.5
"""Every model gives a few invalid responses, but this fraction indicates the wrong model."""


@dataclass
class Usage:
    """The cost of a run's remote calls. The fields are public, because `on_usage` receives this object.

    `calls` counts the requests sent, retries included, and `cached` the responses read from the cache. `fallbacks`
    counts the decisions left to the local result, by reason; `details` has the service's first message for each reason.
    """

    calls: int = 0
    cached: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    fallbacks: dict[str, int] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)

    @property
    def has_failed(self) -> bool:
        """Whether there was an outage, or too many invalid responses. An exhausted budget is not a failure."""
        if OUTAGE_REASONS & self.fallbacks.keys():
            return True
        invalid_count = sum(self.fallbacks.get(reason, 0) for reason in INVALID_RESPONSE_REASONS)
        return invalid_count >= MIN_INVALID_FRACTION_FOR_FAILURE * max(1, self.calls + self.cached)

    def format_summary(self) -> list[str]:
        """Return lines of text that give the cost, and then any fallbacks."""
        cost = f"{self.calls:,}"
        if self.tokens_in + self.tokens_out:
            cost += f", {self.tokens_in:,} tokens in and {self.tokens_out:,} out"
        lines = [f"Outside calls: {cost}. Answers from the cache: {self.cached:,}."]
        if self.fallbacks:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(self.fallbacks.items()))
            lines.append(f"Decisions left to the local result: {sum(self.fallbacks.values()):,} ({reasons}).")
            lines += [f"  {reason}: {detail}" for reason, detail in sorted(self.details.items())]
        if TRANSIENT_REASONS & self.fallbacks.keys():
            lines.append("The same command asks again for the answers that are missing.")
        return lines


@dataclass
class ServiceHealth:
    """The circuit breaker's state for one service. `last_failure_time` is in seconds since the epoch."""

    has_responded: bool = False
    consecutive_failures: int = 0
    last_failure_time: float = 0.0


@dataclass
class SessionState:
    """The state that a run's workers share. Once `fatal_error_message` is set, no worker may send a request."""

    usage: Usage = field(default_factory=Usage)
    health_by_service: dict[str, ServiceHealth] = field(default_factory=dict)
    fatal_error_message: str | None = None


class UsageStore:
    """A `SessionState` in a directory, with the lock files that guard it."""

    def __init__(self, directory: str) -> None:
        self._directory = Path(directory)
        self._state_path = self._directory / "state.json"

    def initialize_state(self) -> None:
        self._state_path.write_bytes(msgspec.json.encode(SessionState()))

    def load_usage(self) -> Usage:
        with self.lock_state() as state:
            return state.usage

    @contextmanager
    def lock_state(self) -> Iterator[SessionState]:
        """Yield the state under an exclusive lock, and save any changes to it unless the block raises."""
        if not self._state_path.is_file():
            raise OutputError(
                f"{self._directory}: a worker cannot access this directory. All hosts must share the -o directory."
            )
        with FileLock(self._directory / "state.lock").acquire(poll_interval=LOCK_POLL_INTERVAL_SECONDS):
            original_json = self._state_path.read_bytes()
            state = msgspec.json.decode(original_json, type=SessionState)
            yield state
            updated_json = msgspec.json.encode(state)
            if updated_json != original_json:
                # The replacement is atomic, because a worker may be killed at any moment.
                temp_path = self._directory / "state.new"
                temp_path.write_bytes(updated_json)
                temp_path.replace(self._state_path)

    @contextmanager
    def acquire_slot(self, concurrency: int) -> Iterator[None]:
        """Hold one of `concurrency` file locks. The operating system releases the lock of a process that dies."""
        while self._directory.is_dir():
            for slot_index in range(concurrency):
                try:
                    lock = FileLock(self._directory / f"slot-{slot_index}.lock").acquire(blocking=False)
                except Timeout:
                    continue
                with lock:
                    yield
                return
            time.sleep(LOCK_POLL_INTERVAL_SECONDS)
        raise OutputError(f"{self._directory}: the usage directory no longer exists, so the run has ended.")
