"""Kernels that write JSON into a buffer of bytes. Each takes the place to write at, and returns the place after."""

from collections.abc import Iterable

import msgspec
import numpy as np

from oddlink.compiled import Array, kernel

LONGEST_ESCAPE = 6
"""Bytes that one byte of a name can become: `\\u0001`."""
_LARGEST = 1e14
"""With four decimals, a larger number would not fit in 63 bits."""
_ZERO, _POINT, _COMMA, _MINUS, _QUOTE, _BACKSLASH, _SPACE = b'0.,-"\\ '


def texts(values: Iterable[str]) -> Array:
    """A table for `put_text`: a row of bytes for each text, ended by NUL."""
    encoded = np.array([value.encode() + b"\0" for value in values])
    return encoded.view(np.uint8).reshape(len(encoded), -1)


def escaped(name: str) -> str:
    """A name as it stands within a string of JSON."""
    return msgspec.json.encode(name).decode()[1:-1]


_ESCAPES = texts(escaped(chr(byte)) for byte in range(_BACKSLASH + 1))


@kernel
def put_text(out: Array, at: int, text: Array) -> int:
    """Up to the NUL, as it is."""
    for index in range(len(text)):
        if text[index] == 0:
            return at + index
        out[np.uint64(at + index)] = text[index]
    return at + len(text)


@kernel
def put_name(out: Array, at: int, name: Array) -> int:
    """UTF-8 up to the NUL, escaped."""
    for index in range(len(name)):
        byte = name[index]
        if byte >= _SPACE and byte != _QUOTE and byte != _BACKSLASH:
            out[np.uint64(at)] = byte
            at += 1
        elif byte == 0:
            break
        else:
            at = put_text(out, at, _ESCAPES[byte])
    return at


@kernel
def put_comma(out: Array, at: int, opened_at: int) -> int:
    """Before an item of the list or object whose first item begins at `opened_at`."""
    out[at] = _COMMA
    return at + (at > opened_at)


@kernel
def put_whole(out: Array, at: int, value: int, least_digits: int) -> int:
    """A number that is not negative, padded with zeros."""
    left, digits, limit = np.uint64(value), 1, np.uint64(10)
    while left >= limit or digits < least_digits:
        digits, limit = digits + 1, limit * np.uint64(10)
    for place in range(at + digits - 1, at - 1, -1):
        out[np.uint64(place)] = np.uint64(_ZERO) + left % np.uint64(10)
        left //= np.uint64(10)
    return at + digits


@kernel
def put_thousands(out: Array, at: int, value: int) -> int:
    """As in 12,345."""
    group = 1
    while value >= 1000 * group:
        group *= 1000
    at = put_whole(out, at, value // group, 1)
    while group > 1:
        group //= 1000
        out[at] = _COMMA
        at = put_whole(out, at + 1, value // group % 1000, 3)
    return at


@kernel
def put_rounded(out: Array, at: int, value: float, decimals: int) -> int:
    """To so many decimals, from one to four. Zeros after the first of them are left off the end."""
    units = int(np.rint(min(abs(value), _LARGEST) * (10.0, 100.0, 1000.0, 10_000.0)[decimals - 1]))
    out[at] = _MINUS
    at = put_whole(out, at + (value < 0.0 and units > 0), units, decimals + 1)
    point = at - decimals
    for place in range(at, point, -1):
        out[place] = out[place - 1]
    out[point] = _POINT
    while at > point + 1 and out[at] == _ZERO:
        at -= 1
    return at + 1
