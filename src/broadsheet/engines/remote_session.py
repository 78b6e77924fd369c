"""Set up and tear down the state that a run's workers share for their calls to remote models."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from broadsheet.engines.registry import CHAT_ENGINES, LOCAL_ENGINE, create_reader
from broadsheet.outside.config import RemoteConfig
from broadsheet.reading_order.ordering.registry import REMOTE_ORDERS
from broadsheet.utils.paths import ensure_writable

if TYPE_CHECKING:
    from broadsheet.outside.usage_store import Usage


def is_chat_server_required(engine: str, order: str) -> bool:
    return engine in CHAT_ENGINES or order in REMOTE_ORDERS


@contextmanager
def open_remote_session(
    remote_config: RemoteConfig,
    engine: str,
    order: str,
    lang: str,
    on_usage: Callable[[Usage], None],
    shared_directory: Path | None = None,
) -> Iterator[RemoteConfig]:
    """Yield a resolved copy of `remote_config` that any worker can use.

    A wrong setting or a missing dependency raises on entry. `on_usage` receives the usage on exit, even after an
    error. Workers on other hosts need a `shared_directory` for the usage store. If `engine` and `order` are both
    local, the default configuration is yielded and `on_usage` is not called.
    """
    if engine == LOCAL_ENGINE and order not in REMOTE_ORDERS:
        yield RemoteConfig()
        return
    from broadsheet.outside.usage_store import UsageStore

    if is_chat_server_required(engine, order):
        from broadsheet.outside.llm.chat_client import resolve_server

        remote_config = resolve_server(remote_config)
    else:
        remote_config = replace(remote_config, model="")
    if engine != LOCAL_ENGINE:
        create_reader(engine, lang, remote_config)  # This checks the engine's dependencies and credentials.
    if shared_directory:
        ensure_writable(shared_directory)
    with TemporaryDirectory(prefix=".broadsheet-calls-", dir=shared_directory, ignore_cleanup_errors=True) as directory:
        usage_store = UsageStore(directory)
        usage_store.initialize_state()
        try:
            yield replace(remote_config, usage_directory=str(Path(directory).absolute()))
        finally:
            on_usage(usage_store.load_usage())
