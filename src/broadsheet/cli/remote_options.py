"""Options for language models and remote engines."""

from typing import Annotated

from typer import Option

LlmUrl = Annotated[
    str, Option("--llm-url", help="An OpenAI-compatible server. Its key is read from BROADSHEET_LLM_KEY.")
]
LlmModel = Annotated[str, Option("--llm-model", help="The model on that server.  [default: its only one]")]
MaxCalls = Annotated[
    int | None, Option("--max-calls", min=0, help="The most requests that this run may send.  [default: no limit]")
]
Concurrency = Annotated[
    int, Option("--concurrency", min=1, help="The most requests at once, from all workers together.")
]
CallTimeout = Annotated[float, Option("--call-timeout", help="Seconds to wait for one response.")]
Cache = Annotated[bool, Option("--cache/--no-cache", help="Keep responses on disk, and never pay for one twice.")]
