"""Measure the time and the remote usage of the stages of a trial."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from broadsheet.engines.remote_session import open_remote_session
from broadsheet.outside.config import RemoteConfig
from broadsheet.outside.usage_store import Usage


@dataclass
class StageCost:
    """The cost of one stage of a trial: preparing the pages, or ordering them."""

    usage: Usage = field(default_factory=Usage)
    elapsed_milliseconds: int = 0


@contextmanager
def open_metered_session(
    server: RemoteConfig, engine: str, order: str, lang: str, on_usage: Callable[[Usage], None]
) -> Iterator[tuple[RemoteConfig, StageCost]]:
    """Open a remote session, and yield its configuration with a `StageCost` that is filled in when the block ends."""
    cost = StageCost()

    def record_usage(usage: Usage) -> None:
        cost.usage = usage
        on_usage(usage)

    with open_remote_session(server, engine, order, lang, record_usage) as remote_config:
        start_time = time.perf_counter()
        yield remote_config, cost
        cost.elapsed_milliseconds = round(1000 * (time.perf_counter() - start_time))


def compute_cost_metrics(preparation: StageCost, ordering: StageCost, page_count: int) -> dict[str, float]:
    """Return the cost columns of `evaluate`. `ms_a_page` covers only ordering, and the others cover both stages."""
    usage = sum_usages([preparation.usage, ordering.usage])
    return {
        "ms_a_page": round(ordering.elapsed_milliseconds / page_count, 1),
        "calls": usage.calls,
        "cached": usage.cached,
        "tokens": usage.tokens_in + usage.tokens_out,
        "fallbacks": sum(usage.fallbacks.values()),
        "seconds": round((preparation.elapsed_milliseconds + ordering.elapsed_milliseconds) / 1000, 1),
    }


def sum_usages(usages: Sequence[Usage]) -> Usage:
    fallbacks: Counter[str] = Counter()
    details: dict[str, str] = {}
    for usage in usages:
        fallbacks.update(usage.fallbacks)
        details.update(usage.details)
    return Usage(
        calls=sum(usage.calls for usage in usages),
        cached=sum(usage.cached for usage in usages),
        tokens_in=sum(usage.tokens_in for usage in usages),
        tokens_out=sum(usage.tokens_out for usage in usages),
        fallbacks=dict(fallbacks),
        details=details,
    )
