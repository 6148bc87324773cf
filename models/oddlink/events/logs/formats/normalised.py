"""oddlink's own event. Its keys mean what the columns of a file mean, and its names stay as they are written."""

import functools
from typing import Any, NamedTuple

from oddlink.errors import InputError
from oddlink.events.layout import note_unknown
from oddlink.events.logs.fields import Record
from oddlink.events.logs.logon import Context, Format, Logon, Reading
from oddlink.events.options import FileOptions
from oddlink.events.reading.pieces import MESSAGES
from oddlink.events.reading.roles import ColumnNames, Roles, is_outcome_name, is_time_name, outcome_words, usual_names
from oddlink.events.times import seconds
from oddlink.events.values import category_of, name_of, number_of

MAX_ATTRIBUTES = 128
"""Names of attributes in one file or request, where no bundle says which of them count."""

_ENDS = ("user", "source", "destination")
_MARKS = frozenset((*_ENDS, "outcome", "Outcome"))


class _Keys(NamedTuple):
    """Which key of a record holds each field."""

    time: str
    user: str
    source: str
    destination: str
    outcome: str
    id: str
    attributes: tuple[str, ...]


@functools.lru_cache(maxsize=256)
def _keys_of(names: tuple[str, ...]) -> _Keys | None:
    """A record that lacks a field is still known, so that it can be told what it lacks."""
    added = [] if any(map(is_time_name, names)) else ["time"]
    roles = _roles([*names, *added])
    if roles is None and len(_MARKS.intersection(names)) >= 2:
        added += [] if usual_names("outcome", names) else ["outcome"]
        roles = _roles([*names, *added, *(field for field in _ENDS if field not in names)])
    if roles is None:
        return None
    others = [name for name in names if name not in roles.fields.values() and not roles.reason_to_leave_out(name)]
    time, user, source, destination, outcome, own_id = (roles.fields.get(field, "") for field in _Keys._fields[:-1])
    return _Keys(time, user, source, destination, outcome, own_id, tuple(others))


def _roles(names: list[str]) -> Roles | None:
    try:
        roles = Roles(names, True, FileOptions())
    except InputError:
        return None
    return roles if roles.logons else None


def _is_event(record: Record, context: Context) -> bool:
    keys = None if record.keys().isdisjoint(_MARKS) or len(record) > 2 * MAX_ATTRIBUTES else _keys_of(tuple(record))
    if keys is None:
        return False
    if type(record.get(keys.outcome)) is str and is_outcome_name(keys.outcome):
        return True
    # Other formats have these keys too, with objects under them.
    return not any(type(record.get(key)) is dict for key in keys[1:5]) and "event" not in record


def _read_event(record: Record, context: Context) -> Reading:
    keys, names = _keys_of(tuple(record)), context.names
    assert keys is not None
    field = "user"
    try:
        user = names.given_user(name_of(record.get(keys.user)))
        field = "source"
        source = names.given_host(name_of(record.get(keys.source)))
        field = "destination"
        destination = names.given_host(name_of(record.get(keys.destination)))
        field = "id"
        own_id = name_of(record.get(keys.id))
        field = "time"
        time = None if (stamp := record.get(keys.time)) is None else seconds(stamp)
        field = "outcome"
        failed = outcome_words(keys.outcome).get(category_of(record.get(keys.outcome)).lower())
        if failed is None:
            raise InputError("must be success or failure")
    except InputError as error:
        raise InputError(f"{field}: {error}") from None
    if bool(user) + bool(source) + bool(destination) < 2:
        raise InputError("user, source, destination: at least two are needed")
    return Logon(time, user, source, destination, failed, own_id, _attributes(record, keys.attributes, context))


def _attributes(record: Record, keys: tuple[str, ...], context: Context) -> dict[str, Any]:
    given = {key: record[key] for key in keys}
    for key in MESSAGES:
        if key in given and type(given[key]) is dict:
            nested = given.pop(key)
            own = _keys_of((*_Keys._fields[:-1], *list(nested)[:MAX_ATTRIBUTES]))
            given |= {name: nested[name] for name in (own.attributes if own else nested) if given.get(name) is None}
    attributes: dict[str, Any] = {}
    for name, value in given.items():
        kind = _kind_of(name, value, context) if context.columns is None else context.columns.get(name)
        if kind is None and context.columns is not None:
            name = _column_for(name, given, context)
            kind = context.columns.get(name)
        if kind and value is not None:
            try:
                attributes[name] = number_of(value) if kind == "numeric" else category_of(value)
            except InputError as error:
                raise InputError(f"{name[:80]}: {error}") from None
    return attributes


def _column_for(name: str, given: Record, context: Context) -> str:
    """The bundle's spelling of a name that it lacks. Empty, and noted, if it has none."""
    if "columns" not in context.memory:
        context.memory["columns"] = ColumnNames(context.columns or ())
    column: str = context.memory["columns"].find(name, given) or ""
    if not column:
        note_unknown(context.unknown_keys, [name])
    return column


def _kind_of(name: str, value: object, context: Context) -> str | None:
    """Where there is no bundle to say."""
    met = context.memory.setdefault("normalised", set())
    if name not in met:
        if len(met) == MAX_ATTRIBUTES:
            raise InputError(f"{name[:80]}: there are more than {MAX_ATTRIBUTES} names of attributes")
        met.add(name_of(name) and name)
    return "numeric" if type(value) in (int, float) else "categorical" if type(value) in (str, bool) else None


FORMAT = Format(_is_event, _read_event)
