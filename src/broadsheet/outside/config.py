"""The options that govern a run's calls to remote models."""

from dataclasses import dataclass, field

from broadsheet.errors import UsageError

DEFAULT_CONCURRENCY = 4
DEFAULT_CALL_TIMEOUT_SECONDS = 120.0
CALL_TIMEOUT_LIMIT_SECONDS = 10**6
DEFAULT_API_KEY_VARIABLE = "BROADSHEET_LLM_KEY"


@dataclass(frozen=True)
class RemoteConfig:
    """The server, the limits and the cache policy of a run. An engine plug-in's constructor receives this object.

    `timeout` is the number of seconds to wait for one response. `api_key_variable` names the environment variable
    that holds the API key. `usage_directory` is the directory of the run's `UsageStore`; `open_remote_session` sets it.

    The repr has only `model`, the one field whose change invalidates the stored results of a resumed run.
    """

    model: str = ""
    url: str = field(default="", repr=False)
    max_calls: int | None = field(default=None, repr=False)
    concurrency: int = field(default=DEFAULT_CONCURRENCY, repr=False)
    timeout: float = field(default=DEFAULT_CALL_TIMEOUT_SECONDS, repr=False)
    uses_cache: bool = field(default=True, repr=False)
    api_key_variable: str = field(default=DEFAULT_API_KEY_VARIABLE, repr=False)
    usage_directory: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if self.max_calls is not None and self.max_calls < 0:
            raise UsageError(f"--max-calls must be 0 or more, not {self.max_calls}.")
        if self.concurrency < 1:
            raise UsageError(f"--concurrency must be 1 or more, not {self.concurrency}.")
        if not 0 < self.timeout < CALL_TIMEOUT_LIMIT_SECONDS:
            raise UsageError(
                f"--call-timeout must be above 0 and below {CALL_TIMEOUT_LIMIT_SECONDS:,} seconds, not {self.timeout}."
            )
