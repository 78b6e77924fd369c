"""Report the progress of training to a display that the caller supplies."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from broadsheet.errors import InputError
from broadsheet.execution.pool import parallel_map
from broadsheet.train.labels import LabeledPage

logger = logging.getLogger(__name__)

LOSS_REPORTS_PER_RUN = 20


class OpenProgress(Protocol):
    def __call__(self, unit: str, total: int, completed: int = 0) -> AbstractContextManager[Callable[[], None]]:
        """Display a count of `unit`, such as "steps", and yield a function that advances it by one."""


def track_progress[T](items: Iterable[T], total: int, unit: str, open_progress: OpenProgress) -> Iterator[T]:
    with open_progress(unit, total) as advance:
        for item in items:
            yield item
            advance()


def prepare_examples[T](
    make_example: Callable[[LabeledPage], T | None],
    pages: Sequence[LabeledPage],
    jobs: int | None,
    open_progress: OpenProgress,
) -> list[T]:
    """Run `make_example` on `pages` in parallel. It returns None for a page with no letters, which is left out."""
    results = list(track_progress(parallel_map(make_example, pages, jobs), len(pages), "pages prepared", open_progress))
    examples = []
    for labeled_page, example in zip(pages, results, strict=True):
        if example:
            examples.append(example)
        else:
            logger.info("Left out %s: it has no letters.", labeled_page.page.source.label)
    if not examples:
        raise InputError(Path(pages[0].page.source.path).parent, "no page is left to train on")
    return examples


@contextmanager
def report_losses(
    completed_steps: int, total_steps: int, open_progress: OpenProgress
) -> Iterator[Callable[[dict[str, float]], None]]:
    """Yield a function to call with the named losses of each step. Their means are logged at intervals."""
    start_time = time.perf_counter()
    report_interval = max(1, total_steps // LOSS_REPORTS_PER_RUN)
    recent_losses: list[dict[str, float]] = []

    def record_step(losses: dict[str, float]) -> None:
        nonlocal completed_steps
        completed_steps += 1
        advance()
        recent_losses.append(losses)
        if completed_steps % report_interval == 0:
            means = {name: sum(step[name] for step in recent_losses) / len(recent_losses) for name in losses}
            summary = ", ".join(f"{name} {mean:.3f}" for name, mean in means.items())
            elapsed_seconds = time.perf_counter() - start_time
            logger.info("Step %d of %d, %.0f s. Losses: %s", completed_steps, total_steps, elapsed_seconds, summary)
            recent_losses.clear()

    if completed_steps:
        logger.info("Resuming after step %d.", completed_steps)
    with open_progress("steps", total_steps, completed_steps) as advance:
        yield record_step
