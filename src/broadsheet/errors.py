"""Define the errors that users can act on, each with its exit code on the command line."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    UNREADABLE_INPUT = 3
    MISSING_DEPENDENCY = 4
    PARTLY_FAILED = 5


class BroadsheetError(Exception):
    """The base class of every error that Broadsheet raises deliberately."""

    exit_code = ExitCode.FAILED


class UsageError(BroadsheetError):
    """An option or argument is invalid."""

    exit_code = ExitCode.USAGE


class InputError(BroadsheetError):
    """The file at `path` cannot be read, for the reason in `cause`."""

    exit_code = ExitCode.UNREADABLE_INPUT

    def __init__(self, path: object, cause: str) -> None:
        super().__init__(str(path), cause)
        self.path = str(path)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class MissingDependencyError(BroadsheetError):
    """A dependency of the run, such as a language file or an extra, is unavailable."""

    exit_code = ExitCode.MISSING_DEPENDENCY


class OutputError(BroadsheetError):
    """A result cannot be written."""


def check_choice(option_name: str, value: str, choices: Collection[str]) -> None:
    """Raise UsageError unless `value` is one of `choices`."""
    if value not in choices:
        raise UsageError(f"Unknown {option_name} {value!r}: choose from {', '.join(choices)}.")


@contextmanager
def wrap_input_errors(path: object, message_prefix: str = "") -> Iterator[None]:
    """Convert OSError and ValueError to an InputError for `path`. `message_prefix` precedes a ValueError's text."""
    try:
        yield
    except OSError as error:
        raise InputError(path, str(error.strerror)) from error
    except ValueError as error:
        raise InputError(path, f"{message_prefix}: {error}" if message_prefix else str(error)) from error
