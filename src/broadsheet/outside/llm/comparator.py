"""The protocol through which orderers compare excerpts, and its implementation by a language model."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol

from broadsheet.outside.faults import FallbackReason, NoAnswerError
from broadsheet.outside.llm import prompts

if TYPE_CHECKING:
    from broadsheet.outside.llm.chat_client import ChatClient

NO_SUCCESSOR = -1
ACCEPTED_PROBABILITY = 0.9999
"""The probability that is assigned to a continuation that the comparator has confirmed."""
REJECTED_PROBABILITY = 1e-6
"""The probability that is assigned to a continuation that the comparator has ruled out."""
MAX_RESPONSE_TOKENS = 2048
"""The answer needs only a few, but a model's reasoning tokens count too."""


class Excerpt(NamedTuple):
    """The first and the last paragraph of a sequence of regions. Both are empty if the regions have no text."""

    region_ids: tuple[str, ...]
    first_paragraph: str
    last_paragraph: str


class Comparator(Protocol):
    """Answers questions about reading order. An answer is None if the comparator has no usable one."""

    def should_swap(self, excerpt_a: Excerpt, excerpt_b: Excerpt, /) -> bool | None:
        """Return whether `excerpt_b` is read before `excerpt_a`."""

    def select_successor(self, excerpt: Excerpt, candidates: Sequence[Excerpt], /) -> int | None:
        """Return the index of the candidate that continues `excerpt`, or `NO_SUCCESSOR`."""

    def record_contradiction(self) -> None:
        """Count an answer that the caller discards because it contradicts other answers."""

    def map_concurrently[A, T](self, function: Callable[[A], T], items: Iterable[A], /) -> list[T]:
        """Apply `function`, which queries this comparator, to `items`, and return the results in order."""


class LlmComparator:
    """A `Comparator` that sends each question to a language model."""

    def __init__(self, chat_client: ChatClient) -> None:
        self._chat_client = chat_client
        self._remote_client = chat_client.remote_client

    def should_swap(self, excerpt_a: Excerpt, excerpt_b: Excerpt) -> bool | None:
        prompt = prompts.build_order_prompt(
            (excerpt_a.first_paragraph, excerpt_a.last_paragraph),
            (excerpt_b.first_paragraph, excerpt_b.last_paragraph),
        )
        answer = self._fetch_choice(prompt)
        if answer is None:
            return None
        return answer == prompts.SWAP_ANSWER

    def select_successor(self, excerpt: Excerpt, candidates: Sequence[Excerpt]) -> int | None:
        candidate_texts = [candidate.first_paragraph for candidate in candidates]
        answer = self._fetch_choice(prompts.build_successor_prompt(excerpt.last_paragraph, candidate_texts))
        if answer is None:
            return None
        if answer == prompts.NO_SUCCESSOR_ANSWER:
            return NO_SUCCESSOR
        return int(answer) - 1

    def record_contradiction(self) -> None:
        self._remote_client.record_fallback(NoAnswerError(FallbackReason.CONTRADICTORY))

    def map_concurrently[A, T](self, function: Callable[[A], T], items: Iterable[A]) -> list[T]:
        return self._remote_client.map_concurrently(function, items)

    def _fetch_choice(self, prompt: prompts.Prompt) -> str | None:
        """Return one of `prompt.choices`, or record a fallback and return None."""
        try:
            return self._chat_client.fetch_completion(
                prompt.messages,
                partial(prompts.parse_answer, prompt.choices),
                response_format=prompts.build_response_format(prompt.choices),
                max_tokens=MAX_RESPONSE_TOKENS,
            )
        except NoAnswerError as error:
            self._remote_client.record_fallback(error)
            return None
