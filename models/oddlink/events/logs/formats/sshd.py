"""OpenSSH's lines in syslog: classic, with RFC 3339 stamps, RFC 5424, or bare inside an envelope such as journald's."""

import contextlib
import functools
import re
from datetime import UTC, datetime, tzinfo

import msgspec

from oddlink.errors import InputError
from oddlink.events.batch import MAX_SECONDS_AHEAD
from oddlink.events.logs.logon import Context, Format, Logon, Reading, auth

MAX_REPEATS = 1000
"""That one "message repeated" line counts for. sshd ends a connection after six attempts, and the port then differs."""

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_CLASSIC = rf"(?:{'|'.join(_MONTHS)}) +\d\d?(?: \d{{4}})? \d\d:\d\d:\d\d(?:\.\d{{1,9}})?(?: \d{{4}}(?= \S+ \S+:))?"
_SYSLOG = re.compile(
    r"(?:\d+ (?=<))?(?:<\d{1,3}>)?(?:"
    r"1 (?P<stamp5424>\S+) (?P<host5424>\S+) (?P<program5424>\S+) \S+ \S+ "
    r'(?:-|(?>\[(?>[^\]"]++|"(?>[^"\\]++|\\.)*+")*+\])++) ?\ufeff?'
    rf"|(?:(?P<classic>{_CLASSIC})|(?P<stamp>\d{{4}}-\d\d-\d\d[T ]\d\d:[\d:.,Z+-]+)) +"
    r"(?:<[a-z0-9]+\.[a-z]+> )?(?:(?P<host>\S*[^\s:]) )?"  # the facility as FreeBSD has it, then as BusyBox and AIX do
    r"(?:[a-z0-9|]+[.:][a-z]+ )?(?:(?P<program>[^\s:\[]+)(?:\[\d+\])?:(?: +|$)|(?=last message repeated))"
    r"|(?P<bare>sshd[\w-]*)(?:\[\d+\])?: +)",
    re.ASCII,
)
_PROGRAMS = frozenset(("sshd", "sshd-session", "sshd-auth"))
_REPEATED = re.compile(r"message repeated (\d{1,9}) times: \[ ?(.*?) ?\]$")
_LAST_REPEATED = re.compile(r"last message repeated (\d{1,9}) time")
_OUTCOME = re.compile(r"(?:\[ID \d+ [\w.]+\] )?(Accepted|Failed) (\S+) for ((?:invalid|illegal) user )?")
_FROM = r" from (\S+) port \d+(?: ssh\d?)?(?:: .*| \[preauth\])?$"
# The client chooses the name of an invalid user, and the id in a certificate. Either can hold " from 10.0.0.1 port 1".
# sshd's own words come after the name and before the id.
_KNOWN_USER, _INVALID_USER = re.compile(r"(.*?)" + _FROM), re.compile(r"(.*)" + _FROM)
_LONGEST_MESSAGE = 4096


def _is_line(line: str, context: Context) -> bool:
    return bool(_SYSLOG.match(line) or context.envelope.program in _PROGRAMS or _OUTCOME.match(line))


def _read_line(line: str, context: Context) -> Reading:
    header = _SYSLOG.match(line)
    host, program = context.envelope.host, context.envelope.program or "sshd"
    if header:
        host = header["host"] or header["host5424"] or host
        program = header["program"] or header["program5424"] or header["bare"] or ""
    message = line[header.end() if header else 0 :][:_LONGEST_MESSAGE].rstrip()
    before: tuple[str, Logon] | None = context.memory.pop("sshd", None)
    if not program and before and before[0] == host and (last := _LAST_REPEATED.match(message)):
        return msgspec.structs.replace(
            before[1], time=_time(header, context), id="", repeats=min(int(last[1]), MAX_REPEATS), once=False
        )
    if program.rpartition("/")[2] not in _PROGRAMS:
        return "a syslog line that is not sshd's"
    repeats = 1
    if repeated := _REPEATED.match(message):
        repeats, message = min(int(repeated[1]), MAX_REPEATS), repeated[2]
    outcome = _OUTCOME.match(message)
    if not outcome:
        return "a line of sshd's that is neither Accepted nor Failed"
    parties = (_INVALID_USER if outcome[3] else _KNOWN_USER).match(message, outcome.end())
    if not parties:
        raise InputError("a logon line of sshd's that is cut short: no 'from ADDRESS port N'")
    names = context.names
    logon = Logon(
        _time(header, context),
        names.user(parties[1][:1024]),
        names.host(parties[2][:1024]),
        names.host(host[:1024]),
        outcome[1] == "Failed",
        "",
        {"auth": auth(outcome[2][:64]), "logon_type": "remote-interactive"},
        repeats,
        once=outcome[1] == "Accepted" and not repeated,
    )
    context.memory["sshd"] = (host, logon)
    return logon


def _time(header: re.Match[str] | None, context: Context) -> float | None:
    if header is None:
        return None
    if header["classic"]:
        return _classic_seconds(header["classic"], int(context.now), context.names.zone or UTC)
    return context.time(header["stamp"] or (header["stamp5424"] or "").strip("-"))


@functools.lru_cache(maxsize=1024)
def _classic_seconds(stamp: str, now: int, zone: tzinfo) -> float:
    """The latest such moment that is not in the future: December's lines, read in January, are last year's."""
    month, day, *rest = stamp.split()
    clock = next(word for word in rest if ":" in word)
    whole, _, fraction = clock.partition(".")
    hour, minute, second = map(int, whole.split(":"))
    stated = [int(word) for word in rest if word is not clock]
    latest = now + MAX_SECONDS_AHEAD
    this_year = datetime.fromtimestamp(latest, zone).year
    for year in stated or range(this_year, this_year - 9, -1):  # 29 February may be eight years back
        with contextlib.suppress(ValueError):
            microsecond = int(fraction[:6].ljust(6, "0"))
            t = datetime(year, _MONTHS.index(month) + 1, int(day), hour, minute, second, microsecond, zone).timestamp()
            if stated or t <= latest:
                return t
    raise InputError(f"time: {stamp!r} is not a moment of the calendar")


FORMAT = Format(is_line=_is_line, read_line=_read_line)
