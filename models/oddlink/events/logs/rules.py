"""The names file and the mapping file. Together they are a graph's `naming`: JSON that travels in the bundle."""

import ipaddress
import tomllib
import zoneinfo
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from oddlink.errors import InputError
from oddlink.events.batch import MAX_NAME_BYTES
from oddlink.events.logs.shortened import Settled
from oddlink.events.times import ORDERS, check_spelling

_Shape = TypeVar("_Shape")
OneOrMore = str | list[str]
Values = str | int | bool | list[str | int | bool]
_EVENT_FIELDS = ("time", "user", "source", "destination", "outcome", "id", "label")
_NOT_FOR_NAMES = ("mapping", "settled")
"""The parts of the rules that do not come from the file for --names."""


def listed(values: Any) -> list[Any]:
    return values if isinstance(values, list) else [values]


class Mapping(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Where some other JSON or CSV log keeps each part of a logon. Of several fields, the first with a value counts."""

    time: OneOrMore = []
    user: OneOrMore = []
    domain: OneOrMore = []
    source: OneOrMore = []
    destination: OneOrMore = []
    outcome: OneOrMore = []
    id: OneOrMore = []
    success: Values = []
    failure: Values = []
    time_format: str | None = None
    columns: list[str] = []
    """Of a CSV log that has no header."""
    only: dict[str, Values] = {}
    """A record is a logon only if each of these fields has one of its values."""
    attributes: dict[str, OneOrMore] = {}

    def __post_init__(self) -> None:
        if bool(self.user) + bool(self.source) + bool(self.destination) < 2:
            raise ValueError("give the fields of at least two of user, source and destination")
        if taken := [name for name in self.attributes if name in _EVENT_FIELDS or name.startswith("label_")]:
            raise ValueError(f"an attribute cannot be called {taken[0]!r}")
        _check_not_misplaced([*self.only, *self.attributes], ("time_format", "success", "failure", "columns"))
        if self.time_format in ORDERS:
            raise ValueError("time_format is s, ms, us, ns, excel or a pattern such as '%d/%m/%Y %H:%M:%S'")
        try:
            check_spelling(self.time_format)
        except InputError as error:
            raise ValueError(str(error)) from None

    def main_fields(self) -> list[list[str]]:
        """For the time and each end that is mapped, the fields that may hold it."""
        return [listed(paths) for paths in (self.time, self.user, self.source, self.destination) if paths]

    def fields(self) -> list[str]:
        """Every field that is read."""
        others = (self.domain, self.outcome, self.id, *self.only, *self.attributes.values())
        return [path for paths in (*self.main_fields(), *others) for path in listed(paths)]


class Rules(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Each table has the name to use, then the other names for the same thing."""

    timezone: str | None = None
    """Of stamps that name none."""
    default_domain: str = ""
    """Of accounts that a log names without one."""
    keep_host_domains: list[str] = []
    """Hosts under these keep their whole name."""
    domains: dict[str, OneOrMore] = {}
    users: dict[str, OneOrMore] = {}
    hosts: dict[str, OneOrMore] = {}
    """Names, addresses and address ranges."""
    mapping: Mapping | None = None
    settled: Settled = {}
    """Which full name each short one stands for. Training writes it."""

    def __post_init__(self) -> None:
        if self.timezone is not None:
            try:
                zoneinfo.ZoneInfo(self.timezone)
            except (KeyError, ValueError, OSError):
                raise ValueError(f"{self.timezone!r} is not a time zone such as 'Europe/Paris'") from None
        for table in (self.domains, self.users, self.hosts):
            _check_not_misplaced(table, ("timezone", "default_domain", "keep_host_domains"))
            _check_aliases(table)
        for others in self.hosts.values():
            for other in listed(others):
                if "/" in other and (":" in other or other[0].isdigit()):
                    ipaddress.ip_network(other, strict=False)


def _check_not_misplaced(keys: Iterable[str], settings: Collection[str]) -> None:
    """In TOML, a line that is added at the end of a file belongs to its last table."""
    if misplaced := [key for key in keys if key in settings]:
        raise ValueError(f"move `{misplaced[0]}` to the top of the file, above the first [table]")


def _check_aliases(table: dict[str, OneOrMore]) -> None:
    owners = {name.lower(): name for name in table}
    for name, others in table.items():
        if not name or name != name.strip() or not name.isprintable() or len(name.encode()) > MAX_NAME_BYTES:
            raise ValueError(f"{name[:80]!r} cannot be a name: give 1 to {MAX_NAME_BYTES} bytes of plain text")
        for other in listed(others):
            if not other.isprintable():
                raise ValueError(f"{other[:80]!r} holds a control character: put a name with a \\ in 'single quotes'")
            if (owner := owners.setdefault(other.strip().lower(), name)) != name:
                raise ValueError(f"{other!r} stands for both {owner!r} and {name!r}")


def rules_of(naming: dict[str, Any] | None) -> Rules:
    return _converted(naming or {}, Rules, "the naming rules")


def load_naming(names: Path | None, mapping: Path | None, base: dict[str, Any] | None = None) -> dict[str, Any]:
    """The rules of `base`, which is a bundle's, with those of each file that is given in their place."""
    rules = _loaded(names, Rules) if names else Rules()
    if mapping:
        rules.mapping = _loaded(mapping, Mapping)
    return overlaid(base or {}, msgspec.to_builtins(rules))


def overlaid(base: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """The rules for names as a whole, the mapping, and what training settled: each from `given` where it has them."""
    apart = {key: value for key in _NOT_FOR_NAMES if (value := given.get(key) or base.get(key))}
    return (given if given.keys() - _NOT_FOR_NAMES else base) | apart


def _loaded(path: Path, shape: type[_Shape]) -> _Shape:
    try:
        content = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as TOML: {error}") from error
    return _converted(content, shape, str(path))


def _converted(content: dict[str, Any], shape: type[_Shape], where: str) -> _Shape:
    try:
        return msgspec.convert(content, shape)
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: {error}") from error
