"""Link an issue's articles across its pages, asking a language model if the order calls for one."""

from pathlib import Path
from typing import NamedTuple

from broadsheet.model import Issue
from broadsheet.outside.config import RemoteConfig
from broadsheet.reading_order.continuity.model_file import ORDER_MODEL_SUFFIX, load_order_model
from broadsheet.reading_order.linking.linker import link_issue
from broadsheet.reading_order.ordering.registry import LLM_ORDERS


class FinalizedIssue(NamedTuple):
    """`has_pending_retries` is set if a request failed that a later run may get answered."""

    issue: Issue
    has_pending_retries: bool = False


def finalize_issue(
    issue: Issue, order: str, remote_config: RemoteConfig, jump_notes: Path | None = None
) -> FinalizedIssue:
    """Return the issue with its links, and its pages in their final order."""
    if order not in LLM_ORDERS:
        order_model = load_order_model(Path(order)) if order.endswith(ORDER_MODEL_SUFFIX) else None
        return FinalizedIssue(link_issue(issue, jump_notes, order_model))
    # These import the OpenAI SDK, which is an optional dependency.
    from broadsheet.outside.llm.chat_client import ChatClient
    from broadsheet.outside.llm.comparator import LlmComparator
    from broadsheet.outside.llm.orderers import order_issue_with_comparator

    chat_client = ChatClient(remote_config)
    ordered_issue = order_issue_with_comparator(issue, order, LlmComparator(chat_client), jump_notes)
    return FinalizedIssue(ordered_issue, chat_client.remote_client.has_pending_retries)
