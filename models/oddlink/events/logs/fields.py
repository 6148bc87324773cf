"""Values out of a record of any shape. A field that is absent, or not of the kind asked for, is empty."""

import functools
from typing import Any

Record = dict[str, Any]

_NOTHING: Record = {}
_LONGEST_TEXT = 1024
"""Past every limit on a name, so that cutting changes no result. It keeps what the caches of names hold small."""


def text(value: object) -> str:
    """Text, a whole number as text, or the first of a list."""
    if type(value) is str:
        return value[:_LONGEST_TEXT]
    if value is None:
        return ""
    if type(value) is int:
        return str(value)[:_LONGEST_TEXT]
    if type(value) is float and value.is_integer():
        return str(int(value))
    return text(value[0]) if type(value) is list and value and type(value[0]) is not list else ""


def part(record: Record, key: str) -> Record:
    """A nested object."""
    value = record.get(key)
    return value if type(value) is dict else _NOTHING


def first(record: Record, *keys: str) -> Any:
    """The first of these keys that has a value."""
    for key in keys:
        value = record.get(key)
        if value is not None and value != "":
            return value
    return None


def at(record: Record, path: str) -> Any:
    """The value at `a.b.c`, whether the keys are dotted, nested, or some of each."""
    if (value := record.get(path)) is not None:
        return value
    for head, rest in _cuts(path):
        if head in record and type(nested := record[head]) is dict and (value := at(nested, rest)) is not None:
            return value
    return None


@functools.cache
def _cuts(path: str) -> list[tuple[str, str]]:
    return [(path[:place], path[place + 1 :]) for place, character in enumerate(path) if character == "."]


def text_at(record: Record, *paths: str) -> str:
    """The first of these paths that holds text."""
    for path in paths:
        if (value := at(record, path)) is not None and (found := text(value)):
            return found
    return ""
