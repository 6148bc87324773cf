"""Which column is what: an end, the time, the id, a label, part of the message, or none of these."""

import dataclasses
import functools
import re
from collections.abc import Container, Iterable, Sequence
from fnmatch import fnmatchcase

from oddlink.errors import InputError
from oddlink.events.batch import MAX_NAME_BYTES
from oddlink.events.frames import EDGE_FIELDS, LOGON_FIELDS, is_label
from oddlink.events.options import FileOptions
from oddlink.events.reading.pieces import NESTED
from oddlink.events.values import FAILURE_WORDS, SUCCESS_WORDS

# Each list is in order of preference, as `folded` spells names.
_SOURCES = (
    "source src sourceid srcid sourcenode srcnode from fromnodeid sender srcip sourceip srcaddr sourcehost srchost"
)
_DESTINATIONS = (
    "destination dst dest target destinationid dstid targetid destinationnode dstnode targetnode to tonodeid "
    "receiver recipient dstip destip destinationip dstaddr destinationhost dsthost desthost"
)
_TIMES = "t ts time timestamp datetime eventtime unixtime epoch createdat date"
_USUAL = {
    field: names.split()
    for field, names in {
        "u": f"u {_SOURCES} userid user",
        "v": f"v {_DESTINATIONS} i itemid item",
        "t": _TIMES,
        "time": _TIMES,
        "user": "user username account",
        "source": _SOURCES,
        "destination": _DESTINATIONS,
        "outcome": "outcome result authresult loginresult logonresult success status loginstatus logonstatus",
        "id": "id",
        "label": "label labels statelabel isanomaly anomaly isattack attack ismalicious isfraud groundtruth",
        "label_name": "labelname anomalytype attacktype attackname attackcat",
    }.items()
}
_MEANING = {"u": "the source", "v": "the destination", "t": "the time", "time": "the time"}
_ROW_NUMBER = re.compile(r"|idx|index|row|line|(?:row|line)(?:id|no|num|number)|unnamed[0-9]+|(?:index)?level0")
TIME_NAMES, LABEL_NAMES, LABEL_KINDS, ROW_NUMBER = _USUAL["t"], _USUAL["label"], _USUAL["label_name"], _ROW_NUMBER
_BIPARTITE = (["userid", "itemid", "timestamp", "statelabel"], ["actionid", "userid", "targetid", "timestamp"])
"""The headers of JODIE's files, and of SNAP's copy of its MOOC."""
_NAMES_SHOWN = 12


@functools.lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def is_time_name(name: str) -> bool:
    return folded(name) in _USUAL["t"]


def is_outcome_name(name: str) -> bool:
    """Only this name tells that a table holds logons. Plain edges have a `result` or a `status` too."""
    return folded(name) == "outcome"


@functools.lru_cache(maxsize=64)
def outcome_words(column: str) -> dict[str, bool]:
    """Whether a logon failed, by the word in its outcome's column, in lower case."""
    words = dict.fromkeys(SUCCESS_WORDS, False) | dict.fromkeys(FAILURE_WORDS, True)
    flags = {"true": False, "yes": False, "1": False, "false": True, "no": True, "0": True}
    return words | flags if folded(column) == "success" else words


def is_label_name(name: str) -> bool:
    return is_label(name.lower()) or folded(name) in _USUAL["label"] or folded(name) in _USUAL["label_name"]


def usual_names(field: str, names: Sequence[str]) -> list[str]:
    """Those of the names that a field goes by, the likeliest first."""
    usual = _USUAL[field]
    fitting = [name for name in names if not name.startswith(NESTED) and folded(name) in usual]
    return sorted(fitting, key=lambda name: (name != field, usual.index(folded(name))))


def are_logons(names: Sequence[str]) -> bool:
    if all(field in map(folded, names) for field in ("u", "v")):
        return False
    user, source, destination, outcome = (_usual(field, names) for field in LOGON_FIELDS[1:])
    if outcome and is_outcome_name(outcome):
        return [user, source, destination].count(None) <= 1 and (user is not None or outcome == "outcome")
    return set(map(folded, names)).issuperset(LOGON_FIELDS[1:4])


class ColumnNames:
    """Finds a message's columns under any spelling."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names: set[str] = set()
        self._by_key: dict[str, str] = {}
        for name in names:
            self.add(name)

    def add(self, name: str) -> None:
        self._names.add(name)
        self._by_key.setdefault(folded(name), name)

    def find(self, name: str, neighbors: Container[str]) -> str | None:
        """The column that a name stands for. Another spelling counts unless a neighbor has the column's own."""
        if name in self._names:
            return name
        alike = self._by_key.get(folded(name)) if len(name) <= MAX_NAME_BYTES else None
        return alike if alike and alike not in neighbors and NESTED + alike not in neighbors else None


def matches(name: str, patterns: Iterable[str]) -> bool:
    plain = name.removeprefix(NESTED)
    return any(
        pattern in (name, plain)
        or ("*" in pattern and fnmatchcase(plain.casefold(), pattern.casefold()))
        or ("*" not in pattern and folded(pattern) == folded(plain) != "")
        for pattern in patterns
    )


def is_header(cells: Sequence[str], options: FileOptions) -> bool:
    """Whether a line names the time and two ends."""
    keys = {folded(cell) for cell in cells}

    def has(field: str, chosen: str | None) -> bool:
        by_name = chosen and not chosen.isdecimal()
        return folded(chosen) in keys if chosen and by_name else not keys.isdisjoint(_USUAL[field])

    ends = has("u", options.u) + has("v", options.v) + (has("user", None) and "outcome" in keys)
    return has("t", options.t) and ends >= 2


class Roles:
    """Of the columns of one table."""

    def __init__(self, names: Sequence[str], headed: bool, options: FileOptions, message: Sequence[str] = ()) -> None:
        """`message` names the columns of a bundle's."""
        self._names, self._headed, self._trained = list(names), headed, message
        trained = options.as_trained
        if trained and not (options.u or options.v or options.t) and set(trained.values()).issubset(names):
            options = dataclasses.replace(options, u=trained["u"], v=trained["v"], t=trained["t"])
        chosen = {"u": options.u, "v": options.v, "t": options.t, "label": options.label}
        if not headed and len(names) == len(EDGE_FIELDS) and not (options.u or options.v or options.t):
            chosen |= dict(zip(EDGE_FIELDS, names, strict=True))  # SNAP's edge lists
        self.fields = {field: self._chosen(f"--{field}", name) for field, name in chosen.items() if name}
        """The column of each field that the table has."""
        if len(set(self.fields.values())) < len(self.fields):
            raise InputError("--u, --v, --t and --label must choose different columns")
        self.logons = not (options.u or options.v) and are_logons(names)
        if self.logons and "t" in self.fields:
            self.fields["time"] = self.fields.pop("t")
        self._message = None if options.m is None else [self._by_position(name) for name in options.m]
        self.meet(names)
        for field in ("time",) if self.logons else EDGE_FIELDS:
            if field not in self.fields:
                raise InputError(self._lacking(field))
        self.prefixes = {"u": "user:", "v": "item:"} if list(map(folded, names[:4])) in _BIPARTITE else {}
        """JODIE counts users and items apart, each from 0."""

    def meet(self, names: Sequence[str]) -> None:
        """Give the fields that have no column yet to these, where they fit. JSON may bring a key late."""
        for field in (*(LOGON_FIELDS if self.logons else EDGE_FIELDS), "id", "label", "label_name"):
            free = [name for name in names if name not in self.fields.values()]
            if field in ("id", "label_name") or not self._headed:
                free = [name for name in free if not matches(name, self._message or ())]
            elif field == "outcome":
                message = self._message or self._trained
                free = [name for name in free if is_outcome_name(name) or not matches(name, message)]
            if field not in self.fields and (name := _usual(field, free)):
                self.fields[field] = name

    def reason_to_leave_out(self, name: str) -> str | None:
        """Of a column that is no field's. None for a part of the message."""
        plain = name.removeprefix(NESTED)
        key = folded(plain)
        if is_label_name(plain):
            return "a label"
        if plain in ("id", *(LOGON_FIELDS if self.logons else EDGE_FIELDS)):
            return "its name is reserved"
        if self._message is not None:
            return None if matches(name, self._message) else "not in --m"
        if not self._headed:
            return "it has no name, and is not in --m"
        if plain == name and _ROW_NUMBER.fullmatch(key):
            return "a row number"
        if plain == name and is_time_name(name):
            return "the day, for times that have none" if key == "date" else "another time"
        return None

    def _by_position(self, name: str) -> str:
        if name not in self._names and name.isdecimal() and 1 <= int(name) <= len(self._names):
            return self._names[int(name) - 1]
        return name

    def _chosen(self, option: str, name: str) -> str:
        name = self._by_position(name)
        found = name if name in self._names else next((each for each in self._names if matches(each, [name])), None)
        if found is None:
            raise InputError(f"{option} {name}: there is no such column; {self._listing()}")
        return found

    def _listing(self) -> str:
        if not self._headed:
            return f"the file has no header, so its columns are called 1 to {len(self._names)}"
        more = len(self._names) - _NAMES_SHOWN
        shown = ", ".join(repr(name[:40]) for name in self._names[:_NAMES_SHOWN])
        return f"the columns are {shown}" + (f" and {more} more" if more > 0 else "")

    def _lacking(self, field: str) -> str:
        if not self._headed and len(self._names) == 2:
            return "the file has only 2 columns, and an edge needs a source, a destination and a time"
        if not self._headed:
            return (
                f"the file has {len(self._names)} columns and no header: name them all with --header (such as "
                "u,v,t,label), or choose by position with --u, --v and --t; for a raw log, give --format"
            )
        return (
            f"no column is recognised as {_MEANING[field]} ({field}); {self._listing()}. "
            f"Choose one with --{field[0]}; for a raw log, give --format or --mapping"
        )


def _usual(field: str, names: Sequence[str]) -> str | None:
    return next(iter(usual_names(field, names)), None)
