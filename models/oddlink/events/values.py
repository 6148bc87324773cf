"""What one value of JSON means as a name, a category or a number. Each raises `InputError` with the cause."""

import math

from oddlink.errors import InputError
from oddlink.events.batch import MAX_NAME_BYTES, MAX_VALUE_BYTES

NOT_FINITE = "must be a finite number, not NaN or infinite"
NO_VALUE = frozenset(["", "-", "?", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n"])
"""In a column of numbers, whatever their case. In a column of text they are text like any other."""
BOOLEANS = {spell(word): word for word in ("true", "false") for spell in (str.upper, str.title)}
"""Categories that spreadsheets and pandas spell otherwise than JSON does."""
SUCCESS_WORDS = ("success", "succeeded", "successful", "ok", "accepted", "accept", "allow", "allowed", "granted")
FAILURE_WORDS = ("failure", "failed", "fail", "denied", "deny", "rejected", "reject", "error", "blocked")


def name_of(value: object) -> str:
    """A node's name or an id; empty for none. `7`, `7.0` and `"7"` are one name."""
    if isinstance(value, bool) or not (value is None or isinstance(value, str | int | float)):
        raise InputError("must be a string or an integer")
    if isinstance(value, float) and not value.is_integer():
        raise InputError("must be a string or an integer")
    return _text_of(value, MAX_NAME_BYTES)


def category_of(value: object) -> str:
    """A categorical value, spelled as a file would hold it; empty for none."""
    text = _text_of(value, MAX_VALUE_BYTES)
    return BOOLEANS.get(text, text)


def _text_of(value: object, most_bytes: int) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InputError(NOT_FINITE)
        value = int(value) if value.is_integer() else repr(value)
    if not isinstance(value, str | int):
        raise InputError("must be a string, a number or a boolean")
    text = str(value).strip()
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise InputError("is not valid UTF-8") from None
    if size > most_bytes:
        raise InputError(f"is {size:,} bytes long, and the limit is {most_bytes:,}")
    if "\0" in text:
        raise InputError("holds a NUL character")
    return text


def number_of(value: object) -> float:
    """A numeric value; NaN for none."""
    if value is None or (isinstance(value, str) and value.strip().lower() in NO_VALUE):
        return math.nan
    if not isinstance(value, str | int | float):
        raise InputError("must be a number")
    try:
        number = float(value)
    except ValueError:
        raise InputError(f"must be a number, not {str(value)[:40]!r}") from None
    except OverflowError:
        raise InputError(NOT_FINITE) from None
    if not math.isfinite(number):
        raise InputError(NOT_FINITE)
    return number
