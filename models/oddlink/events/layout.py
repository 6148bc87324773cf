"""Which key of a sent edge is what, by the names that the columns of a file go by."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from oddlink.events.batch import MAX_NAME_BYTES
from oddlink.events.reading.pieces import NESTED
from oddlink.events.reading.roles import ColumnNames, are_logons, is_label_name, usual_names

BESIDE = ""
"""The place of a value that stands beside `u` and `v`. Any other's is one of `MESSAGES`."""

Keys = tuple[str, ...]

_KEYS_NAMED = 20
_LONGEST_KEY_NAMED = 80


class Layout(NamedTuple):
    """An end or an id that has no key is under its own name."""

    u: str
    v: str
    id: str
    times: list[str]
    """The first that has a value counts."""
    values: list[tuple[str, str, str]]
    """A column, and the place and key of its value. The first that has one counts."""
    unknown: list[str]
    """The keys that are not read, bar labels."""
    whole: tuple[str, Callable[[dict[str, Any]], tuple[Any, ...]]] | None
    """Where one place has a key for each column: that place, and what takes the values from it in their order."""
    logon: bool


def layout_of(columns: ColumnNames, beside: Keys, nested: dict[str, Keys], order: Sequence[str] = ()) -> Layout:
    """`beside` are the edge's own keys, less those that hold a message. `nested` has the keys of each of those.

    `order` is that of the columns in a message that is a list.
    """
    places = {BESIDE: beside, **nested}
    every = {key for keys in places.values() for key in keys}
    found = {
        (place, key): columns.find(key, every) or columns.find(key.removeprefix(NESTED), every)
        for place, keys in places.items()
        for key in keys
    }
    given_nested = {column for (place, _), column in found.items() if place != BESIDE}

    def may_be_field(key: str) -> bool:
        column = found[BESIDE, key]
        return len(key) <= MAX_NAME_BYTES and (key in ("u", "v", "t", "id") or not column or column in given_nested)

    free = list(filter(may_be_field, beside))
    # A logon is up to three edges. Read as one, it would lose the others unseen.
    logon = are_logons(free)
    ends = [] if logon else free
    u, v, own_id = (next(iter(usual_names(field, ends)), field) for field in ("u", "v", "id"))
    times = usual_names("t", free)
    for key in (u, v, own_id, *times):
        found.pop((BESIDE, key), None)
    values = [(column, place, key) for (place, key), column in found.items() if column]
    unknown = [
        key if place == BESIDE else f"{place}.{key}"
        for (place, key), column in found.items()
        if not column and not is_label_name(key[:MAX_NAME_BYTES])
    ]
    key_of, sources = {column: key for column, _, key in values}, {place for _, place, _ in values}
    is_whole = len(sources) == 1 and len(values) == len(key_of) == len(order) > 1
    whole = (sources.pop(), itemgetter(*(key_of[column] for column in order))) if is_whole else None
    return Layout(u, v, own_id, times, values, unknown, whole, logon)


def note_unknown(noted: list[str], keys: Sequence[str]) -> None:
    """Add keys to a short list that is fit to be shown."""
    for key in keys:
        if len(noted) >= _KEYS_NAMED:
            return
        if key not in noted and (shown := key[:_LONGEST_KEY_NAMED].encode(errors="replace").decode()) not in noted:
            noted.append(shown)
