"""Look up the pages of the plan that earlier runs left in the output directory."""

from collections.abc import Sequence

from broadsheet.store.file_store import Store
from broadsheet.store.page_summary import PageSummary
from broadsheet.store.records import PlannedPage


class PreviousPlan:
    """It is empty without a `store`. `pages_by_path` includes the departed pages, and is in the plan's order."""

    def __init__(self, store: Store | None) -> None:
        self._store = store
        self.issues = {issue.name: issue for issue in store.load_plan()} if store else {}
        self.pages_by_path: dict[str, list[PlannedPage]] = {}
        for issue in self.issues.values():
            for page in issue.all_pages:
                self.pages_by_path.setdefault(page.source.path, []).append(page)

    def get_pages(self, path: str | None) -> Sequence[PlannedPage]:
        return self.pages_by_path.get(path or "", ())

    def load_summary(self, page: PlannedPage) -> PageSummary | None:
        """Return the summary of the stored page, if that was made from the planned content."""
        summary = self._store.load_summary(page.key) if self._store else None
        return summary if summary and summary.fingerprint.file == page.fingerprint.file else None

    def has_result(self, page: PlannedPage) -> bool:
        return self._store is not None and self._store.get_page_path(page.key).exists()
