"""What every kind of run shares: its workers, its shard, its timeout, and the listener that it reports to."""

from dataclasses import dataclass, field

from broadsheet import defaults
from broadsheet.execution.pool import Workers
from broadsheet.model import Problem, Source
from broadsheet.outside.usage_store import Usage
from broadsheet.store.locks import Shard


class RunListener:
    """Receives a run's events in the main process. This base class ignores them."""

    def on_notice(self, message: str) -> None:
        """Planning found something that the user may not expect."""

    def on_start(self, page_count: int) -> None:
        """Planning is done."""

    def on_page_done(self, source: Source, problems: tuple[Problem, ...], warnings: tuple[str, ...] = ()) -> None:
        """The page failed if one of its `problems` is `unreadable`."""

    def on_page_skipped(self, source: Source, problems: tuple[Problem, ...]) -> None:
        """An earlier run's result is up to date."""

    def on_issue_failed(self, issue_name: str, reason: str, page_count: int = 0) -> None:
        """`page_count` pages, which have not been reported yet, fail with it."""

    def on_usage(self, usage: Usage) -> None:
        """A run that used remote models has ended, in whatever way."""


@dataclass(frozen=True)
class RunContext:
    """`page_timeout_seconds` is None or 0 for no limit. With `is_distributed`, the workers are on other machines."""

    workers: Workers
    listener: RunListener = field(default_factory=RunListener)
    page_timeout_seconds: float | None = defaults.PAGE_TIMEOUT_SECONDS
    shard: Shard = field(default_factory=Shard)
    is_distributed: bool = False

    def compute_timeout(self, page_count: int) -> float | None:
        """Return the timeout, in seconds, of a task that handles `page_count` pages."""
        return self.page_timeout_seconds and self.page_timeout_seconds * page_count
