"""The values of a body that is one JSON value, an array of them, or several in a row, some of which may be broken."""

import json
import math
import re
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from oddlink.errors import InputError

_BLANK = re.compile(r"\s*")
_LONGEST_INTEGER = 400
"""Digits: more than any name or float64 holds, and far less than Python refuses to read."""

# A bare NaN is read as infinite, so that it is refused as a number is, and not taken for a value left out.
_forgiving = json.JSONDecoder(
    parse_constant=lambda _: math.inf,
    parse_int=lambda digits: int(digits) if len(digits) <= _LONGEST_INTEGER else math.inf,
    strict=False,
)
_strict = msgspec.json.Decoder()


class Unreadable(NamedTuple):
    """Stands for a line that is not JSON."""

    why: str


def values_of(body: bytes) -> list[Any]:
    """What is not JSON to the letter, such as NaN or bad UTF-8, is left in its value for the caller to refuse."""
    with suppress(msgspec.DecodeError, UnicodeError):
        return _flat(_strict.decode_lines(body))
    text = body.decode("utf-8-sig", "surrogateescape")
    try:
        return _flat(_in_a_row(text))
    except json.JSONDecodeError as error:
        lines = [line for line in text.split("\n") if line.strip()]
        # The lines of a broken array, or of an indented object, are not edges of their own.
        if len(lines) < 2 or lines[0].lstrip().startswith("[") or not any(map(_looks_whole, lines)):
            raise InputError(f"the body is not JSON: {error}") from error
    return [_of_line(line) for line in lines]


def _looks_whole(line: str) -> bool:
    return line.startswith("{") and line.rstrip().endswith("}")


def _of_line(line: str) -> Any:
    try:
        return _forgiving.decode(line)
    except json.JSONDecodeError as error:
        return Unreadable(f"the line is not JSON: {error.msg} at character {error.pos + 1}")


def _in_a_row(text: str) -> list[Any]:
    values, at = [], 0
    while (at := _BLANK.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        value, at = _forgiving.raw_decode(text, at)
        values.append(value)
    return values


def _flat(values: list[Any]) -> list[Any]:
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values
