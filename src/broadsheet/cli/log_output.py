"""Print log records on standard error, and give every command the --verbose option."""

import inspect
import logging
from collections.abc import Callable
from functools import wraps
from typing import Annotated, override

from typer import Option

from broadsheet.utils.log_context import PACKAGE_LOGGER_NAME, tag_record

Verbose = Annotated[bool, Option("--verbose", "-v", help="Log each step, and the traceback of each failure.")]


class ConsoleHandler(logging.Handler):
    """Prints through the console that draws the progress bar, so that neither overwrites the other."""

    @override
    def emit(self, record: logging.LogRecord) -> None:
        from broadsheet.cli.progress import console, escape_control_characters

        message = record.getMessage()
        if subject := vars(record)["subject"]:
            message = f"[{subject}] {message}"
        if record.levelno != logging.INFO:
            message = f"{record.levelname.lower()}: {message}"
        traceback = logging.Formatter().formatException(record.exc_info) if record.exc_info else record.exc_text
        lines = [message, *(traceback or "").splitlines()]
        console.print("\n".join(map(escape_control_characters, lines)))


def configure_logging(is_verbose: bool) -> None:
    handler = ConsoleHandler()
    handler.addFilter(tag_record)
    logger = logging.getLogger(PACKAGE_LOGGER_NAME)
    logger.handlers = [handler]
    logger.propagate = False  # some training libraries put a handler on the root logger
    logger.setLevel(logging.DEBUG if is_verbose else logging.INFO)


def add_verbose_option(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with one more option, which configures logging before it runs."""

    @wraps(command)
    def run_command(*, verbose: bool = False, **arguments: object) -> None:
        configure_logging(verbose)
        command(**arguments)

    signature = inspect.signature(command)
    option = inspect.Parameter("verbose", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Verbose)
    vars(run_command)["__signature__"] = signature.replace(parameters=[*signature.parameters.values(), option])
    run_command.__annotations__ = command.__annotations__ | {"verbose": Verbose}
    return run_command
