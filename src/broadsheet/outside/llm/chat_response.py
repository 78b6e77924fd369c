"""Decode the body of a chat completion, in the variants that OpenAI-compatible servers send."""

import msgspec

from broadsheet.outside.client import Response
from broadsheet.outside.faults import FallbackReason

FAILURE_BY_FINISH_REASON = {
    "length": FallbackReason.TRUNCATED,
    "model_length": FallbackReason.TRUNCATED,
    "content_filter": FallbackReason.REFUSED,
}


class _ContentChunk(msgspec.Struct):
    type: str = ""
    text: str = ""


class _AssistantMessage(msgspec.Struct):
    content: str | list[_ContentChunk] | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _AssistantMessage = msgspec.field(default_factory=_AssistantMessage)
    finish_reason: str | None = None


class _TokenCounts(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: _TokenCounts | None = None


def decode_completion(body: bytes) -> Response:
    """Return the text of the first choice with the token counts. An invalid `body` sets `failure_reason`."""
    try:
        completion = msgspec.json.decode(body, type=_Completion)
    except ValueError:
        return Response("", failure_reason=FallbackReason.MALFORMED)
    choice = completion.choices[0] if completion.choices else _Choice()
    token_counts = completion.usage or _TokenCounts()
    tokens_in = token_counts.prompt_tokens or 0
    # Gemini includes its reasoning tokens only in the total.
    tokens_out = max(token_counts.completion_tokens or 0, (token_counts.total_tokens or 0) - tokens_in)
    return Response(_extract_text(choice.message), tokens_in, tokens_out, _get_failure_reason(choice))


def _extract_text(message: _AssistantMessage) -> str:
    # Mistral's reasoning models send their content as a list of chunks.
    if isinstance(message.content, list):
        return "".join(chunk.text for chunk in message.content if chunk.type == "text")
    return message.content or ""


def _get_failure_reason(choice: _Choice) -> FallbackReason | None:
    if choice.message.refusal:
        return FallbackReason.REFUSED
    finish_reason, _, _ = (choice.finish_reason or "").partition(":")
    return FAILURE_BY_FINISH_REASON.get(finish_reason)
