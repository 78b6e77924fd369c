"""Encode dataclasses as JSON, and decode JSON into them.

The standard library does the parsing and printing, because msgspec's rejects the lone surrogates with which Python
represents a file name that is not UTF-8.
"""

import json
from typing import Any, NoReturn

import msgspec


def encode_json(value: object) -> bytes:
    """Return one line of UTF-8, in which lone surrogates are JSON escapes."""
    text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, check_circular=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace") + b"\n"


def parse_json(data: bytes) -> Any:
    """Return built-in values. Raises ValueError."""
    try:
        return json.loads(data, parse_constant=_reject_constant)
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def decode_json[T](data: bytes, value_type: type[T]) -> T:
    """Return a validated value of `value_type`. Raises ValueError."""
    return msgspec.convert(parse_json(data), value_type)


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")
