"""Keep two runs from writing the same results. The system releases a lock when its process ends, however it ends."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from broadsheet.errors import OutputError, UsageError
from broadsheet.store.file_store import Store
from broadsheet.utils.paths import ensure_writable

logger = logging.getLogger(__name__)

LOCK_POLL_SECONDS = 0.25
NO_TIMEOUT = -1
START_MARKER_NAME = "started"
"""A file beside a run's lock, whose modification time is when the run began to process pages."""


@dataclass(frozen=True)
class Shard:
    """Every `count`th issue, starting from issue `number`, which counts from 1."""

    number: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str | None) -> Shard:
        if text is None:
            return cls()
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise UsageError(f"--shard takes I/N, with I from 1 to N, such as 3/20, and not {text!r}.")
        return cls(int(match[1]), int(match[2]))

    def select_issues[T](self, issues: list[T]) -> list[T]:
        return issues[self.number - 1 :: self.count]

    def get_directory(self, store: Store) -> Path:
        """Return the directory of this shard's lock and temporary files."""
        return store.lock_directory / f"{self.number}-of-{self.count}"


@contextmanager
def lock_store(output_directory: Path, shard: Shard) -> Iterator[Store]:
    """Wait until no run that might share an issue with `shard` is writing there, and yield the store."""
    store = Store(output_directory.absolute())
    temp_directory = shard.get_directory(store)
    ensure_writable(output_directory)
    ensure_writable(temp_directory)
    with ExitStack() as exit_stack:
        if not _try_lock_shard(store, shard, exit_stack):
            logger.info("Another run is writing to %s. Waiting for it to end.", output_directory)
            while not _try_lock_shard(store, shard, exit_stack):
                time.sleep(LOCK_POLL_SECONDS)
        try:
            yield replace(store, temp_directory=temp_directory)
        finally:
            _delete_temp_files(temp_directory)


@contextmanager
def lock_plan(store: Store) -> Iterator[None]:
    """Hold this to change the plan, or to inspect the other runs' locks."""
    with ExitStack() as exit_stack:
        _try_acquire(store.lock_directory / "gate.lock", exit_stack, NO_TIMEOUT)
        yield


@contextmanager
def lock_corrections(store: Store) -> Iterator[None]:
    """Hold this to change a corrections file."""
    with ExitStack() as exit_stack:
        _try_acquire(store.lock_directory / "review.lock", exit_stack, NO_TIMEOUT)
        yield


def list_shards(store: Store) -> list[Shard]:
    """Return every shard that has ever run on the store."""
    matches = (re.fullmatch(r"(\d+)-of-(\d+)", path.name) for path in store.lock_directory.glob("*-of-*"))
    return [Shard(int(match[1]), int(match[2])) for match in matches if match]


def is_running(store: Store, shard: Shard) -> bool:
    with ExitStack() as exit_stack:
        return not _try_acquire(shard.get_directory(store) / "lock", exit_stack)


def _try_lock_shard(store: Store, shard: Shard, exit_stack: ExitStack) -> bool:
    """Only shards with the same count are sure to have no issue in common."""
    with lock_plan(store):
        overlapping_shards = [other for other in list_shards(store) if other.count != shard.count]
        if any(is_running(store, other) for other in overlapping_shards):
            return False
        if not _try_acquire(shard.get_directory(store) / "lock", exit_stack):
            return False
        for idle_shard in (shard, *overlapping_shards):
            _delete_temp_files(idle_shard.get_directory(store))
        return True


def _try_acquire(lock_path: Path, exit_stack: ExitStack, timeout_seconds: float = 0) -> bool:
    try:
        exit_stack.enter_context(FileLock(lock_path, timeout=timeout_seconds))
    except Timeout:
        return False
    except (OSError, NotImplementedError) as error:
        raise OutputError(f"{lock_path}: cannot be locked: {getattr(error, 'strerror', None) or error}") from error
    return True


def _delete_temp_files(temp_directory: Path) -> None:
    for path in temp_directory.glob("*.tmp"):
        with suppress(OSError):
            path.unlink()
