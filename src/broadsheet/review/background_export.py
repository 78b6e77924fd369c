"""Export an issue again shortly after it is corrected."""

import logging
import threading
from contextlib import closing

from broadsheet.errors import BroadsheetError
from broadsheet.execution.pool import LocalWorkers
from broadsheet.execution.scheduler import run_jobs
from broadsheet.runner.context import RunContext
from broadsheet.runner.export import export_changed_issue
from broadsheet.runner.migration import prepare_store
from broadsheet.store.file_store import Store
from broadsheet.store.locks import Shard, lock_store

logger = logging.getLogger(__name__)

DEBOUNCE_SECONDS = 3


class BackgroundExporter:
    """Waits for a pause in the edits and exports in another process, so that the server stays responsive."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._pending_names: list[str] = []
        self._condition = threading.Condition()
        self._is_closing = False
        self._thread = threading.Thread(target=self._export_until_closed, daemon=True)
        self._thread.start()

    def schedule_export(self, issue_name: str) -> None:
        with self._condition:
            if issue_name not in self._pending_names:
                self._pending_names.append(issue_name)
            self._condition.notify()

    def close(self) -> None:
        """Export the pending issues, and stop the thread."""
        with self._condition:
            self._is_closing = True
            self._condition.notify()
        self._thread.join()

    def _export_until_closed(self) -> None:
        with closing(LocalWorkers(1)) as workers:
            while issue_names := self._wait_for_batch():
                try:
                    with lock_store(self._store.output_directory, Shard()) as store:
                        _export_issues(store, issue_names, RunContext(workers, page_timeout_seconds=None))
                except BroadsheetError as error:
                    logger.error("%s. The corrections are saved, and `broadsheet export` writes the files.", error)

    def _wait_for_batch(self) -> list[str]:
        """Return the pending issue names once the edits pause. The list is empty only after `close`."""
        with self._condition:
            self._condition.wait_for(lambda: self._pending_names or self._is_closing)
            while not self._is_closing and self._condition.wait(DEBOUNCE_SECONDS):
                pass
            issue_names = self._pending_names
            self._pending_names = []
            return issue_names


def _export_issues(store: Store, issue_names: list[str], context: RunContext) -> None:
    prepare_store(store, context)
    logger.debug("exporting the corrected issues %s", issue_names)
    jobs = (export_changed_issue(store, issue_name, context) for issue_name in issue_names)
    for index, result in run_jobs(jobs, context.workers):
        if reason := result.describe_error(store.output_directory):
            logger.error("issue %s: %s", issue_names[index], reason)
