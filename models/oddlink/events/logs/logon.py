"""What a format makes of a record, what it is given to do so, and the words that all formats use for attributes."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from oddlink.errors import InputError
from oddlink.events.logs.fields import Record
from oddlink.events.logs.names import Names
from oddlink.events.times import seconds


class Logon(msgspec.Struct, gc=False):
    """One authentication event, with its names normalised. An end or a value that the log does not give is empty."""

    time: float | None
    user: str
    source: str
    destination: str
    failed: bool | None
    """None where the record states no outcome."""
    id: str
    attributes: dict[str, Any]
    repeats: int = 1
    once: bool = False
    """The same record cannot be written twice in one second, as a success on one connection cannot."""


Reading = Logon | str
"""A logon, or why the record is none. A record that should be one and cannot be used raises `InputError`."""


class Envelope(NamedTuple):
    """What a shipper said about the record that it wrapped. The record's own fields come first."""

    time: object = None
    host: str = ""
    program: str = ""
    id: str = ""


NO_ENVELOPE = Envelope()
_ZONED = re.compile(r":\d\d.*(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)\s*$", re.IGNORECASE)


@dataclass(slots=True)
class Context:
    """What one file or request is read with."""

    names: Names
    now: float
    """For stamps that have no year."""
    columns: dict[str, str] | None = None
    """The kind of each attribute that the bundle knows, if there is one."""
    unknown_keys: list[str] = field(default_factory=list)
    """The first attributes that the bundle does not know."""
    envelope: Envelope = NO_ENVELOPE
    memory: dict[str, Any] = field(default_factory=dict)
    """What a format keeps from one line to the next, under its own name."""

    def time(self, value: object) -> float | None:
        """Seconds. A date that names no zone is in the rules' zone."""
        if value is None or value == "":
            return None
        try:
            t = seconds(value)
        except InputError as error:
            raise InputError(f"time: {error}") from None
        if self.names.zone and isinstance(value, str) and ":" in value and not is_zoned(value):
            return self.local(datetime.fromtimestamp(t, UTC))
        return round(t * 1e6) / 1e6  # as `convert` writes it

    def local(self, clock: datetime) -> float:
        """What a wall clock in the rules' zone showed, as seconds."""
        return clock.replace(tzinfo=self.names.zone or UTC).timestamp()


def is_zoned(stamp: str) -> bool:
    return bool(_ZONED.search(stamp[:80]))


class Format(NamedTuple):
    """A format has JSON objects, lines of text, or both. It knows its own by their fields."""

    is_object: Callable[[Record, Context], bool] | None = None
    read_object: Callable[[Record, Context], Reading] | None = None
    is_line: Callable[[str, Context], bool] | None = None
    read_line: Callable[[str, Context], Reading] | None = None


LOGON_TYPES = {
    "0": "system",
    "2": "interactive",
    "3": "network",
    "4": "batch",
    "5": "service",
    "7": "unlock",
    "8": "network-cleartext",
    "9": "new-credentials",
    "10": "remote-interactive",
    "11": "cached-interactive",
    "12": "cached-remote-interactive",
    "13": "cached-unlock",
}
"""By Windows' number, which OCSF shares."""
TICKET, SERVICE_TICKET = "ticket", "service-ticket"

_TYPE_WORDS = {name.replace("-", ""): name for name in LOGON_TYPES.values()} | LOGON_TYPES
_TYPE_WORDS |= {"osservice": "service", "tgt": TICKET, "as": TICKET, "tgs": SERVICE_TICKET, "screenunlock": "unlock"}
_AUTH_BY_PREFIX = {
    "kerberos": "kerberos",
    "gssapi": "kerberos",
    "ntlm": "ntlm",
    "microsoft_auth": "ntlm",  # MICROSOFT_AUTHENTICATION_PACKAGE_V1_0, which LANL has cut at many lengths
    "nego": "negotiate",
    "password": "password",
    "keyboard-interactive": "password",
    "publickey": "publickey",
    "hostbased": "publickey",
    "saml": "saml",
    "openid": "oidc",
    "oidc": "oidc",
    "oauth": "oauth",
    "radius": "radius",
    "ldap": "ldap",
    "none": "none",
}


@functools.lru_cache(maxsize=256)
def logon_type(spelled: str) -> str:
    """The attribute `logon_type`, from a number or a vendor's word."""
    return _TYPE_WORDS.get(re.sub(r"[ _-]", "", spelled.lower()), "")


@functools.lru_cache(maxsize=256)
def auth(spelled: str) -> str:
    """The attribute `auth`, from a vendor's word for the protocol or the method."""
    word = spelled.strip().lower()
    if word in ("", "-", "?", "unknown"):
        return ""
    return next((name for prefix, name in _AUTH_BY_PREFIX.items() if word.startswith(prefix)), "other")


def credential(actor: str, user: str) -> str:
    """The attribute `credential`: whether one account used another's."""
    return "switched" if actor and user and actor != user else ""
