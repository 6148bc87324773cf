"""The one place where a time becomes seconds.

`seconds` reads one value and `seconds_of_column` a column, and they agree to the bit. Text is read to the microsecond,
and is in UTC unless it says otherwise. Day and month are never guessed: `03/04/2026` is refused unless other dates of
its column settle their order, or the caller gives it.
"""

import functools
import math
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddlink.errors import InputError
from oddlink.events.batch import MAX_SECONDS_AHEAD, MAX_TIME

UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
EXCEL = "excel"
"""A spreadsheet's serial dates: days since 30 December 1899."""
ORDERS = ("dmy", "mdy", "ymd")

# As seconds each of these would be the year 5138, and in the next unit it is 1973.
_LEAST_MS, _LEAST_US, _LEAST_NS = 1e11, 1e14, 1e17
COUNTS_BELOW = 1e8
"""Fewer seconds than this (1973) are not a clock's: they count from the start of a data set."""
_EXCEL_1970, _EXCEL_1990 = 25_569, 32_874

_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_ISO_FORM = r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}[T ](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,9})?"
_ISO_ZONE = r"(?:Z|[+-](?:[01][0-9]|2[0-3]):?[0-5][0-9])"
_ISO = re.compile(f"{_ISO_FORM}{_ISO_ZONE}?")
_DAY_AND_CLOCK = re.compile(r"^(.*?)[Tt @:_,-]+([0-9]{1,2}:[0-9]{2}.*?)( [0-9]{4})?$")
"""The last group is for C's `Mon Mar  2 10:00:00 2026`."""
_CLOCK = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d|60)(?:[.,](?P<fraction>\d+))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?:z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>[01]\d|2[0-3])(?::?(?P<zone_minute>[0-5]\d))?)?(?: utc)?",
    re.IGNORECASE,
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_DAY_PARTS = re.compile(r"([0-9]{1,4}|[a-z]+)[ ,./-]+([0-9]{1,2}|[a-z]+)[ ,./-]+([0-9]{1,4})")
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_EPOCH = date(1970, 1, 1).toordinal()
_LONGEST_TEXT = 80


def seconds(value: object) -> float:
    """One time: a number of seconds, ms, µs or ns, a date as text, or a `datetime`. See also `check_time`."""
    if isinstance(value, str):
        return _seconds_of_text(value.strip())
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError("a time must be a number or a date as text")
    if not abs(value) < 1e30:
        raise InputError("a time must be a finite number, before the year 10000")
    number = float(value)
    if number < _LEAST_MS:
        return number
    if number < _LEAST_NS:
        return number / (1e3 if number < _LEAST_US else 1e6)
    return round(number / 1e3) / 1e6


def is_time(text: str) -> bool:
    """Whether text is a date, were it only clear which number is the day."""
    parts = _DAY_AND_CLOCK.match(text[:_LONGEST_TEXT])
    return bool(_readings(parts[1] + (parts[3] or "") if parts else text[:_LONGEST_TEXT]))


def seconds_of_numbers(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Numbers whose unit is told by their size. NaN stays NaN."""
    if not (numbers >= _LEAST_MS).any():
        return numbers
    scaled = numbers / np.select([numbers < _LEAST_MS, numbers < _LEAST_US], [1.0, 1e3], 1e6)
    # A float64 holds today's nanoseconds only to 256, so they are rounded to microseconds first.
    return np.where(numbers < _LEAST_NS, scaled, np.rint(numbers / 1e3) / 1e6)


def pattern_of_digits(t: NDArray[np.float64]) -> str | None:
    """The pattern, if all these seconds came from numbers that also spell dates, such as 20260314."""
    least, most = np.fmin.reduce(t, initial=math.inf), np.fmax.reduce(t, initial=-math.inf)
    for pattern, unit, digits in (("%Y%m%d", 1.0, 4), ("%Y%m%d%H%M", 1e3, 8), ("%Y%m%d%H%M%S", 1e3, 10)):
        if 1970 * 10**digits <= least * unit <= most * unit < 2100 * 10**digits:
            numbers = pl.Series(np.round(t * unit, 1), nan_to_null=True).drop_nulls()
            if (numbers % 1 == 0).all() and not np.isnan(_of_pattern(numbers.cast(pl.Int64), pattern)).any():
                return pattern
    return None


def may_be_excel(least: float, most: float, now: float) -> bool:
    """Whether numbers over this range are also a spreadsheet's dates, from 1990 to a year ahead."""
    return _EXCEL_1990 <= least <= most <= _EXCEL_1970 + now / 86_400 + 366


def check_not_excel(t: NDArray[np.float64], now: float) -> None:
    """Refuse seconds that may be serial dates. A spreadsheet leaves as text the dates it cannot read, so they mix."""
    counts = t < COUNTS_BELOW
    least, most = t.min(initial=math.inf, where=counts), t.max(initial=-math.inf, where=counts)
    if may_be_excel(least, most, now):
        day = rfc3339(float(seconds_of_excel(least)))[:10]
        raise InputError(
            f"the time {least:.12g} reads both as a spreadsheet's date ({day}) and as a count of seconds: "
            f"give --time-format {EXCEL}, or --time-format s"
        )


def seconds_of_excel(days: NDArray[np.float64] | float) -> NDArray[np.float64]:
    """To the millisecond, which is all that a spreadsheet keeps."""
    milliseconds: NDArray[np.float64] = np.rint((np.asarray(days) - _EXCEL_1970) * 86_400_000)
    return milliseconds / 1e3


def check_time(t: float, now: float) -> float:
    """Give back seconds that an edge may have, and refuse the rest."""
    if t < 0:
        raise InputError("the time is negative, or before 1970")
    if not t < MAX_TIME:
        raise InputError("a time must be a finite number, before the year 10000")
    if t > now + MAX_SECONDS_AHEAD:
        raise InputError(f"{rfc3339(t)} is more than a day ahead of the clock")
    return t


def possible_times(t: NDArray[np.float64], now: float) -> NDArray[np.bool_]:
    """Which of these `check_time` lets through."""
    return (t >= 0) & (t <= now + MAX_SECONDS_AHEAD) & (t < MAX_TIME)


def rfc3339(t: float) -> str:
    return datetime.fromtimestamp(t, UTC).isoformat().replace("+00:00", "Z")


def check_spelling(spelling: str | None) -> None:
    if not (spelling is None or spelling in (*UNITS, EXCEL, *ORDERS) or "%" in spelling):
        choices = ", ".join([*UNITS, EXCEL, *ORDERS])
        raise InputError(f"the time format {spelling!r} is none of {choices}, nor a pattern such as '%d/%m/%Y %H:%M'")


def seconds_of_column(column: pl.Series, spelling: str | None = None) -> NDArray[np.float64]:
    """A column of numbers, text or datetimes, with NaN for each value that is not a time.

    `spelling` is one of UNITS, EXCEL, one of ORDERS, or a pattern for `strptime`.
    """
    check_spelling(spelling)
    if column.dtype in (pl.Datetime, pl.Date):
        return _of_microseconds(column.dt.epoch("us"))
    if column.dtype == pl.Duration:
        return _of_microseconds(column.dt.total_microseconds())
    if spelling and "%" in spelling:
        return _of_pattern(column, spelling)
    if not column.dtype.is_numeric():
        column = column.cast(pl.String).str.strip_chars()
    numbers = column.cast(pl.Float64, strict=False)
    found: NDArray[np.float64] = numbers.to_numpy(writable=True)
    if spelling == EXCEL:
        found = seconds_of_excel(found)
    else:
        found = found / UNITS[spelling] if spelling in UNITS else seconds_of_numbers(found)
    if numbers.null_count() > column.null_count():
        dates = (numbers.is_null() & column.is_not_null()).arg_true()
        found[dates.to_numpy()] = _of_dates(column.gather(dates), spelling if spelling in ORDERS else None)
    return found


def _seconds_of_text(text: str) -> float:
    if _ISO.fullmatch(text):
        try:
            return seconds(datetime.fromisoformat(text))
        except ValueError:
            raise InputError(f"{text!r} is not a day of the calendar") from None
    if len(text) <= _LONGEST_TEXT:
        if _NUMBER.fullmatch(text):
            return seconds(float(text))
        parts = _DAY_AND_CLOCK.match(text)
        day, clock = (parts[1] + (parts[3] or ""), parts[2]) if parts else (text, "0:00")
        days, since_midnight = set(_readings(day).values()), _microseconds_of_clock(clock)
        if days and since_midnight is not None:
            if len(days) > 1:
                raise InputError(f"{text!r} does not say which number is the day and which the month: use RFC 3339")
            return float(days.pop() + since_midnight) / 1e6
    raise InputError(f"{text[:_LONGEST_TEXT]!r} is not a time: use RFC 3339 (2026-03-02T02:14:07Z) or a number")


def _of_microseconds(microseconds: pl.Series) -> NDArray[np.float64]:
    # NumPy divides. Polars would multiply by the reciprocal, which rounds differently.
    counts: NDArray[np.float64] = microseconds.cast(pl.Float64).to_numpy()
    return counts / 1e6


def _of_pattern(column: pl.Series, pattern: str) -> NDArray[np.float64]:
    text = column.cast(pl.String).str.strip_chars()
    text = text.str.strip_suffix(".0") if column.dtype.is_float() else text
    try:
        moments = text.str.to_datetime(pattern.replace(".%f", "%.f"), time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"the time format {pattern!r} cannot be used: {str(error).splitlines()[0]}") from error
    return _of_microseconds(moments.dt.epoch("us"))


def _of_dates(text: pl.Series, order: str | None) -> NDArray[np.float64]:
    """Polars reads RFC 3339. Of any other spelling, each distinct day and each distinct clock is read once."""
    found = np.full(len(text), math.nan)
    for zone, pattern in (("Z?", "%Y-%m-%dT%H:%M:%S%.f"), (_ISO_ZONE, "%Y-%m-%dT%H:%M:%S%.f%#z")):
        rows = (text.str.contains(f"^{_ISO_FORM}{zone}$") & pl.Series(np.isnan(found))).arg_true()
        iso = text.gather(rows).str.replace(" ", "T", literal=True).str.strip_suffix("Z")
        moments = iso.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        found[rows.to_numpy()] = _of_microseconds(moments.dt.epoch("us"))
    rows = (pl.Series(np.isnan(found)) & (text.str.len_chars() <= _LONGEST_TEXT)).arg_true()
    if rows.is_empty():
        return found
    rest = text.gather(rows)
    distinct = rest.unique(maintain_order=True)
    before, clock, year = distinct.str.extract_groups(_DAY_AND_CLOCK.pattern).struct.unnest()
    day, clock = (before + year.fill_null("")).fill_null(distinct), clock.fill_null("0:00")
    days = _settled_days(day.unique(maintain_order=True), order)
    clocks = {each: _microseconds_of_clock(each) for each in clock.unique()}
    moments = day.replace_strict(days, return_dtype=pl.Int64) + clock.replace_strict(clocks, return_dtype=pl.Int64)
    found[rows.to_numpy()] = _of_microseconds(rest.replace_strict(distinct, moments))
    return found


def _settled_days(days: Iterable[str], order: str | None) -> dict[str, int | None]:
    """Each day in microseconds, in the order given, else in the one order that reads them all."""
    readings = {day: _readings(day) for day in days}
    if order is None:
        fitting = [each for each in ORDERS if all(each in found for found in readings.values() if found)]
        for day, found in readings.items():
            if len({found[each] for each in fitting or ORDERS if each in found}) > 1:
                cause = "no other date settles it" if fitting else "other dates of the column disagree"
                raise InputError(
                    f"{day!r} does not say which number is the day and which the month, and {cause}: "
                    f"give --time-format {' or '.join(each for each in fitting or ORDERS if each in found)}"
                )
        if not fitting:
            return {day: next(iter(found.values()), None) for day, found in readings.items()}
        order = fitting[0]
    return {day: found.get(order) for day, found in readings.items()}


@functools.lru_cache(maxsize=4096)
def _readings(day: str) -> dict[str, int]:
    """A day's microseconds under each order that can read it. A spelling that shows its order reads alike under all."""
    parts = _DAY_PARTS.fullmatch(_WEEKDAY.sub("", day.lower()))
    if not parts:
        return {}
    first, second, third = parts.groups()
    spelled = {"dmy": (third, second, first), "mdy": (third, first, second), "ymd": (first, second, third)}
    shown = "mdy" if first.isalpha() else "ymd" if len(first) == 4 else "dmy" if second.isalpha() else None
    found = {order: _microseconds_of_day(*spelled[shown or order]) for order in ORDERS}
    return {order: value for order, value in found.items() if value is not None}


def _microseconds_of_day(year: str, month: str, day: str) -> int | None:
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    named = (number for number, name in enumerate(_MONTHS, 1) if len(month) >= 3 and name.startswith(month))
    try:
        century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
        ordinal = date(century + int(year), next(named, None) or int(month), int(day)).toordinal()
    except ValueError:
        return None
    return (ordinal - _EPOCH) * 86_400_000_000


def _microseconds_of_clock(clock: str) -> int | None:
    """Since midnight in UTC."""
    parts = _CLOCK.fullmatch(clock)
    if not parts or int(parts["hour"]) > (12 if parts["half"] else 23):
        return None
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] in "pP" else 0)
    zone = int(parts["zone_hour"] or 0) * 60 + int(parts["zone_minute"] or 0)
    minutes = hour * 60 + int(parts["minute"]) + (zone if parts["sign"] == "-" else -zone)
    return (minutes * 60 + int(parts["second"] or 0)) * 1_000_000 + int((parts["fraction"] or "")[:6].ljust(6, "0"))
