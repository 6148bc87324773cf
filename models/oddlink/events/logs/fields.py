"""Values out of a record of any shape. A field that is absent, or not of the kind asked for, is empty."""

from typing import Any

Record = dict[str, Any]

_NOTHING: Record = {}
_LONGEST_TEXT = 1024
"""Past every limit on a name, so that cutting changes no result. It keeps what the caches of names hold small."""


def text(value: object) -> str:
    """Text, a whole number as text, or the first of a list."""
    if type(value) is str:
        return value[:_LONGEST_TEXT]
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
    value = record.get(path)
    dot = path.find(".")
    while value is None and dot > 0:
        nested = record.get(path[:dot])
        if type(nested) is dict:
            value = at(nested, path[dot + 1 :])
        dot = path.find(".", dot + 1)
    return value


def text_at(record: Record, *paths: str) -> str:
    """The first of these paths that holds text."""
    for path in paths:
        if found := text(at(record, path)):
            return found
    return ""
