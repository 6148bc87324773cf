"""Any other JSON or CSV log, read as a mapping file says."""

import re
from datetime import UTC, datetime
from typing import Any

from oddlink.errors import InputError
from oddlink.events.logs.fields import Record, at, text, text_at
from oddlink.events.logs.logon import Context, Format, Logon, Reading
from oddlink.events.logs.rules import Mapping, OneOrMore, Values, listed
from oddlink.events.times import COUNTS_BELOW, EXCEL, UNITS, may_be_excel, seconds_of_excel
from oddlink.events.values import FAILURE_WORDS, SUCCESS_WORDS, number_of

_DECIMAL_COMMA = re.compile(r"-?(?:(?:[0-9]{1,3}(?:\.[0-9]{3})+|0|[0-9]{4,}),[0-9]+|[0-9]+,(?:[0-9]{1,2}|[0-9]{4,}))")
"""Where the comma cannot be one between thousands."""


def _is_record(record: Record, context: Context) -> bool:
    mapping = context.names.rules.mapping
    if mapping is None:
        return False
    return sum(any(at(record, path) is not None for path in paths) for paths in mapping.main_fields()) >= 2


def _read_record(record: Record, context: Context) -> Reading:
    names, mapping = context.names, context.names.rules.mapping
    assert mapping is not None
    for path, values in mapping.only.items():
        if _word(at(record, path)) not in _words(values):
            return f"the mapping takes only some values of {path}"
    sources, destinations = (
        [text_at(record, path) for path in listed(end)] for end in (mapping.source, mapping.destination)
    )
    user, domain, own_id = (text_at(record, *listed(paths)) for paths in (mapping.user, mapping.domain, mapping.id))
    return Logon(
        _time(_value(record, mapping.time), mapping.time_format, context),
        names.user(user, domain, next(filter(None, destinations), "")),
        next(filter(None, map(names.host, sources)), ""),
        next(filter(None, map(names.host, destinations)), ""),
        _failed(_word(_value(record, mapping.outcome)), mapping) if mapping.outcome else False,
        own_id,
        {name: _attribute(name, _value(record, paths), context) for name, paths in mapping.attributes.items()},
    )


def _value(record: Record, paths: OneOrMore) -> Any:
    return next((value for path in listed(paths) if (value := at(record, path)) not in (None, "")), None)


def _attribute(name: str, value: object, context: Context) -> float | str:
    """Text, unless the bundle has a number there. In a history, the whole column tells which it is."""
    word = (str(value) if type(value) is float and not value.is_integer() else _word(value))[:200].replace("\0", "")
    if "," in word and _DECIMAL_COMMA.fullmatch(word):
        word = word.replace(".", "").replace(",", ".")
    if not word or (context.columns or {}).get(name) != "numeric":
        return word
    try:
        return number_of(word)
    except InputError as error:
        raise InputError(f"{name[:80]}: {error}") from None


def _word(value: object) -> str:
    return (str(value) if isinstance(value, bool) else text(value)).strip().lower()


def _words(values: Values) -> list[str]:
    return [_word(value) for value in listed(values)]


def _failed(word: str, mapping: Mapping) -> bool | None:
    """Where the mapping lists only one kind of value, every other is of the other kind."""
    success, failure = _words(mapping.success), _words(mapping.failure)
    if word in (failure or (() if success else FAILURE_WORDS)):
        return True
    if word in (success or (() if failure else SUCCESS_WORDS)):
        return False
    if not word:
        return None
    if bool(success) != bool(failure):
        return bool(success)
    raise InputError(f"outcome: {word[:40]!r} is in neither `success` nor `failure` of the mapping")


def _time(value: object, spelling: str | None, context: Context) -> float | None:
    if spelling is None or value is None:
        try:
            t = context.time(value)
        except InputError as error:
            raise InputError(f"{error}, or give time_format in the mapping") from None
        if t is not None and t < COUNTS_BELOW:
            _check_count(t, context)
        return t
    try:
        if spelling == EXCEL:
            days = float(str(value).replace(",", "."))
            return context.local(datetime.fromtimestamp(float(seconds_of_excel(days)), UTC))
        if spelling in UNITS:
            return float(str(value)) / UNITS[spelling]
        moment = datetime.strptime(text(value).strip(), spelling)
    except (ValueError, OverflowError, OSError):
        raise InputError(f"time: {str(value)[:80]!r} does not fit the mapping's time_format {spelling!r}") from None
    return moment.timestamp() if moment.tzinfo else context.local(moment)


def _check_count(t: float, context: Context) -> None:
    """A log that counts seconds from its start has shown that by the time it reaches a spreadsheet's dates."""
    if not may_be_excel(t, t, context.now):
        context.memory["mapped"] = "counts seconds"
    elif "mapped" not in context.memory:
        raise InputError(f'time: a spreadsheet date, or seconds? Give time_format "{EXCEL}" or "s" in the mapping')


FORMAT = Format(_is_record, _read_record)
