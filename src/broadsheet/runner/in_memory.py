"""Process issues into memory, for runs that store nothing."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from broadsheet.execution.scheduler import Failure, Job, Task, run_jobs_in_order
from broadsheet.model import Issue, Page
from broadsheet.model.merge import make_region_ids_unique
from broadsheet.pipeline.page_processor import PageProcessor, ProcessedPage
from broadsheet.runner import tasks
from broadsheet.runner.context import RunContext, RunListener
from broadsheet.runner.options import ProcessingOptions, compute_page_timeout, open_processor
from broadsheet.store.records import PlannedIssue, PlannedPage
from broadsheet.utils.log_context import current_subject


def process_in_memory(
    issues: Sequence[PlannedIssue], options: ProcessingOptions, context: RunContext
) -> Iterator[Issue]:
    """Yield each issue, linked, in the order given."""
    with open_processor(options, context.listener) as processor:
        context.listener.on_start(sum(len(issue.pages) for issue in issues))
        create_job = make_issue_job_factory(issues, processor, context, context.listener)
        yield from run_jobs_in_order(map(create_job, issues), context.workers)


def make_issue_job_factory(
    issues: Sequence[PlannedIssue], processor: PageProcessor, context: RunContext, page_listener: RunListener
) -> Callable[[PlannedIssue], Job[Issue]]:
    """Return a function that makes the job of each of `issues`. Their pages are reported to `page_listener`."""
    thread_counts = context.workers.allocate_threads(sum(len(issue.pages) for issue in issues))
    timeout = compute_page_timeout(processor, context)

    def report_page(planned_page: PlannedPage, outcome: ProcessedPage | Failure) -> Page:
        if isinstance(outcome, Failure):
            outcome = ProcessedPage(Page.from_failure(planned_page.source, outcome.reason))
        page_listener.on_page_done(planned_page.source, outcome.page.problems, outcome.warnings)
        return outcome.page

    def create_task(page: PlannedPage) -> Task:
        call = partial(tasks.process_page, processor, page, next(thread_counts))
        return Task(page.source.name, call, timeout, partial(report_page, page))

    def create_job(issue: PlannedIssue) -> Job[Issue]:
        pages = yield list(map(create_task, issue.pages))
        # Linking takes less time than sending the pages to a worker and back.
        with current_subject.set(issue.name):
            return processor.finalize_issue(Issue(make_region_ids_unique(pages), metadata=issue.metadata)).issue

    return create_job
